// What a simulation says of its input: the parts that it leaves out, its assumptions, and likely slips.
#pragma once

#include <drover/simulation.hpp>

namespace drover::detail {

/// The workload's formulas must be valid.
[[nodiscard]] std::vector<std::string> notes_on_input(const Workload& workload,
                                                      const SimulationOptions& options);

}  // namespace drover::detail
