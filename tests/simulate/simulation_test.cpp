// Small workloads whose right results can be worked out by hand.
#include <gmock/gmock.h>

#include <cmath>

#include "simulate/simulated_run.hpp"

namespace drover::test {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST(Simulation, AHealthyRunHasExactFiguresAndNoFindings) {
  const SimulatedRun run(R"(
pools: [{nodes: 2, cores: 2, price: 3}]
jobs: [{tasks: 8, duration: 30m, submit: 1h}])");
  EXPECT_TRUE(run.summary.ok());
  EXPECT_EQ(run.summary.makespan_s, 3600);
  EXPECT_EQ(run.summary.mean_wait_s, 900);
  EXPECT_EQ(run.summary.mean_bounded_slowdown, 1.5);
  EXPECT_EQ(run.summary.utilization, 1);
  EXPECT_EQ(run.summary.peak_nodes, 2U);
  EXPECT_EQ(run.summary.node_hours, 2);
  EXPECT_EQ(run.summary.cost, 6);
  EXPECT_EQ(run.rows.front().start, 1h);
  EXPECT_THAT(run.finding_codes(), IsEmpty());
}

TEST(Simulation, SpanningCoresFillNodesInTurn) {
  const SimulatedRun run(R"(
pools: [{name: p, nodes: 10, cores: 8}]
jobs: [{name: j, cores: {min: 12, max: 18}, span: true, duration: 1h}])");
  EXPECT_THAT(run.csv, HasSubstr("\nj,0,0,p-0:8+p-1:8+p-2:2,0,0,3600,succeeded,0\n"));
}

TEST(Simulation, NothingElseRunsOnWholeNodes) {
  const SimulatedRun run(R"(
pools: [{name: p, nodes: 10, cores: 8}]
jobs:
  - {name: wide, nodes: {min: 2, max: 3}, ranks: 12, duration: 1h, priority: 1}
  - {name: small, tasks: 57, duration: 2h})");
  EXPECT_THAT(run.csv, HasSubstr("\nwide,0,0,p-0:8+p-1:8+p-2:8,0,0,3600,"));
  EXPECT_EQ(std::ranges::count(run.rows, 1h, &AttemptRow::start), 1);
}

TEST(Simulation, EasyBackfillsWhereFcfsWaits) {
  const std::string text = R"(
jobs:
  - {name: running, slots: 3, duration: 10s, estimate: 10s}
  - {name: head, slots: 4, duration: 10s, estimate: 10s}
  - {name: long, duration: 11s, estimate: 11s}
  - {name: short, duration: 10s, estimate: 10s})";
  const SimulatedRun easy(text, {.policy = Policy::easy, .slots = 4});
  EXPECT_EQ(easy.start_of("short"), 0s);
  EXPECT_EQ(easy.start_of("head"), 10s);
  EXPECT_EQ(easy.start_of("long"), 20s);
  EXPECT_EQ(SimulatedRun(text, {.policy = Policy::fcfs, .slots = 4}).start_of("short"), 20s);
}

TEST(Simulation, AJobMayComeAfterOneThatIsWrittenAndSubmittedLater) {
  const SimulatedRun run(R"(
jobs:
  - {name: last, after: [part], duration: 1s}
  - {name: part, copies: 3, submit: 5s, duration: 2s})",
                         {.slots = 2});
  EXPECT_EQ(run.start_of("last"), 9s);
}

TEST(Simulation, ALongChainOfInstantJobsEndsAtOnce) {
  Workload chain;
  for (int link = 20'000; link >= 0; --link) {
    Workload::Job& job = chain.jobs.emplace_back();
    job.name = std::to_string(link);
    job.duration = Workload::RunTime{};
    if (link != 0) job.after = {std::to_string(link - 1)};
  }
  const Summary summary = simulate(chain, {.slots = 1});
  EXPECT_EQ(summary.tasks.succeeded, 20'001U);
  EXPECT_EQ(summary.makespan_s, 0);
}

TEST(Simulation, ATimeoutUsesRetriesAndSkipsWhatComesAfter) {
  const SimulatedRun run(R"(
jobs:
  - {name: slow, duration: 1h, timeout: 10s, retries: 1, backoff: 5s}
  - {name: next, tasks: 4, after: slow, duration: 1s})",
                         {.slots = 1});
  EXPECT_THAT(run.outcomes(), ElementsAre("timeout", "timeout"));
  EXPECT_EQ(run.summary.makespan_s, 25);
  EXPECT_EQ(run.summary.tasks.skipped, 4U);
  EXPECT_THAT(run.summary.notes, Contains(HasSubstr("1 task timed out")));
}

TEST(Simulation, ATaskThatEndsExactlyAtItsTimeoutSucceeds) {
  EXPECT_TRUE(SimulatedRun("jobs: [{duration: 10s, timeout: 10s}]").summary.ok());
}

TEST(Simulation, ACancelStopsRunningTasksAndMayComeBeforeTheSubmission) {
  const SimulatedRun run(R"(
jobs: [{name: a, tasks: 3, duration: 1h}, {name: b, submit: 1d, duration: 1h}]
faults: [{at: 1m, job: a, kind: cancel}, {at: 2m, job: b, kind: cancel}])",
                         {.slots = 2});
  EXPECT_THAT(run.outcomes(), ElementsAre("cancelled", "cancelled"));
  EXPECT_EQ(run.summary.tasks.cancelled, 4U);
  EXPECT_EQ(run.summary.makespan_s, 60);
}

TEST(Simulation, ALostNodeUsesNoRetryAndIsReplacedAfterItsBootTime) {
  const SimulatedRun run(R"(
pools: [{name: p, boot: 90s}]
jobs: [{name: j, duration: 100s}]
faults: [{at: 10s, pool: p, kind: lost}])");
  EXPECT_THAT(run.csv, AllOf(HasSubstr("j,0,0,p-0:1,0,0,10,lost,\n"), HasSubstr(",100,200,succeeded,0\n"),
                             HasSubstr("j,0,1,p-1:1,")));
}

TEST(Simulation, ATaskThatBreaksThreeNodesFailsAndSaysSo) {
  const SimulatedRun run(R"(
pools: [{nodes: 5}]
jobs: [{name: bad, duration: 1s, retries: 9}]
faults: [{job: bad, rate: 1, kind: breaks_node}])");
  EXPECT_THAT(run.outcomes(), ElementsAre("lost", "lost", "lost"));
  EXPECT_EQ(run.summary.tasks.failed, 1U);
  EXPECT_THAT(run.summary.notes, Contains(HasSubstr("taking down three nodes")));
}

TEST(Simulation, APoolOfBrokenNodesEndsStuckWithTheCause) {
  const SimulatedRun run(R"(
pools: [{name: p, nodes: 2, unusable: keep}]
jobs: [{name: j, tasks: 10, duration: 1m}]
faults: [{at: 90s, nodes: 2, kind: unusable}])");
  EXPECT_EQ(run.summary.tasks.succeeded, 2U);
  EXPECT_EQ(run.summary.tasks.stuck, 8U);
  ASSERT_THAT(run.finding_codes(), ElementsAre("unusable_nodes", "stuck"));
  EXPECT_THAT(run.summary.findings[0].message, AllOf(HasSubstr("2 nodes"), HasSubstr("unusable: replace")));
  EXPECT_THAT(run.summary.findings[1].message, HasSubstr("8 tasks can never start. In job 'j'"));
}

TEST(Simulation, TaskFaultsStrikeAtTheirRateAndFollowTheSeed) {
  const std::string text = "{jobs: [{name: j, tasks: 5000, duration: 1s}], faults: [{job: j, rate: 0.2}]}";
  const SimulatedRun run(text, {.slots = 64});
  EXPECT_NEAR(static_cast<double>(run.summary.tasks.failed), 1000, 120);
  EXPECT_NE(SimulatedRun(text, {.slots = 64, .seed = 1}).csv, run.csv);
  EXPECT_EQ(SimulatedRun(text, {.slots = 3}).summary.tasks.failed, run.summary.tasks.failed);
}

TEST(Simulation, DrawnDurationsHaveTheMeanAndDeviationAskedFor) {
  const std::vector<std::pair<std::string, double>> deviations{
      {"{mean: 100s, distribution: exponential}", 100},
      {"{min: 40s, max: 160s}", 120 / std::sqrt(12)},
      {"{mean: 100s, stddev: 20s}", 20},
      {"{mean: 100s, stddev: 50s, distribution: lognormal}", 50}};
  for (const auto& [duration, deviation] : deviations) {
    constexpr double count = 20'000;
    double sum = 0;
    double squares = 0;
    const auto add = [&](const AttemptRecord& attempt) {
      const double seconds = std::chrono::duration<double>(attempt.end - attempt.start).count();
      sum += seconds;
      squares += (seconds - 100) * (seconds - 100);
    };
    EXPECT_TRUE(simulate(workload_of("jobs: [{tasks: 20000, duration: " + duration + "}]"),
                         {.slots = 64, .on_attempt = add})
                    .ok());
    EXPECT_NEAR(sum / count, 100, 3) << duration;
    EXPECT_NEAR(std::sqrt(squares / count), deviation, 0.05 * deviation) << duration;
  }
}

TEST(Simulation, TimeThatWouldOverflowIsAnError) {
  EXPECT_THROW(SimulatedRun("jobs: [{tasks: 400, duration: 365d}]", {.slots = 1}), std::overflow_error);
}

TEST(Findings, AQuotaThatLeavesSlotsIdleIsNamedWithNumbers) {
  const SimulatedRun run("{quotas: [{name: lab, slots: 10}], jobs: [{tasks: 100, duration: 1m, quota: lab}]}",
                         {.slots = 40});
  ASSERT_THAT(run.finding_codes(), ElementsAre("quota_bound"));
  EXPECT_THAT(
      run.summary.findings[0].message,
      AllOf(HasSubstr("90% of the run"), HasSubstr("quota 'lab' (10 slots)"), HasSubstr("30 of 40 slots")));
}

TEST(Findings, AQuotaIsNotBlamedWhileTheSlotsAreFull) {
  const SimulatedRun run(R"(
quotas: [{name: a, slots: 2}, {name: b, slots: 2}]
jobs: [{tasks: 100, duration: 1m, quota: a}, {tasks: 100, duration: 1m, quota: b}])",
                         {.slots = 4});
  EXPECT_THAT(run.finding_codes(), IsEmpty());
}

TEST(Findings, ParallelismThatLeavesSlotsIdleIsNamed) {
  const SimulatedRun run("jobs: [{name: j, tasks: 5000, parallelism: 2, duration: {min: 1s, max: 9s}}]",
                         {.slots = 8});
  ASSERT_THAT(run.finding_codes(), ElementsAre("parallelism_bound"));
  EXPECT_THAT(run.summary.findings[0].message, AllOf(HasSubstr("job 'j' (2)"), HasSubstr("6 of 8 slots")));
}

TEST(Findings, FewerTasksThanSlotsIsSaid) {
  const SimulatedRun run("jobs: [{tasks: 4, duration: 1m}]", {.slots = 8});
  ASSERT_THAT(run.finding_codes(), ElementsAre("too_few_tasks"));
  EXPECT_THAT(run.summary.findings[0].message, HasSubstr("at most 4 of 8 slots"));
}

TEST(Simulation, ATaskTooWideForANodeIsToldOfSpanOnlyIfThatWouldHelp) {
  const auto refusal_for = [](const std::string& cores) {
    const Workload workload =
        workload_of("{pools: [{nodes: 2, cores: 8}], jobs: [{duration: 1, cores: " + cores + "}]}");
    return refusal_of([&] { return simulate(workload, {}); });
  };
  EXPECT_THAT(refusal_for("12"), HasSubstr("nodes of only 8 cores; with 'span: true'"));
  EXPECT_THAT(refusal_for("17"), testing::EndsWith("nodes of only 8 cores"));
}

TEST(Simulation, AWorkloadThatCannotRunIsRefusedWithPlaceAndCauseBeforeAnythingStarts) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"  - {name: b, duration: 1, after: [c]}\n  - {name: c, duration: 1, after_each: b}",
       "cycle: 'b' after 'c' after 'b'"},
      {"  - {name: b, duration: 1, after: [b]}", "cycle: 'b' after 'b'"},
      {"  - {name: b, duration: 1, after: [frist]}", "no job 'frist'; the nearest name is 'first'"},
      {"  - {name: first, duration: 1}", "duplicate job name 'first'"},
      {"  - {name: b, duration: 1, submit: 1h, quota: lab}", "lab"},
      {"  - {name: b, duration: 1, submit: 1h, slots: 5}", "job 'b'"},
      {"  - {name: b, duration: 1, submit: 1h, nodes: 2}", "job 'b'"},
      {"  - {name: b, duration: 1, submit: 1h, pool: big}", "big"},
      {"  - {name: b, duration: 1, cores: 0}", "at least 1"},
      {"  - {name: b, duration: 1, parallelism: 0}", "parallelism is 0"},
      {"  - {name: b, duration: 1, tasks: 2, after_each: first}", "pairs tasks by index"},
      {"  - {name: b, command: ls}", "needs a 'duration'"},
      {"quotas: [{name: q, weight: 0}]", "weight"},
      {"quotas: [{name: q, resources: {gpu: 1}}]", "quota 'q': no pool has the resource 'gpu'"},
      {"quotas: [{name: q, resources: {gpus: 1}}]\npools: [{resources: {fpga: 1, gpu: 2}}]",
       "no pool has the resource 'gpus'; the nearest name is 'gpu'"},
      {"quotas: [{name: q}, {name: q}]", "duplicate quota name"},
      {"pools: [{name: p}, {name: p}]", "duplicate pool name"},
      {"faults: [{at: 1s, pool: p}]", "no pool 'p'"},
      {"faults: [{at: 1s, nodes: 2}]", "strikes 2 nodes of only 1"},
      {"faults: [{job: first, rate: 2}]", "from 0 to 1"}};
  for (const auto& [line, cause] : cases) {
    const Workload workload = workload_of("jobs:\n  - {name: first, duration: 1}\n" + line);
    const SimulationOptions options{.slots = 4, .on_attempt = [](const AttemptRecord&) { ADD_FAILURE(); }};
    EXPECT_THAT(refusal_of([&] { return simulate(workload, options); }),
                AllOf(testing::StartsWith("w.yaml:3: "), HasSubstr(cause)));
  }
}

}  // namespace
}  // namespace drover::test
