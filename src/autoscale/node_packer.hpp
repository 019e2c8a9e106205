// Counts the empty nodes of one pool that some tasks would fill, by first fit. Nodes that have the same room
// left are kept as one run, so the cost follows the kinds of task and not their number.
#pragma once

#include <drover/demand.hpp>
#include <drover/workload.hpp>

namespace drover::detail {

class NodePacker {
 public:
  explicit NodePacker(const Workload::Pool& pool) : pool_(&pool) {}

  void clear();
  /// Packs as many of `tasks` as fit in `most_nodes` in all, and returns how many do not.
  /// Larger tasks should come first.
  TaskCount pack(const Footprint& footprint, TaskCount tasks, std::uint32_t most_nodes);
  [[nodiscard]] std::uint32_t nodes() const { return nodes_; }

 private:
  /// Slots, memory, and then the pool's resources in its own order.
  using Room = std::array<std::uint64_t, 2 + 7>;
  struct Run {
    std::uint64_t nodes;
    Room room;
  };

  [[nodiscard]] Room empty_node() const;
  [[nodiscard]] Room need_of(const Footprint& footprint) const;
  TaskCount pack_across_nodes(const Footprint& footprint, TaskCount tasks, std::uint32_t free_nodes);
  /// Fills nodes of `run` with `each` tasks apiece, and takes those nodes and tasks off the counts.
  void fill(Run& run, const Room& need, std::uint64_t each, TaskCount& tasks);

  const Workload::Pool* pool_;
  std::uint32_t nodes_ = 0;
  /// The nodes that have slots left.
  std::vector<Run> runs_;
};

}  // namespace drover::detail
