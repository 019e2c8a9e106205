// Parses and fills in commands. The placeholders mean what they do in GNU parallel.
#include "process/command_template.hpp"

#include <algorithm>
#include <array>

namespace drover::detail {
namespace {

using Placeholder = CommandTemplate::Placeholder;

constexpr std::array<std::pair<std::string_view, Placeholder>, 8> spellings{{{"{}", Placeholder::input},
                                                                             {"{.}", Placeholder::stem},
                                                                             {"{/}", Placeholder::base},
                                                                             {"{//}", Placeholder::folder},
                                                                             {"{/.}", Placeholder::base_stem},
                                                                             {"{index}", Placeholder::index},
                                                                             {"{#}", Placeholder::number},
                                                                             {"{%}", Placeholder::slot}}};

bool comes_from_input(Placeholder placeholder) { return placeholder < Placeholder::index; }

std::string_view base_of(std::string_view path) { return path.substr(path.rfind('/') + 1); }

std::string_view stem_of(std::string_view path) {
  const std::size_t last = path.find_last_of("./");
  return last != std::string_view::npos && path[last] == '.' ? path.substr(0, last) : path;
}

std::string_view folder_of(std::string_view path) {
  const std::size_t name_end = path.find_last_not_of('/');
  const std::size_t slash = path.rfind('/', name_end);
  if (slash == std::string_view::npos) return ".";
  const std::size_t folder_end = path.find_last_not_of('/', slash);
  return folder_end == std::string_view::npos ? "/" : path.substr(0, folder_end + 1);
}

void append_placeholder(std::string& word, Placeholder placeholder, const TemplateValues& values) {
  switch (placeholder) {
    case Placeholder::input:
      word += values.input;
      break;
    case Placeholder::stem:
      word += stem_of(values.input);
      break;
    case Placeholder::base:
      word += base_of(values.input);
      break;
    case Placeholder::folder:
      word += folder_of(values.input);
      break;
    case Placeholder::base_stem:
      word += stem_of(base_of(values.input));
      break;
    case Placeholder::index:
      word += std::to_string(values.index);
      break;
    case Placeholder::number:
      word += std::to_string(values.index + 1);
      break;
    case Placeholder::slot:
      word += std::to_string(values.slot + 1);
      break;
  }
}

/// Follows a script's quoting, to write a variable so that it expands to exactly one word where it stands.
/// A script that misleads it can get an input split into words, but never run.
class ShellQuoting {
 public:
  /// Consumes and returns the next character, or the few that belong together.
  std::string_view take(std::string_view& script) {
    const std::string_view token = script.substr(0, step(script));
    script.remove_prefix(token.size());
    at_word_start_ = token == " " || token == "\t" || token == "\n" || token == ";";
    return token;
  }

  void continue_word() { at_word_start_ = false; }

  [[nodiscard]] std::string reference(const std::string& variable) const {
    // Some shells evaluate a variable's text as code inside arithmetic.
    if (inside(Context::arithmetic) || in_here_document_) {
      throw InvalidRequest(
          "an input can't stand in shell arithmetic or after a here-document; assign it first, as in x={}");
    }
    std::string expansion = "${" + variable + "}";
    if (open_.back() == Context::double_quotes) return expansion;
    if (open_.back() == Context::single_quotes) return "'\"" + expansion + "\"'";
    return '"' + expansion + '"';
  }

 private:
  enum class Context : std::uint8_t {
    script,
    parentheses,
    backquotes,
    arithmetic,
    single_quotes,
    double_quotes
  };

  [[nodiscard]] bool inside(Context context) const { return std::ranges::count(open_, context) != 0; }
  std::size_t enter(Context context, std::size_t length) {
    open_.push_back(context);
    return length;
  }
  std::size_t leave(std::size_t length) {
    open_.pop_back();
    return length;
  }
  std::size_t toggle(Context context) { return open_.back() == context ? leave(1) : enter(context, 1); }

  std::size_t step(std::string_view rest) {
    if (open_.back() == Context::single_quotes) return rest.starts_with('\'') ? leave(1) : 1;
    // ${#} and ${index} are the shell's own.
    if (rest.starts_with('\\') || rest.starts_with("${")) return 2;
    if (rest.starts_with("$((")) return enter(Context::arithmetic, 3);
    if (rest.starts_with("$(")) return enter(Context::parentheses, 2);
    if (rest.starts_with('`')) return toggle(Context::backquotes);
    if (rest.starts_with('"')) return toggle(Context::double_quotes);
    return open_.back() == Context::double_quotes ? 1 : step_unquoted(rest);
  }

  std::size_t step_unquoted(std::string_view rest) {
    if (rest.starts_with('\'')) return enter(Context::single_quotes, 1);
    if (rest.starts_with("((") && !inside(Context::arithmetic)) return enter(Context::arithmetic, 2);
    if (rest.starts_with('(')) return enter(Context::parentheses, 1);
    if (rest.starts_with(')') && open_.back() == Context::parentheses) return leave(1);
    if (rest.starts_with("))") && open_.back() == Context::arithmetic) return leave(2);
    if (rest.starts_with('#') && at_word_start_) return rest.find('\n');
    if (rest.starts_with("<<<")) return 3;
    if (rest.starts_with("<<") && !inside(Context::arithmetic)) here_document_follows_ = true;
    if (rest.starts_with('\n')) in_here_document_ = here_document_follows_;
    return 1;
  }

  std::vector<Context> open_{Context::script};
  bool at_word_start_ = true;
  bool here_document_follows_ = false;
  bool in_here_document_ = false;
};

std::string with_input_last(std::string_view script) {
  script = script.substr(0, script.find_last_not_of(" \t\n") + 1);
  if (script.empty() || std::string_view(";&|(").find(script.back()) != std::string_view::npos) {
    throw InvalidRequest(
        "an input at the end of this script would be run as a command; put {} where it belongs");
  }
  return std::string(script) + " {}";
}

}  // namespace

CommandTemplate::CommandTemplate(std::span<const std::string> words, Form form) : form_(form) {
  if (words.empty() || words.front().empty()) throw InvalidRequest("there is no command to run");
  if (std::ranges::any_of(words,
                          [](const std::string& word) { return word.find('\0') != std::string::npos; })) {
    throw InvalidRequest("a command can't hold a NUL byte");
  }
  const auto lacks_input = [&] { return form.has_input && !form.persistent && !has_placeholder_; };
  if (form.shell) {
    parse_script(words.front());
    if (lacks_input()) parse_script(with_input_last(words.front()));
    if (lacks_input()) throw InvalidRequest("the script ends in a comment; put {} where the input belongs");
  } else {
    for (const std::string& word : words) words_.push_back(parse_word(word));
    if (lacks_input()) words_.push_back(parse_word("{}"));
  }
}

std::optional<Placeholder> CommandTemplate::take_placeholder(std::string_view& text) {
  for (const auto& [spelling, placeholder] : spellings) {
    if (!text.starts_with(spelling)) continue;
    // A worker's own program is free to hold braces, as in `seen = {}`.
    if (comes_from_input(placeholder) && (!form_.has_input || form_.persistent)) break;
    if (form_.persistent && placeholder != Placeholder::slot) {
      throw InvalidRequest("a persistent command starts once and reads its tasks as lines, so it can't use " +
                           std::string(spelling));
    }
    text.remove_prefix(spelling.size());
    has_placeholder_ = true;
    return placeholder;
  }
  return std::nullopt;
}

CommandTemplate::Word CommandTemplate::parse_word(std::string_view text) {
  Word word(1);
  while (!text.empty()) {
    if ((word.back().placeholder = take_placeholder(text))) {
      word.emplace_back();
    } else {
      word.back().text += text.front();
      text.remove_prefix(1);
    }
  }
  return word;
}

void CommandTemplate::parse_script(std::string_view script) {
  Word body(1);
  std::vector<Placeholder> passed;
  ShellQuoting quoting;
  const auto variable = [](std::size_t position) { return "drover_" + std::to_string(position + 1); };
  while (!script.empty()) {
    const std::optional<Placeholder> placeholder = take_placeholder(script);
    if (!placeholder) {
      body.back().text += quoting.take(script);
      continue;
    }
    quoting.continue_word();
    if (comes_from_input(*placeholder)) {
      const auto position =
          static_cast<std::size_t>(std::ranges::find(passed, *placeholder) - passed.begin());
      if (position == passed.size()) passed.push_back(*placeholder);
      body.back().text += quoting.reference(variable(position));
    } else {
      body.back().placeholder = placeholder;
      body.emplace_back();
    }
  }
  // The inputs arrive as arguments, and move to variables because a function or `shift` would change those.
  std::string prologue;
  for (std::size_t position = 0; position < passed.size(); ++position) {
    prologue += variable(position) + "=$1; shift; ";
  }
  body.front().text.insert(0, prologue);
  words_ = {{{"/bin/sh", {}}}, {{"-c", {}}}, {{"--", {}}}, std::move(body), {{"sh", {}}}};
  for (const Placeholder placeholder : passed) words_.push_back({{"", placeholder}});
}

void CommandTemplate::expand(const TemplateValues& values, std::vector<std::string>& argv) const {
  argv.resize(words_.size());
  for (std::size_t position = 0; position < words_.size(); ++position) {
    argv[position].clear();
    for (const Piece& piece : words_[position]) {
      argv[position] += piece.text;
      if (piece.placeholder) append_placeholder(argv[position], *piece.placeholder, values);
    }
  }
}

std::optional<std::string> CommandTemplate::fixed_program() const {
  const Piece& first = words_.front().front();
  return first.placeholder ? std::nullopt : std::optional(first.text);
}

}  // namespace drover::detail
