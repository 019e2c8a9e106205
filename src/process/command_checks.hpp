// Refuses, before anything runs, the commands of a workload that could not run as they are written.
#pragma once

#include <drover/run.hpp>

#include "process/agent/command_template.hpp"

namespace drover::detail {

/// Throws InvalidRequest with the place and the cause.
void check_commands(const Workload& workload, bool has_input, const RunSettings& settings);
[[nodiscard]] CommandTemplate template_of(const Workload& workload, const Workload::Job& job, bool has_input);
/// A job that only passes its prerequisites on needs no command.
[[nodiscard]] bool is_join(const Workload::Job& job, bool has_input);

}  // namespace drover::detail
