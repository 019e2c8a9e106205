// Parses and fills in commands. The placeholders mean what they do in GNU parallel.
#include "process/agent/command_template.hpp"

#include <algorithm>
#include <array>
#include <sstream>

#include "process/agent/shell_scanner.hpp"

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

std::string with_input_last(std::string_view script) {
  script = script.substr(0, script.find_last_not_of(" \t\n") + 1);
  if (next_word_is_a_command(script)) {
    throw InvalidRequest(
        "an input at the end of this script would be run as a command; put {} where it belongs");
  }
  return std::string(script) + " {}";
}

// In GNU parallel {1} is a column of the input. Here it would stay text, with the input after it.
void refuse_column(const std::string& word) {
  if (word.size() < 3 || word.front() != '{' || word.back() != '}' ||
      word.find_first_not_of("0123456789", 1) != word.size() - 1) {
    return;
  }
  throw InvalidRequest(
      word + " is not a placeholder, since a task has one input, its whole line; put {} where that belongs");
}

void refuse_columns_in_script(const std::string& script) {
  std::istringstream words(script);
  for (std::string word; words >> word;) refuse_column(word);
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
    if (lacks_input()) refuse_columns_in_script(words.front());
    if (lacks_input()) parse_script(with_input_last(words.front()));
    if (lacks_input()) throw InvalidRequest("the script ends in a comment; put {} where the input belongs");
  } else {
    for (const std::string& word : words) words_.push_back(parse_word(word));
    if (lacks_input()) std::ranges::for_each(words, refuse_column);
    if (lacks_input()) words_.push_back(parse_word("{}"));
  }
}

std::optional<Placeholder> CommandTemplate::take_placeholder(std::string_view& text) {
  if (!form_.placeholders) return std::nullopt;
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
  ShellScanner scanner;
  const auto variable = [](std::size_t position) { return "drover_" + std::to_string(position + 1); };
  while (!script.empty()) {
    const std::optional<Placeholder> placeholder = take_placeholder(script);
    if (!placeholder) {
      body.back().text += scanner.take(script);
      continue;
    }
    scanner.continue_word();
    if (comes_from_input(*placeholder)) {
      const auto position =
          static_cast<std::size_t>(std::ranges::find(passed, *placeholder) - passed.begin());
      if (position == passed.size()) passed.push_back(*placeholder);
      body.back().text += scanner.reference(variable(position));
    } else {
      body.back().placeholder = placeholder;
      body.emplace_back();
    }
  }
  scanner.check_variables();
  // The inputs arrive as arguments, and move to variables because a function or `shift` would change those.
  std::string prologue;
  for (std::size_t position = 0; position < passed.size(); ++position) {
    prologue += variable(position) + "=$1; shift; ";
  }
  body.front().text.insert(0, prologue);
  words_ = {{{"/bin/sh", {}}}, {{"-c", {}}}, {{"--", {}}}, std::move(body), {{"sh", {}}}};
  for (const Placeholder placeholder : passed) words_.push_back({{"", placeholder}});
}

CommandTemplate CommandTemplate::of(const Command& command, Form form) {
  const auto* line = std::get_if<ShellLine>(&command);
  const auto* argv = std::get_if<Argv>(&command);
  form.shell = line != nullptr;
  return {line != nullptr   ? std::span(&line->text, 1)
          : argv != nullptr ? *argv
                            : std::span<const std::string>(),
          form};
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
