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

}  // namespace drover::detail
