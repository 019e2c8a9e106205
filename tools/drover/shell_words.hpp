// Words as they would be typed into a shell.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace drover::command {

[[nodiscard]] std::string shell_word(std::string_view word);
[[nodiscard]] std::string shell_line(std::span<const std::string> words);

}  // namespace drover::command
