// Where the tasks of an open job or a graph come from. An array needs none: its ledger says it all.
// Work that a source holds is not yet ready in the ledger; that is what keeps the job's lock off its hot
// path.
#pragma once

#include <drover/task.hpp>

#include "dispatch/wait_histogram.hpp"

namespace drover::detail {

struct Frame;

/// All calls are made under the job's lock, except where it says otherwise.
class TaskSource {
 public:
  TaskSource() = default;
  TaskSource(const TaskSource&) = delete;
  TaskSource& operator=(const TaskSource&) = delete;
  /// Under no lock, once the job has no frames.
  virtual ~TaskSource() = default;

  /// Whether it holds work that could start.
  [[nodiscard]] virtual bool has_more() const = 0;
  /// Moves all of that to the ledger.
  virtual void collect() = 0;
  /// Moves to the ledger what this frame should do next. With `insist`, it has waited and takes what it can.
  virtual void gather(Frame& frame, bool insist) = 0;
  /// The frame has claimed its span.
  virtual void prepare(Frame& frame) = 0;
  /// So many tasks of that span will not run again.
  virtual void ended(Frame& frame, TaskCount count) = 0;
  virtual void leave(Frame& frame) = 0;
  virtual void record_waits(const Frame& frame, Instant start, WaitHistogram& waits) const = 0;

  // By the frame's owner, under no lock

  /// Runs the frame's span, and sets `frame.reached` unless a task throws within the span.
  virtual void run(Frame& frame) = 0;
  /// `run` in two steps, for a task that may return and yet have failed.
  virtual void call(Frame& frame, Task task) = 0;
  virtual void succeeded(Frame& frame, TaskIndex index) = 0;
  /// The task has failed for good or was cancelled. Returns how many others that skips.
  virtual TaskCount abandon(Frame& frame, TaskIndex index) = 0;
  /// Destroys the closures that are left, once the job has no frames.
  virtual void discard_all() = 0;
};

}  // namespace drover::detail
