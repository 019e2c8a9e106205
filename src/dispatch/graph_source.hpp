// Runs a graph. Edges never reach the ledger: a slot counts down its task's successors, runs one that is
// ready in place, and keeps the others in a deque of its own that the job's other slots can steal from.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "dispatch/graph_store.hpp"
#include "dispatch/job_core.hpp"
#include "dispatch/steal_deque.hpp"

namespace drover::detail {

class GraphSource final : public TaskSource {
 public:
  /// Enters the graph's tasks in the job's ledger.
  GraphSource(JobCore& job, std::unique_ptr<GraphStore> graph);

  [[nodiscard]] bool has_more() const override;
  void collect() override;
  void gather(Frame& frame, bool insist) override;
  void prepare(Frame& frame) override;
  void ended(Frame&, TaskCount) override {}
  void leave(Frame& frame) override;
  void record_waits(const Frame& frame, Instant start, WaitHistogram& waits) const override;
  void run(Frame& frame) override;
  void call(Frame& frame, Task task) override;
  void succeeded(Frame& frame, TaskIndex index) override;
  TaskCount abandon(Frame& frame, TaskIndex index) override;
  void discard_all() override;

 private:
  using Node = std::uint32_t;
  struct alignas(cache_line) ReadyList {
    StealDeque<Node> nodes;
    // Guarded by the job's lock.
    bool in_use = false;
    std::int64_t front_when_last_seen = -1;
  };

  ReadyList& list_of(Frame& frame);
  void release(Node node) { job_.ledger.release({.range = {node, TaskIndex{node} + 1}}); }
  bool worth_robbing(ReadyList& victim, bool insist) const;
  std::optional<Node> complete(ReadyList& own, Node node);
  void share(ReadyList& own, Node node);
  void advertise();

  JobCore& job_;
  std::unique_ptr<GraphStore> graph_;
  /// For each node, the predecessors that have succeeded, and a flag once it is skipped.
  std::pmr::vector<Atomic<std::uint32_t>> arrivals_;
  std::vector<std::unique_ptr<ReadyList>> lists_;  // guarded by the job's lock
};

}  // namespace drover::detail
