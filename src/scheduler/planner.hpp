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

/// `plan_task`, without its short cut.
[[nodiscard]] bool plan_by_search(const Cluster& cluster, const Shape& shape, const Amount& budget,
                                  NodePlan& plan);

/// Takes the first pool that has room, and there as much as is free and within `budget`, up to the maximum.
[[nodiscard, gnu::always_inline]] inline bool plan_task(const Cluster& cluster, const Shape& shape,
                                                        const Amount& budget, NodePlan& plan) {
  plan.others.clear();
  const Fit& fit = shape.fits.front();
  const Pool& pool = cluster.pool(fit.pool);
  const PlainAmount need = fit.least.plain();
  if (shape.plain && shape.fixed && pool.slot_cap >= need.slots && budget.covers(need)) {
    plan.fit = &fit;
    plan.first = {.node = pool.index.first_for(cluster.nodes().data(), need, pool.spec.fill),
                  .units = shape.ask.min};
    if (plan.first.node != no_node) return true;
  }
  return plan_by_search(cluster, shape, budget, plan);
}

}  // namespace drover::detail
