#include "dispatch/graph_store.hpp"

#include <string>
#include <utility>

namespace drover {
namespace detail {

// An address alone could be that of a graph that is gone.
GraphStore::GraphStore(std::pmr::memory_resource& memory)
    : id(static_cast<std::uint32_t>(clock_now().time_since_epoch().count() * 2 +
                                    static_cast<std::int64_t>(reinterpret_cast<std::uintptr_t>(this))) |
         1U),
      nodes(&memory),
      edges(&memory),
      roots(&memory),
      memory_(memory) {}

GraphStore::~GraphStore() {
  for (Segment* segment = first_; segment != nullptr;) {
    segment->discard_closures();
    std::exchange(segment, segment->next.load(std::memory_order_relaxed))->destroy(memory_);
  }
}

void GraphStore::extend(const ClosureType& type) {
  Segment* const fresh = Segment::create(memory_, writer_.segment(), SegmentWriter::room_for(type));
  if (first_ == nullptr) {
    first_ = fresh;
  } else {
    writer_.segment()->next.store(fresh, std::memory_order_relaxed);
  }
  writer_ = SegmentWriter(*fresh);
}

}  // namespace detail

namespace {

// So that nothing can fail once the closure has been moved in.
template <class Vector>
void reserve_more(Vector& vector, std::size_t count) {
  if (vector.capacity() - vector.size() >= count) [[likely]]
    return;
  if (vector.size() + count >= detail::GraphStore::most_nodes_or_edges) {
    throw InvalidRequest("a graph has fewer than 2^31 tasks, and fewer than 2^31 edges");
  }
  vector.reserve(
      std::min<std::size_t>(2 * vector.size() + count, detail::GraphStore::most_nodes_or_edges - 1));
}

}  // namespace

Graph::Graph() : Graph(std::pmr::get_default_resource()) {}
Graph::Graph(std::pmr::memory_resource* memory) : memory_(memory) {
  if (memory == nullptr) throw InvalidRequest("a graph's memory resource can't be null");
}
Graph::Graph(Graph&& other) noexcept = default;
Graph& Graph::operator=(Graph&& other) noexcept = default;
Graph::~Graph() = default;

TaskCount Graph::size() const { return store_ ? store_->nodes.size() : 0; }

detail::GraphStore& Graph::store() {
  if (!store_) [[unlikely]]
    store_ = std::make_unique<detail::GraphStore>(*memory_);
  return *store_;
}

Graph::Node Graph::add(const detail::ClosureType& type, void* closure, std::span<const Node> after) {
  detail::GraphStore& graph = store();
  const auto index = static_cast<std::uint32_t>(graph.nodes.size());
  for (const Node node : after) {
    if (node.graph_ != graph.id || node.index_ >= index) [[unlikely]] {
      throw InvalidRequest("task " + std::to_string(index) +
                           " of a graph comes after a node that is not of that graph");
    }
  }
  reserve_more(graph.nodes, 1);
  reserve_more(graph.edges, after.size());
  if (after.empty()) reserve_more(graph.roots, 1);

  graph.nodes.push_back({.cell = &graph.write(type, closure),
                         .first_edge = detail::GraphStore::no_edge,
                         .predecessors = static_cast<std::uint32_t>(after.size())});
  for (const Node node : after) {
    const auto edge = static_cast<std::uint32_t>(graph.edges.size());
    graph.edges.push_back({.to = index, .next = std::exchange(graph.nodes[node.index_].first_edge, edge)});
  }
  if (after.empty()) {
    if (graph.roots.empty() || graph.roots.back().end != index) graph.roots.push_back({index, index});
    ++graph.roots.back().end;
  }
  return {graph.id, index};
}

}  // namespace drover
