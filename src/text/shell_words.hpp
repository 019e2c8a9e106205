// Words as they would be typed into a shell.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace drover::detail {

[[nodiscard]] std::string shell_word(std::string_view word);
[[nodiscard]] std::string shell_line(std::span<const std::string> words);

/// Whether a shell takes the word as it is. A leading ~ is left for it to expand.
[[nodiscard]] bool is_plain_word(std::string_view word);
/// A line of shell that becomes the command.
[[nodiscard]] std::string exec_line(std::span<const std::string> command);

}  // namespace drover::detail
