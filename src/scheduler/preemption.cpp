#include "scheduler/preemption.hpp"

#include <map>

namespace drover::detail {
namespace {

// Keeps the first victims that free `slots`, and returns how many they free.
std::uint64_t keep_enough(std::vector<Victim>& victims, std::uint64_t slots) {
  std::uint64_t freed = 0;
  std::size_t kept = 0;
  for (; kept < victims.size() && freed < slots; ++kept) freed += victims[kept].attempt->slots();
  victims.resize(kept);
  return freed;
}

}  // namespace

// Tasks that are stopping anyway come first, so that no more are stopped while they take their time.
std::vector<Victim> Preemption::candidates(const JobLane& lane, PoolSet pools) const {
  std::vector<Victim> victims;
  for (const ScheduledJob* const job : jobs_) {
    if (job->priority >= lane.rank) break;
    for (Attempt* attempt = attempts_.first_of(*job); attempt != nullptr; attempt = attempt->next) {
      const Node& node = cluster_.node(attempt->share.node);
      if ((pools & pool_bit(node.pool)) == 0 || node.state != NodeState::up) continue;
      for (TaskMask left = attempt->live; left != 0; left ^= victims.back().task) {
        victims.push_back({.attempt = attempt, .task = std::bit_floor(left)});
      }
    }
  }
  std::ranges::stable_sort(victims, {}, [](const Victim& victim) {
    return std::tuple(!victim.stopping(), victim.attempt->job->priority,
                      -victim.attempt->placed.time_since_epoch());
  });
  return victims;
}

std::vector<Victim> Preemption::for_narrow(const JobLane& lane, TaskCount tasks) const {
  // Slots that would go to a reservation are of no use.
  PoolSet pools = 0;
  for (const Fit& fit : lane.shape->fits)
    pools |= reservations_.pool_claimed(fit.pool) ? 0 : pool_bit(fit.pool);
  std::vector<Victim> victims = candidates(lane, pools);
  std::erase_if(victims, [&](const Victim& victim) {
    const std::uint32_t node = victim.attempt->share.node;
    return cluster_.node(node).claimed || !cluster_.lasts(node, lane.shape->ask.length);
  });
  keep_enough(victims, tasks);
  return victims;
}

std::optional<std::vector<Victim>> Preemption::for_wide(JobLane& lane, const Amount& budget, Instant now) {
  for (const Fit& fit : lane.shape->fits) {
    if (reservations_.pool_claimed(fit.pool) || !budget.covers(fit.total)) continue;
    std::vector<Victim> victims = candidates(lane, pool_bit(fit.pool));
    std::vector<NodePlan::Part> parts;
    if (victims.empty()) continue;
    if (reservations_.goes_by_count(fit)) {
      const std::uint64_t missing =
          fit.total.slots - std::min(fit.total.slots, cluster_.pool(fit.pool).free_slots);
      if (keep_enough(victims, missing) < missing) continue;
    } else if (!choose_nodes(*lane.shape, fit, victims, parts)) {
      continue;
    }
    // On nodes that are partly free, a gang may take more of its quotas than the least.
    Amount total;
    for (const NodePlan::Part part : parts) total += fit.amount_for(part.units);
    if (!budget.covers(total)) continue;
    reservations_.reserve_preempted(lane, fit, parts, now);
    return victims;
  }
  return std::nullopt;
}

bool Preemption::nodes_could_take(const JobLane& lane) const {
  return has_room(cluster_, *lane.shape) || std::ranges::any_of(lane.shape->fits, [&](const Fit& fit) {
           std::vector<Victim> victims = candidates(lane, pool_bit(fit.pool));
           std::vector<NodePlan::Part> parts;
           return !reservations_.pool_claimed(fit.pool) && choose_nodes(*lane.shape, fit, victims, parts);
         });
}

std::vector<Victim> Preemption::for_quotas(const JobLane& lane, TaskCount tasks) const {
  if (!tree_.without_room_for(lane.quota, lane.shape->demand)) return {};
  // A victim in its own pools leaves a narrow task a slot as well, so many can be stopped at once.
  std::vector<Victim> victims;
  if (lane.shape->narrow) victims = relieve_quotas(lane, lane.shape->pools, tasks);
  return victims.empty() ? relieve_quotas(lane, ~PoolSet{0}, 1) : victims;
}

std::vector<Victim> Preemption::relieve_quotas(const JobLane& lane, PoolSet pools, TaskCount tasks) const {
  const Shape& shape = *lane.shape;
  // What each limit would count, as victims are stopped in thought.
  struct Use {
    QuotaId quota;
    Amount held;
    TaskCount tasks;
  };
  std::vector<Use> uses;
  for (QuotaId quota = lane.quota; quota != root_quota; quota = tree_.parent(quota)) {
    if (tree_.limited(quota)) uses.push_back({quota, tree_.held(quota), tree_.running_tasks(quota)});
  }
  const auto relieves = [&](const Attempt& victim, const Use& use) {
    if (!tree_.contains(use.quota, victim.lane->quota)) return false;
    const std::optional<std::size_t> lacking = tree_.most(use.quota).less(use.held).shortfall(shape.demand);
    return use.tasks >= tree_.limit(use.quota).tasks || (lacking && victim.total()[*lacking] != 0);
  };
  const auto has_room_for_one = [&](const Use& use) {
    return use.tasks < tree_.limit(use.quota).tasks &&
           tree_.most(use.quota).less(use.held).covers(shape.demand);
  };

  std::vector<Victim> victims = candidates(lane, pools);
  std::size_t chosen = 0;
  std::size_t needed = 0;
  std::size_t next = 0;
  for (TaskCount left = tasks; left != 0; --left) {
    for (; !std::ranges::all_of(uses, has_room_for_one) && next < victims.size(); ++next) {
      const Attempt& attempt = *victims[next].attempt;
      if (std::ranges::none_of(uses, [&](const Use& use) { return relieves(attempt, use); })) continue;
      victims[chosen++] = victims[next];
      for (Use& use : uses) {
        if (tree_.contains(use.quota, attempt.lane->quota))
          use = {use.quota, use.held.less(attempt.total()), use.tasks - 1};
      }
    }
    if (!std::ranges::all_of(uses, has_room_for_one)) break;
    needed = chosen;
    for (Use& use : uses) {
      use.held += shape.demand;
      ++use.tasks;
    }
  }
  victims.resize(needed);
  return victims;
}

// Stops victims in thought, in order, until enough nodes have room. Then keeps those that the nodes need.
bool Preemption::choose_nodes(const Shape& shape, const Fit& fit, std::vector<Victim>& victims,
                              std::vector<NodePlan::Part>& parts) const {
  struct Prospect {
    Amount room;
    std::uint32_t units = 0;
    std::vector<std::pair<Victim, Amount>> stopped;
  };
  const bool by_socket = shape.ask.unit == Unit::socket;
  const auto units_in = [&](const Amount& room) {
    const std::uint32_t units = fit.units_in(room);
    return by_socket && units < fit.units_in_node ? 0 : units;
  };
  std::map<std::uint32_t, Prospect> prospects;
  std::uint64_t units = 0;
  const auto prospect_on = [&](std::uint32_t node) -> Prospect& {
    const auto [entry, added] = prospects.try_emplace(node);
    if (added) {
      entry->second.room = cluster_.node(node).free;
      units += entry->second.units = units_in(entry->second.room);
    }
    return entry->second;
  };
  const auto usable = [&](std::uint32_t node) {
    return cluster_.node(node).state == NodeState::up && !cluster_.node(node).claimed &&
           cluster_.lasts(node, shape.ask.length);
  };

  if (shape.ask.gang) {
    cluster_.pool(fit.pool).index.walk(cluster_.nodes().data(), fit.least, [&](std::uint32_t node) {
      if (usable(node)) prospect_on(node);
      return false;
    });
  }
  for (auto victim = victims.begin(); victim != victims.end() && units < shape.ask.min; ++victim) {
    victim->attempt->for_each_share([&](const Share& share) {
      if (!usable(share.node)) return;
      Prospect& prospect = prospect_on(share.node);
      prospect.room += prospect.stopped.emplace_back(*victim, victim->attempt->amount(share)).second;
      units += units_in(prospect.room) - prospect.units;
      prospect.units = units_in(prospect.room);
    });
  }
  if (units < shape.ask.min) return false;

  victims.clear();
  std::uint32_t units_left = shape.ask.min;
  for (auto& [node, prospect] : prospects) {
    const std::uint32_t taken = std::min(units_left, prospect.units);
    if (taken == 0) continue;
    parts.push_back({.node = node, .units = taken});
    units_left -= taken;
    // The best of the victims are spared first.
    for (auto stopped = prospect.stopped.rbegin(); stopped != prospect.stopped.rend(); ++stopped) {
      if (const Amount without = prospect.room.less(stopped->second); units_in(without) >= taken) {
        prospect.room = without;
      } else {
        victims.push_back(stopped->first);
      }
    }
  }
  return true;
}

}  // namespace drover::detail
