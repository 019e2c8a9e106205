// How a subcommand declares its flags. CLI11 stays behind this header, in one translation unit.
// Names are written "-j,--slots". Every target must live as long as the subcommand's Action.
#pragma once

#include <drover/values.hpp>

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "text/units.hpp"

namespace CLI {
class App;
}

namespace drover::command {

enum class ExitStatus : std::uint8_t {
  success = 0,
  /// Some task did not succeed, or Drover itself failed.
  failure = 1,
  /// Nothing ran. An InvalidRequest that escapes an Action ends in this.
  bad_input = 2,
  interrupted = 130,
};

/// What a subcommand does once its flags are read.
using Action = std::function<ExitStatus()>;

class Flags {
 public:
  /// Takes one value. It throws InvalidRequest with the cause to refuse it.
  using Reader = std::function<void(const std::string&)>;

  Flags(CLI::App& app, std::vector<std::string>*& command_target)
      : app_(app), command_target_(command_target) {}

  void flag(const std::string& names, bool& target, const std::string& help);
  /// `value_name` stands for the value in the help. If the option is repeated, `read` gets each value.
  void option(const std::string& names, const std::string& value_name, Reader read, const std::string& help);
  /// An option whose value `parse` turns into `target`, such as `detail::parse_duration`.
  template <class Target, class Parse>
  void option(const std::string& names, const std::string& value_name, Target& target, Parse parse,
              const std::string& help) {
    option(
        names, value_name, [&target, parse](const std::string& value) { target = parse(value); }, help);
  }
  template <class Target>
  void count(const std::string& names, Target& target, const std::string& help) {
    option(
        names, "N", target, [](std::string_view value) { return detail::parse_count(value); }, help);
  }
  void text(const std::string& names, const std::string& value_name, std::string& target,
            const std::string& help);
  /// `choose` gets the index of the word that was given.
  void choice(const std::string& names, const std::vector<std::string>& words,
              const std::function<void(std::size_t)>& choose, const std::string& help);

  enum class Presence : std::uint8_t { optional, required };
  void argument(const std::string& name, std::string& target, Presence presence, const std::string& help);
  void arguments(const std::string& name, std::vector<std::string>& target, Presence presence,
                 const std::string& help);
  /// Takes everything after `--`, untouched.
  void command(std::vector<std::string>& target) { command_target_ = &target; }
  /// Text for the end of the help, such as examples.
  void footer(const std::string& text);

 private:
  CLI::App& app_;
  std::vector<std::string>*& command_target_;
};

struct Subcommand {
  const char* name;
  /// One line for the help. Empty hides the subcommand.
  const char* purpose;
  Action (*declare)(Flags& flags);
};

/// Reads the command line, and returns the chosen subcommand's action or one that prints help.
/// Throws InvalidRequest for a line that it can't read.
[[nodiscard]] Action parse_command_line(std::span<const Subcommand> subcommands,
                                        std::vector<std::string> words);

/// Writes to standard output. Throws std::system_error if that fails.
void print(std::string_view text);

}  // namespace drover::command
