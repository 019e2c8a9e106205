#include "simulate/fleet.hpp"

#include <fmt/format.h>

#include "report/wording.hpp"

namespace drover::detail {

Fleet::Fleet(Plan& plan, Findings& findings, Chance chance)
    : plan_(plan), findings_(findings), chance_(chance), working_(plan.pools().size()) {
  for (std::uint32_t pool = 0; pool < plan.pools().size(); ++pool) {
    for (std::uint32_t node = 0; node < plan.pools()[pool].nodes; ++node) enlist(PoolId{pool});
  }
  for (const Workload::NodeFault& fault : plan.workload().node_faults) {
    std::optional<PoolId> pool;
    if (!fault.pool.empty()) pool = plan.find_pool(fault.pool, fault.place);
    if (fault.nodes > count_working(pool)) {
      refuse_at(
          plan.workload(), fault.place,
          fmt::format("the fault strikes {} of only {}", counted(fault.nodes, "node"), count_working(pool)));
    }
    schedule({Instant(fault.at), &fault, pool});
  }
}

void Fleet::apply_changes(Instant now) {
  while (changes_.next() == now) {
    std::vector<Change> due;
    changes_.take_next([&](const Change& change) { due.push_back(change); });
    for (const Change& change : due) {
      if (change.fault == nullptr) {
        plan_.scheduler().add_nodes(*change.pool, 1);
        enlist(*change.pool);
        continue;
      }
      const std::size_t struck = std::min<std::size_t>(change.fault->nodes, count_working(change.pool));
      for (std::size_t i = 0; i < struck; ++i) take_down(pick_working(change.pool), change.fault->kind, now);
    }
  }
  next_change_ = changes_.next();
}

void Fleet::take_down(NodeId node, Workload::NodeFault::Kind kind, Instant now) {
  using Kind = Workload::NodeFault::Kind;
  Node& struck = nodes_[static_cast<std::size_t>(node)];
  if (!struck.rank) return;
  std::vector<NodeId>& working = working_[static_cast<std::size_t>(struck.pool)];
  working[*struck.rank] = working.back();
  nodes_[static_cast<std::size_t>(working.back())].rank = struck.rank;
  working.pop_back();
  struck.rank.reset();

  const Workload::Pool& pool = plan_.pools()[static_cast<std::size_t>(struck.pool)];
  const bool kept = kind == Kind::unusable && pool.unusable == Workload::Pool::Unusable::keep;
  plan_.scheduler().fail_node(node, kind == Kind::preempted ? Outcome::preempted : Outcome::lost);
  if (kind == Kind::unusable) findings_.node_broke(struck.pool, now);
  if (kept) return;
  plan_.scheduler().remove_node(node);
  schedule({now + pool.boot, nullptr, struck.pool});
}

const std::string& Fleet::name(NodeId node) {
  names_.resize(nodes_.size());
  std::string& known = names_[static_cast<std::size_t>(node)];
  if (known.empty()) known = plan_.scheduler().status(node).name;
  return known;
}

void Fleet::enlist(PoolId pool) {
  std::vector<NodeId>& working = working_[static_cast<std::size_t>(pool)];
  working.push_back(static_cast<NodeId>(nodes_.size()));
  nodes_.push_back({pool, static_cast<std::uint32_t>(working.size() - 1)});
}

void Fleet::schedule(const Change& change) {
  changes_.add(change);
  next_change_ = changes_.next();
}

std::size_t Fleet::count_working(std::optional<PoolId> pool) const {
  if (pool) return working_[static_cast<std::size_t>(*pool)].size();
  std::size_t count = 0;
  for (const std::vector<NodeId>& working : working_) count += working.size();
  return count;
}

NodeId Fleet::pick_working(std::optional<PoolId> pool) {
  std::size_t rank = chance_.below(count_working(pool));
  auto index = static_cast<std::size_t>(pool.value_or(PoolId{0}));
  while (rank >= working_[index].size()) rank -= working_[index++].size();
  return working_[index][rank];
}

}  // namespace drover::detail
