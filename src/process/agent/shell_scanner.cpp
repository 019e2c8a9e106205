// Reads as much of the shell's syntax as decides what becomes of an input.
#include "process/agent/shell_scanner.hpp"

#include <drover/values.hpp>

#include <algorithm>

namespace drover::detail {
namespace {

constexpr std::string_view shell_name_characters =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";

std::string_view leading_name(std::string_view text) {
  return text.substr(0, text.find_first_not_of(shell_name_characters));
}

bool starts_with_any(std::string_view text, std::string_view characters) {
  return !text.empty() && characters.find(text.front()) != std::string_view::npos;
}

bool starts_with_equals(std::string_view text) { return text.starts_with('=') || text.starts_with("+="); }

/// Whether `text` starts as the `[1]=` in `a[1]=x` does.
bool starts_with_assigned_index(std::string_view text) {
  if (!text.starts_with('[')) return false;
  int depth = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    if (text[at] == '[') ++depth;
    if (text[at] == ']' && --depth == 0) return starts_with_equals(text.substr(at + 1));
  }
  return false;
}

/// Empty if `word` is no assignment.
std::string_view assigned_name(std::string_view word) {
  const std::string_view name = leading_name(word);
  word.remove_prefix(name.size());
  return starts_with_equals(word) || starts_with_assigned_index(word) ? name : "";
}

[[noreturn]] void refuse_evaluated_input(const std::string& subject) {
  throw InvalidRequest(
      subject +
      " can't stand in shell arithmetic, an index or [[ ]], where some shells would run it as "
      "code; use expr or [ ]");
}

}  // namespace

std::string_view ShellScanner::take(std::string_view& script) {
  const bool evaluated = evaluates();
  const std::string_view token = script.substr(0, step(script));
  script.remove_prefix(token.size());
  at_word_start_ = token == " " || token == "\t" || token == "\n" || token == ";";
  taken_ += token;
  evaluated_ += evaluated ? token : " ";
  return token;
}

std::string ShellScanner::reference(const std::string& variable) {
  if (evaluates()) refuse_evaluated_input("an input");
  if (in_here_document_) throw InvalidRequest("an input can't stand after a here-document");
  const std::string_view word = std::string_view(taken_).substr(taken_.find_last_of(" \t\n;&|(`") + 1);
  if (const std::string_view name = assigned_name(word); !name.empty()) input_variables_.emplace_back(name);

  std::string expansion = "${" + variable + "}";
  if (open_.back() == Context::double_quotes) return expansion;
  if (open_.back() == Context::single_quotes) return "'\"" + expansion + "\"'";
  return '"' + expansion + '"';
}

void ShellScanner::check_variables() const {
  for (std::string_view rest = evaluated_; !rest.empty();) {
    const std::string_view name = leading_name(rest);
    if (std::ranges::count(input_variables_, name) != 0) {
      refuse_evaluated_input("the variable " + std::string(name) + " holds an input, so it");
    }
    rest.remove_prefix(std::max<std::size_t>(name.size(), 1));
  }
}

bool ShellScanner::inside(Context context) const { return std::ranges::count(open_, context) != 0; }

bool ShellScanner::evaluates() const { return std::ranges::max(open_) >= Context::arithmetic; }

std::size_t ShellScanner::enter(Context context, std::size_t length) {
  open_.push_back(context);
  return length;
}

std::size_t ShellScanner::leave(std::size_t length) {
  open_.pop_back();
  return length;
}

std::size_t ShellScanner::toggle(Context context) {
  return open_.back() == context ? leave(1) : enter(context, 1);
}

std::size_t ShellScanner::step(std::string_view rest) {
  const Context context = open_.back();
  if (context == Context::single_quotes) return rest.starts_with('\'') ? leave(1) : 1;
  if (rest.starts_with('\\')) return 2;
  // ${#} and ${index} are the shell's own.
  if (rest.starts_with("${")) return enter_parameter(rest);
  if (rest.starts_with("$((")) return enter(Context::arithmetic, 3);
  if (rest.starts_with("$(")) return enter(Context::parentheses, 2);
  if (rest.starts_with("$[")) return enter(Context::brackets, 2);
  if (rest.starts_with('`')) return toggle(Context::backquotes);
  if (rest.starts_with('"')) return toggle(Context::double_quotes);
  if (context == Context::parameter || context == Context::indexed_parameter) return step_in_parameter(rest);
  return context == Context::double_quotes ? 1 : step_unquoted(rest);
}

std::size_t ShellScanner::enter_parameter(std::string_view rest) {
  std::size_t length = starts_with_any(rest.substr(2), "#!@*") ? 3 : 2;
  length += leading_name(rest.substr(length)).size();
  rest.remove_prefix(length);
  // The numbers in ${a:1:2} are arithmetic too.
  const bool indexed =
      rest.starts_with('[') || (rest.starts_with(':') && !starts_with_any(rest.substr(1), "-=?+"));
  return enter(indexed ? Context::indexed_parameter : Context::parameter, length);
}

std::size_t ShellScanner::step_in_parameter(std::string_view rest) {
  if (rest.starts_with('}')) return leave(1);
  return rest.starts_with('\'') && !inside(Context::double_quotes) ? enter(Context::single_quotes, 1) : 1;
}

std::size_t ShellScanner::step_unquoted(std::string_view rest) {
  const Context context = open_.back();
  if (rest.starts_with('\'')) return enter(Context::single_quotes, 1);
  if (rest.starts_with("((") && !evaluates()) return enter(Context::arithmetic, 2);
  if (rest.starts_with('(')) return enter(Context::parentheses, 1);
  if (rest.starts_with(')') && context == Context::parentheses) return leave(1);
  if (rest.starts_with("))") && context == Context::arithmetic) return leave(2);
  if (rest.starts_with("[[") && starts_with_any(rest.substr(2), " \t\n("))
    return enter(Context::condition, 2);
  if (rest.starts_with("]]") && context == Context::condition && (at_word_start_ || taken_.ends_with(')')))
    return leave(2);
  if (context == Context::brackets ? rest.starts_with('[') : starts_with_assigned_index(rest))
    return enter(Context::brackets, 1);
  if (rest.starts_with(']') && context == Context::brackets) return leave(1);
  if (rest.starts_with('#') && at_word_start_) return rest.find('\n');
  if (rest.starts_with("<<<")) return 3;
  if (rest.starts_with("<<") && !evaluates()) here_document_follows_ = true;
  if (rest.starts_with('\n')) in_here_document_ = here_document_follows_;
  return 1;
}

bool next_word_is_a_command(std::string_view script) {
  bool has_command = false;
  bool awaits_file = false;
  std::string word;
  const auto end_word = [&] {
    if (word.empty()) return;
    const bool is_prefix = word == "!" || word == "time" || !assigned_name(word).empty();
    if (!awaits_file && !is_prefix) has_command = true;
    awaits_file = false;
    word.clear();
  };
  for (ShellScanner scanner; !script.empty();) {
    const bool at_top = scanner.at_top();
    const std::string_view token = scanner.take(script);
    if (!at_top || !starts_with_any(token, " \t\n;&|<>")) {
      if (token != "\\\n") word += token;
    } else if (starts_with_any(token, "<>")) {
      // The 2 in 2>file.
      if (!awaits_file && word.find_first_not_of("0123456789") == std::string::npos) word.clear();
      end_word();
      awaits_file = true;
    } else {
      end_word();
      // The & in >&2 ends nothing.
      if (!awaits_file && starts_with_any(token, "\n;&|")) has_command = false;
    }
  }
  if (word.ends_with('(')) return true;
  end_word();
  return !has_command && !awaits_file;
}

}  // namespace drover::detail
