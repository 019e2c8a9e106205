// Turns the signals that ask a run to stop into something that it can wait for.
#pragma once

namespace drover::command {

/// Returns a descriptor that can be read once a signal has asked the run to stop. A second Ctrl-C kills
/// this process, and leaves it to the agent to end the tasks.
[[nodiscard]] int watch_for_interrupts();

}  // namespace drover::command
