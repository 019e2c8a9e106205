// Runs a workload in virtual time, under the same Scheduler that drives real runs.
#pragma once

#include <drover/scheduler.hpp>
#include <drover/summary.hpp>
#include <drover/workload.hpp>
#include <functional>
#include <optional>

namespace drover {

/// How one attempt goes, if nothing stops it or slows it.
struct ScriptedAttempt {
  Duration run_time{};
  /// `succeeded` or `failed`.
  Outcome outcome = Outcome::succeeded;
  std::optional<int> exit_code{};
};

struct SimulationOptions {
  Policy policy = Policy::fair;
  /// Slots of the one node that is used if the workload has no pool. Default: `usable_cpus()`.
  std::optional<std::uint32_t> slots{};
  /// One seed always gives the same run. An attempt draws the same run time under any policy and pools.
  std::uint64_t seed = 0;
  /// Called as each attempt ends.
  std::function<void(const AttemptRecord&)> on_attempt{};
  /// Called as nodes come and go, in the order of time. Those that a pool starts with join at time 0.
  std::function<void(const NodeEvent&)> on_node{};
  /// Where it gives an answer, that replaces the job's `duration`. `job` is an index into `Workload::jobs`.
  /// It may be asked about an attempt more than once.
  std::function<std::optional<ScriptedAttempt>(std::size_t job, TaskIndex task, std::uint32_t attempt)>
      script{};
  /// Called at each instant at which something happens, once all that can start then has started.
  std::function<void(Instant, const Scheduler&)> on_instant{};
};

/// Throws InvalidRequest, before any callback, if the workload can't be simulated. Throws
/// std::overflow_error if virtual time passes 150 years. A run that can go no further ends with stuck tasks.
[[nodiscard]] Summary simulate(const Workload& workload, const SimulationOptions& options = {});

}  // namespace drover
