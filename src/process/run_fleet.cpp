// Drives the Sizer, records nodes as they come and go, and tells a task what it holds in its agent's terms.
#include "process/run_fleet.hpp"

#include <fmt/format.h>

#include <random>

#include "process/node_size.hpp"
#include "text/wording.hpp"
#include "workload/pool_rules.hpp"

namespace drover::detail {

RunFleet::RunFleet(FleetContext context)
    : context_(std::move(context)),
      pools_(context_.plan.pools().begin(), context_.plan.pools().end()),
      findings_(pools_, context_.plan.workload().core_limits, context_.now, context_.console),
      sizer_(scheduler(), pools_, context_.plan.workload().core_limits, findings_,
             {.zero = std::chrono::system_clock::now() - context_.now.time_since_epoch(),
              .seed = std::random_device()()}),
      pending_(pools_.size()) {}

bool RunFleet::resize(Instant now) {
  review_nodes(now);
  bool any = false;
  for (const NodeOrder& order : std::exchange(put_off_, {})) any = carry_out_or_put_off(order, now) || any;
  if (!sizer_.update(now)) return any;
  while (const std::optional<NodeOrder> order = sizer_.next_order()) {
    if (order->kind == NodeOrder::Kind::release) context_.node_tasks.see_off(order->node);
    carry_out_or_put_off(*order, now);
    any = true;
  }
  record_pending(now);
  return any;
}

bool RunFleet::carry_out_or_put_off(const NodeOrder& order, Instant now) {
  const auto is_of_its_pool = [&](const NodeOrder& other) { return other.ticket.pool == order.ticket.pool; };
  const bool waits = order.kind == NodeOrder::Kind::release
                         ? context_.node_tasks.owes_release(order.node)
                         : reuses_nodes() && std::ranges::any_of(put_off_, is_of_its_pool);
  waits ? put_off_.push_back(order) : carry_out(order, now);
  return !waits;
}

void RunFleet::record_pending(Instant now) {
  for (std::uint32_t pool = 0; pool < pools_.size(); ++pool) {
    const std::uint32_t pending = pending_nodes(PoolId{pool});
    if (std::exchange(pending_[pool], pending) == pending) continue;
    context_.record.write_node_event(
        {.at = now, .kind = NodeEvent::Kind::pending, .pool = pools_[pool].name, .pending = pending});
  }
}

void RunFleet::save_findings(Instant now, bool is_stuck) {
  context_.watch.set_pool_findings(findings_.list(to_seconds(now - context_.now), is_stuck));
}

RunFleet::Site& RunFleet::enrol(NodeId node, Market market, std::string_view host, Instant now) {
  const NodeStatus status = scheduler().status(node);
  const Workload::Pool& pool = pools_[static_cast<std::size_t>(status.pool)];
  context_.record.write_node_event({.at = now,
                                    .pool = pool.name,
                                    .name = status.name,
                                    .host = host,
                                    .slots = static_cast<std::uint32_t>(status.slots),
                                    .price = price_of(pool, market)});
  sites_.resize(std::max(sites_.size(), static_cast<std::size_t>(node) + 1));
  Site& site = sites_[static_cast<std::size_t>(node)];
  site.name = status.name;
  context_.node_tasks.node_joined(node);
  if (!host.empty()) site.host = host;
  return site;
}

void RunFleet::record_node(NodeEvent::Kind kind, NodeId node, std::string_view cause, Instant now) {
  context_.node_tasks.node_left(node);
  const NodeStatus status = scheduler().status(node);
  context_.record.write_node_event({.at = now,
                                    .kind = kind,
                                    .pool = pools_[static_cast<std::size_t>(status.pool)].name,
                                    .name = status.name,
                                    .cause = cause});
}

std::string RunFleet::describe(NodeId first, std::span<const NodeAllocation> shares,
                               protocol::Start& start) const {
  const Site& own = site(first);
  std::string nodes;
  std::vector<const Site*> hosts;
  std::map<std::string_view, std::uint64_t> ranks_on;
  std::uint64_t ranks = 0;
  for (const NodeAllocation& share : shares) {
    const Site& there = site(share.node);
    nodes += fmt::format("{}{}:{}", nodes.empty() ? "" : "+", there.name, share.slots);
    ranks += share.ranks;
    if (!ranks_on.contains(there.host)) hosts.push_back(&there);
    ranks_on[there.host] += share.ranks;
    if (there.agent != own.agent) continue;
    for (const std::uint32_t core : share.cores) start.cores.push_back(there.first_core + core);
    if (const auto gpus = share.resources.find(gpu_resource); gpus != share.resources.end()) {
      for (const std::uint32_t gpu : gpus->second) start.gpus.push_back(there.first_gpu + gpu);
    }
  }
  // The plan's pools have GPUs only if the workload names some. Otherwise tasks share what the node has.
  start.limits_gpus =
      std::ranges::any_of(context_.plan.pools(), [](const auto& pool) { return gpus_on_a_node(pool) != 0; });
  for (const Site* host : hosts) {
    start.hosts +=
        fmt::format("{} slots={}\n", hosts.size() == 1 ? "localhost" : host->host, ranks_on[host->host]);
  }
  start.environment.push_back(fmt::format("DROVER_RANKS={}", ranks));
  open_ways(own, hosts, start);
  return nodes;
}

void RunFleet::attempt_ended(std::span<const NodeId> nodes, Outcome outcome, Duration took, Instant now) {
  if (outcome == Outcome::succeeded) longest_attempt_ = std::max(longest_attempt_, took);
  for (const NodeId node : nodes) {
    sites_[static_cast<std::size_t>(node)].has_worked |=
        outcome != Outcome::lost && outcome != Outcome::preempted;
    sizer_.attempt_ended(node, outcome, now);
  }
}

}  // namespace drover::detail
