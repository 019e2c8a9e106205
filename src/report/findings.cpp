#include "report/findings.hpp"

#include <fmt/format.h>

#include "text/wording.hpp"

namespace drover::detail {
namespace {

// The longest of a few thousand exponential times is some 8 times their mean, and no straggler.
constexpr double least_slowness_of_a_straggler = 10;
constexpr TaskCount fewest_tasks_with_a_straggler = 5;
constexpr double least_slowness_of_a_long_task = 1.25;

}  // namespace

Findings::Findings(const Plan& plan, Instant zero, Instant begin, Evidence so_far)
    : plan_(plan), evidence_(std::move(so_far)), sampler_(plan, evidence_, zero, begin) {
  // A job that is fed from a stream has no tasks of its own.
  const auto may_straggle = [](const Workload::Job& job) {
    return job.tasks == 0U || job.tasks >= fewest_tasks_with_a_straggler;
  };
  if (std::ranges::any_of(plan.workload().jobs, may_straggle)) paces_.resize(plan.workload().jobs.size());
}

void Findings::tasks_failed(JobPosition job, TaskCount count, Outcome cause) {
  failures_.try_emplace(cause, Failures{.first_job = job}).first->second.tasks += count;
}

void Findings::note_waste(const EndedAttempts& ended, double slot_s) {
  const Workload::Job& job = plan_.workload().jobs[ended.job];
  const bool used_a_retry = ended.outcome == Outcome::failed || ended.outcome == Outcome::timeout;
  if (ended.evicted || ended.outcome == Outcome::cancelled || (used_a_retry && ended.attempt >= job.retries))
    return;
  Evidence::Waste& waste = evidence_.waste[ended.outcome];
  waste.attempts += ended.tasks.size();
  waste.slot_s += slot_s;
  WasteByJob& by_job = waste_[ended.outcome];
  const double of_job = by_job.slot_s[ended.job] += slot_s;
  if (of_job < by_job.most_slot_s) return;
  by_job.most_slot_s = of_job;
  waste.job = job.name;
}

Evidence& Findings::evidence() {
  for (std::size_t job = 0; job < paces_.size(); ++job) {
    const Pace& pace = paces_[job];
    if (pace.tasks < fewest_tasks_with_a_straggler) continue;
    const double run_s = to_seconds(pace.slowest.run);
    const double usual_s = std::max(0.0, pace.run_s - run_s) / static_cast<double>(pace.tasks - 1);
    if (run_s < least_slowness_of_a_straggler * usual_s) continue;
    const auto overrun = std::chrono::duration_cast<Duration>(std::chrono::duration<double>(run_s - usual_s));
    const double cost_s = sampler_.slack_s(pace.slowest.end - overrun, pace.slowest.end);
    if (cost_s >= evidence_.straggler.cost_s)
      evidence_.straggler = {plan_.workload().jobs[job].name, pace.slowest.task, run_s, usual_s, cost_s};
  }
  if (last_) {
    evidence_.tail.job = plan_.workload().jobs[last_->job].name;
    evidence_.tail.task = last_->task;
    evidence_.tail.run_s = to_seconds(last_->run);
    evidence_.tail.cause = cause_of_tail(*last_);
  }
  return evidence_;
}

Evidence::Tail::Cause Findings::cause_of_tail(const LastAttempt& last) const {
  using Cause = Evidence::Tail::Cause;
  const double usual_s = attempt_s_ / static_cast<double>(attempts_);
  if (to_seconds(last.run) > least_slowness_of_a_long_task * usual_s) return Cause::long_task;
  const Workload::Job& job = plan_.workload().jobs[last.job];
  const bool lacked_only_slots = last.attempt == 0 && job.after.empty() && job.after_each.empty() &&
                                 last.start - plan_.graph().arrival(last.job) > last.run / 2;
  return lacked_only_slots ? Cause::last_round : Cause::ready_late;
}

Finding Findings::stuck(TaskCount tasks) const {
  // Prerequisites come first in this order, so the first job that has tasks left waits for no other.
  const JobPosition job = *std::ranges::find_if(plan_.graph().order(), [this](JobPosition position) {
    return !plan_.is_retired(position) && plan_.scheduler().progress(*plan_.id_of(position)).waiting != 0;
  });
  return {"stuck", fmt::format("{} can never start. In job {}, {}.", counted(tasks, "task"),
                               in_quotes(plan_.workload().jobs[job].name),
                               plan_.scheduler().why(*plan_.id_of(job)).text())};
}

std::vector<Finding> Findings::list(double makespan_s, TaskCount stuck_tasks) {
  std::vector<Finding> findings = conclude(evidence(), makespan_s);
  if (stuck_tasks == 0) return findings;
  std::erase_if(findings, [](const Finding& finding) { return finding.code == "too_few_tasks"; });
  findings.push_back(stuck(stuck_tasks));
  return findings;
}

void Findings::add_to(Summary& summary) {
  std::ranges::move(list(summary.makespan_s, summary.tasks.stuck), std::back_inserter(summary.findings));
  rank(summary.findings);
  add_failures(summary);
}

void Findings::add_failures(Summary& summary) const {
  for (const auto& [cause, failures] : failures_) {
    const std::string_view how = cause == Outcome::timeout ? "timed out with no retries left"
                                 : cause == Outcome::lost  ? "failed after taking down three nodes"
                                                           : "failed with no retries left";
    summary.notes.push_back(fmt::format("{} {}, the first in job {}", counted(failures.tasks, "task"), how,
                                        in_quotes(plan_.workload().jobs[failures.first_job].name)));
  }
}

}  // namespace drover::detail
