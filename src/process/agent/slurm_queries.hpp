// What Slurm is asked: what it granted a node, and which jobs are a run's. Only its commands and variables
// are used, so Drover is tied to no version of Slurm's library.
#pragma once

#include <drover/steps.hpp>
#include <optional>

#include "process/agent/protocol.hpp"

namespace drover::detail {

/// Runs one of Slurm's commands without the user's defaults for it, which change what it lists or cancels.
[[nodiscard]] std::optional<std::string> ask_slurm(const Argv& command);

/// On a node: puts what Slurm granted in place of what the machine has. Does nothing outside a Slurm job.
void apply_slurm_grant(protocol::Machine& machine);

/// As squeue writes a time: [[DAYS-]HOURS:]MINUTES:SECONDS. Anything else, such as UNLIMITED, is for ever.
[[nodiscard]] Duration parse_slurm_time(std::string_view text);

/// The ids of this user's jobs and steps that have the name. None if Slurm does not answer.
[[nodiscard]] std::optional<std::vector<std::string>> find_in_slurm(const std::string& name);
void cancel_in_slurm(std::vector<std::string> ids);

}  // namespace drover::detail
