// What must hold of steps, barriers, groups and node tasks, whichever driver takes the workload.
#pragma once

#include <drover/workload.hpp>

namespace drover::detail {

class Plan;

[[nodiscard]] bool has_barrier(const Workload::Job& job);
[[nodiscard]] bool has_node_tasks(const Workload& workload);
/// Whether the job's tasks are more than one command with the job's variables.
[[nodiscard]] bool needs_staging(const Workload::Job& job);

/// These throw InvalidRequest with the place and the cause.
void check_steps(const Workload& workload);
/// That each job with a barrier can have all its tasks running at once, as far as the pools' sizes are known.
void check_barriers_fit(const Plan& plan);

/// What a simulation leaves out of all this, for the user to see.
[[nodiscard]] std::vector<std::string> steps_left_out(const Workload& workload);

}  // namespace drover::detail
