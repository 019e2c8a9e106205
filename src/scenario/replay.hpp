// A real run, read from its record as something to simulate: its workload, with what each attempt measured.
#pragma once

#include <drover/run_record.hpp>
#include <drover/scenario.hpp>

namespace drover::detail {

struct Replay {
  /// Each job has the mean duration and CPU use that it measured.
  Workload workload;
  /// With the run's slots, and a script that gives each attempt its duration and outcome.
  SimulationOptions options;
};

/// Throws InvalidRequest if the run is live, or has measured nothing.
[[nodiscard]] Replay read_replay(const RunRecord& run);

/// The run's workload with the pools, quotas, limits, jobs and faults of `changes`, whose `files` begin with
/// the run's. The run's jobs keep their positions.
[[nodiscard]] Workload overlaid(Workload run, Workload changes);

}  // namespace drover::detail
