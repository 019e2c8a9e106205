// How close a simulation from a record comes to a real run: of the run itself, and of a second run under
// another quota, which the simulation has not seen.
#include <fmt/format.h>

#include <cmath>
#include <cstdlib>
#include <drover/run.hpp>
#include <drover/scenario.hpp>

#include "command.hpp"
#include "harness.hpp"

namespace drover::bench {
namespace {

constexpr int recorded_slots = 10;

/// 300 `sleep` tasks of 30 to 110 ms, under nested quotas and both kinds of dependency.
WorkloadText sleeping_tasks(int lab_slots) {
  return {"sleep.yaml", fmt::format(R"(
pools: [{{name: here, slots: 16}}]
quotas: [{{name: lab, slots: {}}}, {{name: lab/a, slots: 6, weight: 2}}, {{name: lab/b}}]
jobs:
  - {{name: fetch, tasks: 80, quota: lab/a, command: "sleep $((30 + {{index}} * 37 % 81))e-3"}}
  - {{name: train, tasks: 100, quota: lab/b, command: "sleep $((30 + {{index}} * 53 % 81))e-3"}}
  - {{name: score, tasks: 80, quota: lab/a, after_each: [fetch], parallelism: 4, command: [sleep, "0.05"]}}
  - {{name: pack, tasks: 40, after: [train, score], command: [sleep, "0.08"]}}
)",
                                    lab_slots)};
}

/// Makes a real run under one quota, and hands its record to `use`.
template <class Use>
void with_real_run(int lab_slots, Use use) {
  const std::string folder = scratch() / "run";
  const std::array files{sleeping_tasks(lab_slots)};
  if (!run(files, {.folder = folder, .agent = {DROVER_COMMAND, "agent"}}).ok()) {
    throw std::runtime_error("the run in " + folder + " failed");
  }
  use(RunRecord(folder));
  remove_run(folder);
}

double simulated_makespan(const RunRecord& record, int lab_slots) {
  const Trial trial =
      Scenario(record).with(std::array{Setting{"quotas.lab.slots", std::to_string(lab_slots)}});
  return simulate(*trial.workload, trial.options).makespan_s;
}

void compare_makespans(benchmark::State& state, int lab_slots) {
  constexpr double tolerance = 0.05;
  double simulated = 0;
  double measured = 0;
  const auto measure = [&](const RunRecord& record) { measured = record.summary().makespan_s; };
  while (state.KeepRunning()) {
    with_real_run(recorded_slots, [&](const RunRecord& record) {
      simulated = simulated_makespan(record, lab_slots);
      measure(record);
    });
    if (lab_slots != recorded_slots) with_real_run(lab_slots, measure);
  }
  state.counters["measured_s"] = measured;
  state.counters["simulated_s"] = simulated;
  state.counters["error_percent"] = 100 * std::abs(simulated / measured - 1);
  if (std::abs(simulated / measured - 1) > tolerance)
    state.SkipWithError("the makespans differ by more than 5%");
}

const bool replays_registered = [] {
  for (const int lab_slots : {recorded_slots, 6}) {
    compare(fmt::format("makespan under a quota of {}, recorded under {}", lab_slots, recorded_slots),
            "drover", [=](benchmark::State& state) { compare_makespans(state, lab_slots); });
  }
  return true;
}();

}  // namespace
}  // namespace drover::bench
