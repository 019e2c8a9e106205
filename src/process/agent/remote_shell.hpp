// $DROVER_RSH, which runs a command on another of a task's nodes, and sees that it ends with the task.
// A launcher passes no signal on, so the near end sends a pulse down its standard input. The far end keeps
// the command's process tree, and ends it when the pulse stops. Both ends are the agent's program.
#pragma once

#include <optional>
#include <span>

#include "process/agent/protocol.hpp"

namespace drover::detail {

/// A script that is called as ssh is, with a host and a command. It reads DROVER_LAUNCHER, a `peer_command`;
/// DROVER_PEERS, words of the form HOST=JOB; and the `remote_shell_variables`.
[[nodiscard]] std::string_view remote_shell_script();
[[nodiscard]] std::vector<std::string> remote_shell_variables(std::span<const std::string> agent_command,
                                                              const protocol::Setup& setup);

/// If the script started this process as one of its ends, is that end, and returns an exit status.
[[nodiscard]] std::optional<int> serve_remote_shell();

}  // namespace drover::detail
