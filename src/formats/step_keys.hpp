// The keys of a workload file that say what a task does when it is run: commands, variables, steps, node
// tasks and exit codes.
#pragma once

#include <drover/steps.hpp>

#include "formats/input_field.hpp"

namespace drover::detail {

/// A list is argv, and a string goes to the shell.
[[nodiscard]] Command read_command(const InputField& field);
/// From a map of names to values.
[[nodiscard]] Environment read_environment(const InputField& field);
[[nodiscard]] std::vector<Environment> read_task_environments(const InputField& list);
[[nodiscard]] std::vector<Step> read_steps(const InputField& list);
[[nodiscard]] NodeTask read_node_task(const InputField& field);
/// A count, or the word unlimited.
[[nodiscard]] Count read_retries(const InputField& field);
[[nodiscard]] Convention read_convention(const InputField& field);
/// Numbers, and the words timeout, preempted and lost.
[[nodiscard]] std::vector<int> read_exit_codes(const InputField& list);

}  // namespace drover::detail
