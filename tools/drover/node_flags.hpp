// The flags of `run` and `resume` that say where nodes come from.
#pragma once

#include <drover/run.hpp>

#include "flags.hpp"

namespace drover::command {

void declare_node_flags(Flags& flags, RunSettings& settings);

}  // namespace drover::command
