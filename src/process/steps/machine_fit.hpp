// Shrinks work that was sized for a cloud to this machine. The pools stay, so that tasks see the nodes that
// they expect, but jobs with `fit_machine` run no more tasks at once than the real CPUs and memory hold.
#pragma once

#include <drover/workload.hpp>

namespace drover::detail {

/// `slots`, if the user gave them, stand for the machine's CPUs, and then its memory is not counted.
/// Throws InvalidRequest for a job that can't run at all, with the number of slots that it would take.
void fit_to_machine(Workload& workload, std::optional<std::uint32_t> slots);

}  // namespace drover::detail
