// Follows a script's quoting, to write a variable so that it expands to exactly one word where it stands, and
// to refuse the places where a shell would run that word. /bin/sh may be bash, so its syntax counts too.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace drover::detail {

class ShellScanner {
 public:
  /// Consumes and returns the next character, or the few that belong together.
  std::string_view take(std::string_view& script);
  /// A placeholder stands here.
  void continue_word() { at_word_start_ = false; }
  /// What to write here for a variable that holds an input. Throws InvalidRequest if it could be evaluated.
  [[nodiscard]] std::string reference(const std::string& variable);
  /// At the end: throws InvalidRequest if the script assigns an input to a variable that it evaluates.
  void check_variables() const;

  /// Whether no quote, bracket or expansion is open.
  [[nodiscard]] bool at_top() const { return open_.size() == 1; }

 private:
  enum class Context : std::uint8_t {
    script,
    parentheses,
    backquotes,
    single_quotes,
    double_quotes,
    parameter,
    // In those that follow, bash evaluates a variable's text as code.
    arithmetic,
    brackets,
    condition,
    indexed_parameter
  };

  [[nodiscard]] bool inside(Context context) const;
  [[nodiscard]] bool evaluates() const;
  std::size_t enter(Context context, std::size_t length);
  std::size_t leave(std::size_t length);
  std::size_t toggle(Context context);
  std::size_t step(std::string_view rest);
  std::size_t enter_parameter(std::string_view rest);
  std::size_t step_in_parameter(std::string_view rest);
  std::size_t step_unquoted(std::string_view rest);

  std::vector<Context> open_{Context::script};
  std::string taken_;
  std::string evaluated_;
  std::vector<std::string> input_variables_;
  bool at_word_start_ = true;
  bool here_document_follows_ = false;
  bool in_here_document_ = false;
};

/// Whether a word put after `script` would name the program to run, as it does after `;`, `!` or `X=1`.
[[nodiscard]] bool next_word_is_a_command(std::string_view script);

}  // namespace drover::detail
