// The launcher that starts agents with srun.
#pragma once

#include "process/launcher.hpp"

namespace drover::detail {

/// Inside an allocation each node is a step on one of its hosts. Outside, each is a job.
[[nodiscard]] std::unique_ptr<Launcher> make_slurm_launcher(const RunSettings& settings,
                                                            const Workload& workload);

}  // namespace drover::detail
