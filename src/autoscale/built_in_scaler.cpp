#include "autoscale/built_in_scaler.hpp"

#include <algorithm>

#include "workload/pool_rules.hpp"

namespace drover::detail {
namespace {

// A start task that fails everywhere must not take a pool to its `max`.
constexpr std::uint32_t most_stand_ins = 4;

}  // namespace

BuiltInScaler::BuiltInScaler(std::span<const Workload::Pool> pools, const Workload::CoreLimits& limits,
                             Roster& roster)
    : specs_(pools), limits_(limits), roster_(roster) {
  for (const Workload::Pool& pool : pools)
    pools_.push_back({.packer = NodePacker(pool), .last_need = pool.nodes + pool.spot_nodes});
}

void BuiltInScaler::assess(const Demand& demand) {
  for (std::uint32_t pool = 0; pool < specs_.size(); ++pool) {
    if (has_built_in_scaler(specs_[pool])) survey(PoolId{pool}, demand.running[pool]);
  }
  largest_first_.clear();
  for (const WaitingTasks& waiting : demand.waiting) {
    if (waiting.runnable != 0 && !waiting.footprints.empty()) largest_first_.push_back(&waiting);
  }
  std::ranges::sort(largest_first_, {}, [](const WaitingTasks* waiting) {
    return std::pair(waiting->footprints.front().tasks_on_a_node, waiting);
  });
  for (const WaitingTasks* waiting : largest_first_) share_out(*waiting);
}

void BuiltInScaler::survey(PoolId id, const RunningTasks& running) {
  const auto index = static_cast<std::size_t>(id);
  const Workload::Autoscale& autoscale = *specs_[index].autoscale;
  const Census& census = roster_.censuses()[index];
  Pool& pool = pools_[index];
  for (const Market market : markets) {
    const std::uint32_t there = roster_.staying(id, market) - census[market].pending;
    pool.busy[static_cast<std::size_t>(market)] =
        running.tasks == 0 ? 0 : there - roster_.count_idle(id, market);
  }
  const std::uint64_t room =
      room_for_nodes(specs_, roster_.censuses(), limits_, index, market_to_grow(autoscale)).nodes;
  pool.reach = at_most(autoscale.max, std::uint64_t{census.held()} + at_most(autoscale.max, room));
  pool.packer.clear();
  pool.widest = pool.out_of_reach = 0;
  pool.tasks_wait = false;
  if (running.tasks == 0) pool.usable_slots = unlimited;
}

void BuiltInScaler::share_out(const WaitingTasks& waiting) {
  TaskCount left = waiting.runnable;
  const Footprint* limited = nullptr;
  const Footprint* first = nullptr;
  for (const Footprint& footprint : waiting.footprints) {
    const Workload::Pool& spec = specs_[static_cast<std::size_t>(footprint.pool)];
    if (left == 0 || !has_built_in_scaler(spec) || footprint.nodes > spec.autoscale->max) continue;
    Pool& pool = pools_[static_cast<std::size_t>(footprint.pool)];
    if (limited == nullptr && pool.reach < spec.autoscale->max) limited = &footprint;
    if (footprint.nodes > pool.reach) continue;
    if (first == nullptr) first = &footprint;
    pool.tasks_wait = true;
    if (footprint.tasks_on_a_node != 0)
      pool.usable_slots = std::min(pool.usable_slots, footprint.tasks_on_a_node * footprint.slots);
    left = pool.packer.pack(footprint, left, less(pool.reach, pool.busy[0] + pool.busy[1]));
  }
  if (left == 0) return;

  // What is left over is wanted of a pool that only a core limit holds back, so that the limit is reported.
  if (limited != nullptr) {
    Pool& pool = pools_[static_cast<std::size_t>(limited->pool)];
    if (limited->nodes > pool.reach) {
      pool.out_of_reach = std::max(pool.out_of_reach, limited->nodes);
    } else {
      const std::uint32_t most = specs_[static_cast<std::size_t>(limited->pool)].autoscale->max;
      left = pool.packer.pack(*limited, left, less(most, pool.busy[0] + pool.busy[1]));
    }
  }
  // A wide task that must wait for busy nodes needs the others to be there when those come free.
  if (left != 0 && first != nullptr && first->nodes > 1) {
    Pool& pool = pools_[static_cast<std::size_t>(first->pool)];
    pool.widest = std::max(pool.widest, first->nodes);
  }
}

std::uint32_t BuiltInScaler::need_of(PoolId id, const RunningTasks& running) const {
  const auto index = static_cast<std::size_t>(id);
  const Workload::Pool& spec = specs_[index];
  const Pool& pool = pools_[index];
  const std::uint32_t busy = pool.busy[0] + pool.busy[1];
  const std::uint32_t for_waiting = pool.packer.nodes();
  std::uint32_t for_running = busy;
  // Packing empties spare nodes by itself. Spreading keeps them all in use, unless some are drained.
  if (spec.fill == Fill::spread) {
    const Census& census = roster_.censuses()[index];
    const std::uint32_t draining =
        census.held() - roster_.staying(id, Market::dedicated) - roster_.staying(id, Market::spot);
    const std::uint64_t usable = std::min<std::uint64_t>(pool.usable_slots, spec.slots_per_node());
    const std::uint32_t if_packed = at_most(busy + draining, (running.slots + usable - 1) / usable);
    for_running = pool.tasks_wait ? std::max(busy, if_packed) : if_packed;
  }
  const std::uint32_t for_tasks = std::max(for_running + for_waiting, pool.widest);
  // A node that sits out is kept beside its stand-in, or the same machine might be given again.
  std::size_t sitting_out = 0;
  for (const Market market : markets) sitting_out += roster_.sitting_out(id, market).size();
  const std::uint32_t stand_ins = for_tasks == 0 ? 0 : at_most(most_stand_ins, sitting_out);
  return std::clamp(for_tasks + stand_ins, spec.autoscale->min, spec.autoscale->max);
}

BuiltInScaler::Decision BuiltInScaler::decide(PoolId id, const Demand& demand, Instant now) {
  const auto index = static_cast<std::size_t>(id);
  const Workload::Autoscale& autoscale = *specs_[index].autoscale;
  const Census& census = roster_.censuses()[index];
  Pool& pool = pools_[index];
  const std::uint32_t need = need_of(id, demand.running[index]);
  Decision decision{.out_of_reach = pool.out_of_reach, .tasks_wait = pool.tasks_wait};

  const Duration idle = idle_time(specs_[index], autoscale);
  std::deque<PastNeed>& past = pool.past_needs;
  while (!past.empty() && past.back().nodes <= pool.last_need) past.pop_back();
  past.push_back({now + idle, std::exchange(pool.last_need, need)});
  while (!past.empty() && past.front().until <= now) past.pop_front();
  const std::uint32_t kept =
      past.empty() ? 0 : std::min(past.front().nodes, census.sum(&NodeCounts::working));
  if (kept > need) decision.review = past.front().until;
  const std::uint32_t total = std::max(need, kept);

  // Nodes of the other kind are never added, but for a spot pool's `min`, and they go first when idle.
  const auto grown = static_cast<std::size_t>(market_to_grow(autoscale));
  const std::size_t other = 1 - grown;
  const std::uint32_t least = autoscale.spot ? autoscale.min : 0;
  const std::uint32_t there = roster_.staying(id, markets.at(other));
  decision.targets.at(other) = std::max(least, std::min(there, less(total, pool.busy.at(grown))));
  decision.targets.at(grown) = total - decision.targets.at(other);
  return decision;
}

}  // namespace drover::detail
