#include "scheduler/planner.hpp"

namespace drover::detail {
namespace {

template <class Accept>
std::uint32_t find_node(const Cluster& cluster, const Pool& pool, const Amount& need, Accept accept) {
  const Node* const nodes = cluster.nodes().data();
  return pool.spec.fill == Fill::pack ? pool.index.find<Fill::pack>(nodes, need, accept)
                                      : pool.index.find<Fill::spread>(nodes, need, accept);
}

// A node that is good for `units`, in the pool's order, and that is not among `taken`.
std::uint32_t node_for(const Cluster& cluster, const Shape& shape, const Fit& fit, std::uint32_t units,
                       std::span<const NodePlan::Part> taken = {}) {
  if (shape.fixed) return search_for_node(cluster, shape, fit);
  return find_node(cluster, cluster.pool(fit.pool), fit.amount_for(units), [&](std::uint32_t node) {
    return units_on(cluster, shape, fit, node, cluster.node(node).free) >= units &&
           std::ranges::count(taken, node, &NodePlan::Part::node) == 0;
  });
}

bool plan_on_one_node(const Cluster& cluster, const Shape& shape, const Fit& fit, Amount budget,
                      NodePlan& plan) {
  // The largest number of units that some node is good for.
  std::uint32_t least = shape.ask.min;
  std::uint32_t most = std::min(shape.ask.max, fit.units_in(budget));
  plan.first = {};
  for (std::uint32_t units = most; least <= most; units = least + (most - least) / 2) {
    const std::uint32_t node = node_for(cluster, shape, fit, units);
    if (node == no_node) {
      most = units - 1;
    } else {
      plan.first = {.node = node, .units = units};
      least = units + 1;
    }
  }
  return plan.first.node != no_node;
}

// Takes the emptiest nodes, so that the gang has few of them.
bool plan_gang(const Cluster& cluster, const Shape& shape, const Fit& fit, Amount budget, NodePlan& plan) {
  std::vector<NodePlan::Part>& parts = plan.others;
  const Pool& pool = cluster.pool(fit.pool);
  const auto most = static_cast<std::uint32_t>(
      std::min<std::uint64_t>(shape.ask.max, fit.by_count ? budget.slots : +unlimited));
  std::uint32_t units = 0;
  bool last_has_more = false;
  pool.index.walk(cluster.nodes().data(), fit.least, [&](std::uint32_t node) {
    const Amount& free = cluster.node(node).free;
    const std::uint32_t offered = fit.by_count ? static_cast<std::uint32_t>(free.slots)
                                               : units_on(cluster, shape, fit, node, free.within(budget));
    const std::uint32_t taken = std::min(offered, most - units);
    if (taken == 0) return false;
    parts.push_back({.node = node, .units = taken});
    units += taken;
    last_has_more = taken < offered;
    if (fit.by_count) return units == most;
    budget -= fit.amount_for(taken);
    return units == most || !budget.covers(fit.least);
  });
  if (units < shape.ask.min) {
    parts.clear();
    return false;
  }
  if (last_has_more) {
    // The remainder need not break into an empty node.
    parts.back().node =
        node_for(cluster, shape, fit, parts.back().units, std::span(parts).first(parts.size() - 1));
  }
  plan.first = parts.front();
  parts.erase(parts.begin());
  return true;
}

}  // namespace

std::uint32_t units_on(const Cluster& cluster, const Shape& shape, const Fit& fit, std::uint32_t node,
                       const Amount& room) {
  const std::uint32_t units = cluster.lasts(node, shape.ask.length) ? fit.units_in(room) : 0;
  return units != 0 && shape.ask.unit == Unit::socket ? std::min(units, cluster.free_sockets(node)) : units;
}

std::uint32_t free_units(const Cluster& cluster, const Shape& shape, const Fit& fit) {
  const Pool& pool = cluster.pool(fit.pool);
  std::uint64_t units = fit.by_count ? pool.free_slots : 0;
  if (!fit.by_count) {
    pool.index.walk(cluster.nodes().data(), fit.least, [&](std::uint32_t node) {
      units += units_on(cluster, shape, fit, node, cluster.node(node).free);
      return units >= shape.ask.min;
    });
  }
  return static_cast<std::uint32_t>(std::min<std::uint64_t>(units, shape.ask.min));
}

bool has_room_in(const Cluster& cluster, const Shape& shape, const Fit& fit) {
  if (cluster.pool(fit.pool).free_slots < fit.total.slots) return false;
  if (fit.by_count) return true;
  return shape.ask.gang ? free_units(cluster, shape, fit) == shape.ask.min
                        : node_for(cluster, shape, fit, shape.ask.min) != no_node;
}

bool has_room(const Cluster& cluster, const Shape& shape) {
  return std::ranges::any_of(shape.fits, [&](const Fit& fit) {
    return cluster.pool(fit.pool).slot_cap >= fit.total.slots && has_room_in(cluster, shape, fit);
  });
}

std::uint32_t search_for_node(const Cluster& cluster, const Shape& shape, const Fit& fit) {
  return find_node(cluster, *fit.home, fit.least,
                   [&](std::uint32_t node) { return cluster.lasts(node, shape.ask.length); });
}

bool plan_flexible(const Cluster& cluster, const Shape& shape, const Amount& budget, NodePlan& plan) {
  for (const Fit& fit : shape.fits) {
    const Pool& pool = cluster.pool(fit.pool);
    if (std::min(pool.free_slots, pool.slot_cap) < fit.total.slots || !budget.covers(fit.total)) continue;
    plan.fit = &fit;
    // A placement counts its slots in 32 bits.
    Amount most = budget;
    most.slots = std::min({budget.slots, pool.slot_cap, std::uint64_t{Amount::unlimited_count}});
    if ((shape.ask.gang ? plan_gang : plan_on_one_node)(cluster, shape, fit, most, plan)) return true;
  }
  return false;
}

}  // namespace drover::detail
