// What an autoscale formula costs: parsing it, and a pool's weeks of samples and evaluations.
#include <fmt/format.h>

#include <drover/formula.hpp>

#include "harness.hpp"

namespace drover::bench {
namespace {

constexpr std::string_view queue_formula = R"(
window = 15 * TimeInterval_Minute;
latest = val($PendingTasks.GetSample(1), 0);
tasks = $PendingTasks.GetSamplePercent(window) < 70 ? latest : max(latest, avg($PendingTasks.GetSample(window)));
now = time();
most = now.weekday >= 1 && now.weekday <= 5 && now.hour >= 8 && now.hour < 18 ? 1200 : 400;
$TargetDedicatedNodes = min(most, ceil(tasks / $TaskSlotsPerNode));
$NodeDeallocationOption = taskcompletion;
)";

void follow_a_pool(benchmark::State& state, int weeks) {
  constexpr int samples_per_evaluation = 10;
  const std::int64_t samples = std::chrono::weeks(weeks) / sample_period;
  const Formula formula(queue_formula);
  while (state.KeepRunning()) {
    FormulaInputs pool{.now = parse_utc_time("2024-01-01")};
    for (std::int64_t sample = 0; sample < samples; ++sample) {
      // No two neighbours are equal, which is the worst case for a history.
      pool.history(Metric::pending_tasks)
          .add(pool.now += sample_period, static_cast<double>(1 + sample % 977));
      if (sample % samples_per_evaluation == 0 && formula.decide(pool).target_dedicated_nodes == 0) {
        state.SkipWithError("the formula asked for no nodes");
      }
    }
  }
}

const bool formulas_registered = [] {
  compare("parse a formula of 7 statements", "drover", [](benchmark::State& state) {
    while (state.KeepRunning()) benchmark::DoNotOptimize(Formula(queue_formula));
  });
  for (const int weeks : {1, 10}) {
    compare(fmt::format("formula every 5 minutes, weeks: {}", weeks), "drover",
            [weeks](benchmark::State& state) { follow_a_pool(state, weeks); });
  }
  return true;
}();

}  // namespace
}  // namespace drover::bench
