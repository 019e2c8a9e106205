// Prints a load test for people and for programs.
#include <fmt/format.h>

#include "load/load.hpp"
#include "text/wording.hpp"

namespace drover::detail {
namespace {

constexpr std::array<std::pair<std::string_view, double>, 6> shown_percentiles{
    {{"p50", 50}, {"p90", 90}, {"p99", 99}, {"p99.9", 99.9}, {"p99.99", 99.99}, {"max", 100}}};

std::string latency_text(Duration latency) {
  return latency == forever ? "never" : readable_seconds(to_seconds(latency));
}
std::string latency_json(Duration latency) {
  return latency == forever ? "null" : fmt::to_string(to_seconds(latency));
}
std::string rate_text(double rate) {
  return (rate < 100 ? fmt::format("{:.3g}", rate)
                     : readable_count(static_cast<std::uint64_t>(std::llround(rate)))) +
         " tasks/s";
}

std::string percentiles_json(const LatencyHistogram& histogram, std::uint64_t population) {
  std::vector<std::string> fields;
  for (const auto& [name, percent] : shown_percentiles) {
    fields.push_back(
        fmt::format(R"("{}": {})", name, latency_json(histogram.percentile(percent, population))));
  }
  return fmt::format("{{{}}}", fmt::join(fields, ", "));
}

std::string latency_table(const LoadResult& result) {
  std::string names;
  std::string latencies;
  std::string lags;
  for (const auto& [name, percent] : shown_percentiles) {
    names += fmt::format("{:>10}", name);
    latencies += fmt::format("{:>10}", latency_text(result.latency_at(percent)));
    lags += fmt::format("{:>10}", latency_text(result.producer_lag.percentile(percent, result.jobs)));
  }
  return fmt::format("\n{:<17}{}\n{:<17}{}\n{:<17}{}\n", "", names, "Submit to start", latencies,
                     "  producer's lag", lags);
}

std::string quota_table(const LoadResult& result) {
  if (result.quotas.empty()) return "";
  std::string text = fmt::format("\n{:<17}{:>14}{:>10}{:>14}\n", "Quota", "tasks", "share", "mean latency");
  for (const LoadResult::QuotaShare& quota : result.quotas) {
    text += fmt::format("{:<17}{:>14}{:>9.1f}%{:>14}\n", printable(quota.name), readable_count(quota.tasks),
                        100 * quota.share, latency_text(quota.mean_latency));
  }
  return text;
}

}  // namespace

std::string load_text(const LoadReport& report) {
  std::string text;
  for (const LoadReport::Trial& trial : report.trials) {
    text += fmt::format("Trial {:>23}  p99 {:<9} {}\n", rate_text(trial.rate), latency_text(trial.p99),
                        trial.passed ? "kept" : "missed");
  }
  if (!report.trials.empty()) {
    text += fmt::format("\nHighest rate {}\n",
                        report.highest_rate ? rate_text(*report.highest_rate) : "none of those tried");
  }
  const LoadResult& result = report.result;
  text += fmt::format("Offered      {} in {}, {}, from {} to {}\n", counted(result.offered, "task"),
                      counted(result.jobs, "job"),
                      result.rate == LoadOptions::all_at_once ? "all at once" : rate_text(result.rate),
                      counted(result.producers, "producer"), counted(result.slots, "slot"));
  text +=
      fmt::format("Throughput   {} over {}\n", rate_text(result.throughput()), latency_text(result.elapsed));
  text += latency_table(result) + quota_table(result);
  if (!report.missed.empty()) text += fmt::format("\nMissed: {}\n", fmt::join(report.missed, "; "));
  return text;
}

std::string load_json(const LoadReport& report) {
  const LoadResult& result = report.result;
  std::vector<std::string> quotas;
  for (const LoadResult::QuotaShare& quota : result.quotas) {
    quotas.push_back(fmt::format(R"({{"name": {}, "tasks": {}, "share": {}, "mean_latency_s": {}}})",
                                 json_string(quota.name), quota.tasks, quota.share,
                                 latency_json(quota.mean_latency)));
  }
  std::vector<std::string> trials;
  for (const LoadReport::Trial& trial : report.trials) {
    trials.push_back(fmt::format(R"({{"rate": {}, "p99_s": {}, "passed": {}}})", trial.rate,
                                 latency_json(trial.p99), trial.passed));
  }
  std::vector<std::string> missed;
  for (const std::string& line : report.missed) missed.push_back(json_string(line));

  return fmt::format(
      R"({{
  "slots": {},
  "producers": {},
  "rate": {},
  "jobs": {},
  "tasks": {{"offered": {}, "started": {}}},
  "elapsed_s": {},
  "throughput": {},
  "latency_s": {},
  "producer_lag_s": {},
  "quotas": [{}],
  "trials": [{}],
  "highest_rate": {},
  "missed": [{}]
}}
)",
      result.slots, result.producers,
      result.rate == LoadOptions::all_at_once ? "null" : fmt::to_string(result.rate), result.jobs,
      result.offered, result.started, to_seconds(result.elapsed), result.throughput(),
      percentiles_json(result.latency, result.offered), percentiles_json(result.producer_lag, result.jobs),
      fmt::join(quotas, ", "), fmt::join(trials, ", "),
      report.highest_rate ? fmt::to_string(*report.highest_rate) : "null", fmt::join(missed, ", "));
}

}  // namespace drover::detail
