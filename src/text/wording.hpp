// Numbers and users' text as they are printed: for people, and inside JSON.
#pragma once

#include <cstdint>
#include <drover/values.hpp>
#include <span>
#include <string>
#include <string_view>

namespace drover::detail {

[[nodiscard]] inline double to_seconds(Duration span) { return static_cast<double>(span.count()) / 1e9; }

/// "850 ns", "12.5 ms", "42 s", "3m 20s", "2d 4h".
[[nodiscard]] std::string readable_seconds(double seconds);
/// "1,234,567".
[[nodiscard]] std::string readable_count(std::uint64_t count);
/// "1 task", "2,000 tasks".
[[nodiscard]] std::string counted(std::uint64_t count, std::string_view noun);
/// With control characters written as escapes, so that a name can't steer a terminal.
[[nodiscard]] std::string printable(std::string_view text);
/// Printable, in single quotes, and cut short if it is long.
[[nodiscard]] std::string in_quotes(std::string_view text);
/// The candidate that takes the fewest edits to reach from `word`. Empty if there is none.
[[nodiscard]] std::string_view nearest(std::string_view word, std::span<const std::string_view> candidates);
/// Whether the two share enough letters, in order, for one to be a slip for the other.
[[nodiscard]] bool resembles(std::string_view word, std::string_view other);
/// A quoted JSON string. Bytes that are not UTF-8 become U+FFFD.
[[nodiscard]] std::string json_string(std::string_view text);
[[nodiscard]] inline std::string_view without_byte_order_mark(std::string_view text) {
  constexpr std::string_view mark = "\xef\xbb\xbf";
  return text.substr(text.starts_with(mark) ? mark.size() : 0);
}

/// Throws InvalidRequest as "FILE:LINE: cause", without the line if it is 0.
[[noreturn]] void refuse_at(std::string_view file, std::uint64_t line, std::string_view cause);

}  // namespace drover::detail
