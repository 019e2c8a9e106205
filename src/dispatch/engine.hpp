// The parts of one Dispatcher. A thread that acts on a job from outside shares in owning them, since the job
// may finish, and the Dispatcher go, before that thread is done.
#pragma once

#include <drover/dispatcher.hpp>

#include <array>
#include <memory>
#include <optional>

#include "dispatch/backlog.hpp"
#include "dispatch/broker.hpp"
#include "dispatch/shard.hpp"
#include "dispatch/trace.hpp"
#include "dispatch/wait_graph.hpp"
#include "dispatch/workers.hpp"

namespace drover::detail {

struct Engine : std::enable_shared_from_this<Engine> {
  explicit Engine(const DispatcherOptions& options);

  /// Whether the calling thread is in one of this dispatcher's tasks or callbacks.
  [[nodiscard]] bool called_from_inside() const;
  void check_not_closing() const {
    if (closing.load(std::memory_order_relaxed) && !called_from_inside()) {
      throw Misuse("the dispatcher has been shut down");
    }
  }
  /// For a thread that is about to spin: at once if slots have all the CPUs, since it may be on one of
  /// theirs.
  [[nodiscard]] Duration time_between_yields() const {
    return broker.awake() >= static_cast<int>(cpus) ? Duration::zero() : tuning::spin_between_yields;
  }
  /// Empty only if, at some moment of the call, there was none.
  [[nodiscard]] std::vector<JobRef> unfinished_jobs();
  [[nodiscard]] JobResult totals();
  void shut_down(Shutdown how);

  std::pmr::memory_resource& memory;
  /// Its owner is dropped at shutdown, after which it is not called.
  Executor* const executor;
  /// For a waiter, which may still be on its way when shutdown ends.
  const std::weak_ptr<Executor> executor_while_running;
  const unsigned cpus = usable_cpus();
  /// Without it a batch can't be robbed, so every batch is one task.
  const bool has_heavy_fence = enable_heavy_fence();
  const bool measure_waits;
  const bool observes_batches;
  /// Only tasks and callbacks may submit. Written by `shut_down`.
  Atomic<bool> closing{false};
  const std::unique_ptr<Trace> trace;

  Backlog backlog;
  std::array<Shard, tuning::shards> shards;
  WaitGraph waits;
  Timers timers;
  Broker broker;
  Workers workers{*this};

 private:
  bool unblock();

  Mutex shutdown_mutex_;
  std::shared_ptr<Executor> executor_owner_;
};

/// Null if the job has finished.
[[nodiscard]] std::shared_ptr<Engine> engine_of_unfinished(JobCore& job);

}  // namespace drover::detail
