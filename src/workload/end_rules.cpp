#include "workload/end_rules.hpp"

#include <algorithm>

#include "text/units.hpp"
#include "text/wording.hpp"

namespace drover::detail {
namespace {

using ExitRule = Workload::ExitRule;

void check_exit_rules(const Workload& workload, const Workload::Job& job) {
  const auto refuse = [&](const char* cause) {
    refuse_at(workload, job.place, "job " + in_quotes(job.name) + ": " + cause);
  };
  if (job.tasks != 1U) refuse("on_exit is for a job of one task");
  for (const ExitRule& rule : job.on_exit) {
    if (rule.codes && rule.codes->min > rule.codes->max) refuse("in on_exit, min is above max");
    if (rule.cancels_group && job.group.empty()) refuse("cancel_group needs the job to be in a group");
  }
}

}  // namespace

EndRules::EndRules(const Workload& workload, const JobGraph& graph) : workload_(workload) {
  for (const Workload::Group& group : workload.groups) {
    if (group.timeout == forever) continue;
    if (group.timeout <= Duration::zero() || group.timeout > longest_duration) {
      refuse_at(workload, group.place,
                "group " + in_quotes(group.name) + ": timeout must be above zero, and at most 100 years");
    }
    groups_.try_emplace(group.name);
  }
  for (JobPosition position = 0; position < workload.jobs.size(); ++position) {
    const Workload::Job& job = workload.jobs[position];
    if (job.on_exit.empty()) continue;
    check_exit_rules(workload, job);
    verdicts_.emplace(position, false);
    if (std::ranges::any_of(job.on_exit, &ExitRule::cancels_group)) groups_.try_emplace(job.group);
  }
  if (groups_.empty()) return;

  for (auto job = graph.order().rbegin(); job != graph.order().rend(); ++job) {
    if (const auto group = groups_.find(workload.jobs[*job].group); group != groups_.end())
      group->second.jobs.push_back(*job);
  }
  for (const Workload::Group& group : workload.groups) {
    if (group.timeout == forever) continue;
    const std::vector<JobPosition>& jobs = groups_.at(group.name).jobs;
    if (!jobs.empty()) deadlines_.push_back({graph.arrival(jobs.back()) + group.timeout, jobs});
  }
  std::ranges::stable_sort(deadlines_, {}, &Deadline::at);
}

Dependents EndRules::attempt_ended(JobPosition job, Outcome outcome, std::optional<int> exit_code) {
  if (outcome == Outcome::succeeded) exit_code = 0;
  const std::vector<ExitRule>& rules = workload_.jobs[job].on_exit;
  const auto rule = std::ranges::find_if(rules, [&](const ExitRule& one) {
    if (!one.codes) return outcome != Outcome::succeeded;
    return outcome <= Outcome::failed && exit_code >= one.codes->min && exit_code <= one.codes->max;
  });
  verdicts_.at(job) = rule != rules.end() && rule->cancels_group;
  return rule == rules.end() ? Dependents::by_outcome : rule->dependents;
}

std::span<const JobPosition> EndRules::job_finished(JobPosition job, const Scheduler& scheduler, JobId id) {
  if (!has_rules(job) || !verdicts_.at(job) || scheduler.state(id) > JobState::failed) return {};
  Members& group = groups_.at(workload_.jobs[job].group);
  return std::exchange(group.cancelled, true) ? std::span<const JobPosition>() : group.jobs;
}

}  // namespace drover::detail
