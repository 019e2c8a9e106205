// Submits, cancels and records jobs.
#include "process/run_jobs.hpp"

#include <fmt/format.h>

#include "text/wording.hpp"

namespace drover::detail {

RunJobs::RunJobs(Plan& plan, RecordWriter& record, Input input)
    : plan_(plan),
      scheduler_(plan.scheduler()),
      record_(record),
      input_(input),
      states_(plan.workload().jobs.size()),
      deadlines_(plan.end_rules().deadlines()) {
  for (JobPosition job = 0; job < states_.size(); ++job) {
    states_[job].recorded = {.total = spec(job).tasks, .waiting = spec(job).tasks};
    totals_.total += spec(job).tasks;
  }
  totals_.waiting = totals_.total;
}

std::optional<TaskCount> RunJobs::task_count(JobPosition job) const {
  return input_ == Input::streaming ? std::nullopt : std::optional(spec(job).tasks + streamed_);
}

JobId RunJobs::submit(JobPosition job, Instant now) {
  touch(job);
  JobOptions options{.open = input_ == Input::streaming, .history = record_.history(job)};
  if (plan_.end_rules().has_rules(job) && !options.history.empty() &&
      options.history.front().state != TaskState::waiting) {
    const bool succeeded = options.history.front().state == TaskState::succeeded;
    options.dependents = plan_.end_rules().attempt_ended(
        job, succeeded ? Outcome::succeeded : Outcome::failed, record_.failure_exit_code(job));
  }
  return plan_.submit(job, now, std::move(options));
}

void RunJobs::submit_due(Instant now) {
  now_ = now;
  while (plan_.next_job() && plan_.graph().arrival(*plan_.next_job()) <= now) submit(*plan_.next_job(), now);
  for (; !deadlines_.empty() && deadlines_.front().at <= now; deadlines_ = deadlines_.subspan(1)) {
    for (const JobPosition job : deadlines_.front().jobs) cancel(job, "its group ran out of time", now);
  }
}

std::optional<Instant> RunJobs::next_arrival() const {
  const std::optional<JobPosition> job = plan_.next_job();
  const Instant next = std::min(job ? plan_.graph().arrival(*job) : Instant::max(),
                                deadlines_.empty() || all_ended() ? Instant::max() : deadlines_.front().at);
  return next == Instant::max() ? std::nullopt : std::optional(next);
}

void RunJobs::add_inputs(std::string_view lines, TaskCount count, Instant now) {
  if (count == 0) return;
  record_.add_inputs(0, scheduler_.add_tasks(*plan_.id_of(0), count, now).begin, lines);
  streamed_ += count;
  touch(0);
}

void RunJobs::end_input(bool complete, Instant now) {
  input_ = Input::recorded;
  if (complete) record_.complete_input(0);
  scheduler_.close(*plan_.id_of(0), now);
  touch(0);
}

void RunJobs::cancel(JobPosition job, std::string_view reason, Instant now) {
  const JobId id = plan_.id_of(job) ? *plan_.id_of(job) : submit(job, now);
  if (plan_.has_finished(job)) return;
  if (input_ == Input::streaming) input_ = Input::recorded;
  scheduler_.cancel(id, now);
  record_.write_reason(job, reason);
  touch(job);
}

void RunJobs::cancel_all(std::string_view reason, Instant now) {
  // Dependents first, or they would count as skipped.
  const std::span<const JobPosition> order = plan_.graph().order();
  for (auto job = order.rbegin(); job != order.rend(); ++job) cancel(*job, reason, now);
}

std::string RunJobs::why(JobPosition job, Instant now) const {
  if (has_ended(job)) return "";
  if (const std::optional<JobId> id = plan_.id_of(job)) return scheduler_.why(*id).text();
  return fmt::format("{} wait{}: the job is submitted in {}", counted(spec(job).tasks, "task"),
                     spec(job).tasks == 1U ? "s" : "",
                     readable_seconds(std::max(0.0, to_seconds(plan_.graph().arrival(job) - now))));
}

void RunJobs::touch(JobPosition job) {
  if (!plan_.is_retired(job) && !std::exchange(states_[job].touched, true)) touched_.push_back(job);
}

void RunJobs::note(const SchedulerEvent& event) {
  const JobPosition job = plan_.position_of(event.job);
  touch(job);
  if (event.kind == SchedulerEvent::Kind::tasks_skipped) record_.write_skip(job, event.tasks);
  if (event.kind != SchedulerEvent::Kind::job_finished) return;
  states_[job].ended = true;
  ++ended_;
  if (scheduler_.progress(event.job).skipped != 0) record_.write_reason(job, skip_reason(job));
  for (const JobPosition other : plan_.end_rules().job_finished(job, scheduler_, event.job)) {
    cancel(other, "the end of " + spec(job).name + " ended its group", now_);
  }
}

std::string RunJobs::skip_reason(JobPosition job) const {
  for (const JobPosition earlier : plan_.graph().prerequisites(job)) {
    const std::optional<JobId> id = plan_.id_of(earlier);
    if (!id) continue;
    const Progress tasks = scheduler_.progress(*id);
    if (tasks.done() != tasks.succeeded || scheduler_.state(*id) > JobState::succeeded) {
      return "it comes after " + spec(earlier).name + ", which did not succeed";
    }
  }
  return "";
}

void RunJobs::record_wait_reasons(Instant now) {
  for (JobPosition job = 0; job < states_.size(); ++job) {
    if (!has_ended(job)) record_.write_reason(job, why(job, now));
  }
}

void RunJobs::record_changes() {
  for (const JobPosition job : touched_) {
    const JobId id = *plan_.id_of(job);
    const Progress now = scheduler_.progress(id);
    record_.write_job(job, scheduler_.state(id), now);
    State& state = states_[job];
    for (const auto count : {&Progress::total, &Progress::waiting, &Progress::running, &Progress::succeeded,
                             &Progress::failed, &Progress::cancelled, &Progress::skipped}) {
      totals_.*count += now.*count - state.recorded.*count;
    }
    state.recorded = now;
    state.touched = false;
    // The one job that has inputs may still hear of their end.
    if (state.ended && input_ == Input::none) plan_.retire(job);
  }
  touched_.clear();
}

}  // namespace drover::detail
