// The process that runs one slot's tasks, one at a time. Whatever is below it belongs to the task in hand, so
// it can end a whole tree without cgroups or privileges, and does so if the agent above it dies.
#pragma once

#include "process/agent/permit.hpp"
#include "process/agent/signal_queue.hpp"
#include "process/agent/topology.hpp"

namespace drover::detail {

struct KeeperSetup {
  std::uint32_t slot = 0;
  /// The socket to the agent.
  int socket = -1;
  Duration grace{};
  const Topology* topology = nullptr;
  /// Inherited from the agent. After a fork it yields this process's own signals.
  const SignalQueue* signals = nullptr;
  /// Null for a local agent.
  const Permit* permit = nullptr;
};

/// Serves the slot in this process, which has one thread and no children. Returns when none of its own is
/// left.
void keep_slot(const KeeperSetup& setup);

}  // namespace drover::detail
