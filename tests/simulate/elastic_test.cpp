// Pools that change size, as a user of the simulator sees them. Every run also passes both checkers.
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <fstream>

#include "simulate/simulated_run.hpp"

namespace drover::test {
namespace {

using namespace std::chrono_literals;
using testing::AllOf;
using testing::Contains;
using testing::Each;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Not;

constexpr std::string_view by_pending_tasks =
    "$TargetDedicatedNodes = max($PendingTasks.GetSample(1)); $NodeDeallocationOption = taskcompletion";

/// One pool 'p' with these keys, and this formula every five minutes.
SimulatedRun under_formula(std::string_view formula, std::string_view pool_keys, std::string_view rest) {
  return checked(fmt::format("pools: [{{name: p, autoscale: {{interval: 5m, formula: '{}'}}, {}}}]\n{}",
                             formula, pool_keys, rest));
}

TEST(BuiltInScaler, RefusesATaskThatNoNodeOrQuotaCouldEverHoldAndStartsNoNode) {
  for (const auto& [request, cause] : std::vector<std::pair<std::string, std::string>>{
           {"cores: 8", "only 4 cores"}, {"slots: 3, quota: q", "quota"}, {"nodes: 11", "10"}}) {
    const Workload workload = workload_of(
        "{pools: [{cores: 4, autoscale: {max: 10}}], quotas: [{name: q, slots: 2}], jobs: [{duration: 1, " +
        request + "}]}");
    const SimulationOptions options{.on_node = [](const NodeEvent&) { ADD_FAILURE(); }};
    EXPECT_THAT(refusal_of([&] { return simulate(workload, options); }), HasSubstr(cause));
  }
}

TEST(BuiltInScaler, GivesAChainOneNode) {
  std::string text = "pools: [{boot: 1m, autoscale: {max: 10}}]\njobs:\n  - {name: j0, duration: 5m}\n";
  for (int job = 1; job < 10; ++job)
    text += fmt::format("  - {{name: j{}, duration: 5m, after: j{}}}\n", job, job - 1);
  const SimulatedRun run = checked(text);
  EXPECT_EQ(run.summary.peak_nodes, 1U);
  EXPECT_EQ(run.summary.makespan_s, 60 + 3000);
}

TEST(BuiltInScaler, PacksTasksByWhatTheyNeed) {
  const auto nodes_for = [](const std::string& pool, const std::string& jobs) {
    const SimulatedRun run = checked("{pools: [{autoscale: {max: 50}, " + pool + "}], jobs: [" + jobs + "]}");
    EXPECT_EQ(run.summary.makespan_s, 3600) << jobs;
    return run.summary.peak_nodes;
  };
  EXPECT_EQ(nodes_for("slots: 2", "{tasks: 2, duration: 1h}, {tasks: 2, slots: 2, duration: 1h}"), 3U);
  EXPECT_EQ(
      nodes_for("slots: 4", "{tasks: 4, slots: 3, priority: 1, duration: 1h}, {tasks: 4, duration: 1h}"), 4U);
  EXPECT_EQ(nodes_for("slots: 8, memory: 8G", "{tasks: 6, memory: 3G, duration: 1h}"), 3U);
  EXPECT_EQ(nodes_for("slots: 8, resources: {gpu: 2}",
                      "{tasks: 5, resources: {gpu: 1}, duration: 1h}, {tasks: 19, duration: 1h}"),
            3U);
  EXPECT_EQ(nodes_for("cores: 8", "{tasks: 2, nodes: 3, duration: 1h}"), 6U);
  EXPECT_EQ(nodes_for("cores: 8", "{tasks: 2, cores: 12, span: true, duration: 1h}"), 3U);
}

TEST(BuiltInScaler, LeavesOutWhatAQuotaOrParallelismBlocks) {
  const SimulatedRun run = checked(R"(
pools: [{slots: 2, autoscale: {max: 100}}]
quotas: [{name: q, slots: 6}]
jobs: [{tasks: 60, duration: 1m, quota: q}, {tasks: 40, duration: 1m, parallelism: 4}])");
  EXPECT_EQ(run.summary.peak_nodes, 5U);
  EXPECT_EQ(run.summary.makespan_s, 600);
}

TEST(BuiltInScaler, KeepsTheNodesOfLongTasksAndThenGoesBackToZero) {
  const SimulatedRun run = checked(R"(
pools: [{name: p, boot: 1m, price: 2, autoscale: {min: 0, max: 10, idle: 0s}}]
jobs: [{tasks: 3, duration: 59m}, {submit: 1d, duration: 59m}])");
  EXPECT_THAT(run.outcomes(), ElementsAre("succeeded", "succeeded", "succeeded", "succeeded"));
  EXPECT_EQ(run.nodes_at(30min), 3);
  EXPECT_EQ(run.nodes_at(1h), 0);
  EXPECT_NEAR(run.summary.node_hours, 4, 1e-9);
  EXPECT_NEAR(run.summary.cost, 8, 1e-9);
  EXPECT_THAT(run.finding_codes(), IsEmpty());
  EXPECT_THAT(run.rows.back().nodes.front().node, testing::AnyOf("p-0", "p-1", "p-2"));
}

TEST(BuiltInScaler, KeepsAnIdleNodeAWhileAndNeverGoesBelowMin) {
  const SimulatedRun run = checked(R"(
pools: [{boot: 5m, autoscale: {min: 1, max: 4}}]
jobs: [{tasks: 4, duration: 10m}, {submit: 1d, duration: 1s}])");
  EXPECT_EQ(run.nodes_at(0s), 1);
  EXPECT_EQ(run.nodes_at(16min), 3);
  EXPECT_EQ(run.nodes_at(17min), 1);
  EXPECT_EQ(run.nodes_at(23h), 1);
}

TEST(BuiltInScaler, DropsRequestsThatAreNoLongerNeeded) {
  const SimulatedRun run = checked(R"(
pools: [{nodes: 1, boot: 1h, autoscale: {max: 100}}]
jobs: [{tasks: 50, duration: 1s}, {submit: 2h, duration: 1s}])");
  EXPECT_EQ(run.summary.peak_nodes, 50U);
  EXPECT_EQ(run.nodes_at(61min), 0);
  EXPECT_LT(run.summary.node_hours, 3);
}

TEST(BuiltInScaler, DrainsAPoolThatSpreadsItsTasks) {
  const SimulatedRun run = checked(R"(
pools: [{nodes: 8, slots: 8, fill: spread, autoscale: {max: 8}}]
jobs: [{tasks: 800, parallelism: 8, duration: 100s}])");
  EXPECT_THAT(run.outcomes(), Each("succeeded"));
  EXPECT_EQ(run.nodes_at(99s), 8);
  EXPECT_EQ(run.nodes_at(100s), 1);
  EXPECT_EQ(run.summary.makespan_s, 10'000);
}

TEST(BuiltInScaler, CountsATaskForOnePoolAndSpillsOverToTheNext) {
  const SimulatedRun run = checked(R"(
pools:
  - {name: cheap, price: 1, spot_price: 0.25, autoscale: {min: 1, max: 5, spot: true}}
  - {name: dear, price: 3, autoscale: {max: 100}}
jobs: [{tasks: 7, duration: 1h}])");
  EXPECT_EQ(run.summary.peak_nodes, 7U);
  EXPECT_NEAR(run.summary.cost, 1 + 4 * 0.25 + 2 * 3, 1e-9);
}

TEST(CoreLimits, CapTheNodesObtainedAndAreReportedWithTheNodesWanted) {
  const std::string pool_and_job =
      "pools: [{name: p, cores: 4, autoscale: {max: 125}}]\njobs: [{tasks: 1000, duration: 1m}]\n";
  const SimulatedRun free = checked(pool_and_job);
  EXPECT_EQ(free.summary.makespan_s, 120);
  EXPECT_THAT(free.finding_codes(), Not(Contains("core_limit")));

  const SimulatedRun limited = checked(pool_and_job + "limits: {cores: 100}");
  EXPECT_EQ(limited.summary.makespan_s, 600);
  EXPECT_EQ(limited.summary.peak_nodes, 25U);
  EXPECT_THAT(limited.finding_codes(), ElementsAre("core_limit"));
  EXPECT_THAT(limited.message_of("core_limit"), AllOf(HasSubstr("wanted 125 nodes and obtained 25"),
                                                      HasSubstr("100 cores"), HasSubstr("'cores'")));
}

TEST(CoreLimits, OfSpotNodesAndOfFamiliesAreSeparateAndBindFixedPoolsToo) {
  const SimulatedRun run = checked(R"(
pools:
  - {name: a, nodes: 4, spot_nodes: 4, cores: 2, family: DV2, price: 1, spot_price: 0}
  - {name: b, nodes: 4, cores: 2, family: F, price: 10}
limits: {cores: 100, spot_cores: 7, families: {Dv2: 4}}
jobs: [{tasks: 18, duration: 1h}])");
  EXPECT_EQ(run.summary.peak_nodes, 2U + 3U + 4U);
  EXPECT_NEAR(run.summary.cost, 42, 1e-9);
  EXPECT_THAT(to_text(run.summary), AllOf(HasSubstr("wanted 4 nodes and obtained 2"), HasSubstr("'families'"),
                                          HasSubstr("wanted 4 spot nodes and obtained 3")));
}

TEST(CoreLimits, NeverLeaveTwoWideTasksWithHalfTheirNodesEach) {
  const SimulatedRun run = checked(R"(
pools: [{name: a, boot: 1m, autoscale: {max: 4}}, {name: b, boot: 1m, autoscale: {max: 4}}]
limits: {cores: 5}
jobs:
  - {name: first, pool: a, tasks: 3, duration: 10m}
  - {pool: b, nodes: 4, duration: 10m}
  - {pool: a, nodes: 4, duration: 10m, after: first})");
  EXPECT_TRUE(run.summary.ok());
}

TEST(CoreLimits, ThatAllowNoNodeEndTheRunStuck) {
  const SimulatedRun run =
      checked("{pools: [{cores: 8, autoscale: {max: 3}}], limits: {cores: 4}, jobs: [{duration: 1}]}");
  EXPECT_THAT(run.finding_codes(), ElementsAre("core_limit", "stuck"));
  EXPECT_THAT(run.message_of("core_limit"), HasSubstr("wanted at least 1 node and obtained 0"));
  EXPECT_THAT(run.message_of("stuck"), HasSubstr("A core limit keeps"));
}

TEST(PoolUnderFormula, IsEvaluatedAtOnceAndThenEveryIntervalAndItsNodesBoot) {
  const SimulatedRun run =
      under_formula(by_pending_tasks, "boot: 90s", "jobs: [{name: j, tasks: 4, duration: 1h}]");
  // The first evaluation has no samples yet.
  EXPECT_EQ(run.start_of("j"), 5min + 90s);
  EXPECT_EQ(run.summary.peak_nodes, 4U);
  EXPECT_THAT(run.finding_codes(), IsEmpty());
}

TEST(PoolUnderFormula, LosesItsFirstNodesBeforeTasksStartUnlessItAllowsForHavingNoSamples) {
  const auto run_with = [](const std::string& guard) {
    return under_formula("$TargetDedicatedNodes = " + guard + "min(25, $PendingTasks.GetSample(1))",
                         "nodes: 25, cores: 4", "jobs: [{tasks: 100, duration: 2m}]");
  };
  const SimulatedRun blind = run_with("");
  EXPECT_THAT(blind.outcomes(), Each("succeeded"));
  EXPECT_EQ(blind.summary.mean_wait_s, 300);
  EXPECT_THAT(blind.finding_codes(), ElementsAre("formula_bound"));
  const std::string guard = "$PendingTasks.Count() == 0 ? 25 : ";
  EXPECT_THAT(blind.message_of("formula_bound"), AllOf(HasSubstr("no samples yet"), HasSubstr(guard)));

  const SimulatedRun guarded = run_with(guard);
  EXPECT_EQ(guarded.summary.makespan_s, 120);
  EXPECT_THAT(guarded.finding_codes(), IsEmpty());
}

TEST(PoolUnderFormula, SeesASampleForEveryThirtySecondsThoughNothingHappens) {
  // Of the 20 samples up to 10h10m, the last 6 see the 10 tasks.
  const SimulatedRun run = under_formula(
      "$TargetDedicatedNodes = $ActiveTasks.Count() < 20 ? 0 : "
      "max($TargetDedicatedNodes, avg($ActiveTasks.GetSample(10 * TimeInterval_Minute, 100)))",
      "slots: 4", "jobs: [{name: j, submit: 10h7m10s, tasks: 10, duration: 1s}]");
  EXPECT_EQ(run.start_of("j"), 10h + 10min);
  EXPECT_EQ(run.summary.peak_nodes, 3U);
}

TEST(PoolUnderFormula, SeesHowBusyTheCoresAre) {
  const SimulatedRun run =
      under_formula("$TargetDedicatedNodes = 1; $TargetLowPriorityNodes = 8 * max($CPUPercent.GetSample(1))",
                    "nodes: 1, cores: 4", "jobs: [{tasks: 3, cpu: 0.5, duration: 6m}]");
  EXPECT_EQ(run.nodes_at(5min), 1 + 3);
}

TEST(PoolUnderFormula, CountsATaskOnSeveralNodesOnceForEach) {
  const SimulatedRun run = under_formula("$TargetDedicatedNodes = max($PendingTasks.GetSample(1))",
                                         "cores: 2", "jobs: [{nodes: 3, duration: 1h}]");
  EXPECT_THAT(run.outcomes(), ElementsAre("succeeded"));
}

/// Two nodes with a task of 8 minutes each, of which one must go at 5 minutes.
SimulatedRun shrunk_under(std::string_view option) {
  return checked(fmt::format(R"(
pools:
  - nodes: 2
    autoscale:
      interval: 5m
      retention: 1h
      formula: $TargetDedicatedNodes = $ActiveTasks.Count() > 0 ? 1 :2; $NodeDeallocationOption = {}
jobs: [{{tasks: 2, duration: 8m}}, {{submit: 2h, duration: 1s}}])",
                             option));
}

TEST(Deallocation, RequeueStopsTasksAndRunsThemAgainWithoutARetry) {
  const SimulatedRun run = shrunk_under("requeue");
  EXPECT_THAT(run.outcomes(), ElementsAre("preempted", "succeeded", "succeeded", "succeeded"));
  EXPECT_EQ(run.nodes_at(5min), 1);
  EXPECT_THAT(run.message_of("tasks_evicted"), AllOf(HasSubstr("1 node"), HasSubstr("taskcompletion")));
}

TEST(Deallocation, TerminateEndsTasksForGood) {
  const SimulatedRun run = shrunk_under("terminate");
  EXPECT_THAT(run.outcomes(), ElementsAre("cancelled", "succeeded", "succeeded"));
  EXPECT_EQ(run.summary.tasks.cancelled, 1U);
}

TEST(Deallocation, TaskCompletionWaitsForTheTasksAndRetainedDataForLonger) {
  for (const auto& [option, leaves] : {std::pair{"taskcompletion", 8min}, {"retaineddata", 68min}}) {
    const SimulatedRun run = shrunk_under(option);
    EXPECT_THAT(run.outcomes(), Each("succeeded"));
    EXPECT_EQ(run.nodes_at(leaves - 1s), 2) << option;
    EXPECT_EQ(run.nodes_at(leaves), 1) << option;
  }
}

TEST(Preemption, TakesSpotNodesWhichStayCountedButUnpaidUntilTheyAreBack) {
  const SimulatedRun run = under_formula(
      "$TargetLowPriorityNodes = 3; $TargetDedicatedNodes = 1 + max($PreemptedNodeCount.GetSample(1));"
      "$NodeDeallocationOption = taskcompletion",
      "nodes: 1, spot_nodes: 3, spot_price: 1",
      "jobs: [{tasks: 4, duration: 1h}]\nfaults: [{at: 9m, nodes: 4, kind: preempted, for: 31m}]");
  EXPECT_EQ(std::ranges::count(run.outcomes(), "preempted"), 3);
  EXPECT_EQ(run.nodes_at(9min), 1);
  EXPECT_EQ(run.nodes_at(10min), 4);
  EXPECT_EQ(run.nodes_at(40min), 7);
  EXPECT_EQ(run.summary.makespan_s, 70 * 60);
  EXPECT_NEAR(run.summary.cost, 3 * (9 + 30) / 60.0, 1e-9);
}

constexpr std::string_view working_hours =
    "now = time(); $TargetDedicatedNodes = now.weekday >= 1 && now.weekday <= 5 && now.hour >= 9 && now.hour "
    "< 17 ? 2 : 0";

TEST(Stuck, IsNotAPoolThatWaitsForWorkingHours) {
  const std::string job = "jobs: [{name: j, duration: 1h}]\n";
  EXPECT_EQ(under_formula(working_hours, "", job).start_of("j"), 9h);
  EXPECT_EQ(under_formula(working_hours, "", job + "start_time: 2025-03-07T17:00:00Z").start_of("j"), 64h);
  const SimulatedRun months_later =
      under_formula(R"($TargetDedicatedNodes = time() >= time("2024-03-01T00:00:00Z") ? 1 : 0)", "", job);
  EXPECT_EQ(months_later.start_of("j"), std::chrono::days(60));
  EXPECT_TRUE(under_formula("$TargetDedicatedNodes = max($TargetDedicatedNodes, rand() < 0.002)", "", job)
                  .summary.ok());
}

TEST(Stuck, IsAFormulaThatNeverGivesEnoughNodes) {
  for (const std::string_view formula :
       {std::string_view("$TargetDedicatedNodes = 2"), working_hours,
        std::string_view("$TargetDedicatedNodes = 2 - $TargetDedicatedNodes"),
        std::string_view("$TargetDedicatedNodes = 2.9 * rand()")}) {
    const SimulatedRun run = under_formula(formula, "boot: 1m", "jobs: [{nodes: 3, duration: 1s}]");
    EXPECT_EQ(run.summary.tasks.stuck, 1U) << formula;
    EXPECT_THAT(run.message_of("stuck"), HasSubstr("The formula of pool 'p' asks for")) << formula;
  }
}

TEST(Stuck, IsAFormulaThatAlwaysRemovesNodesBeforeTheirTasksEnd) {
  for (const std::string_view formula :
       {std::string_view("$TargetDedicatedNodes = max($ActiveTasks.GetSample(1))"), working_hours,
        std::string_view("$TargetLowPriorityNodes = $TargetDedicatedNodes; $TargetDedicatedNodes = 1 - "
                         "$TargetDedicatedNodes")}) {
    const SimulatedRun run = under_formula(formula, "", "jobs: [{tasks: 2, duration: 9h, timeout: 1d}]");
    EXPECT_EQ(run.summary.tasks.stuck, 2U) << formula;
    EXPECT_THAT(run.finding_codes(), testing::IsSupersetOf({"tasks_evicted", "stuck"})) << formula;
    EXPECT_THAT(run.message_of("stuck"), HasSubstr("before their tasks can end")) << formula;
  }
}

TEST(Stuck, IsNotALongTaskBesideNodesThatComeAndGo) {
  const SimulatedRun run = under_formula("$TargetDedicatedNodes = 3 - max(1, $TargetDedicatedNodes)", "",
                                         "jobs: [{tasks: 2, duration: 3d}]");
  EXPECT_TRUE(run.summary.ok());
}

TEST(PoolFindings, NameTheLineOfAFormulaThatFails) {
  const SimulatedRun run =
      under_formula("nodes = 2; $TargetDedicatedNodes = ndes", "", "jobs: [{duration: 1s}]");
  EXPECT_THAT(run.finding_codes(), ElementsAre("formula_error", "stuck"));
  EXPECT_THAT(run.message_of("formula_error"),
              AllOf(HasSubstr("every evaluation"), HasSubstr("Line 1, Col 36: Undefined symbol: ndes")));
}

TEST(PoolFindings, TellOfMissingSamplesOnlyIfTasksWaitedForThem) {
  const std::string_view unguarded =
      "$TargetDedicatedNodes = max($PendingTasks.GetSample(TimeInterval_Minute * 3))";
  EXPECT_THAT(under_formula(unguarded, "", "jobs: [{duration: 1h}]").message_of("formula_error"),
              AllOf(HasSubstr("for 5m while tasks waited"), HasSubstr("GetSamplePercent")));
  EXPECT_THAT(under_formula(unguarded, "", "jobs: [{submit: 1h, duration: 1h}]").finding_codes(), IsEmpty());
}

TEST(PoolFindings, SayWhenTheRunMostlyWaitedForNodesToBoot) {
  const SimulatedRun run =
      checked("{pools: [{boot: 4m, autoscale: {max: 10}}], jobs: [{tasks: 10, duration: 1m}]}");
  EXPECT_THAT(run.finding_codes(), ElementsAre("boot_bound"));
  EXPECT_THAT(run.message_of("boot_bound"),
              AllOf(HasSubstr("80% of the run"), HasSubstr("10 nodes"), HasSubstr("'min'")));
}

/// Tasks fill their disks, which leaves the nodes unusable: now and then, or all at once.
void expect_only_the_blind_formula_to_stall(const std::string& blind, const std::string& aware) {
  for (const std::string_view work :
       {"jobs: [{name: j, tasks: 300, duration: 20m}]\nfaults: [{job: j, rate: 0.2, kind: breaks_node}]",
        "jobs: [{name: j, tasks: 10, duration: 1h}]\nfaults: [{at: 30m, nodes: 10, kind: unusable}]"}) {
    SCOPED_TRACE(work);
    const auto run_with = [&](const std::string& autoscale) {
      return checked(
          fmt::format("pools: [{{boot: 5m, unusable: keep, autoscale: {{{}}}}}]\n{}", autoscale, work));
    };
    const SimulatedRun stalled = run_with("interval: 5m, " + blind);
    EXPECT_NE(stalled.summary.tasks.stuck, 0U);
    EXPECT_THAT(stalled.message_of("unusable_nodes"), HasSubstr("$UsableNodeCount"));
    const SimulatedRun mended = run_with("interval: 5m, " + aware);
    EXPECT_EQ(mended.summary.tasks.stuck, 0U);
    const SimulatedRun built_in = run_with("max: 1200");
    EXPECT_EQ(built_in.summary.tasks.stuck, 0U);
    EXPECT_EQ(built_in.summary.tasks.succeeded, mended.summary.tasks.succeeded);
    EXPECT_LE(built_in.summary.node_hours, mended.summary.node_hours);
  }
}

TEST(UnusableNodes, StallAFormulaThatCountsThemAsWorking) {
  expect_only_the_blind_formula_to_stall(
      fmt::format("formula: '{}'", by_pending_tasks),
      fmt::format("formula: '{}; $TargetDedicatedNodes = $TargetDedicatedNodes + $CurrentDedicatedNodes - "
                  "$UsableNodeCount'",
                  by_pending_tasks));
}

TEST(UnusableNodes, StallTheFormulaOfAPublicQuestionAndNotThatOfItsAnswer) {
  const char* const data = std::getenv("DROVER_TEST_DATA");
  if (data == nullptr || *data == '\0') GTEST_SKIP() << "DROVER_TEST_DATA is not set";
  expect_only_the_blind_formula_to_stall(
      fmt::format("formula_file: '{}/cloud/formulas/48-ramp-blind-to-unusable.formula'", data),
      fmt::format("formula_file: '{}/cloud/formulas/49-counts-unusable.formula'", data));
}

TEST(Script, ReplacesDurationsAndOutcomesAndObeysRetryOn) {
  const auto script = [](std::size_t, TaskIndex task,
                         std::uint32_t attempt) -> std::optional<ScriptedAttempt> {
    if (attempt != 0) return std::nullopt;
    return ScriptedAttempt{5s, Outcome::failed, task == 0 ? 7 : 8};
  };
  const SimulatedRun run =
      checked("{pools: [{cores: 2}], jobs: [{tasks: 2, duration: 1m, retries: 1, retry_on: [7]}]}",
              {.script = script});
  EXPECT_THAT(run.csv,
              AllOf(HasSubstr(",0,5,failed,7"), HasSubstr(",0,5,failed,8"), HasSubstr(",5,65,succeeded,0")));
  EXPECT_EQ(run.summary.tasks.failed, 1U);
}

TEST(Sizing, ThatMakesNoSenseIsRefusedWithPlaceAndCause) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"pools: [{autoscale: {min: 3, max: 2}}]", "min is above its max"},
      {"pools: [{autoscale: {min: 3}}]",
       "'max' is required unless there is a formula; give {min: 0, max: N}"},
      {"pools: [{spot: true}]", "give 'spot_nodes: N', or 'autoscale: {max: N, spot: true}'"},
      {"pools: [{autoscale: {formula: x.txt}}]", "use 'formula_file'"},
      {"faults: [{rate: 0.1, kind: preempted}]", "needs 'at'"},
      {"pools: [{autoscale: true}]", "give {min: 0, max: N}"},
      {"pools: [{autoscale: {max: 0}}]", "job 'j'"},
      {"pools: [{autoscale: {max: 1000000}}]", "at most 100,000 nodes"},
      {"pools: [{nodes: 5, autoscale: {max: 2}}]", "starts with 5 nodes"},
      {"pools: [{autoscale: {max: 2, interval: 0s}}]", "from 1s to 168h"},
      {"pools: [{autoscale: {max: 2, formula: 'x = 1'}}]", "for the built-in scaler"},
      {"pools: [{autoscale: {formula: ''}}]", "empty"},
      {"pools: [{autoscale: {formula: 'x = (1'}}]", "in its formula, Line 1, Col"},
      {"pools: [{autoscale: {formula_file: absent.formula}}]", "absent.formula: No such file"},
      {"pools: [{autoscale: {formula_file: .}}]", "not a file"},
      {"faults: [{at: 1s, kind: lost, for: 1m}]", "needs 'kind: preempted'"},
      {"start_time: soon", "start_time"}};
  for (const auto& [line, cause] : cases) {
    const std::string text = "jobs: [{name: j, duration: 1}]\n" + line;
    EXPECT_THAT(refusal_of([&] { return simulate(workload_of(text)); }),
                AllOf(testing::StartsWith("w.yaml:"), HasSubstr(cause)));
  }
}

TEST(Sizing, ReadsAFormulaFileBesideItsWorkloadAndKeepsItsText) {
  const std::filesystem::path folder =
      std::filesystem::path(testing::TempDir()) / fmt::format("formula-{}", getpid());
  std::filesystem::create_directories(folder);
  const auto read_with = [&](const std::string& formula) {
    std::ofstream(folder / "two.formula") << formula;
    return parse_workload(std::array{WorkloadText{
        folder / "w.yaml", "{pools: [{autoscale: {formula_file: two.formula}}], jobs: [{duration: 1}]}"}});
  };
  const Workload too_long = read_with("x = 1" + std::string(1 << 20, ' '));
  const Workload workload =
      read_with("\xef\xbb\xbf// As Notepad saves it.\r\n$TargetDedicatedNodes = 2;\r\n");
  std::filesystem::remove_all(folder);
  EXPECT_EQ(simulate(workload).peak_nodes, 2U);
  EXPECT_EQ(simulate(workload_of(to_text(workload))).peak_nodes, 2U);
  EXPECT_THAT(refusal_of([&] { return simulate(too_long); }),
              AllOf(HasSubstr("two.formula"), HasSubstr("8")));
}

TEST(Simulation, TakesAWorkloadWithEveryKindOfPart) {
  const SimulatedRun run(R"(
pools:
  - {name: general, nodes: 10, cores: 8, sockets: 2, slots: 8, memory: 32GiB, resources: {gpu: 1}, labels: [rdma],
     fill: pack, boot: 90s, price: 0.40, unusable: replace, autoscale: {min: 0, max: 1200}}
limits: {cores: 100, spot_cores: 50, families: {Dv2: 20}, active_jobs: 300}
quotas:
  - {name: lab, slots: 64}
  - {name: lab/alice, slots: 16, memory: 64GiB, resources: {gpu: 2}, weight: 2}
jobs:
  - {name: prepare, duration: 1m}
  - {name: render, copies: 10, tasks: 100, duration: 30s, cpu: 1, quota: lab/alice, parallelism: 50, retries: 5,
     timeout: 12h, after: [prepare], pool: general}
  - {name: by-core, cores: {min: 12, max: 18}, span: true, duration: 1h}
  - {name: by-node, nodes: {min: 2, max: 3}, ranks: 12, duration: 1h}
faults:
  - {at: 10m, pool: general, nodes: 5, kind: unusable}
  - {job: render, rate: 0.02, kind: fail})");
  EXPECT_TRUE(run.summary.ok());
  EXPECT_THAT(check_nodes(run.workload, run.rows, run.node_rows, run.summary), IsEmpty());
}

}  // namespace
}  // namespace drover::test
