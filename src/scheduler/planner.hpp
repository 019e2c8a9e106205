// Chooses the nodes for one task from the room that is free now. It changes nothing.
#pragma once

#include <vector>

#include "scheduler/cluster.hpp"
#include "scheduler/shape.hpp"

namespace drover::detail {

struct Plan {
  struct Part {
    std::uint32_t node = no_node;
    std::uint32_t units = 0;
  };

  const Fit* fit = nullptr;
  Part first;
  /// Of a gang.
  std::vector<Part> others;
};

inline constexpr Amount no_budget = Amount::boundless();

/// How many units of a task that much of a node is good for.
[[nodiscard]] std::uint32_t units_on(const Cluster& cluster, const Shape& shape, const Fit& fit,
                                     std::uint32_t node, const Amount& room);
/// The units that the free room of a gang's pool is good for, counted no further than its minimum.
[[nodiscard]] std::uint32_t free_units(const Cluster& cluster, const Shape& shape, const Fit& fit);
/// Whether a task fits in the free room of one pool, its cap aside.
[[nodiscard]] bool has_room_in(const Cluster& cluster, const Shape& shape, const Fit& fit);
/// Whether `plan_task` would succeed without a budget.
[[nodiscard]] bool has_room(const Cluster& cluster, const Shape& shape);

bool plan_varying(const Cluster& cluster, const Shape& shape, const Fit& fit, Amount budget, Plan& plan);

template <class Accept>
[[nodiscard]] std::uint32_t find_node(const Cluster& cluster, const Pool& pool, const Amount& need,
                                      Accept accept) {
  const Node* const nodes = cluster.nodes().data();
  return pool.spec.fill == Fill::pack ? pool.index.find<Fill::pack>(nodes, need, accept)
                                      : pool.index.find<Fill::spread>(nodes, need, accept);
}

/// Takes the first pool that has room, and there as much as is free and within `budget`, up to the maximum.
[[nodiscard]] inline bool plan_task(const Cluster& cluster, const Shape& shape, const Amount& budget,
                                    Plan& plan) {
  plan.others.clear();
  for (const Fit& fit : shape.fits) {
    const Pool& pool = cluster.pool(fit.pool);
    if (std::min(pool.free_slots, pool.slot_cap) < fit.total.slots) continue;
    if (&budget != &no_budget && !budget.covers(fit.total)) continue;
    plan.fit = &fit;
    if (shape.fixed) {
      plan.first = {.node = find_node(cluster, pool, fit.least, [](std::uint32_t) { return true; }),
                    .units = shape.ask.min};
      if (plan.first.node != no_node) return true;
    } else if (plan_varying(cluster, shape, fit, budget, plan)) {
      return true;
    }
  }
  return false;
}

}  // namespace drover::detail
