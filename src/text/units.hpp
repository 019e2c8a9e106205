// Numbers, durations and sizes as people write them, in files and on the command line.
// Each parser throws InvalidRequest with the cause. The caller adds the place.
#pragma once

#include <drover/values.hpp>

#include <string_view>

namespace drover::detail {

/// The longest duration that is read. Sums of a few of them still fit in a Duration.
inline constexpr Duration longest_duration = std::chrono::years(100);

/// A finite number that is not negative: "0.4", "1e6".
[[nodiscard]] double parse_number(std::string_view text);
/// A whole number from 0 to `most`: "1000", "1_000", "1e6", "8.0".
[[nodiscard]] std::uint64_t parse_count(std::string_view text, std::uint64_t most = unlimited);
/// The slots of one node.
[[nodiscard]] std::uint32_t parse_slots(std::string_view text);
/// A whole number that may be negative.
[[nodiscard]] int parse_integer(std::string_view text);
/// "true", "yes" and "on", or "false", "no" and "off", in any case.
[[nodiscard]] bool parse_boolean(std::string_view text);
/// "90s", "1h30m", "1.5 hours", "PT15M", "01:30:00", or a bare number of seconds.
[[nodiscard]] Duration parse_duration(std::string_view text);
/// "32GiB" and "32G" are powers of 1024, "32GB" is a power of 1000, and a bare number is bytes.
[[nodiscard]] std::uint64_t parse_bytes(std::string_view text);

}  // namespace drover::detail
