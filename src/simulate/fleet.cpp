#include "simulate/fleet.hpp"

#include <fmt/format.h>

#include "text/wording.hpp"
#include "workload/pool_rules.hpp"

namespace drover::detail {
namespace {

using FaultKind = Workload::NodeFault::Kind;

std::string_view cause_of_leaving(std::optional<FaultKind> fault) {
  if (!fault) return "scaled down";
  return fault == FaultKind::unusable ? "replaced" : fault == FaultKind::preempted ? "preempted" : "lost";
}

}  // namespace

Fleet::Fleet(Plan& plan, const SimulationOptions& options, Tally& tally, Instant zero, Chance chance,
             SizerOptions sizer_options)
    : PoolFindings(plan.pools(), plan.workload().core_limits, zero),
      plan_(plan),
      options_(options),
      tally_(tally),
      chance_(chance),
      accounts_(plan.pools().size()),
      scales_(std::ranges::any_of(plan.pools(), [](const auto& pool) { return pool.autoscale.has_value(); })),
      faults_ahead_(plan.workload().node_faults.size()),
      sizer_(plan.scheduler(), plan.pools(), plan.workload().core_limits, *this, std::move(sizer_options)) {
  for (const Workload::NodeFault& fault : plan.workload().node_faults) {
    std::uint64_t most = 0;
    for (const PoolId pool : pools_struck_by(fault))
      most += most_nodes_of(plan.pools()[static_cast<std::size_t>(pool)]);
    if (fault.nodes > most) {
      refuse_at(plan.workload(), fault.place,
                fmt::format("the fault strikes {} of only {}", counted(fault.nodes, "node"), most));
    }
    if (fault.away != Duration::zero() && fault.kind != FaultKind::preempted)
      refuse_at(plan.workload(), fault.place,
                "'for' is how long preempted nodes stay away; it needs 'kind: preempted'");
    schedule({Instant(fault.at), &fault, {}, 0});
  }
}

void Fleet::announce_nodes() {
  if (!options_.on_node) return;
  for (std::uint32_t pool = 0; pool < accounts_.size(); ++pool) {
    for (const Market market : markets) {
      std::vector<NodeId> nodes = sizer_.usable_nodes(PoolId{pool}, market);
      std::ranges::sort(nodes);
      for (const NodeId node : nodes) tell_joined(node, PoolId{pool}, market, {});
    }
  }
}

void Fleet::apply_changes(Instant now) {
  due_.clear();
  changes_.take_next([this](const Change& change) { due_.push_back(change); });
  for (Change& change : due_) {
    if (change.fault != nullptr) strike(*change.fault, now);
    for (Ticket& ticket = change.first; change.count != 0; --change.count, ++ticket.serial) {
      const std::optional<NodeId> node = sizer_.joined(ticket);
      if (node && options_.on_node) tell_joined(*node, ticket.pool, ticket.market, now);
    }
  }
  next_change_ = changes_.next();
  needs_update_ = true;
}

void Fleet::break_node(NodeId node, Instant now) {
  fail(node, FaultKind::unusable, now);
  carry_out_orders(now);
}

void Fleet::note_idle_faults(Summary& summary) const {
  if (!misses_.empty()) {
    summary.notes.push_back(fmt::format(
        "{} struck nothing, the first at {}: a fault strikes only nodes that have joined, and preemption "
        "spares the dedicated nodes of a pool that has spot nodes",
        counted(misses_.size(), "node fault"),
        readable_seconds(to_seconds(misses_.front().time_since_epoch()))));
  }
  if (faults_ahead_ != 0)
    summary.notes.push_back(counted(faults_ahead_, "node fault") +
                            " struck nothing, since the run had ended");
}

const std::string& Fleet::name(NodeId node) {
  const auto index = static_cast<std::size_t>(node);
  if (index >= names_.size()) names_.resize(index + 1);
  if (names_[index].empty()) names_[index] = plan_.scheduler().status(node).name;
  return names_[index];
}

void Fleet::pool_changed(PoolId pool, const Census& census, Instant now) {
  PoolFindings::pool_changed(pool, census, now);
  const Workload::Pool& spec = plan_.pools()[static_cast<std::size_t>(pool)];
  Account& account = accounts_[static_cast<std::size_t>(pool)];
  account.uses_spot = account.uses_spot || census.spot.wanted != 0 || census.spot.held() != 0;
  for (const bool fewer : {true, false}) {
    for (const Market market : markets) {
      std::int64_t& paid = account.paid.at(static_cast<std::size_t>(market));
      const std::int64_t change = std::int64_t{census[market].held() - census[market].preempted} - paid;
      if (change == 0 || fewer != (change < 0)) continue;
      tally_.change_nodes(now, change, spec.slots_per_node(), price_of(spec, market));
      paid += change;
    }
  }
  const std::uint32_t pending = census.sum(&NodeCounts::pending);
  if (std::exchange(account.pending, pending) != pending && options_.on_node)
    options_.on_node({.at = now, .kind = NodeEvent::Kind::pending, .pool = spec.name, .pending = pending});
}

void Fleet::carry_out_orders(Instant now, Duration away) {
  Change boots{};
  while (const std::optional<NodeOrder> order = sizer_.next_order()) {
    const Ticket& ticket = order->ticket;
    const Workload::Pool& pool = plan_.pools()[static_cast<std::size_t>(ticket.pool)];
    // A dropped request boots on, and is turned away when it is ready.
    if (order->kind == NodeOrder::Kind::request) {
      const Instant ready = now + pool.boot + (order->after_preemption ? away : Duration{});
      if (ready != boots.at ||
          ticket != Ticket{boots.first.serial + boots.count, boots.first.pool, boots.first.market}) {
        if (boots.count != 0) schedule(boots);
        boots = {ready, nullptr, ticket, 0};
      }
      ++boots.count;
    } else if (order->kind == NodeOrder::Kind::release && options_.on_node) {
      options_.on_node({.at = now,
                        .kind = NodeEvent::Kind::left,
                        .pool = pool.name,
                        .name = name(order->node),
                        .cause = cause_of_leaving(order->fault)});
    }
  }
  if (boots.count != 0) schedule(boots);
}

void Fleet::strike(const Workload::NodeFault& fault, Instant now) {
  --faults_ahead_;
  const std::vector<PoolId> pools = pools_struck_by(fault);
  const bool spares_dedicated =
      fault.kind == FaultKind::preempted && std::ranges::any_of(pools, [this](PoolId pool) {
        return accounts_[static_cast<std::size_t>(pool)].uses_spot;
      });
  std::vector<NodeId> exposed;
  for (const PoolId pool : pools) {
    for (const Market market : markets) {
      if (spares_dedicated && market == Market::dedicated) continue;
      const std::vector<NodeId> nodes = sizer_.usable_nodes(pool, market);
      exposed.insert(exposed.end(), nodes.rbegin(), nodes.rend());
    }
  }
  if (exposed.empty()) misses_.push_back(now);
  for (std::uint32_t struck = 0; struck < fault.nodes && !exposed.empty(); ++struck) {
    std::swap(exposed[chance_.below(exposed.size())], exposed.back());
    fail(exposed.back(), fault.kind, now);
    exposed.pop_back();
  }
  carry_out_orders(now, fault.away);
}

void Fleet::fail(NodeId node, FaultKind kind, Instant now) {
  if (options_.on_node && kind == FaultKind::unusable) {
    const NodeStatus status = plan_.scheduler().status(node);
    if (status.state == NodeState::up || status.state == NodeState::draining) {
      options_.on_node({.at = now,
                        .kind = NodeEvent::Kind::broke,
                        .pool = plan_.pools()[static_cast<std::size_t>(status.pool)].name,
                        .name = status.name,
                        .cause = "unusable"});
    }
  }
  sizer_.node_failed(node, kind, now);
  needs_update_ = true;
}

std::vector<PoolId> Fleet::pools_struck_by(const Workload::NodeFault& fault) const {
  if (!fault.pool.empty()) return {plan_.find_pool(fault.pool, fault.place)};
  std::vector<PoolId> all(accounts_.size());
  for (std::uint32_t pool = 0; pool < all.size(); ++pool) all[pool] = PoolId{pool};
  return all;
}

void Fleet::tell_joined(NodeId node, PoolId pool, Market market, Instant now) {
  const Workload::Pool& spec = plan_.pools()[static_cast<std::size_t>(pool)];
  options_.on_node({.at = now,
                    .pool = spec.name,
                    .name = name(node),
                    .slots = spec.slots_per_node(),
                    .price = price_of(spec, market)});
}

void Fleet::schedule(const Change& change) {
  changes_.add(change);
  next_change_ = changes_.next();
}

}  // namespace drover::detail
