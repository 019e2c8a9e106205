// Judges a load test by its thresholds, and searches for the highest rate that keeps them.
#include <fmt/format.h>

#include "load/load.hpp"
#include "text/wording.hpp"

namespace drover::detail {

std::vector<std::string> missed_thresholds(const LoadResult& result, const LoadThresholds& thresholds) {
  std::vector<std::string> missed;
  if (result.started != result.offered) {
    missed.push_back(fmt::format("{} of {} never started", readable_count(result.offered - result.started),
                                 counted(result.offered, "task")));
  }
  for (const auto& [percent, most] : thresholds.latencies) {
    if (result.latency_at(percent) > most) {
      missed.push_back(fmt::format("p{} is above {}", percent, readable_seconds(to_seconds(most))));
    }
  }
  if (result.throughput() < thresholds.least_throughput) {
    missed.push_back(fmt::format("throughput is below {:.0f} tasks/s", thresholds.least_throughput));
  }
  return missed;
}

LoadReport search_rate(LoadOptions options, const LoadThresholds& thresholds,
                       const std::function<LoadResult(const LoadOptions&)>& run) {
  constexpr double step = 4;
  constexpr double resolution = 1.05;
  constexpr std::size_t most_trials = 40;
  // With fewer tasks than this, a trial has no 99th percentile to speak of.
  constexpr double least_tasks = 100;
  if (thresholds.latencies.empty())
    throw InvalidRequest("a search needs a latency to keep, such as --max-p99 1ms");
  if (options.jobs || options.rate == LoadOptions::all_at_once) {
    throw InvalidRequest(
        "a search sets the rate and the number of jobs itself; give each trial a --duration");
  }
  const LoadThresholds latencies{.latencies = thresholds.latencies};
  // A trial with tasks still waiting well past every threshold has failed, so there is no need to wait on.
  const Duration longest =
      std::ranges::max(thresholds.latencies, {}, &std::pair<double, Duration>::second).second;
  if (longest < options.drain) options.drain = std::min(options.drain, 2 * longest + options.duration / 4);

  LoadReport report;
  const auto passes = [&] {
    LoadResult result = run(options);
    const bool passed = missed_thresholds(result, latencies).empty();
    report.trials.push_back({options.rate, result.latency_at(99), passed});
    if (passed || !report.highest_rate) report.result = std::move(result);
    return passed;
  };

  std::optional<double> too_high;
  while (report.trials.size() < most_trials) {
    // One hiccup of the machine would send the search the wrong way for good, so a miss must happen twice.
    bool passed = passes();
    if (!passed) passed = passes();
    (passed ? report.highest_rate : too_high) = options.rate;

    if (!too_high) {
      options.rate *= step;
    } else if (!report.highest_rate) {
      options.rate /= step;
      if (options.rate * to_seconds(options.duration) <
          std::max(least_tasks, static_cast<double>(options.tasks_per_job)))
        break;
    } else if (*too_high / *report.highest_rate > resolution) {
      options.rate = std::sqrt(*too_high * *report.highest_rate);
    } else {
      break;
    }
  }
  report.missed = missed_thresholds(report.result, thresholds);
  return report;
}

}  // namespace drover::detail
