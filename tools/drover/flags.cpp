#include "flags.hpp"

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <system_error>

#include "text/wording.hpp"

namespace drover::command {
namespace {

Action print_and_succeed(std::string text) {
  return [text = std::move(text)] {
    print(text);
    return ExitStatus::success;
  };
}

using Offers = std::optional<std::vector<std::string>>;

// The words of a choice, each after `prefix`. Other values are named in capitals, as in N|MIN-MAX.
Offers values_of(const CLI::Option* option, const std::string& prefix) {
  const std::string name = option != nullptr ? option->get_type_name() : "";
  if (name.find('|') == std::string::npos || name != CLI::detail::to_lower(name)) return std::nullopt;
  std::vector<std::string> words = CLI::detail::split(name, '|');
  for (std::string& word : words) word.insert(0, prefix);
  return words;
}

// What may follow `before`: subcommands, the words of a choice, or options. None where a file may.
Offers offers(CLI::App& app, std::span<const std::string> before, const std::string& typed) {
  if (std::ranges::count(before, "--") != 0) return std::nullopt;
  std::vector<std::string> words;
  CLI::App* parser = &app;
  for (CLI::App* const subcommand : app.get_subcommands({})) {
    if (before.empty() && !subcommand->get_group().empty()) words.push_back(subcommand->get_name());
    if (!before.empty() && before.front() == subcommand->get_name()) parser = subcommand;
  }
  if (!before.empty() && before.back().starts_with('-')) {
    const CLI::Option* const option = parser->get_option_no_throw(before.back());
    if (option != nullptr && option->get_items_expected_min() > 0) return values_of(option, "");
  }
  if (!typed.starts_with('-')) return before.empty() ? Offers(words) : std::nullopt;
  if (const std::size_t equals = typed.find('='); equals != std::string::npos)
    return values_of(parser->get_option_no_throw(typed.substr(0, equals)), typed.substr(0, equals + 1));
  for (const CLI::Option* const each : parser->get_options()) {
    for (const std::string& name : each->get_lnames()) words.push_back("--" + name);
  }
  return words;
}

// Prints the words that fit, or fails to tell the shell that it should complete a file's name.
Action complete(CLI::App& app, std::span<const std::string> words) {
  const Offers offered = offers(app, words.first(words.size() - 1), words.back());
  if (!offered) return [] { return ExitStatus::failure; };
  std::string lines;
  for (const std::string& word : *offered) {
    if (word.starts_with(words.back())) lines.append(word).append("\n");
  }
  return print_and_succeed(lines);
}

}  // namespace

void Flags::flag(const std::string& names, bool& target, const std::string& help) {
  app_.add_flag_callback(
      names, [&target] { target = true; }, help);
}

void Flags::option(const std::string& names, const std::string& value_name, Reader read,
                   const std::string& help) {
  const auto read_each = [read = std::move(read),
                          name = names.substr(names.rfind(',') + 1)](const CLI::results_t& values) {
    try {
      std::ranges::for_each(values, read);
    } catch (const InvalidRequest& refusal) {
      throw InvalidRequest(name + ": " + refusal.what());
    }
    return true;
  };
  app_.add_option(names, read_each, help)->type_name(value_name)->take_all();
}

void Flags::text(const std::string& names, const std::string& value_name, std::string& target,
                 const std::string& help) {
  option(
      names, value_name, [&target](const std::string& value) { target = value; }, help);
}

void Flags::choice(const std::string& names, const std::vector<std::string>& words,
                   const std::function<void(std::size_t)>& choose, const std::string& help) {
  const auto read = [words, choose](const std::string& value) {
    const auto word = std::ranges::find(words, value);
    if (word == words.end())
      throw InvalidRequest(detail::in_quotes(value) + " is not one of " + CLI::detail::join(words, ", "));
    choose(static_cast<std::size_t>(word - words.begin()));
  };
  option(names, CLI::detail::join(words, "|"), read, help);
}

void Flags::argument(const std::string& name, std::string& target, Presence presence,
                     const std::string& help) {
  app_.add_option(name, target, help)->type_name("")->required(presence == Presence::required);
}

void Flags::arguments(const std::string& name, std::vector<std::string>& target, Presence presence,
                      const std::string& help) {
  app_.add_option(name, target, help)->type_name("")->required(presence == Presence::required);
}

void Flags::footer(const std::string& text) { app_.footer(text); }

Action parse_command_line(std::span<const Subcommand> subcommands, std::vector<std::string> words) {
  CLI::App app("Dispatches tasks to real or simulated slots under exact quotas.", "drover");
  app.set_version_flag("--version", "drover " DROVER_VERSION);
  app.require_subcommand(0, 1);

  // The shells' completion scripts pass the words so far, and last the one that is being typed.
  const bool completing = words.size() > 1 && words.front() == "--complete";
  if (completing) words.erase(words.begin());

  Action chosen;
  for (const Subcommand& subcommand : subcommands) {
    CLI::App& parser = *app.add_subcommand(subcommand.name, subcommand.purpose);
    if (*subcommand.purpose == '\0') parser.group("");
    if (words.empty() || words.front() != subcommand.name) continue;

    std::vector<std::string>* command = nullptr;
    Flags flags(parser, command);
    chosen = subcommand.declare(flags);
    if (const auto dashes = std::ranges::find(words, "--");
        command != nullptr && dashes != words.end() && !completing) {
      command->assign(dashes + 1, words.end());
      words.erase(dashes, words.end());
    }
  }

  if (completing) return complete(app, words);
  const std::string hint = "; see 'drover " + (chosen ? words.front() + " " : "") + "--help'";
  if (!chosen && !words.empty() && !words.front().starts_with('-')) {
    throw InvalidRequest(detail::in_quotes(words.front()) + " is not a subcommand" + hint);
  }
  try {
    std::ranges::reverse(words);  // CLI11 takes words from the back.
    app.parse(words);
  } catch (const CLI::CallForHelp&) {
    return print_and_succeed(app.help());
  } catch (const CLI::CallForVersion& version) {
    return print_and_succeed(std::string(version.what()) + "\n");
  } catch (const CLI::ParseError& error) {
    throw InvalidRequest(error.what() + hint);
  }
  if (!chosen) throw InvalidRequest("a subcommand is needed\n\n" + app.help());
  return chosen;
}

void print(std::string_view text) {
  if (std::fwrite(text.data(), 1, text.size(), stdout) != text.size() || std::fflush(stdout) != 0) {
    throw std::system_error(errno, std::generic_category(), "can't write to standard output");
  }
}

}  // namespace drover::command
