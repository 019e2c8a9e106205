// How close a simulation from a record comes to a real run: of the run itself, and of a second run under
// another quota, which the simulation has not seen. The times shown are makespans, so 1.00 is a perfect
// match.
#include <fmt/format.h>

#include <cstdlib>
#include <drover/run.hpp>
#include <drover/scenario.hpp>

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

template <class Use>
double with_real_run(int lab_slots, Use use) {
  std::string folder = std::filesystem::temp_directory_path() / "drover-replay-XXXXXX";
  if (::mkdtemp(folder.data()) == nullptr) throw std::system_error(errno, std::generic_category());
  const std::array files{sleeping_tasks(lab_slots)};
  if (!run(files, {.folder = folder, .agent = {DROVER_COMMAND, "agent"}}).ok()) {
    throw std::runtime_error("the run in " + folder + " failed");
  }
  const double makespan_s = use(RunRecord(folder));
  remove_run(folder);
  return makespan_s;
}

double measured_makespan(int lab_slots) {
  return with_real_run(lab_slots, [](const RunRecord& record) { return record.summary().makespan_s; });
}

double simulated_makespan(int lab_slots) {
  return with_real_run(recorded_slots, [&](const RunRecord& record) {
    const Trial trial =
        Scenario(record).with(std::array{Setting{"quotas.lab.slots", std::to_string(lab_slots)}});
    return simulate(*trial.workload, trial.options).makespan_s;
  });
}

void add_makespan(int lab_slots, const char* contender, double (*makespan_s)(int)) {
  const std::string name =
      fmt::format("makespan under a quota of {}, recorded under {}/{}", lab_slots, recorded_slots, contender);
  benchmark::RegisterBenchmark(name.c_str(),
                               [=](benchmark::State& state) {
                                 while (state.KeepRunning()) state.SetIterationTime(makespan_s(lab_slots));
                               })
      ->UseManualTime()
      ->Iterations(1);
}

const bool replays_registered = [] {
  for (const int lab_slots : {recorded_slots, 6}) {
    add_makespan(lab_slots, "measured", measured_makespan);
    add_makespan(lab_slots, "simulated", simulated_makespan);
  }
  return true;
}();

}  // namespace
}  // namespace drover::bench
