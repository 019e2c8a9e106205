#include "scheduler/task_ledger.hpp"

#include <cmath>

namespace drover::detail {
namespace {

bool continues(const TaskSpan& first, const TaskSpan& second) {
  return first.range.end == second.range.begin && first.attempt == second.attempt &&
         first.failures == second.failures && first.losses == second.losses && first.ready == second.ready;
}

}  // namespace

Duration backoff_after(const Backoff& backoff, std::uint32_t failures) {
  const auto pause = backoff.initial * std::pow(backoff.factor, failures - 1);
  const Duration most = std::max(backoff.most, backoff.initial);
  return pause < most ? std::chrono::duration_cast<Duration>(pause) : most;
}

void TaskLedger::give_back(const TaskSpan& span) {
  if (span.range.empty()) return;
  taken_ -= span.range.size();
  if (stopped()) {
    stopped_count() += span.range.size();
    return;
  }
  if (ready_ != 0 && continues(span, front_)) {
    front_.range.begin = span.range.begin;
  } else {
    if (ready_ != 0) behind().push_front(front_);
    front_ = span;
  }
  ready_ += span.range.size();
}

Verdict TaskLedger::end_attempt(const TaskSpan& span, Outcome outcome, bool may_retry) {
  const TaskCount count = span.range.size();
  if (outcome == Outcome::succeeded) {
    succeed(count);
    return {};
  }
  taken_ -= count;

  const bool interrupted = outcome == Outcome::preempted || outcome == Outcome::lost;
  const bool own_fault =
      outcome == Outcome::failed || outcome == Outcome::timeout || (interrupted && !free_reruns_);
  TaskSpan again = span;
  ++again.attempt;
  again.failures += own_fault ? 1 : 0;
  again.losses += outcome == Outcome::lost ? 1 : 0;

  if ((own_fault && (!may_retry || again.failures > retries_)) || again.losses >= most_node_losses) {
    failed_ += count;
    return {.kind = Verdict::Kind::failed};
  }
  if (outcome == Outcome::cancelled || stopped()) {
    cancelled_ += count;
    return {.kind = Verdict::Kind::cancelled};
  }
  if (own_fault && backs_off_) {
    held_ += count;
    return {.kind = Verdict::Kind::delayed, .again = again};
  }
  if (own_fault && parallelism_ != 1) {
    push_back(again);
  } else {
    // Tasks that were interrupted keep their place in line, and so do those of a job that runs in order.
    taken_ += count;
    give_back(again);
  }
  return {.kind = Verdict::Kind::requeued, .again = again};
}

void TaskLedger::prerequisite_ended(bool succeeded) {
  if (!succeeded) stop(Stop::skipped);
  --unmet_prerequisites_;
}

JobState TaskLedger::state() const {
  if (!finished()) {
    if (paused_) return JobState::paused;
    return taken_ != 0 ? JobState::running : JobState::waiting;
  }
  if (stop_ == Stop::cancelled) return JobState::cancelled;
  if (failed_ != 0) return JobState::failed;
  if (cancelled_ != 0) return JobState::cancelled;
  return all_succeeded() ? JobState::succeeded : JobState::skipped;
}

void TaskLedger::push_behind(const TaskSpan& span) {
  if (span.range.empty()) return;
  TaskSpan& last = behind_ && !behind_->empty() ? behind_->back() : front_;
  if (continues(last, span)) {
    last.range.end = span.range.end;
  } else {
    behind().push_back(span);
  }
}

std::deque<TaskSpan>& TaskLedger::behind() {
  if (!behind_) behind_ = std::make_unique<std::deque<TaskSpan>>();
  return *behind_;
}

void TaskLedger::advance() {
  front_ = behind_->front();
  behind_->pop_front();
}

void TaskLedger::stop(Stop cause) {
  if (stopped() || finished()) return;
  stop_ = cause;
  stopped_count() += held_ + ready_;
  held_ = 0;
  ready_ = 0;
  front_ = {};
  behind_.reset();
}

}  // namespace drover::detail
