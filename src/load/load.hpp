// An open-loop load test of the real Dispatcher. Jobs are due at times that are fixed in advance, and latency
// counts from those times, so a dispatcher that stalls the generator is charged for the stall.
#pragma once

#include <drover/workload.hpp>
#include <functional>
#include <limits>

#include "load/latency_histogram.hpp"

namespace drover::detail {

struct LoadOptions {
  enum class Arrivals : std::uint8_t { poisson, even };
  static constexpr double all_at_once = std::numeric_limits<double>::infinity();

  /// Default: the CPUs that the producers leave, and at least 1.
  std::optional<std::uint32_t> slots{};
  std::uint32_t producers = 1;
  /// Tasks a second, over all producers.
  double rate = 100'000;
  Arrivals arrivals = Arrivals::poisson;
  /// How many jobs to submit. Default: as many as the rate gives in `duration`.
  std::optional<std::uint64_t> jobs{};
  Duration duration = std::chrono::seconds(2);
  /// How long after the last job is due the test gives up on tasks that have not started.
  Duration drain = std::chrono::seconds(5);
  TaskCount tasks_per_job = 1;
  Workload::RunTime body{};
  /// Whether bodies sleep for their time. Otherwise they keep a CPU busy.
  bool sleep = false;
  /// Jobs go in turn to those that have no quota below them.
  std::vector<Workload::Quota> quotas{};
  std::uint64_t seed = 0;
};

struct LoadResult {
  struct QuotaShare {
    std::string name;
    TaskCount tasks = 0;
    /// Its part of all slot time while jobs were still arriving. Draining a backlog would even the parts out.
    double share = 0;
    Duration mean_latency{};
  };

  std::uint32_t slots = 0;
  std::uint32_t producers = 0;
  double rate = 0;
  std::uint64_t jobs = 0;
  TaskCount offered = 0;
  TaskCount started = 0;
  /// From the start of the test to the end of the last task.
  Duration elapsed{};
  /// From when a task's job was due to the task's start.
  LatencyHistogram latency{};
  /// From when a job was due to when its producer got to it. It is part of the latency.
  LatencyHistogram producer_lag{};
  std::vector<QuotaShare> quotas{};

  [[nodiscard]] double throughput() const;
  [[nodiscard]] Duration latency_at(double percent) const { return latency.percentile(percent, offered); }
};

/// Throws InvalidRequest for options that make no test.
[[nodiscard]] LoadResult run_load(const LoadOptions& options);

struct LoadThresholds {
  /// Percent, and the most latency allowed there.
  std::vector<std::pair<double, Duration>> latencies{};
  double least_throughput = 0;
};

/// One line for each threshold that was missed, and one if tasks never started.
[[nodiscard]] std::vector<std::string> missed_thresholds(const LoadResult& result,
                                                         const LoadThresholds& thresholds);

struct LoadReport {
  struct Trial {
    double rate = 0;
    Duration p99{};
    bool passed = false;
  };

  /// Of a search: the trial at the highest rate that passed, or the last one if none did.
  LoadResult result{};
  std::vector<std::string> missed{};
  /// Only a search has these.
  std::vector<Trial> trials{};
  std::optional<double> highest_rate{};
};

/// Finds, to within 5%, the highest rate that keeps the latency thresholds. It starts from `options.rate`.
[[nodiscard]] LoadReport search_rate(LoadOptions options, const LoadThresholds& thresholds,
                                     const std::function<LoadResult(const LoadOptions&)>& run = run_load);

[[nodiscard]] std::string load_text(const LoadReport& report);
[[nodiscard]] std::string load_json(const LoadReport& report);

}  // namespace drover::detail
