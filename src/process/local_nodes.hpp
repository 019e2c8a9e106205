// How the nodes of a workload lie on this machine. They share it: their cores and GPUs are numbered one node
// after another, so that tasks on different nodes get different ones as long as the machine has enough.
#pragma once

#include "process/protocol.hpp"
#include "process/topology.hpp"
#include "workload/plan.hpp"

namespace drover::detail {

[[nodiscard]] bool pins_tasks(const Workload& workload);

/// This machine as one node. `topology` is empty if no task is pinned.
[[nodiscard]] Workload::Pool this_machine(std::optional<std::uint32_t> slots, const Topology& topology);

class LocalNodes {
 public:
  explicit LocalNodes(const Plan& plan);

  [[nodiscard]] std::uint64_t cores() const { return ends_.back().cores; }
  /// Adds the placement's cores, GPUs and hosts to `start`, and returns its nodes as `name:slots+...`.
  [[nodiscard]] std::string describe(const Placement& placement, protocol::Start& start) const;

 private:
  struct Counts {
    std::uint64_t nodes = 0;
    std::uint64_t cores = 0;
    std::uint64_t gpus = 0;
  };

  const Plan& plan_;
  // The totals before each pool, and then those of all.
  std::vector<Counts> ends_;
};

}  // namespace drover::detail
