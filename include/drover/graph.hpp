// Tasks with edges between them, built first and then submitted as one job.
#pragma once

#include <drover/detail/body.hpp>

#include <initializer_list>
#include <memory>
#include <memory_resource>
#include <span>

namespace drover {

namespace detail {
class GraphStore;
}

/// A task can only come after tasks that were added before it, so a graph has no cycles.
/// One thread at a time may build it.
class Graph {
 public:
  class Node {
   public:
    Node() = default;
    /// What `Task::index` returns in this task.
    [[nodiscard]] TaskIndex index() const { return index_; }

   private:
    friend class Graph;
    Node(std::uint32_t graph, std::uint32_t index) : graph_(graph), index_(index) {}

    std::uint32_t graph_ = 0;
    std::uint32_t index_ = 0;
  };

  Graph();
  explicit Graph(std::pmr::memory_resource* memory);
  Graph(Graph&& other) noexcept;
  Graph& operator=(Graph&& other) noexcept;
  ~Graph();

  /// Adds a task that runs once all of `after` have succeeded, and is skipped if one of them fails.
  /// Throws `InvalidRequest` for a node of another graph.
  template <TaskBody F>
  Node add(F&& closure, std::span<const Node> after) {
    detail::Movable<F> movable = std::forward<F>(closure);
    return add(detail::closure_type<std::decay_t<F>>, std::addressof(movable), after);
  }
  template <TaskBody F>
  Node add(F&& closure, std::initializer_list<Node> after = {}) {
    return add(std::forward<F>(closure), std::span<const Node>(after.begin(), after.size()));
  }

  [[nodiscard]] TaskCount size() const;

 private:
  friend class Dispatcher;

  Node add(const detail::ClosureType& type, void* closure, std::span<const Node> after);
  detail::GraphStore& store();

  std::pmr::memory_resource* memory_;
  std::unique_ptr<detail::GraphStore> store_;
};

}  // namespace drover
