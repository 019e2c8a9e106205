#include "autoscale/node_packer.hpp"

#include <algorithm>

#include "workload/census.hpp"

namespace drover::detail {

void NodePacker::clear() {
  nodes_ = 0;
  runs_.clear();
}

TaskCount NodePacker::pack(const Footprint& footprint, TaskCount tasks, std::uint32_t most_nodes) {
  if (footprint.tasks_on_a_node == 0) return pack_across_nodes(footprint, tasks, less(most_nodes, nodes_));

  const Room need = need_of(footprint);
  for (std::size_t index = 0, earlier = runs_.size(); index < earlier && tasks != 0; ++index) {
    Run run = runs_[index];  // A copy, since filling adds runs.
    std::uint64_t each = footprint.tasks_on_a_node;
    for (std::size_t thing = 0; thing < need.size(); ++thing) {
      if (need[thing] != 0) each = std::min(each, run.room[thing] / need[thing]);
    }
    if (each == 0) continue;
    fill(run, need, each, tasks);
    runs_[index] = run;
  }
  const std::uint32_t free_nodes = less(most_nodes, nodes_);
  Run fresh{free_nodes, empty_node()};
  fill(fresh, need, footprint.tasks_on_a_node, tasks);
  nodes_ += free_nodes - static_cast<std::uint32_t>(fresh.nodes);
  std::erase_if(runs_, [](const Run& run) { return run.nodes == 0; });
  return tasks;
}

NodePacker::Room NodePacker::empty_node() const {
  Room room{pool_->slots_per_node(), pool_->memory_bytes.value_or(unlimited)};
  for (std::size_t index = 0; index < pool_->resources.size(); ++index)
    room.at(2 + index) = pool_->resources[index].second;
  return room;
}

NodePacker::Room NodePacker::need_of(const Footprint& footprint) const {
  Room need{footprint.slots, pool_->memory_bytes ? footprint.memory : 0};
  for (std::size_t index = 0; index < pool_->resources.size(); ++index) {
    const auto asked = footprint.resources.find(pool_->resources[index].first);
    if (asked != footprint.resources.end()) need.at(2 + index) = asked->second;
  }
  return need;
}

TaskCount NodePacker::pack_across_nodes(const Footprint& footprint, TaskCount tasks,
                                        std::uint32_t free_nodes) {
  // Tasks that need nothing but slots share the nodes at their edges.
  const std::uint64_t on_a_node = pool_->slots_per_node();
  const bool shares = footprint.span && footprint.memory == 0 && footprint.resources.empty();
  const std::uint64_t slots = shares ? footprint.slots : footprint.nodes * on_a_node;
  const TaskCount packed = std::min(tasks, free_nodes * on_a_node / slots);
  nodes_ += static_cast<std::uint32_t>((packed * slots + on_a_node - 1) / on_a_node);
  if (const std::uint64_t on_the_last = packed * slots % on_a_node; on_the_last != 0) {
    runs_.push_back({1, empty_node()});
    runs_.back().room.front() -= on_the_last;
  }
  return tasks - packed;
}

void NodePacker::fill(Run& run, const Room& need, std::uint64_t each, TaskCount& tasks) {
  const auto take = [&](std::uint64_t nodes, std::uint64_t tasks_apiece) {
    if (nodes == 0 || tasks_apiece == 0) return;
    Run filled{nodes, run.room};
    for (std::size_t thing = 0; thing < need.size(); ++thing)
      filled.room[thing] -= need[thing] * tasks_apiece;
    if (filled.room.front() != 0) runs_.push_back(filled);
    run.nodes -= nodes;
    tasks -= nodes * tasks_apiece;
  };
  take(std::min(run.nodes, tasks / each), each);
  if (run.nodes != 0) take(1, tasks);
}

}  // namespace drover::detail
