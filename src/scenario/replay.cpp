// Turns recorded attempts into a script for the simulator. What a task did itself is kept: its run time, and
// whether it failed. What the pool or the user did to it is not, since that is what a simulation works out.
#include "scenario/replay.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <unordered_map>

#include "text/wording.hpp"

namespace drover::detail {
namespace {

struct MeasuredAttempt {
  TaskIndex task;
  ScriptedAttempt attempt;
};

struct MeasuredJob {
  /// By task, and then in order.
  std::vector<MeasuredAttempt> attempts;
  /// For each task, by the job's retries.
  std::ptrdiff_t most_attempts = 1;
  TaskCount tasks = 0;
  double run_s = 0;
  double cpu_s = 0;
  std::uint32_t fewest_slots = std::numeric_limits<std::uint32_t>::max();

  void add(const Workload::Job& job, TaskIndex task, const RecordedAttempt& recorded) {
    const Duration run_time = std::max(recorded.end - recorded.start, Duration::zero());
    if (attempts.empty() || attempts.back().task != task) ++tasks;
    // Stopping a task takes a moment, so the clock alone does not tell whether it timed out.
    const bool timed_out = recorded.outcome == Outcome::timeout && job.timeout != forever;
    attempts.push_back(
        {task,
         {.run_time =
              timed_out ? std::max(run_time, job.timeout + Duration(1)) : std::min(run_time, job.timeout),
          .outcome = recorded.outcome == Outcome::succeeded ? Outcome::succeeded : Outcome::failed,
          .exit_code = recorded.exit_code}});
    run_s += std::chrono::duration<double>(run_time).count();
    cpu_s += std::chrono::duration<double>(recorded.cpu).count();
    fewest_slots = std::min(fewest_slots, recorded.slots);
  }

  /// A resumed run can give a task more attempts than its retries allow. The last ones settled its fate.
  [[nodiscard]] std::optional<ScriptedAttempt> find(TaskIndex task, std::uint32_t attempt) const {
    const auto first = std::ranges::lower_bound(attempts, task, {}, &MeasuredAttempt::task);
    const auto end = std::ranges::upper_bound(attempts, task, {}, &MeasuredAttempt::task);
    if (first == end) return std::nullopt;
    const auto kept = std::min(end - first, most_attempts);
    return (end - kept)[std::min<std::ptrdiff_t>(attempt, kept - 1)].attempt;
  }
};

Workload::RunTime mean_run_time(double seconds, std::size_t attempts) {
  return {.mean = std::chrono::round<Duration>(
              std::chrono::duration<double>(seconds / static_cast<double>(attempts)))};
}

/// A measured duration already holds the slowing that its node caused, so on the run's own pools the
/// simulation must add none.
double cores_for_each_slot(const Workload& workload) {
  double least = workload.pools.empty() ? 1 : std::numeric_limits<double>::infinity();
  for (const Workload::Pool& pool : workload.pools) {
    least = std::min(least, static_cast<double>(pool.cores) / pool.slots_per_node());
  }
  return least;
}

/// For a run whose workload gave no pool: the most nodes that it had at once.
Workload::Pool pool_of(const std::vector<RecordedNode>& nodes) {
  std::map<Instant, int> changes;
  for (const RecordedNode& node : nodes) {
    ++changes[node.joined];
    if (node.left) --changes[*node.left];
  }
  int present = 0;
  int most = 1;
  for (const auto& [time, change] : changes) most = std::max(most, present += change);
  return {.name = nodes.back().pool, .nodes = static_cast<std::uint32_t>(most), .cores = nodes.back().slots};
}

void give_measured_durations(std::span<const MeasuredJob> measured, Workload& workload) {
  double run_s = 0;
  std::size_t attempts = 0;
  for (const MeasuredJob& job : measured) {
    run_s += job.run_s;
    attempts += job.attempts.size();
  }
  if (attempts == 0) throw InvalidRequest("no task of the run came to an end, so nothing was measured");

  const double cores_per_slot = cores_for_each_slot(workload);
  TaskCount unmeasured = 0;
  for (std::size_t position = 0; position < measured.size(); ++position) {
    const MeasuredJob& facts = measured[position];
    Workload::Job& job = workload.jobs[position];
    unmeasured += job.tasks - facts.tasks;
    if (facts.attempts.empty()) {
      job.duration = job.duration.value_or(mean_run_time(run_s, attempts));
      job.cpu = job.cpu.value_or(0);
    } else {
      job.duration = mean_run_time(facts.run_s, facts.attempts.size());
      job.cpu =
          std::min(facts.run_s > 0 ? facts.cpu_s / facts.run_s : 0, cores_per_slot * facts.fewest_slots);
    }
  }
  if (unmeasured != 0) {
    workload.notes.push_back(
        fmt::format("the run did not measure {}; such a task takes its job's mean, else its 'duration', else "
                    "the run's mean",
                    counted(unmeasured, "task")));
  }
}

}  // namespace

Replay read_replay(const RunRecord& run) {
  if (run.status().state == RunState::running) {
    throw InvalidRequest("the run is still going; simulate it once it has ended");
  }
  Replay replay{.workload = run.workload(), .options = {}};
  Workload& workload = replay.workload;
  // These are for simulations, and did not happen in the run.
  workload.node_faults.clear();
  workload.task_faults.clear();
  workload.cancels.clear();

  std::unordered_map<std::string_view, std::size_t> positions;
  const auto measured = std::make_shared<std::vector<MeasuredJob>>();
  for (const Workload::Job& job : workload.jobs) {
    positions.emplace(job.name, positions.size());
    measured->emplace_back().most_attempts += job.retries;
  }
  std::uint64_t cut_short = 0;
  run.for_each_attempt([&](std::string_view job, TaskIndex task, const RecordedAttempt& attempt) {
    if (attempt.outcome == Outcome::succeeded || attempt.outcome == Outcome::failed ||
        attempt.outcome == Outcome::timeout) {
      const std::size_t position = positions.at(job);
      (*measured)[position].add(workload.jobs[position], task, attempt);
    } else {
      ++cut_short;
    }
  });
  give_measured_durations(*measured, workload);
  if (cut_short != 0) {
    workload.notes.push_back(
        fmt::format("left out: {} that the run cancelled, preempted or lost", counted(cut_short, "attempt")));
  }

  if (const std::vector<RecordedNode> nodes = run.nodes(); workload.pools.empty() && !nodes.empty()) {
    const Workload::Pool pool = pool_of(nodes);
    if (pool.nodes == 1) {
      replay.options.slots = pool.cores;
    } else {
      workload.pools.push_back(pool);
    }
  }
  replay.options.script = [measured](std::size_t job, TaskIndex task, std::uint32_t attempt) {
    return job < measured->size() ? (*measured)[job].find(task, attempt) : std::nullopt;
  };
  return replay;
}

}  // namespace drover::detail
