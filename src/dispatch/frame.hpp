// One thread's stay in one job: a batch after batch. It lives on that thread's stack, and is linked to the
// job so that others can count, stop or rob it under the job's lock.
#pragma once

#include <drover/detail/cursor.hpp>

#include "dispatch/platform.hpp"
#include "scheduler/task_ledger.hpp"

namespace drover::detail {

struct Frame : Cursor {
  Frame(JobCore& its_job, Atomic<bool>& owner_attention, Frame* its_outer)
      : Cursor(owner_attention), job(its_job), outer(its_outer) {}

  /// Under the job's lock. The first task of a batch counts as started, so its owner always gets on.
  [[nodiscard]] IndexRange unstarted() const {
    const TaskIndex first = std::max(next.load(std::memory_order_acquire), span.range.begin + 1);
    return {std::min(first, span.range.end), span.range.end};
  }
  /// Under the job's lock, after `attention` was raised and a heavy fence: the batch loses these tasks.
  [[nodiscard]] TaskSpan cut_unstarted() {
    TaskSpan tail = span;
    tail.range = unstarted();
    span.range.end = tail.range.begin;
    return tail;
  }
  [[nodiscard]] IndexRange cut_returned() {
    if (span.range.empty()) return {};
    const TaskIndex begin = span.range.begin;
    span.range.begin = unstarted().begin - 1;
    return {begin, span.range.begin};
  }
  /// Under the job's lock. Tasks of this batch that have returned.
  [[nodiscard]] TaskCount behind(TaskCount chained_now) const {
    return span.range.empty() ? 0 : unstarted().begin - span.range.begin + chained_now - 1;
  }

  /// The owner's, after a batch: the tasks that it has started.
  [[nodiscard]] TaskCount ran() const {
    return reached - claimed.begin + chained.load(std::memory_order_relaxed);
  }

  JobCore& job;
  /// The frame of the task that waits for this job, further up the same stack.
  Frame* const outer;

  // Guarded by the job's lock.
  Frame* sibling = nullptr;
  /// The batch. A thief may cut its end.
  TaskSpan span;

  // The owner's own.
  /// The batch as it was claimed, and the first index of it that did not run.
  IndexRange claimed;
  TaskIndex reached = 0;
  /// How many tasks the batch may run in all.
  TaskCount budget = 1;
  /// Whether the claim left ready tasks in the ledger.
  bool leaves_ready = false;
  Duration timeout = forever;
  /// Graph tasks that it has started beyond its span, and the last of them. Others may read the count.
  Atomic<TaskCount> chained{0};
  TaskIndex last_chained = 0;
  /// What the job's source keeps for this frame.
  void* source_state = nullptr;

  // For `Task::stop_requested`, which a task may also call from other threads.
  Instant deadline = Instant::max();
  Atomic<bool> cancelled{false};
  Atomic<bool> saw_cancel{false};
};

}  // namespace drover::detail
