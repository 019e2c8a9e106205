// Keeps one agent running, and grants each request for a node at once.
#include "process/local_nodes.hpp"

#include <drover/dispatcher.hpp>

#include "process/node_size.hpp"

namespace drover::detail {

LocalNodes::LocalNodes(const FleetContext& context) : RunFleet(context) {
  context.watch.set_cpus(usable_cpus());
  for (std::uint32_t pool = 0; pool < pools().size(); ++pool) {
    for (const Market market : {Market::dedicated, Market::spot}) {
      for (const NodeId node : sizer().usable_nodes(PoolId{pool}, market)) lay_out(node, market, context.now);
    }
  }
}

void LocalNodes::lay_out(NodeId node, Market market, Instant now) {
  const auto place = static_cast<std::size_t>(node);
  const bool is_new = place >= sites().size() || sites()[place].name.empty();
  Site& site = enrol(node, market, "", now);
  site.agent = agent_.value_or(AgentId{});
  if (!is_new) return;
  const Workload::Pool& pool = pools()[static_cast<std::size_t>(scheduler().status(node).pool)];
  site.first_core = std::exchange(cores_, cores_ + pool.cores);
  site.first_gpu = std::exchange(gpus_, gpus_ + static_cast<std::uint32_t>(gpus_on_a_node(pool)));
}

void LocalNodes::carry_out(const NodeOrder& order, Instant now) {
  if (order.kind == NodeOrder::Kind::release) record_node(NodeEvent::Kind::left, order.node, "released", now);
  if (order.kind != NodeOrder::Kind::request) return;
  if (const std::optional<NodeId> node = sizer().joined(order.ticket))
    lay_out(*node, order.ticket.market, now);
}

void LocalNodes::launch(const Descriptor& lock, Instant /*now*/) {
  if (agent_) return;
  agent_ = context().agents.launch({.command = context().agent_command, .lock = lock.get()});
  for (Site& site : sites()) site.agent = *agent_;
}

void LocalNodes::agent_ready(const AgentLink& /*agent*/, Instant /*now*/) { is_ready_ = true; }

std::string LocalNodes::agent_failed(const AgentLink& /*agent*/, const Trouble& trouble, Instant /*now*/) {
  if (!std::exchange(is_ready_, false) || trouble.kind != Trouble::Kind::lost) return trouble.cause;
  context().console.notify("the agent was lost; its tasks run again");
  return "";
}

void LocalNodes::agent_exited(AgentId /*agent*/, Instant /*now*/) {
  agent_.reset();
  is_ready_ = false;
}

}  // namespace drover::detail
