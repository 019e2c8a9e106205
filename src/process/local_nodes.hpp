// The nodes of a workload on this machine, under one agent. They share it: their cores and GPUs are numbered
// one node after another, so that tasks on different nodes get different ones as long as the machine has
// enough.
#pragma once

#include "process/run_fleet.hpp"

namespace drover::detail {

class LocalNodes final : public RunFleet {
 public:
  explicit LocalNodes(const FleetContext& context);

  void launch(const Descriptor& lock, Instant now) override;
  [[nodiscard]] bool takes_tasks() const override { return is_ready_; }

  void agent_ready(const AgentLink& agent, Instant now) override;
  [[nodiscard]] std::string agent_failed(const AgentLink& agent, const Trouble& trouble,
                                         Instant now) override;
  void agent_exited(AgentId agent, Instant now) override;

 private:
  void carry_out(const NodeOrder& order, Instant now) override;
  [[nodiscard]] bool reuses_nodes() const override { return true; }
  void lay_out(NodeId node, Market market, Instant now);

  std::optional<AgentId> agent_;
  bool is_ready_ = false;
  std::uint32_t cores_ = 0;
  std::uint32_t gpus_ = 0;
};

}  // namespace drover::detail
