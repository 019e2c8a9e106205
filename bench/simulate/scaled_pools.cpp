// A simulated week of a million tasks on up to 1,200 nodes: on a fixed pool, under the built-in scaler and
// under a formula. It times `simulate` alone, so that nothing the three share hides what scaling costs.
#include <fmt/format.h>

#include <drover/simulation.hpp>

#include "harness.hpp"

namespace drover::bench {
namespace {

struct Week {
  std::string name;
  /// They arrive evenly over the week.
  int batches;
  int cores;
  std::string duration;
};

constexpr int tasks_in_a_week = 1'000'000;
constexpr std::string_view following_formula = R"(
    window = 3 * TimeInterval_Minute;
    tasks = $PendingTasks.GetSamplePercent(window) < 70 ? 0 : max($PendingTasks.GetSample(window));
    $TargetDedicatedNodes = min(1200, ceil(tasks / $TaskSlotsPerNode));
    $NodeDeallocationOption = taskcompletion)";

void time_week(benchmark::State& state, const Week& week, const std::string& sizing) {
  std::string text = fmt::format("pools: [{{cores: {}, boot: 90s, {}}}]\njobs:\n", week.cores, sizing);
  for (int batch = 0; batch < week.batches; ++batch) {
    text +=
        fmt::format("  - {{submit: {}m, tasks: {}, duration: {}}}\n", batch * (7 * 24 * 60 / week.batches),
                    (tasks_in_a_week + batch) / week.batches, week.duration);
  }
  const Workload workload = parse_workload(std::array{WorkloadText{"week", text}});
  Summary summary;
  while (state.KeepRunning()) summary = simulate(workload);
  if (summary.tasks.succeeded != tasks_in_a_week || summary.peak_nodes != 1200)
    state.SkipWithError("the week did not go as planned");
  set_tasks(state, tasks_in_a_week);
  state.counters["days"] = summary.makespan_s / 86'400;
  state.counters["node_hours"] = summary.node_hours;
}

const bool weeks_registered = [] {
  const std::vector<Week> weeks{
      {"one backlog, random durations", 1, 8, "{mean: 90m, distribution: exponential}"},
      {"daily batches, equal durations", 7, 8, "1h"},
      {"hourly batches, random durations", 168, 1, "{min: 1m, max: 15m}"},
      {"hourly batches, equal durations", 168, 4, "10m"}};
  const std::vector<std::pair<std::string, std::string>> sizings{
      {"fixed", "nodes: 1200"},
      {"built-in", "autoscale: {max: 1200}"},
      {"formula", fmt::format("autoscale: {{interval: 5m, formula: '{}'}}", following_formula)}};
  for (const Week& week : weeks) {
    for (const auto& [name, sizing] : sizings)
      compare("a week of " + week.name, name,
              [week, keys = sizing](benchmark::State& state) { time_week(state, week, keys); });
  }
  return true;
}();

}  // namespace
}  // namespace drover::bench
