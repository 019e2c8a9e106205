// How a runner works on one job: claim a batch under the job's lock, run it without, settle it, and again.
// Batches are sized by time and grow from one. What is claimed but not started can still be taken away.
#include "dispatch/conclude.hpp"
#include "dispatch/engine.hpp"
#include "dispatch/runner.hpp"
#include "scheduler/deadline_after.hpp"
#include "scheduler/job_rules.hpp"

namespace drover {

bool Task::stop_requested() const {
  auto& frame = static_cast<detail::Frame&>(*cursor_);
  if (frame.cancelled.load()) {
    frame.saw_cancel.store(true);
    // The cancel may not have got as far as this, and no further task may start.
    frame.attention.store(true);
    return true;
  }
  return frame.deadline != Instant::max() && detail::clock_now() >= frame.deadline;
}

namespace detail {
namespace {

TaskCount tasks_within(Duration time, float pace) {
  return static_cast<TaskCount>(static_cast<float>(time.count()) * pace) + 1;
}

// Half of this slot's share of what is left, so that all slots run out together.
TaskCount span_size(const JobCore& job) {
  const TaskCount least = tasks_within(tuning::shortest_batch, job.pace);
  const TaskCount ready = job.ledger.ready();
  return ready < 2 * least ? ready : std::max(least, ready / (2 * std::max<TaskCount>(job.runners, 1)));
}

void learn_pace(JobCore& job, TaskCount ran, Duration took) {
  if (ran == 0) return;
  job.pace = static_cast<float>(ran) / static_cast<float>(std::max(took, Duration(1)).count());
  const TaskCount grown = std::max<TaskCount>(ran * tuning::batch_growth, job.largest_batch);
  job.largest_batch =
      static_cast<std::uint32_t>(std::min(tasks_within(tuning::longest_batch, job.pace), grown));
}

// Cuts the unstarted tasks off the largest batch, whose owner is held up in one task, and returns them to the
// ledger.
void rob(JobCore& job) {
  Frame* const victim = job.richest_frame();
  if (victim == nullptr) return;
  victim->attention.store(true);
  heavy_fence();
  job.ledger.give_back(victim->cut_unstarted());
  // The tasks have turned out slower than those that sized the batch.
  job.pace = 0;
  job.largest_batch = 1;
  ++job.steals;
}

// With the producer of an open job. What has come since is left to gather, and is found through its ticket.
bool caught_up(const JobCore& job) { return !job.ledger.closed() && job.ledger.ready() == 0; }

void record_waits(const Frame& frame, Instant start) {
  JobCore& job = frame.job;
  if (frame.span.attempt != 0) return;
  if (job.source) return job.source->record_waits(frame, start, job.extras->waits);
  job.extras->waits.add(start - job.extras->submitted, frame.ran());
}

// Under the job's lock.
void retry_later(JobCore& job, const TaskSpan& task) {
  const Instant now = clock_now();
  std::vector<Timers::Key>& timers = job.extras->timers;
  if (timers.size() > 2 * ++job.extras->backing_off) {
    std::erase_if(timers, [&](Timers::Key key) { return key.first < now; });
  }
  const Instant due = deadline_after(now, backoff_after(job.extras->backoff, task.failures));
  timers.push_back(job.engine.timers.at(due, [held = JobRef(job), task] {
    held->lock.lock();
    --held->extras->backing_off;
    held->ledger.release(task);
    conclude(*held);
  }));
}

}  // namespace

/// What went wrong with the last task of a batch. Those before it have succeeded.
struct Runner::Trouble {
  Outcome outcome = Outcome::succeeded;
  std::exception_ptr error;
};

// Returns whether it got to work on the job.
bool Runner::serve(JobCore& job, bool with_ticket, Stay stay) {
  Frame frame(job, attention, top_);
  job.lock.lock();
  const bool joined = join(frame) || (job.wants_slot() && join_patiently(frame));
  if (with_ticket) job.drop_ticket();
  if (!joined) {
    if (job.source && !job.ending) job.source->leave(frame);
    conclude(job, Route::through_lane);
    return false;
  }

  frame.sibling = std::exchange(job.frames, &frame);
  ++job.runners;
  top_ = &frame;
  current_job.store(&job, std::memory_order_release);
  do {
    conclude(job);
    if (std::exchange(searching_, false)) engine.broker.stop_searching(*lane);
    run_batch(frame);
  } while (job.ledger.may_run() && &job.lane() == lane && job.ledger.room_beside(job.runners - 1) != 0 &&
           !must_give_way() && !(stay == Stay::for_a_turn && (job_turn_over_ || caught_up(job))) &&
           claim(frame, false));

  Frame** link = &job.frames;
  while (*link != &frame) link = &(*link)->sibling;
  *link = frame.sibling;
  --job.runners;
  top_ = frame.outer;
  current_job.store(top_ != nullptr ? &top_->job : nullptr, std::memory_order_release);
  if (job.source) job.source->leave(frame);
  conclude(job);
  // This job's batches may have used up an interruption that was meant for the outer one.
  if (top_ != nullptr && top_->budget > 1) attention.store(true, std::memory_order_relaxed);
  return true;
}

inline bool Runner::join(Frame& frame, bool insist) {
  const JobCore& job = frame.job;
  return !job.ending && &job.lane() == lane && job.ledger.may_run() &&
         job.ledger.room_beside(job.runners) != 0 && claim(frame, insist);
}

// All the work is in other slots' hands. They are usually about to finish it, so it is taken only after a
// wait.
bool Runner::join_patiently(Frame& frame) {
  JobCore& job = frame.job;
  if (&job.lane() != lane) return false;
  job.lock.unlock();
  const bool ended = spin_until(tuning::patience, [&] { return job.finished() || must_give_way(); });
  job.lock.lock();
  if (ended || join(frame, true)) return !ended;
  if (job.wants_slot()) {
    // Whoever has the work may be waiting for this CPU.
    job.lock.unlock();
    yield_cpu();
    job.lock.lock();
  }
  return false;
}

inline bool Runner::claim(Frame& frame, bool insist) {
  JobCore& job = frame.job;
  if (job.ledger.ready() == 0) {
    if (job.source) job.source->gather(frame, insist);
    if (insist && job.ledger.ready() == 0) rob(job);
    if (job.ledger.ready() == 0) return false;
  }
  const bool one_by_one = (job.source && job.timeout() != forever) || !engine.has_heavy_fence;
  frame.budget = one_by_one ? 1 : job.largest_batch;
  frame.span = job.ledger.take(frame.budget == 1 ? 1 : std::min(frame.budget, span_size(job)));
  frame.claimed = frame.span.range;
  frame.reached = frame.claimed.begin;
  frame.attempt = frame.span.attempt;
  frame.next.store(frame.claimed.begin, std::memory_order_relaxed);
  frame.timeout = job.timeout();
  frame.leaves_ready = job.ledger.ready() != 0;
  if (job.source) job.source->prepare(frame);
  return true;
}

// Starts without the job's lock, and returns with it.
inline void Runner::run_batch(Frame& frame) {
  JobCore& job = frame.job;
  // The clock costs as much as twenty small tasks, so the last batch of an array does without if it can.
  const bool timed = frame.leaves_ready || job.source || frame.timeout != forever || engine.observes_batches;
  const Instant start = timed ? clock_now() : Instant{};

  Trouble trouble;
  try {
    if (frame.timeout != forever) [[unlikely]] {
      run_timed_tasks(frame, start);
    } else if (job.source) {
      job.source->run(frame);
    } else {
      frame.reached = job.array->run(job.body(), frame, frame.claimed);
    }
  } catch (...) {
    frame.reached = frame.next.load(std::memory_order_relaxed);
    trouble = {.outcome = Outcome::failed, .error = std::current_exception()};
  }
  if (frame.saw_cancel.load(std::memory_order_relaxed)) trouble.outcome = Outcome::cancelled;

  const bool interrupted = attention.load(std::memory_order_relaxed) && attention.exchange(false);
  if (interrupted) engine.broker.watch();
  Instant end{};
  if (timed || interrupted || engine.broker.others_want(*lane)) {
    end = clock_now();
    review_turn(end);
  }
  if (engine.trace) engine.trace->record(frame, lane->quota_name, start, end, trouble.outcome);
  if (job.kind == JobCore::Kind::open) gathered_ = end - start < tuning::brief ? gathered_ + frame.ran() : 0;

  job.lock.lock();
  if (timed) learn_pace(job, frame.ran(), end - start);
  if (engine.measure_waits) record_waits(frame, start);
  settle(frame, trouble);
}

// A thread can't be stopped from outside, so a task is late if it returns late.
void Runner::run_timed_tasks(Frame& frame, Instant start) {
  JobCore& job = frame.job;
  for (TaskIndex index = frame.claimed.begin; index != frame.claimed.end; ++index) {
    frame.deadline = deadline_after(start, frame.timeout);
    if (job.source) {
      if (!frame.start(index)) return;
      job.source->call(frame, Task(index, frame));
    } else if (job.array->run(job.body(), frame, {index, index + 1}) == index) {
      return;
    }
    frame.reached = index + 1;
    start = clock_now();
    if (start >= frame.deadline) throw TimedOut("a task of " + job.label() + " ran past its timeout");
    if (job.source) job.source->succeeded(frame, index);
  }
}

inline void Runner::settle(Frame& frame, Trouble& trouble) {
  JobCore& job = frame.job;
  TaskSpan done = std::exchange(frame.span, {});
  if (frame.reached != done.range.end) {
    TaskSpan unstarted = done;
    unstarted.range.begin = frame.reached;
    job.ledger.give_back(unstarted);
    done.range.end = frame.reached;
  }
  TaskCount chained = frame.chained.load(std::memory_order_relaxed);
  if (chained != 0) {
    frame.chained.store(0, std::memory_order_relaxed);
    job.ledger.take_held(chained);
  }

  TaskSpan troubled;
  if (trouble.outcome != Outcome::succeeded) [[unlikely]] {
    if (chained != 0) {
      troubled.range = {frame.last_chained, frame.last_chained + 1};
      --chained;
    } else {
      troubled = done;
      troubled.range.begin = --done.range.end;
    }
  }
  job.ledger.succeed(done.range.size() + chained);
  record_success(job, done.range);
  if (job.source) job.source->ended(frame, done.range.size());
  if (!troubled.range.empty()) [[unlikely]]
    settle_trouble(frame, troubled, trouble);
}

void Runner::settle_trouble(Frame& frame, const TaskSpan& task, Trouble& trouble) {
  JobCore& job = frame.job;
  const Verdict verdict = job.ledger.end_attempt(task, trouble.outcome);
  const bool final = verdict.kind == Verdict::Kind::failed || verdict.kind == Verdict::Kind::cancelled;
  if (verdict.kind == Verdict::Kind::failed && !job.ensure_extras().error) job.extras->error = trouble.error;
  if (verdict.kind == Verdict::Kind::delayed) retry_later(job, verdict.again);
  if (final) block_followers(job, task.range);

  // Destructors are the user's code. The frame keeps the job from finishing meanwhile.
  job.lock.unlock();
  trouble.error = nullptr;

  const TaskCount skipped = final && job.source ? job.source->abandon(frame, task.range.begin) : 0;
  job.lock.lock();

  job.ledger.skip(skipped);
  if (final && job.source) job.source->ended(frame, 1);
}

}  // namespace detail
}  // namespace drover
