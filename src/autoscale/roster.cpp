#include "autoscale/roster.hpp"

#include <algorithm>

#include "workload/pool_rules.hpp"

namespace drover::detail {

Roster::Roster(Scheduler& scheduler, std::span<const Workload::Pool> pools,
               const Workload::CoreLimits& limits)
    : scheduler_(scheduler), pools_(pools), groups_(2 * pools.size()), censuses_(pools.size()) {
  const std::vector<Census> at_start = starting_nodes(pools, limits);
  for (std::uint32_t pool = 0; pool < pools.size(); ++pool) {
    const std::uint64_t nodes = scheduler.status(PoolId{pool}).nodes;
    nodes_.reserve(nodes_.size() + nodes);
    for (std::uint64_t node = 0; node < nodes; ++node) {
      const Market market = node < at_start[pool].dedicated.working ? Market::dedicated : Market::spot;
      enlist(static_cast<NodeId>(nodes_.size()), {next_serial_++, PoolId{pool}, market});
    }
  }
}

std::optional<NodeId> Roster::joined(Ticket ticket, const std::function<NodeId()>& add) {
  Group& group = groups_[group_index(ticket.pool, ticket.market)];
  auto request = group.requests.begin();
  if (request != group.requests.end() && request->serial != ticket.serial)
    request = std::ranges::lower_bound(group.requests, ticket.serial, {}, &Request::serial);
  if (request == group.requests.end() || request->serial != ticket.serial) return std::nullopt;
  close_request(ticket.pool, ticket.market, request);

  NodeId id{};
  if (add) {
    id = add();
    group.released.clear();
  } else if (!group.released.empty() && is_empty(group.released.front())) {
    id = group.released.front();
    group.released.pop_front();
    scheduler_.restore_node(id);
  } else {
    id = scheduler_.add_nodes(ticket.pool, 1);
  }
  enlist(id, ticket);
  return id;
}

std::optional<PoolId> Roster::fail(NodeId id, Workload::NodeFault::Kind kind) {
  using Kind = Workload::NodeFault::Kind;
  const Node& node = node_of(id);
  if (node.state == State::unusable || node.state == State::gone) return std::nullopt;
  const PoolId pool{node.pool};

  const bool was_to_stay = node.state == State::working;
  scheduler_.fail_node(id, kind == Kind::preempted ? Outcome::preempted : Outcome::lost);

  if (kind == Kind::unusable && was_to_stay && keeps_unusable_nodes(pools_[node.pool])) {
    move(id, State::unusable);
  } else {
    release(id, Outcome::preempted, kind);
    // A preempted node keeps its place in the pool until it is back.
    if (kind == Kind::preempted && was_to_stay) request(pool, node.market, true);
  }
  return kind == Kind::unusable ? std::optional(pool) : std::nullopt;
}

void Roster::retire(NodeId id) {
  const State state = node_of(id).state;
  if (state != State::working && state != State::draining) return;
  if (is_empty(id)) return release(id, Outcome::preempted);
  node_of(id).retains = false;
  scheduler_.drain_node(id);
  move(id, State::retiring);
}

void Roster::set_aside(NodeId id, bool aside) {
  if (std::set<NodeId>& listed = group_of(node_of(id)).aside; aside) {
    listed.insert(id);
  } else {
    listed.erase(id);
  }
  if (node_of(id).state != State::working) return;
  if (aside) return scheduler_.drain_node(id);
  scheduler_.restore_node(id);
}

void Roster::grow(PoolId pool, Market market, std::uint32_t target, std::uint64_t room) {
  const NodeId& draining =
      groups_[group_index(pool, market)].newest[static_cast<std::size_t>(State::draining)];
  for (std::uint32_t nodes = staying(pool, market); nodes < target; ++nodes) {
    if (draining != none) {
      if (!group_of(node_of(draining)).aside.contains(draining)) scheduler_.restore_node(draining);
      move(draining, State::working);
    } else if (room != 0) {
      --room;
      request(pool, market, false);
    } else {
      return;
    }
  }
}

std::uint32_t Roster::shrink(PoolId pool, Market market, std::uint32_t target, Deallocation option,
                             Instant now) {
  Group& group = groups_[group_index(pool, market)];
  std::uint32_t excess = less(staying(pool, market), target);
  const auto give_up_idle = [&](NodeId id) {
    --excess;
    option == Deallocation::retained_data ? drain(id, option, now) : release(id, Outcome::preempted);
  };
  for (const NodeId id : sitting_out(pool, market)) {
    if (excess != 0) give_up_idle(id);
  }
  for (; excess != 0 && !group.requests.empty(); --excess) {
    orders_.push_back(
        {.kind = NodeOrder::Kind::drop, .ticket = {group.requests.back().serial, pool, market}});
    close_request(pool, market, std::prev(group.requests.end()));
  }
  while (excess != 0 && !group.may_be_idle.empty()) {
    const NodeId id = group.may_be_idle.back();
    group.may_be_idle.pop_back();
    node_of(id).may_be_idle = false;
    if (node_of(id).state == State::working && is_empty(id)) give_up_idle(id);
  }

  // The oldest goes last, so a pool that never empties always lets some task end.
  std::uint32_t evicted = 0;
  for (const NodeId& busy = group.newest[static_cast<std::size_t>(State::working)];
       excess != 0 && busy != none; --excess) {
    if (option == Deallocation::requeue || option == Deallocation::terminate) {
      release(busy, option == Deallocation::requeue ? Outcome::preempted : Outcome::cancelled);
      ++evicted;
    } else {
      drain(busy, option, now);
    }
  }
  for (const NodeId& broken = group.newest[static_cast<std::size_t>(State::unusable)];
       excess != 0 && broken != none; --excess) {
    release(broken, Outcome::preempted);
  }
  return evicted;
}

void Roster::expire(Instant now) {
  while (next_expiry() <= now) {
    const auto [at, id] = expiries_.top();
    expiries_.pop();
    const Node& node = node_of(id);
    // It may have gone back to work since.
    if (node.retains && node.last_end + pools_[node.pool].autoscale->retention <= at) leave_if_done(id, now);
  }
}

std::uint32_t Roster::staying(PoolId pool, Market market) const {
  const NodeCounts& counts = censuses_[static_cast<std::size_t>(pool)][market];
  return counts.held() - counts.draining + groups_[group_index(pool, market)].retiring;
}

std::uint32_t Roster::count_idle(PoolId pool, Market market) {
  std::vector<NodeId>& listed = groups_[group_index(pool, market)].may_be_idle;
  std::erase_if(listed, [this](NodeId id) {
    Node& node = node_of(id);
    node.may_be_idle = node.state == State::working && is_empty(id);
    return !node.may_be_idle;
  });
  return static_cast<std::uint32_t>(listed.size());
}

std::vector<NodeId> Roster::sitting_out(PoolId pool, Market market) const {
  std::vector<NodeId> ids;
  for (const NodeId id : groups_[group_index(pool, market)].aside) {
    if (nodes_[static_cast<std::size_t>(id)].state == State::working && is_empty(id)) ids.push_back(id);
  }
  return ids;
}

std::vector<NodeId> Roster::usable_nodes(PoolId pool, Market market) const {
  std::vector<NodeId> ids;
  for (const State state : {State::working, State::draining, State::retiring}) {
    for (NodeId id = groups_[group_index(pool, market)].newest[static_cast<std::size_t>(state)]; id != none;
         id = nodes_[static_cast<std::size_t>(id)].older) {
      ids.push_back(id);
    }
  }
  return ids;
}

std::optional<NodeOrder> Roster::next_order() {
  if (orders_.empty()) return std::nullopt;
  const NodeOrder order = orders_[orders_taken_++];
  if (orders_taken_ == orders_.size()) {
    orders_.clear();
    orders_taken_ = 0;
  }
  return order;
}

void Roster::enlist(NodeId id, Ticket ticket) {
  if (static_cast<std::size_t>(id) >= nodes_.size()) nodes_.resize(static_cast<std::size_t>(id) + 1);
  Node& node = node_of(id);
  node.serial = ticket.serial;
  node.last_end = Instant::min();
  node.pool = static_cast<std::uint8_t>(ticket.pool);
  node.market = ticket.market;
  group_of(node).aside.erase(id);
  move(id, State::working);
}

void Roster::move(NodeId id, State state) {
  Node& node = node_of(id);
  Group& group = group_of(node);
  if (node.state != State::gone) {
    (node.newer == none ? group.newest[static_cast<std::size_t>(node.state)] : node_of(node.newer).older) =
        node.older;
    if (node.older != none) node_of(node.older).newer = node.newer;
    count(node, -1);
  }
  node.state = state;
  node.retains = node.retains && state == State::draining;
  changed_ = true;
  if (state == State::gone) return;
  node.newer = none;
  node.older = std::exchange(group.newest[static_cast<std::size_t>(state)], id);
  if (node.older != none) node_of(node.older).newer = id;
  count(node, 1);
  if (state == State::working && !node.may_be_idle && pools_[node.pool].autoscale) note_may_be_idle(id);
}

void Roster::count(const Node& node, int change) {
  NodeCounts& counts = counts_of(PoolId{node.pool}, node.market);
  const auto step = static_cast<std::uint32_t>(change);
  (node.state == State::working    ? counts.working
   : node.state == State::unusable ? counts.unusable
                                   : counts.draining) += step;
  if (node.state == State::retiring) group_of(node).retiring += step;
}

void Roster::note_may_be_idle(NodeId id) {
  node_of(id).may_be_idle = true;
  group_of(node_of(id)).may_be_idle.push_back(id);
}

void Roster::request(PoolId pool, Market market, bool after_preemption) {
  groups_[group_index(pool, market)].requests.push_back({next_serial_, after_preemption});
  orders_.push_back({.ticket = {next_serial_++, pool, market}, .after_preemption = after_preemption});
  ++counts_of(pool, market).pending;
  if (after_preemption) ++counts_of(pool, market).preempted;
  changed_ = true;
}

void Roster::close_request(PoolId pool, Market market, const std::deque<Request>::iterator& request) {
  std::deque<Request>& requests = groups_[group_index(pool, market)].requests;
  --counts_of(pool, market).pending;
  if (request->after_preemption) --counts_of(pool, market).preempted;
  if (request == requests.begin()) {
    requests.pop_front();
  } else {
    requests.erase(request);
  }
  changed_ = true;
}

void Roster::drain(NodeId id, Deallocation option, Instant now) {
  scheduler_.drain_node(id);
  move(id, State::draining);
  node_of(id).retains = option == Deallocation::retained_data;
  leave_if_done(id, now);
}

void Roster::leave_if_done(NodeId id, Instant now) {
  const Node& node = node_of(id);
  if (node.state == State::unusable || !is_empty(id)) return;
  const Instant kept_until = node.retains ? node.last_end + pools_[node.pool].autoscale->retention : now;
  if (kept_until <= now) return release(id, Outcome::preempted);
  expiries_.emplace(kept_until, id);
  changed_ = true;
}

void Roster::release(NodeId id, Outcome tasks_end_as, std::optional<Workload::NodeFault::Kind> fault) {
  const Node& node = node_of(id);
  // A name that a fault has struck is not used again, so that it stands for that one machine.
  if (!fault && node.state != State::unusable) group_of(node).released.push_back(id);
  scheduler_.remove_node(id, tasks_end_as);
  move(id, State::gone);
  orders_.push_back({.kind = NodeOrder::Kind::release,
                     .ticket = {node.serial, PoolId{node.pool}, node.market},
                     .node = id,
                     .fault = fault});
}

}  // namespace drover::detail
