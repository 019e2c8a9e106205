// drover agent: runs tasks for the driver at the other end of its standard input and output.
#include <drover/run.hpp>

#include "flags.hpp"

namespace drover::command {

Action declare_agent(Flags& /*flags*/) {
  return [] { return static_cast<ExitStatus>(serve_as_agent()); };
}

}  // namespace drover::command
