// The commands of steps and node tasks before a run: whether they could be started, and what a dry run shows.
#pragma once

#include <drover/workload.hpp>

#include <functional>

namespace drover::detail {

/// Checks the node tasks, and the jobs that `needs_staging`. Throws InvalidRequest with the place and the
/// cause.
void check_staged_commands(const Workload& workload, bool has_input);

/// One line for each command of a task that `needs_staging`. What is no command is shown as arguments of `:`.
void show_staged_task(const Workload::Job& job, TaskIndex task,
                      const std::function<void(std::span<const std::string>)>& show);

}  // namespace drover::detail
