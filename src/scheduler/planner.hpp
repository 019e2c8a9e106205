// Chooses the nodes for one task from the room that is free now. It changes nothing.
#pragma once

#include <vector>

#include "scheduler/cluster.hpp"
#include "scheduler/shape.hpp"

namespace drover::detail {

struct NodePlan {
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

/// The node for a fixed shape in one pool, or `no_node`.
[[nodiscard]] std::uint32_t search_for_node(const Cluster& cluster, const Shape& shape, const Fit& fit);

/// Plans a task of a fixed shape in one pool, whose cap and the quotas are known to allow it.
[[nodiscard, gnu::always_inline]] inline bool plan_in(const Cluster& cluster, const Shape& shape,
                                                      const Fit& fit, NodePlan& plan) {
  const Pool& pool = *fit.home;
  std::uint32_t node = no_node;
  if (shape.plain) node = pool.index.first_for(cluster.nodes().data(), fit.least.plain(), pool.spec.fill);
  if ((node == no_node || shape.ask.length != Duration::zero()) && pool.free_slots >= fit.least.slots)
    node = search_for_node(cluster, shape, fit);
  plan.fit = &fit;
  plan.first = {.node = node, .units = shape.ask.min};
  return node != no_node;
}

/// `plan_task` for a shape that is not fixed.
[[nodiscard]] bool plan_flexible(const Cluster& cluster, const Shape& shape, const Amount& budget,
                                 NodePlan& plan);

/// Takes the first pool that has room, and there as much as is free and within `budget`, up to the maximum.
[[nodiscard, gnu::always_inline]] inline bool plan_task(const Cluster& cluster, const Shape& shape,
                                                        const Amount& budget, NodePlan& plan) {
  plan.others.clear();
  if (!shape.fixed) return plan_flexible(cluster, shape, budget, plan);
  for (const Fit& fit : shape.fits) {
    if (fit.home->slot_cap >= fit.least.slots && (&budget == &no_budget || budget.covers(fit.least)) &&
        plan_in(cluster, shape, fit, plan))
      return true;
  }
  return false;
}

}  // namespace drover::detail
