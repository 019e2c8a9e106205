// All that Drover knows of Slurm: how to word an srun, what its variables mean, and how to find a run's jobs.
// It uses only the commands srun, sinfo, squeue and scancel, so it is tied to no version of Slurm's library.
#pragma once

#include "process/launcher.hpp"
#include "process/protocol.hpp"

namespace drover::detail {

/// Inside an allocation each node is a step on one of its hosts. Outside, each is a job.
[[nodiscard]] std::unique_ptr<Launcher> make_slurm_launcher(const RunSettings& settings,
                                                            const Workload& workload);

/// On a node: puts what Slurm granted in place of what the machine has. Does nothing outside a Slurm job.
void apply_slurm_grant(protocol::Machine& machine);

/// As squeue writes a time: [[DAYS-]HOURS:]MINUTES:SECONDS. Anything else, such as UNLIMITED, is for ever.
[[nodiscard]] Duration parse_slurm_time(std::string_view text);

/// The ids of this user's jobs and steps that have the name. None if Slurm does not answer.
[[nodiscard]] std::optional<std::vector<std::string>> find_in_slurm(const std::string& name);
void cancel_in_slurm(std::vector<std::string> ids);

}  // namespace drover::detail
