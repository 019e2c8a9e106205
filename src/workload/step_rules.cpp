// Refuses steps that could not do what they say, and barriers that would wait for ever.
#include "workload/step_rules.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <unordered_set>

#include "text/wording.hpp"
#include "workload/plan.hpp"

namespace drover::detail {
namespace {

bool is_barrier(const Step& step) { return std::holds_alternative<Step::Barrier>(step.action); }

bool is_given(const Command& command) {
  // A run's record gives a job without a command an empty list.
  const auto* argv = std::get_if<Argv>(&command);
  return argv != nullptr ? !argv->empty() : std::holds_alternative<ShellLine>(command);
}

[[noreturn]] void refuse_steps_of(const Workload& workload, const Workload::Job& job,
                                  std::string_view cause) {
  refuse_at(workload, job.place, fmt::format("job {}: {}", in_quotes(job.name), cause));
}

std::string needs_all_at_once(const Workload::Job& job) {
  return fmt::format("a barrier needs all {} running at once", counted(job.tasks, "task"));
}

void check_job_steps(const Workload& workload, const Workload::Job& job) {
  const auto refuse = [&](std::string_view cause) { refuse_steps_of(workload, job, cause); };
  if (!job.steps.empty() && is_given(job.command)) refuse("give a command or steps, not both");
  if (!job.task_environments.empty() && job.task_environments.size() != job.tasks) {
    refuse(fmt::format("it has {} and {} in task_env", counted(job.tasks, "task"),
                       counted(job.task_environments.size(), "item")));
  }
  for (const Step& step : job.steps) {
    if (step.timeout <= Duration::zero()) refuse("a step's timeout must be above zero");
    if (is_barrier(step) && step.background) refuse("a barrier can't be in the background");
  }
  if (!has_barrier(job)) return;
  if (job.parallelism < job.tasks) {
    refuse(fmt::format("{}, but its parallelism is {}", needs_all_at_once(job), +job.parallelism));
  }
  if (!job.after_each.empty()) refuse(needs_all_at_once(job) + ", so use after in place of after_each");
}

void check_node_task(const Workload& workload, Workload::Place place, const std::optional<NodeTask>& task) {
  if (task && task->timeout <= Duration::zero()) refuse_at(workload, place, "timeout must be above zero");
}

/// Asks a Scheduler that has nothing else to do.
TaskCount most_at_once(const Workload::Job& job, Workload& alone) {
  Workload::Job& copy = alone.jobs.front();
  copy.tasks = job.tasks;
  copy.quota = job.quota;
  copy.request = job.request;
  Plan plan(alone, {}, Policy::fair);
  const JobId id = plan.submit(0, {});
  std::array<Placement, 16> placed;
  while (plan.scheduler().place(placed, {}).size() == placed.size()) {
  }
  return plan.scheduler().progress(id).running;
}

}  // namespace

bool has_barrier(const Workload::Job& job) { return std::ranges::any_of(job.steps, is_barrier); }

bool has_node_tasks(const Workload& workload) {
  return std::ranges::any_of(workload.pools,
                             [](const Workload::Pool& pool) { return pool.start.has_value(); }) ||
         std::ranges::any_of(workload.groups,
                             [](const Workload::Group& group) { return group.preparation || group.release; });
}

bool needs_staging(const Workload::Job& job) {
  return !job.steps.empty() || is_given(job.coordination) || !job.task_environments.empty() ||
         job.convention != Convention::drover || !job.placeholders;
}

void check_steps(const Workload& workload) {
  for (const Workload::Pool& pool : workload.pools) check_node_task(workload, pool.place, pool.start);
  std::unordered_set<std::string_view> groups;
  for (const Workload::Group& group : workload.groups) {
    if (!groups.insert(group.name).second) {
      refuse_at(workload, group.place, "duplicate group name " + in_quotes(group.name));
    }
    check_node_task(workload, group.place, group.preparation);
    check_node_task(workload, group.place, group.release);
  }
  for (const Workload::Job& job : workload.jobs) {
    if (!job.group.empty() && !groups.contains(job.group)) {
      refuse_steps_of(workload, job, "there is no group " + in_quotes(job.group));
    }
    if (!job.steps.empty() || !job.task_environments.empty()) check_job_steps(workload, job);
  }
}

void check_barriers_fit(const Plan& plan) {
  const Workload& workload = plan.workload();
  if (std::ranges::none_of(workload.jobs, has_barrier)) return;
  Workload alone{.pools = {plan.pools().begin(), plan.pools().end()}, .quotas = workload.quotas};
  alone.jobs.emplace_back().name = "alone";
  for (Workload::Pool& pool : alone.pools) {
    if (pool.autoscale) return;
    pool.nodes += std::exchange(pool.spot_nodes, 0);
  }
  const Workload::Job* checked = nullptr;
  for (const Workload::Job& job : workload.jobs) {
    if (!has_barrier(job)) continue;
    const bool is_alike = checked != nullptr && job.tasks == checked->tasks && job.quota == checked->quota &&
                          job.request == checked->request;
    if (is_alike) continue;
    checked = &job;
    const TaskCount most = most_at_once(job, alone);
    if (most == job.tasks) continue;
    const bool has_default_pool = workload.pools.empty() && job.quota.empty();
    refuse_steps_of(workload, job,
                    fmt::format("{}, and there is room for {}{}", needs_all_at_once(job),
                                readable_count(most), has_default_pool ? "; -j gives more slots" : ""));
  }
}

std::vector<std::string> steps_left_out(const Workload& workload) {
  std::vector<std::string> notes;
  const auto note = [&](const auto& items, auto has, std::string_view what, std::string_view advice) {
    const auto first = std::ranges::find_if(items, has);
    if (first == items.end()) return;
    const auto others = static_cast<std::uint64_t>(std::count_if(first + 1, items.end(), has));
    notes.push_back(fmt::format("left out: {} {}{}{}", what, in_quotes(first->name),
                                others == 0 ? "" : " and " + counted(others, "other"), advice));
  };
  note(
      workload.pools, [](const Workload::Pool& pool) { return pool.start.has_value(); },
      "the start task of pool", "; 'boot' can stand for its time on nodes that are added later");
  note(
      workload.groups, [](const Workload::Group& group) { return group.preparation.has_value(); },
      "the preparation task of", "");
  note(
      workload.groups, [](const Workload::Group& group) { return group.release.has_value(); },
      "the release task of", "");
  note(workload.jobs, has_barrier, "waiting at the barriers of job",
       "; a task's duration covers all its steps");
  return notes;
}

}  // namespace drover::detail
