// A graph as it is built: closures in segments, and edges in one array.
#pragma once

#include <drover/graph.hpp>

#include <limits>
#include <vector>

#include "dispatch/segment.hpp"

namespace drover::detail {

class GraphStore {
 public:
  static constexpr std::uint32_t no_edge = std::numeric_limits<std::uint32_t>::max();
  static constexpr std::uint32_t most_nodes_or_edges = std::uint32_t{1} << 31;

  struct Node {
    Cell* cell;
    /// The head of the list of edges to its successors, the newest first.
    std::uint32_t first_edge;
    std::uint32_t predecessors;
  };
  struct Edge {
    std::uint32_t to;
    std::uint32_t next;
  };

  explicit GraphStore(std::pmr::memory_resource& memory);
  GraphStore(const GraphStore&) = delete;
  GraphStore& operator=(const GraphStore&) = delete;
  ~GraphStore();

  Cell& write(const ClosureType& type, void* closure) {
    if (!writer_.fits(type)) [[unlikely]]
      extend(type);
    return writer_.write(type, closure);
  }

  /// Tells its nodes from those of other graphs. Never 0.
  const std::uint32_t id;
  std::pmr::vector<Node> nodes;
  std::pmr::vector<Edge> edges;
  /// The nodes without predecessors.
  std::pmr::vector<IndexRange> roots;

 private:
  void extend(const ClosureType& type);

  std::pmr::memory_resource& memory_;
  Segment* first_ = nullptr;
  SegmentWriter writer_;
};

}  // namespace drover::detail
