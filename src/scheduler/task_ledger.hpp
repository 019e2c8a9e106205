// The tasks of one job, as ranges and counts, and the job's own policy: parallelism, retries, `after`,
// pause and cancel. The Scheduler and the Dispatcher both keep one per job.
// Every task is in one place: held, ready, taken, or counted under a final state.
#pragma once

#include <drover/job_result.hpp>
#include <drover/job_spec.hpp>

#include <algorithm>
#include <deque>
#include <memory>

namespace drover::detail {

/// Neighbouring tasks that have the same past.
struct TaskSpan {
  IndexRange range;
  /// The number of the attempt that comes next or is under way, from 0.
  std::uint32_t attempt = 0;
  /// Attempts that used up a retry.
  std::uint32_t failures = 0;
  /// Attempts that ended with their node.
  std::uint32_t losses = 0;
  /// When they became ready, for a driver that keeps track of it.
  Instant ready{};
};

/// What becomes of tasks whose attempt has ended.
struct Verdict {
  enum class Kind : std::uint8_t {
    succeeded,
    failed,
    cancelled,
    /// They are ready again.
    requeued,
    /// They are held. The driver hands `again` to `release` after the pause that `backoff_after` gives.
    delayed,
  };
  Kind kind = Kind::succeeded;
  TaskSpan again{};
};

/// A task that has lost this many nodes is taken to be the cause, and fails.
inline constexpr std::uint32_t most_node_losses = 3;

[[nodiscard]] Duration backoff_after(const Backoff& backoff, std::uint32_t failures);

inline void add_to(Progress& sum, const Progress& part) {
  sum.total += part.total;
  sum.waiting += part.waiting;
  sum.running += part.running;
  sum.succeeded += part.succeeded;
  sum.failed += part.failed;
  sum.cancelled += part.cancelled;
  sum.skipped += part.skipped;
}

class TaskLedger {
 public:
  /// The job starts open, with no tasks.
  template <class JobRef>
  explicit TaskLedger(const BasicJobSpec<JobRef>& spec)
      : retries_(narrow(spec.retries)),
        parallelism_(narrow(spec.parallelism)),
        unmet_prerequisites_(narrow(spec.after.size())),
        backs_off_(spec.backoff.initial > Duration::zero()) {}

  /// Adds tasks that are held until `release` or `skip` names them.
  void add_held(TaskCount count) { (stop_ == Stop::none ? held_ : stopped_count()) += count; }
  void add_ready(IndexRange range) {
    add_held(range.size());
    release({.range = range});
  }
  /// Gives held tasks the final states that an earlier run left them in.
  void restore(const Progress& done) {
    held_ -= done.done();
    succeeded_ += done.succeeded;
    failed_ += done.failed;
    cancelled_ += done.cancelled;
    skipped_ += done.skipped;
  }
  void close() { closed_ = true; }

  /// Makes held tasks ready. Like `skip`, it does nothing once the job is stopped, which has counted them.
  void release(const TaskSpan& span) {
    if (stop_ != Stop::none) return;
    held_ -= span.range.size();
    push_back(span);
  }
  void skip(TaskCount count) {
    if (stop_ != Stop::none) return;
    held_ -= count;
    skipped_ += count;
  }

  /// Whether a task could start, parallelism aside.
  [[nodiscard]] bool has_ready() const { return ready_ != 0 && may_run(); }
  [[nodiscard]] bool may_run() const { return unmet_prerequisites_ == 0 && !paused_ && stop_ == Stop::none; }
  /// How many more tasks may run beside `running` of them.
  [[nodiscard]] TaskCount room_beside(TaskCount running) const {
    return running < parallelism() ? parallelism() - running : 0;
  }

  /// The span that `take` takes from. Needs `has_ready()`.
  [[nodiscard]] const TaskSpan& next() const { return front_; }
  /// Takes up to `most` tasks from the front. Needs `has_ready()`.
  [[nodiscard]] TaskSpan take(TaskCount most) {
    TaskSpan span = front_;
    span.range.end = span.range.begin + std::min(most, span.range.size());
    front_.range.begin = span.range.end;
    ready_ -= span.range.size();
    taken_ += span.range.size();
    if (front_.range.empty() && ready_ != 0) advance();
    return span;
  }
  /// Counts held tasks as taken: a graph runs those that become ready without asking the ledger first.
  void take_held(TaskCount count) {
    (stop_ == Stop::none ? held_ : stopped_count()) -= count;
    taken_ += count;
  }
  /// Returns taken tasks that never started to the front.
  void give_back(const TaskSpan& span);
  void succeed(TaskCount count) {
    taken_ -= count;
    succeeded_ += count;
  }
  /// Ends the attempt of taken tasks. With `may_retry` false a failure is final whatever retries are left.
  Verdict end_attempt(const TaskSpan& span, Outcome outcome, bool may_retry = true);

  /// One of the jobs in `after` has ended.
  void prerequisite_ended(bool succeeded);
  /// Cancels all that is not taken. Taken tasks still end through `end_attempt`, and are not retried.
  void cancel() { stop(Stop::cancelled); }
  void set_paused(bool paused) { paused_ = paused; }
  void set_free_reruns(bool free) { free_reruns_ = free; }
  void set_parallelism(Count parallelism) { parallelism_ = narrow(parallelism); }

  [[nodiscard]] bool finished() const {
    return closed_ && (held_ | ready_ | taken_) == 0 && (unmet_prerequisites_ == 0 || stop_ != Stop::none);
  }
  /// Of a finished job: whether jobs that come after it may run.
  [[nodiscard]] bool all_succeeded() const {
    return stop_ == Stop::none && (failed_ | cancelled_ | skipped_) == 0;
  }
  [[nodiscard]] bool closed() const { return closed_; }
  [[nodiscard]] bool paused() const { return paused_; }
  /// Cancelled, or skipped for a prerequisite.
  [[nodiscard]] bool stopped() const { return stop_ != Stop::none; }
  [[nodiscard]] std::uint32_t unmet_prerequisites() const { return unmet_prerequisites_; }
  [[nodiscard]] TaskCount parallelism() const { return parallelism_ == no_limit ? +unlimited : parallelism_; }
  [[nodiscard]] TaskCount held() const { return held_; }
  [[nodiscard]] TaskCount ready() const { return ready_; }
  [[nodiscard]] TaskCount taken() const { return taken_; }
  [[nodiscard]] JobState state() const;
  /// Taken tasks count as running.
  [[nodiscard]] Progress progress() const {
    return {.total = held_ + ready_ + taken_ + succeeded_ + failed_ + cancelled_ + skipped_,
            .waiting = held_ + ready_,
            .running = taken_,
            .succeeded = succeeded_,
            .failed = failed_,
            .cancelled = cancelled_,
            .skipped = skipped_};
  }
  [[nodiscard]] JobResult result() const {
    return {.succeeded = succeeded_, .failed = failed_, .cancelled = cancelled_, .skipped = skipped_};
  }

  /// Visits the ready spans in the order in which they would be taken.
  template <class Visit>
  void for_each_ready(Visit visit) const {
    if (!front_.range.empty()) visit(front_);
    if (behind_) std::ranges::for_each(*behind_, visit);
  }

 private:
  enum class Stop : std::uint8_t { none, cancelled, skipped };
  static constexpr std::uint32_t no_limit = std::numeric_limits<std::uint32_t>::max();

  static std::uint32_t narrow(std::uint64_t count) {
    return static_cast<std::uint32_t>(std::min<std::uint64_t>(count, no_limit));
  }
  TaskCount& stopped_count() { return stop_ == Stop::skipped ? skipped_ : cancelled_; }
  void push_back(const TaskSpan& span) {
    if (ready_ == 0) {
      front_ = span;
    } else {
      push_behind(span);
    }
    ready_ += span.range.size();
  }
  void push_behind(const TaskSpan& span);
  std::deque<TaskSpan>& behind();
  void advance();
  void stop(Stop cause);

  // The ready spans. Most jobs never have a second one, so they never allocate.
  TaskSpan front_;
  std::unique_ptr<std::deque<TaskSpan>> behind_;

  TaskCount held_ = 0;
  TaskCount ready_ = 0;
  TaskCount taken_ = 0;
  TaskCount succeeded_ = 0;
  TaskCount failed_ = 0;
  TaskCount cancelled_ = 0;
  TaskCount skipped_ = 0;

  std::uint32_t retries_;
  std::uint32_t parallelism_;
  std::uint32_t unmet_prerequisites_;
  bool backs_off_ : 1;
  bool free_reruns_ : 1 = true;
  bool closed_ = false;
  bool paused_ = false;
  Stop stop_ = Stop::none;
};

}  // namespace drover::detail
