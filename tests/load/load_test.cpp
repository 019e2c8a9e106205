// The load generator against the real Dispatcher, and the search against a made-up one.
// Times are only ever bounded from below, so a busy machine can't fail a test.
#include "load/load.hpp"

#include <gmock/gmock.h>

namespace drover::detail {
namespace {

using namespace std::chrono_literals;

TEST(LatencyHistogram, APercentileIsNeverUnderAndAtMostSlightlyOver) {
  LatencyHistogram histogram;
  for (int i = 1; i <= 10'000; ++i) histogram.add(i * 1us);
  for (const double percent : {0.01, 50.0, 99.0, 99.99}) {
    const auto exact = static_cast<double>(std::llround(percent * 100'000));
    const auto found = static_cast<double>(histogram.percentile(percent, 10'000).count());
    EXPECT_GE(found, exact);
    EXPECT_LE(found, exact * 1.016);
  }
  EXPECT_EQ(histogram.percentile(100, 10'000), 10ms);
  EXPECT_EQ(histogram.percentile(99, 11'000), forever);
  histogram.add(forever - 1ns);
  EXPECT_EQ(histogram.percentile(100, 10'001), forever - 1ns);
}

TEST(Load, EveryOfferedTaskRunsAndIsCountedUnderItsQuota) {
  const LoadResult result =
      run_load({.slots = 2,
                .producers = 3,
                .rate = 60'000,
                .duration = 100ms,
                .drain = 60s,
                .tasks_per_job = 10,
                .quotas = {{.name = "lab", .slots = 1}, {.name = "lab/a"}, {.name = "b"}}});
  EXPECT_EQ(result.started, 6000U);
  EXPECT_GT(result.elapsed, 50ms);
  ASSERT_EQ(result.quotas.size(), 2U);
  EXPECT_EQ(result.quotas[0].name, "lab/a");
  EXPECT_EQ(result.quotas[0].tasks, 3000U);
  EXPECT_EQ(result.quotas[1].share, 0.5);
  EXPECT_TRUE(missed_thresholds(result, {.latencies = {{99, 1h}}, .least_throughput = 1}).empty());
  EXPECT_EQ(missed_thresholds(result, {.latencies = {{99, 0ns}}, .least_throughput = 1e9}).size(), 2U);
}

TEST(Load, LatencyCountsFromWhenAJobWasDue) {
  // Job i is due at i ms, and one slot can't start it before 5i ms.
  const LoadResult result = run_load({.slots = 1,
                                      .rate = 1000,
                                      .arrivals = LoadOptions::Arrivals::even,
                                      .jobs = 21,
                                      .drain = 60s,
                                      .body = {.mean = 5ms},
                                      .sleep = true});
  EXPECT_GE(result.latency_at(100), 80ms);
  EXPECT_LE(result.throughput(), 200);
}

TEST(Load, AnOverloadStopsByItselfAndItsBacklogCountsAsNeverStarted) {
  for (const bool sleep : {false, true}) {
    const LoadResult result = run_load({.slots = 1,
                                        .rate = LoadOptions::all_at_once,
                                        .jobs = 1'000'000'000,
                                        .drain = 20ms,
                                        .tasks_per_job = 1000,
                                        .body = {.mean = 1h},
                                        .sleep = sleep});
    EXPECT_LE(result.started, 1U);
    EXPECT_EQ(result.latency_at(50), forever);
    EXPECT_THAT(missed_thresholds(result, {}), testing::ElementsAre(testing::HasSubstr("never started")));
  }
}

TEST(Load, OptionsThatMakeNoTestAreRefused) {
  for (const LoadOptions& options : std::vector<LoadOptions>{{.producers = 0},
                                                             {.rate = 0},
                                                             {.rate = 1e-9},
                                                             {.rate = 1e300},
                                                             {.rate = LoadOptions::all_at_once},
                                                             {.tasks_per_job = 0},
                                                             {.quotas = {{.name = "a", .weight = 0}}}}) {
    EXPECT_THROW(static_cast<void>(run_load(options)), InvalidRequest);
  }
}

LoadReport search_with_capacity(double capacity, int hiccups = 0) {
  return search_rate({}, {.latencies = {{99, 1ms}}}, [&](const LoadOptions& options) {
    LoadResult result{.rate = options.rate, .offered = 1, .started = 1};
    result.latency.add(options.rate <= capacity && hiccups-- <= 0 ? 10us : 1s);
    return result;
  });
}

TEST(RateSearch, FindsTheCapacityFromAboveOrBelowDespiteAHiccup) {
  for (const double capacity : {900.0, 123'456.0, 5e7}) {
    const LoadReport report = search_with_capacity(capacity, 1);
    EXPECT_THAT(report.highest_rate,
                testing::Optional(testing::AllOf(testing::Le(capacity), testing::Ge(capacity / 1.05))));
    EXPECT_EQ(report.result.rate, report.highest_rate);
    EXPECT_TRUE(report.missed.empty());
  }
}

TEST(RateSearch, EndsAsMissedIfNoRateKeepsTheLatency) {
  const LoadReport report = search_with_capacity(0);
  EXPECT_FALSE(report.highest_rate);
  EXPECT_THAT(report.missed, testing::ElementsAre("p99 is above 1 ms"));
}

}  // namespace
}  // namespace drover::detail
