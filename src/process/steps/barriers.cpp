// Pauses, hurries and gives up on jobs with barriers.
#include "process/steps/barriers.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "process/agent/verdict_file.hpp"
#include "workload/step_rules.hpp"

namespace drover::detail {

Barriers::Barriers(Plan& plan, std::filesystem::path folder)
    : plan_(plan), scheduler_(plan.scheduler()), folder_(std::move(folder)) {
  std::ranges::copy_if(plan.graph().order(), std::back_inserter(coming_),
                       [&](JobPosition job) { return has_barrier(plan.workload().jobs[job]); });
  std::ranges::reverse(coming_);
}

void Barriers::take_in_submitted() {
  for (; !coming_.empty(); coming_.pop_back()) {
    const std::optional<JobId> id = plan_.id_of(coming_.back());
    if (!id) return;
    if (plan_.has_finished(coming_.back())) continue;
    const Progress tasks = scheduler_.progress(*id);
    gatherings_.push_back({.job = coming_.back(), .id = *id, .tasks = tasks.total - tasks.succeeded});
  }
}

bool Barriers::could_start(const Gathering& gathering) const {
  return std::ranges::all_of(plan_.graph().prerequisites(gathering.job), [&](JobPosition earlier) {
    return !plan_.id_of(earlier) || plan_.has_finished(earlier);
  });
}

bool Barriers::review() {
  take_in_submitted();
  std::erase_if(gatherings_, [&](const Gathering& one) { return plan_.has_finished(one.job); });

  const Gathering* chosen = nullptr;
  for (Gathering& gathering : gatherings_) {
    const Progress tasks = scheduler_.progress(gathering.id);
    if (tasks.done() != tasks.succeeded) break_barriers(gathering, "another task of the job did not succeed");
    if (tasks.waiting == 0) continue;
    // A job that holds slots already goes before one that holds none.
    const bool goes_first = chosen == nullptr
                                ? could_start(gathering)
                                : tasks.running != 0 && scheduler_.progress(chosen->id).running == 0;
    if (goes_first) chosen = &gathering;
  }

  bool frees_work = false;
  for (Gathering& gathering : gatherings_) {
    const Progress tasks = scheduler_.progress(gathering.id);
    const bool is_chosen = &gathering == chosen;
    const bool must_wait = chosen != nullptr && !is_chosen && tasks.waiting != 0;
    if (std::exchange(gathering.is_paused, must_wait) != must_wait) {
      must_wait ? scheduler_.pause(gathering.id) : scheduler_.resume(gathering.id);
      frees_work = frees_work || !must_wait;
    }
    // Otherwise room could be held for another job's task, which waits for the slots of this one's.
    const bool is_urgent = is_chosen && tasks.running != 0;
    if (std::exchange(gathering.is_urgent, is_urgent) != is_urgent) {
      scheduler_.set_priority(gathering.id, is_urgent ? std::numeric_limits<Priority>::max()
                                                      : plan_.workload().jobs[gathering.job].priority);
      frees_work = frees_work || is_urgent;
    }
  }
  return frees_work;
}

void Barriers::break_if_deadlocked(TaskCount running_tasks) {
  std::vector<Gathering*> incomplete;
  for (Gathering& gathering : gatherings_) {
    if (plan_.has_finished(gathering.job)) continue;
    const Progress tasks = scheduler_.progress(gathering.id);
    if (tasks.running == 0 || tasks.waiting == 0 || gathering.is_broken) continue;
    incomplete.push_back(&gathering);
    running_tasks -= tasks.running;
  }
  if (running_tasks != 0) return;
  for (Gathering* gathering : incomplete) {
    break_barriers(*gathering,
                   "the other tasks of the job can't start; " + scheduler_.why(gathering->id).text());
  }
}

void Barriers::break_barriers(Gathering& gathering, std::string cause) {
  if (std::exchange(gathering.is_broken, true)) return;
  post_file(broken_file(gathering.job),
            encode_verdict(
                {.outcome = Outcome::failed, .exited = false, .note = std::move(cause), .may_retry = false}));
}

std::filesystem::path Barriers::broken_file(JobPosition job) const {
  return folder_ / fmt::format("barrier-{}.broken", job);
}

std::string Barriers::meeting_place(JobPosition job, std::size_t step) const {
  return folder_ / fmt::format("barrier-{}-{}", job, step);
}

void Barriers::stage(JobPosition job, StepProgram& program) {
  take_in_submitted();
  program.barrier_tasks = std::ranges::find(gatherings_, job, &Gathering::job)->tasks;
  program.barrier_broken = broken_file(job);
}

}  // namespace drover::detail
