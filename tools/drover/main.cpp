// The drover command: runs one subcommand, and turns what it throws into a message and an exit status.
#include <cstdio>
#include <exception>

#include "flags.hpp"

namespace drover::command {

#define DROVER_SUBCOMMAND(name, purpose) Action declare_##name(Flags& flags);
#include "subcommands.def"
#undef DROVER_SUBCOMMAND

namespace {

ExitStatus complain(const std::exception& error, ExitStatus status) {
  std::fprintf(stderr, "drover: %s\n", error.what());
  return status;
}

ExitStatus run_command_line(std::span<char*> words) {
  try {
    const std::vector<Subcommand> subcommands{
#define DROVER_SUBCOMMAND(name, purpose) {#name, purpose, declare_##name},
#include "subcommands.def"
#undef DROVER_SUBCOMMAND
    };
    return parse_command_line(subcommands, {words.begin(), words.end()})();
  } catch (const InvalidRequest& refusal) {
    return complain(refusal, ExitStatus::bad_input);
  } catch (const std::exception& error) {
    return complain(error, ExitStatus::failure);
  }
}

}  // namespace
}  // namespace drover::command

int main(int argc, char** argv) {
  return static_cast<int>(drover::command::run_command_line({argv + 1, argv + argc}));
}
