// A command with placeholders such as {} and {index}, and the argv that it gives for one task.
// In a shell script an input is never pasted in: the script refers to a variable that holds it.
#pragma once

#include <drover/steps.hpp>
#include <drover/values.hpp>

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace drover::detail {

struct TemplateValues {
  TaskIndex index = 0;
  /// From 0.
  std::uint32_t slot = 0;
  std::string_view input{};
};

class CommandTemplate {
 public:
  struct Form {
    /// The words are one script for /bin/sh.
    bool shell = false;
    /// Without inputs, {} and its relatives are plain text, as `find -exec` needs.
    bool has_input = false;
    /// The command is started once for many tasks, so only {%} can be filled in.
    bool persistent = false;
    /// If false, braces are plain text.
    bool placeholders = true;
  };
  enum class Placeholder : std::uint8_t { input, stem, base, folder, base_stem, index, number, slot };

  /// Throws InvalidRequest for a command that could not do what it seems to say.
  CommandTemplate(std::span<const std::string> words, Form form);
  /// Sets `form.shell` by the kind of command.
  [[nodiscard]] static CommandTemplate of(const Command& command, Form form);

  /// Reuses the strings of `argv`.
  void expand(const TemplateValues& values, std::vector<std::string>& argv) const;
  /// The program that every task runs, if that is the same one.
  [[nodiscard]] std::optional<std::string> fixed_program() const;

 private:
  /// Text, and then perhaps a placeholder.
  struct Piece {
    std::string text;
    std::optional<Placeholder> placeholder;
  };
  using Word = std::vector<Piece>;

  [[nodiscard]] Word parse_word(std::string_view text);
  void parse_script(std::string_view script);
  /// Consumes the placeholder that `text` starts with, if any.
  std::optional<Placeholder> take_placeholder(std::string_view& text);

  Form form_;
  bool has_placeholder_ = false;
  std::vector<Word> words_;
};

}  // namespace drover::detail
