// A thread's place in the batch of tasks that it has claimed. Moving it is the whole cost of a task:
// one plain store and one plain load. Yet another thread can cut off what has not started.
#pragma once

#include <drover/detail/atomic.hpp>
#include <drover/values.hpp>

namespace drover::detail {

struct Cursor {
  explicit Cursor(Atomic<bool>& owner_attention) : attention(owner_attention) {}

  /// Owner only. False if the task must not start, and its data must not be touched: it may be stolen.
  [[nodiscard]] bool start(TaskIndex index) { return start(index, attention); }

  /// Owner only. Calls `step(index)` for each index of `range`, until it declines one by returning false
  /// or someone raises `attention`. Returns the first index that did not run.
  /// If `step` throws, its index is `next - 1`.
  template <class Step>
  TaskIndex run(IndexRange range, Step step) {
    const Atomic<bool>& flag = attention;  // stays in a register across the body
    TaskIndex index = range.begin;
#pragma GCC unroll 4
    for (; index != range.end; ++index) {
      if (!start(index, flag) || !step(index)) [[unlikely]]
        break;
    }
    return index;
  }

  /// No task from here on has started. Written by the owner.
  Atomic<TaskIndex> next{0};
  /// Raised by anyone. The owner lowers it, and then reads the bounds of its batch again before it goes on.
  Atomic<bool>& attention;
  std::uint32_t attempt = 0;

 private:
  bool start(TaskIndex index, const Atomic<bool>& flag) {
    // Pairs with the load in `Frame::unstarted`: who counts the earlier tasks as done sees what they did.
    next.store(index + 1, std::memory_order_release);
    // Pairs with the heavy fence of a thief, which raises `attention` and then reads `next`:
    // either the thief sees that this task has started, or this thread sees the flag.
    light_fence();
    return !flag.load(std::memory_order_relaxed);
  }
};

}  // namespace drover::detail
