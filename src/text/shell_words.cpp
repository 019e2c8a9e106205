#include "text/shell_words.hpp"

#include <algorithm>
#include <cctype>

namespace drover::detail {

std::string shell_word(std::string_view word) {
  const auto is_plain = [](char letter) {
    return std::isalnum(static_cast<unsigned char>(letter)) != 0 ||
           std::string_view("_-./:,+@%").find(letter) != std::string_view::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return std::string(word);
  std::string quoted = "'";
  for (const char letter : word)
    quoted += letter == '\'' ? std::string_view("'\\''") : std::string_view(&letter, 1);
  return quoted + '\'';
}

std::string shell_line(std::span<const std::string> words) {
  std::string line;
  for (const std::string& word : words) line.append(line.empty() ? "" : " ") += shell_word(word);
  return line;
}

bool is_plain_word(std::string_view word) {
  if (word.starts_with('~')) word.remove_prefix(1);
  return shell_word(word) == word;
}

std::string exec_line(std::span<const std::string> command) {
  std::string line = "exec";
  for (const std::string& word : command) line.append(" ") += is_plain_word(word) ? word : shell_word(word);
  return line;
}

}  // namespace drover::detail
