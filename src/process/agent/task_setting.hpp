// What the processes of one slot start with: argv, environment, host file and cores.
// The work is done when a lease differs from the one before, so that a task costs only its own values.
#pragma once

#include "process/agent/command_template.hpp"
#include "process/agent/process_tree.hpp"
#include "process/agent/protocol.hpp"
#include "process/agent/topology.hpp"

namespace drover::detail {

class TaskSetting {
 public:
  TaskSetting(std::uint32_t slot, const Topology& topology);

  /// Returns whether anything changed.
  bool adopt(protocol::Start start);
  [[nodiscard]] const protocol::Start& start() const { return start_; }

  void spawn(ProcessTree& tree, TaskIndex task, std::uint32_t attempt, std::string_view input,
             ProcessTree::Streams streams);
  /// A task with steps has ended as their runner says, which an exit status can't carry.
  void apply_verdict(protocol::Ended& ended);

 private:
  void build_environment();

  std::uint32_t slot_;
  const Topology* topology_;
  protocol::Start start_;
  // None for a lease with steps.
  std::optional<CommandTemplate> command_;
  Descriptor verdict_file_;
  // It lives in memory and is reached through /proc, so no crash can leave it behind.
  Descriptor host_file_;
  std::vector<std::string> variables_;
  // What the agent inherited, and then `variables_`.
  std::vector<char*> lease_environment_;
  std::vector<char*> environment_;
  std::vector<std::string> words_;
  std::vector<char*> argv_;
};

}  // namespace drover::detail
