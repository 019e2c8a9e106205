#include "scheduler/reservations.hpp"

namespace drover::detail {
namespace {

// Each reservation keeps room idle and adds to the cost of a release, so their number is bounded. Half of
// them are kept for lanes that have none.
constexpr std::size_t fair_depth = 64;
// A lane's first reservation compares this many nodes beyond those that it needs; its later ones, fewer.
// Claims move as tasks end, which makes up for the nodes that were not compared.
constexpr std::size_t first_probes = 32;
constexpr std::size_t later_probes = 2;
// So many of the oldest single-node reservations move. Gangs always do.
constexpr std::size_t most_movers = 4;

// Cores are free by number, not by socket, so a task that needs sockets waits for all the node's cores.
Amount need_of(const Shape& shape, const Fit& fit, std::uint32_t units, const Amount& node_size) {
  return shape.ask.unit == Unit::socket ? fit.amount_for(fit.units_in_node).within(node_size)
                                        : fit.amount_for(units);
}

bool outranked(const HeldRoom& held, std::span<const JobLane* const> rivals) {
  return std::ranges::any_of(rivals, [&](const JobLane* rival) {
    return rival != nullptr && rival->rank > held.lane->rank &&
           (rival->shape->pools & pool_bit(held.fit->pool)) != 0;
  });
}

}  // namespace

Reservations::Reservations(Cluster& cluster, Lanes& lanes, Forecaster& forecaster, Policy policy)
    : cluster_(cluster),
      lanes_(lanes),
      forecaster_(forecaster),
      depth_(policy == Policy::fair ? fair_depth : 1) {}

bool Reservations::allows(const JobLane& lane) const {
  if (lane.reservations == 0) return all_.size() < depth_;
  return all_.size() < depth_ / 2 && lane.reservations < lane.runnable_at_least();
}

Amount Reservations::room_on(std::uint32_t node) const {
  const Node& held = cluster_.node(node);
  Amount room = held.free;
  if (held.claimed) room += pools_[held.pool].claims[cluster_.notes(node).claim].withheld;
  return room;
}

std::uint64_t Reservations::withheld_slots(std::size_t pool) const {
  std::uint64_t slots = 0;
  for (const Claim& claim : pools_[pool].claims) slots += claim.withheld.slots;
  return slots;
}

Nearness Reservations::nearness(const Shape& shape, const Fit& fit, NodePlan::Part part, Instant now) {
  const Amount room = room_on(part.node);
  if (units_on(cluster_, shape, fit, part.node, room) >= part.units) return {.start = now};
  const Amount need = need_of(shape, fit, part.units, cluster_.size(part.node));
  return {.start = forecaster_.on_node(part.node, room, need, now).start, .missing = room.missing(need)};
}

// Leaves in `parts_` the nearest nodes that are enough for a task, and returns how near the farthest is.
std::optional<Nearness> Reservations::choose_nodes(const Shape& shape, const Fit& fit,
                                                   std::size_t more_probes, bool claimed_too, Instant now) {
  const std::uint32_t units_each = std::min(shape.ask.min, fit.units_in_node);
  candidates_.clear();
  std::uint64_t offered = 0;
  std::size_t spare_nodes = 0;
  fit.home->index.walk(cluster_.nodes().data(), {}, [&](std::uint32_t node) {
    const std::uint32_t units = std::min(units_each, shape.most_units_on(cluster_, fit, node));
    if ((cluster_.node(node).claimed && !claimed_too) || units < (shape.ask.gang ? 1 : units_each))
      return false;
    candidates_.push_back(
        {.nearness = nearness(shape, fit, {node, units}, now), .node = node, .units = units});
    spare_nodes += offered >= shape.ask.min ? 1 : 0;
    offered += units;
    return spare_nodes >= more_probes;
  });
  if (offered < shape.ask.min) return std::nullopt;

  const auto sorted_end = fit.home->uneven ? candidates_.end() : candidates_.begin() + fit.nodes_needed;
  std::ranges::partial_sort(candidates_, sorted_end, [](const Candidate& a, const Candidate& b) {
    return std::tie(a.nearness, a.node) < std::tie(b.nearness, b.node);
  });
  parts_.clear();
  for (std::uint32_t units_left = shape.ask.min; units_left != 0; units_left -= parts_.back().units) {
    const Candidate& candidate = candidates_[parts_.size()];
    parts_.push_back({.node = candidate.node, .units = std::min(units_left, candidate.units)});
  }
  return candidates_[parts_.size() - 1].nearness;
}

bool Reservations::reserve(JobLane& lane, const Amount& budget, Instant now) {
  const Shape& shape = *lane.shape;
  const Fit* best = nullptr;
  Nearness best_nearness;
  for (const Fit& fit : shape.fits) {
    const Pool& pool = cluster_.pool(fit.pool);
    if (pool_claimed(fit.pool) || !shape.feasible_in(cluster_, fit) || !budget.covers(fit.total)) continue;
    std::optional<Nearness> near;
    if (goes_by_count(fit)) {
      parts_.clear();
      near = {
          .start = shape.fits.size() == 1 ? never : forecaster_.in_pool(fit.pool, fit.total.slots, now).start,
          .missing = Amount{.slots = pool.free_slots}.missing({.slots = fit.total.slots})};
    } else {
      near = choose_nodes(shape, fit, lane.reservations == 0 ? first_probes : later_probes, false, now);
    }
    if (!near || (best != nullptr && *near >= best_nearness)) continue;
    best = &fit;
    best_nearness = *near;
    std::swap(parts_, best_parts_);
  }
  if (best == nullptr) return false;
  refresh(add(lane, *best, best_parts_), now);
  return true;
}

void Reservations::reserve_preempted(JobLane& lane, const Fit& fit, std::span<const NodePlan::Part> parts,
                                     Instant now) {
  HeldRoom& held = add(lane, fit, parts);
  held.preempting = true;
  refresh(held, now);
}

Instant Reservations::earliest_start(const Shape& shape, Instant now) {
  Instant earliest = never;
  for (const Fit& fit : shape.fits) {
    if (!shape.feasible_in(cluster_, fit)) continue;
    if (fit.by_count) {
      earliest = std::min(earliest, forecaster_.in_pool(fit.pool, fit.total.slots, now).start);
    } else if (const std::optional<Nearness> near = choose_nodes(shape, fit, most_nodes, true, now)) {
      earliest = std::min(earliest, near->start);
    }
  }
  return earliest;
}

HeldRoom& Reservations::add(JobLane& lane, const Fit& fit, std::span<const NodePlan::Part> parts) {
  HeldRoom& held = all_.emplace_back(&memory_);
  held.lane = &lane;
  held.fit = &fit;
  ++lane.reservations;
  if (parts.empty()) pools_[fit.pool].whole = &held;
  for (const NodePlan::Part part : parts) {
    held.nodes.push_back(part.node);
    claim(held, part);
  }
  return held;
}

void Reservations::claim(HeldRoom& held, NodePlan::Part part) {
  Node& node = cluster_.node(part.node);
  std::vector<Claim>& claims = pools_[node.pool].claims;
  node.claimed = true;
  cluster_.notes(part.node).claim = static_cast<std::uint32_t>(claims.size());
  claims.push_back({.holder = &held, .node = part.node, .units = part.units});
}

void Reservations::unclaim(std::uint32_t node) {
  Node& freed = cluster_.node(node);
  std::vector<Claim>& claims = pools_[freed.pool].claims;
  const std::uint32_t place = cluster_.notes(node).claim;
  release_withheld(claims[place]);
  cluster_.notes(claims.back().node).claim = place;
  claims[place] = claims.back();
  claims.pop_back();
  freed.claimed = false;
  freed_ |= pool_bit(freed.pool);
}

void Reservations::release_withheld(Claim& claim) {
  cluster_.give(claim.node, std::exchange(claim.withheld, Amount{}));
  claim.current = false;
}

void Reservations::withhold(Claim& claim, Instant now) {
  const HeldRoom& held = *claim.holder;
  const Shape& shape = *held.lane->shape;
  release_withheld(claim);
  const Amount room = cluster_.node(claim.node).free;
  const Amount need = need_of(shape, *held.fit, claim.units, cluster_.size(claim.node));
  const bool fits = units_on(cluster_, shape, *held.fit, claim.node, room) >= claim.units;
  const Outlook outlook = fits || held.preempting ? Outlook{.start = now, .spare = room.less(need)}
                                                  : forecaster_.on_node(claim.node, room, need, now);
  claim.nearness = {.start = outlook.start, .missing = fits ? 0 : room.missing(need)};
  // Only what the task needs: a forecast says nothing of the rest.
  claim.withheld = room.less(outlook.spare).within(need);
  cluster_.take(claim.node, claim.withheld);
  claim.current = true;
  if (!claim.free_before_loan.covers(cluster_.node(claim.node).free)) loosened_ |= pool_bit(held.fit->pool);
}

void Reservations::refresh(HeldRoom& held, Instant now) {
  held.stale = false;
  if (held.nodes.empty()) {
    Pool& pool = cluster_.pool(held.fit->pool);
    const std::uint64_t need = held.fit->total.slots;
    held.ripe = pool.free_slots >= need;
    const Outlook outlook = held.preempting && !held.ripe ? Outlook{.start = now}
                                                          : forecaster_.in_pool(held.fit->pool, need, now);
    held.start = outlook.start;
    pool.slot_cap = outlook.spare.slots;
    if (std::exchange(held.slots_left, pool.slot_cap) < pool.slot_cap) loosened_ |= pool_bit(held.fit->pool);
  } else {
    held.ripe = true;
    held.farthest = held.nodes.front();
    for (const std::uint32_t node : held.nodes) {
      Claim& claim = claim_on(node);
      if (!claim.current) withhold(claim, now);
      const bool fits = !(claim.nearness.missing > 0);
      if (!fits && (held.ripe || claim.nearness > claim_on(held.farthest).nearness)) held.farthest = node;
      held.ripe = held.ripe && fits;
    }
    held.start = claim_on(held.farthest).nearness.start;
  }
  note_expected_start(*held.lane);
}

void Reservations::note_expected_start(JobLane& lane) const {
  const auto oldest = std::ranges::find(all_, &lane, &HeldRoom::lane);
  lane.expected_start = oldest == all_.end() ? never : oldest->start;
}

PoolSet Reservations::refresh_stale(Instant now) {
  loosened_ = 0;
  for (HeldRoom& held : all_) {
    if (held.stale) refresh(held, now);
  }
  return loosened_;
}

void Reservations::drop(const HeldRoom& held) {
  JobLane& lane = *held.lane;
  for (const std::uint32_t node : held.nodes) unclaim(node);
  if (held.nodes.empty()) {
    pools_[held.fit->pool].whole = nullptr;
    cluster_.pool(held.fit->pool).slot_cap = unlimited;
    freed_ |= pool_bit(held.fit->pool);
  }
  all_.erase(std::ranges::find_if(all_, [&](const HeldRoom& other) { return &other == &held; }));
  --lane.reservations;
  note_expected_start(lane);
  lanes_.wake(lane);
}

void Reservations::drop_newest(JobLane& lane) {
  drop(*std::find_if(all_.rbegin(), all_.rend(), [&](const HeldRoom& held) { return held.lane == &lane; }));
}

bool Reservations::any_below(const JobLane& lane) const {
  return std::ranges::any_of(all_, [&](const HeldRoom& held) { return outranked(held, std::array{&lane}); });
}

bool Reservations::drop_below(const JobLane& lane) {
  const std::size_t before = all_.size();
  const std::array rivals{&lane};
  for (auto next = all_.begin(); next != all_.end();) {
    const HeldRoom& held = *next++;
    if (outranked(held, rivals)) drop(held);
  }
  return all_.size() != before;
}

void Reservations::drop_all() {
  while (!all_.empty()) drop(all_.front());
}

void Reservations::update(PoolSet pools, std::span<const JobLane* const> rivals, Instant now) {
  const auto gains = [&](HeldRoom& held) {
    held.stale = true;
    if (outranked(held, rivals) && !held.preempting) drop(held);
  };
  for (; pools != 0; pools &= pools - 1) {
    if (HeldRoom* const whole = pools_[static_cast<std::size_t>(std::countr_zero(pools))].whole)
      gains(*whole);
  }
  for (const std::uint32_t node : gained_nodes_) {
    if (!cluster_.node(node).claimed) continue;
    claim_on(node).current = false;
    gains(*claim_on(node).holder);
  }
  // The caller knows that these pools have more room.
  std::ignore = refresh_stale(now);
  for (const std::uint32_t node : gained_nodes_) {
    Node& gained = cluster_.node(node);
    gained.gained = false;
    if (!gained.claimed && gained.state == NodeState::up) move_nearer(node, rivals, now);
  }
  gained_nodes_.clear();
}

// Swaps the node for the farthest of the first reservation that it is nearer for.
void Reservations::move_nearer(std::uint32_t node, std::span<const JobLane* const> rivals, Instant now) {
  std::size_t singles = 0;
  for (HeldRoom& held : all_) {
    if (held.nodes.empty() || held.ripe || held.preempting || held.fit->pool != cluster_.node(node).pool)
      continue;
    if (held.nodes.size() == 1 && ++singles > most_movers) continue;
    const Claim& farthest = claim_on(held.farthest);
    const NodePlan::Part part{.node = node, .units = farthest.units};
    if (outranked(held, rivals) || held.lane->shape->most_units_on(cluster_, *held.fit, node) < part.units ||
        nearness(*held.lane->shape, *held.fit, part, now) >= farthest.nearness)
      continue;
    *std::ranges::find(held.nodes, held.farthest) = node;
    unclaim(held.farthest);
    claim(held, part);
    refresh(held, now);
    return;
  }
}

const HeldRoom* Reservations::ripest() const {
  const HeldRoom* best = nullptr;
  for (const HeldRoom& held : all_) {
    if (held.ripe && (best == nullptr || held.lane->rank > best->lane->rank)) best = &held;
  }
  return best;
}

// How many more units the node is good for with what is withheld there.
std::uint32_t Reservations::units_lent(const Shape& shape, const Fit& fit, const Claim& claim) const {
  if (claim.holder->start == never) return 0;
  const Amount& free = cluster_.node(claim.node).free;
  Amount room = claim.withheld;
  return units_on(cluster_, shape, fit, claim.node, room += free) -
         units_on(cluster_, shape, fit, claim.node, free);
}

Instant Reservations::window(const Shape& shape, Instant now) {
  Instant latest = now;
  for (const Fit& fit : shape.fits) {
    const PoolClaims& held = pools_[fit.pool];
    if (held.whole != nullptr) {
      if (held.whole->start != never && has_room_in(cluster_, shape, fit))
        latest = std::max(latest, held.whole->start);
      continue;
    }
    offers_.clear();
    for (const Claim& claim : held.claims) {
      const std::uint32_t units = claim.holder->start > latest ? units_lent(shape, fit, claim) : 0;
      if (units != 0) offers_.emplace_back(claim.holder->start, units);
    }
    if (offers_.empty()) continue;
    std::ranges::sort(offers_, std::greater{});
    std::uint64_t units = shape.ask.gang ? free_units(cluster_, shape, fit) : 0;
    for (const auto& [start, more] : offers_) {
      if ((units += more) < shape.ask.min) continue;
      latest = start;
      break;
    }
  }
  return latest;
}

void Reservations::lend(const Shape& shape, Instant end) {
  for (const Fit& fit : shape.fits) {
    PoolClaims& held = pools_[fit.pool];
    if (held.whole != nullptr && held.whole->start != never && held.whole->start >= end) {
      cluster_.pool(fit.pool).slot_cap = unlimited;
      held.whole->stale = true;
    }
    for (Claim& claim : held.claims) {
      if (claim.holder->start < end || units_lent(shape, fit, claim) == 0) continue;
      claim.free_before_loan = cluster_.node(claim.node).free;
      release_withheld(claim);
      claim.holder->stale = true;
      if (!shape.ask.gang) return;
    }
  }
}

void Reservations::after_start(std::size_t pool, Instant now) {
  if (pools_[pool].whole != nullptr) pools_[pool].whole->stale = true;
  end_loan(now);
}

}  // namespace drover::detail
