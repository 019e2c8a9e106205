// Lays workload files over the workload of a recorded run.
#pragma once

#include <drover/workload.hpp>

namespace drover::detail {

/// The run's workload with the pools, quotas, limits, jobs and faults of `changes`, whose `files` begin with
/// the run's. The run's jobs keep their positions.
[[nodiscard]] Workload overlaid(Workload run, Workload changes);

}  // namespace drover::detail
