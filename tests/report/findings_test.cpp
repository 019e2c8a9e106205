// Each cause of slowness is named when it is there, with the right numbers, and not when it is not.
#include <gmock/gmock.h>

#include <drover/simulation.hpp>

#include "report/evidence.hpp"
#include "support/workload_text.hpp"

namespace drover::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

std::vector<Finding> findings_of(const std::string& text, const SimulationOptions& options = {.slots = 8}) {
  return simulate(workload_of(text), options).findings;
}

template <class... Pieces>
auto finding(const std::string& code, const Pieces&... pieces) {
  return testing::AllOf(testing::Field(&Finding::code, code),
                        testing::Field(&Finding::message, testing::HasSubstr(pieces))...);
}

TEST(Findings, HealthyRunsHaveNone) {
  for (const char* text : {
           "jobs: [{tasks: 1000, duration: {mean: 1m, distribution: exponential}}]",
           "jobs: [{tasks: 30, duration: {mean: 1m, distribution: exponential}}]",
           "jobs: [{name: a, duration: 1m}, {tasks: 800, duration: 1m, after: a}]",
           R"(jobs: [{name: a, tasks: 800, duration: 1m, retries: 5}]
faults: [{job: a, rate: 0.02, kind: fail}])",
           "{pools: [{nodes: 2, cores: 4, memory: 8GiB}], jobs: [{tasks: 80, duration: 1m, memory: 2GiB}]}",
           "{limits: {active_jobs: 2}, jobs: [{copies: 10, tasks: 16, duration: 1m}]}",
           "jobs: [{tasks: 16, duration: 1m}, {tasks: 16, duration: 1m, submit: 1h}]",
       }) {
    EXPECT_THAT(findings_of(text), IsEmpty()) << text;
  }
}

TEST(Findings, MemoryThatLeavesSlotsIdleIsNamed) {
  EXPECT_THAT(
      findings_of("{pools: [{nodes: 2, cores: 8, memory: 8GiB}], jobs: [{name: j, tasks: 40, duration: 1m, "
                  "memory: 4GiB}]}"),
      ElementsAre(finding("memory_bound", "90% of the run", "'j' (4 GiB of memory each)", "12 of 16 slots")));
}

TEST(Findings, AResourceIsBlamedOnlyForThePoolsThatHaveIt) {
  EXPECT_THAT(findings_of(R"(
pools: [{name: cpu, cores: 100}, {name: gpu, cores: 8, resources: {gpu: 2}}]
jobs: [{tasks: 40, duration: 1m, resources: {gpu: 1}}])"),
              ElementsAre(finding("resource_bound", "(1 gpu each)", "6 of 8 slots")));
}

TEST(Findings, TasksThatDoNotDivideANodeAreNamed) {
  EXPECT_THAT(findings_of("jobs: [{name: j, tasks: 20, duration: 1m, slots: 5}]"),
              ElementsAre(finding("packing_bound", "job 'j'", "3 of 8 slots")));
}

TEST(Findings, StrictOrderIsBlamedWhereBackfillWouldHelp) {
  const std::string text = R"(
jobs: [{duration: 10m, estimate: 10m}, {name: wide, slots: 8, duration: 1m}, {tasks: 70, duration: 1m, estimate: 1m}])";
  EXPECT_THAT(findings_of(text, {.policy = Policy::fcfs, .slots = 8}),
              ElementsAre(finding("policy_bound", "behind job 'wide'")));
  EXPECT_THAT(findings_of(text, {.policy = Policy::easy, .slots = 8}), IsEmpty());
}

TEST(Findings, TheLimitOnActiveJobsIsNamed) {
  EXPECT_THAT(findings_of("{limits: {active_jobs: 2}, jobs: [{copies: 20, duration: 1m}]}"),
              ElementsAre(finding("active_jobs_bound", "2 active jobs", "6 of 8 slots")));
}

TEST(Findings, AChainNamesItsLongestLink) {
  EXPECT_THAT(
      findings_of("jobs: [{name: a, duration: 1m}, {name: b, duration: 8m, after: a}, {tasks: 8, duration: "
                  "1m, after: b}]"),
      ElementsAre(finding("dependency_bound", "90% of the run", "job 'b' and 1 other job", "7 of 8 slots")));
}

TEST(Findings, AQuotaIsFoundAmongManyJobsThatWaitForItsJob) {
  EXPECT_THAT(findings_of(R"(
quotas: [{name: q, slots: 1}]
jobs: [{copies: 500, duration: 1s, after: a}, {name: a, tasks: 100, duration: 1m, quota: q}])"),
              ElementsAre(finding("quota_bound")));
}

TEST(Findings, AStragglerIsNamedOnlyIfSlotsWaitForIt) {
  const std::string slow =
      "{name: j, tasks: 200, duration: {mean: 1m, stddev: 20m, distribution: lognormal}}";
  EXPECT_THAT(findings_of("jobs: [" + slow + "]"), ElementsAre(finding("stragglers", "of job 'j' ran for")));
  EXPECT_THAT(findings_of("jobs: [" + slow + ", {tasks: 800, duration: 1h, priority: -1}]"), IsEmpty());
}

TEST(Findings, ALongTailOfSmallJobsIsNamedUnlessTheLongOnesGoFirst) {
  const std::string jobs = "jobs: [{copies: 160, duration: 1m}, {name: slow, copies: 1, duration: 25m";
  EXPECT_THAT(findings_of(jobs + ", priority: -1}]"),
              ElementsAre(finding("long_tail", "last 56% of the run", "7 of 8 slots", "job 'slow", "25m",
                                  "'priority'")));
  EXPECT_THAT(findings_of(jobs + ", priority: 1}]"), IsEmpty());
}

TEST(Findings, ALastRoundOfOneTaskIsALongTail) {
  EXPECT_THAT(findings_of("jobs: [{tasks: 9, duration: 1h}]"),
              ElementsAre(finding("long_tail", "task 8 of")));
  EXPECT_THAT(findings_of("jobs: [{tasks: 12, duration: 1h}]"), IsEmpty());
}

TEST(Findings, ATailOfEqualTasksIsToldWhatWouldShortenIt) {
  const std::string job = "jobs: [{tasks: 41, duration: 1m}]\npools: [{cores: 4, nodes: ";
  EXPECT_THAT(findings_of(job + "10}]"),
              ElementsAre(finding("long_tail", "add nodes, since 1 more slot would")));
  EXPECT_THAT(findings_of(job + "11}]"), IsEmpty());
  EXPECT_THAT(findings_of("jobs: [{name: a, tasks: 8, duration: 1m}, {duration: 1m, after: a}]"),
              ElementsAre(finding("long_tail", "Split that job")));
}

TEST(Findings, AJobThatIsTiedToAFullPoolIsNamedIfItWouldFitElsewhere) {
  const std::string pools =
      "pools: [{name: a, nodes: 2, cores: 8, labels: x, resources: {gpu: 8}}, {name: b, nodes: 20, cores: "
      "4}]\n"
      "jobs: [{name: j, tasks: 160, duration: 10m, ";
  EXPECT_THAT(findings_of(pools + "pool: a}]"),
              ElementsAre(finding("pool_bound", "job 'j'", "job's 'pool' if")));
  EXPECT_THAT(findings_of(pools + "labels: x}]"), ElementsAre(finding("pool_bound", "job's 'labels' if")));
  for (const char* keys : {"slots: 1}]", "pool: a, slots: 8}]", "pool: a, resources: {gpu: 1}}]"})
    EXPECT_THAT(findings_of(pools + keys), IsEmpty()) << keys;
}

TEST(Findings, WaitingForAFormulaIsNamedUnlessAQuotaHoldsTheTasks) {
  const std::string pool = R"(
pools: [{cores: 4, autoscale: {formula: '$TargetDedicatedNodes = min(10, $PendingTasks / 4)'}}]
)";
  EXPECT_THAT(findings_of(pool + "jobs: [{tasks: 40, duration: 1m}]"),
              ElementsAre(finding("formula_bound", "94% of the run (15m)", "0 of its peak of 10 nodes",
                                  "'interval' (15m)")));
  EXPECT_THAT(findings_of(pool + "jobs: [{tasks: 40, duration: 5m, submit: 20m}]"),
              ElementsAre(finding("formula_bound", "(10m)", "ask for nodes sooner")));
  EXPECT_THAT(findings_of(pool + "jobs: [{tasks: 400, duration: 1h}]"), IsEmpty());
  EXPECT_THAT(
      findings_of(pool + "quotas: [{name: q, slots: 1}]\njobs: [{tasks: 40, duration: 1h, quota: q}]"),
      testing::Not(testing::Contains(finding("formula_bound"))));
}

TEST(Findings, WaitingForPreemptedNodesIsNamed) {
  const std::string text = R"(
pools: [{cores: 4, spot_nodes: 8}]
jobs: [{tasks: 64, duration: 1h}]
faults: [{at: 30m, nodes: 8, kind: preempted, for: )";
  EXPECT_THAT(findings_of(text + "5h}]"),
              ElementsAre(finding("preempted_nodes", "67% of the run (5h)", "8 nodes", "dedicated"),
                          finding("retries")));
  EXPECT_THAT(findings_of(text + "1m}]"), ElementsAre(finding("retries")));
}

TEST(Findings, PreemptedDedicatedNodesAreNotToldToBeDedicated) {
  const std::string text = R"(
jobs: [{tasks: 200, duration: 5m}]
faults: [{at: 7m, nodes: 20, kind: preempted, for: 30m}]
pools: [{cores: 4, boot: 5m, autoscale: {max: )";
  EXPECT_THAT(findings_of(text + "25}}]"),
              testing::Contains(finding("preempted_nodes", "preempted. Raise autoscale's 'max' (25)")));
  EXPECT_LT(simulate(workload_of(text + "50}}]")).makespan_s,
            simulate(workload_of(text + "25}}]")).makespan_s / 2);
}

TEST(Findings, IdleIsSuggestedOnlyForNodesThatWereGivenBack) {
  const std::string text = "pools: [{boot: 1h, autoscale: {max: 1}}]\njobs: [{duration: 1m}";
  EXPECT_THAT(findings_of(text + "]"), ElementsAre(finding("boot_bound", "'min'.")));
  EXPECT_THAT(findings_of(text + ", {duration: 1m, submit: 2h}]"),
              ElementsAre(finding("boot_bound", "'idle'")));
}

TEST(Findings, TasksThatLackCoresAreNotToldToUseFewerNodes) {
  const std::string text = "jobs: [{tasks: 10, duration: 1m}]\npools: [{nodes: 10, cores: 1, slots: 4";
  EXPECT_THAT(findings_of(text + "}]"), ElementsAre(finding("cpu_bound", "set 'fill: spread'")));
  EXPECT_EQ(simulate(workload_of(text + ", fill: spread}]")).makespan_s, 60);
}

TEST(Findings, ACoreLimitThatKeptNoTaskWaitingIsANote) {
  const std::string text =
      "pools: [{nodes: 10, cores: 4}]\nlimits: {cores: 20}\njobs: [{duration: 1m, tasks: ";
  const Summary few = simulate(workload_of(text + "4}]"));
  EXPECT_THAT(few.findings, ElementsAre(finding("too_few_tasks")));
  EXPECT_THAT(few.notes, ElementsAre(testing::HasSubstr("wanted 10 nodes and obtained 5")));
  EXPECT_THAT(findings_of(text + "20}]"), IsEmpty());
  EXPECT_THAT(findings_of(text + "40}]"), ElementsAre(finding("core_limit")));
}

TEST(Findings, WorkThatAFormulaWastesIsPutDownToItAndNotToRetries) {
  const std::string text = R"(
pools: [{nodes: 2, autoscale: {interval: 5m, formula: '$TargetDedicatedNodes = $PendingTasks.Count() > 0 ? 1 : 2'}}]
jobs: [{tasks: 2, duration: 6m}]
)";
  const auto evicted = finding("tasks_evicted", "1 attempt and 0.08 slot-hours", "taskcompletion.");
  const std::vector<Finding> findings = findings_of(text);
  EXPECT_THAT(findings, ElementsAre(testing::AllOf(evicted, testing::Field(&Finding::cost_s, 150))));
  EXPECT_THAT(findings_of(text + "faults: [{at: 4m, nodes: 2, kind: preempted}]"),
              testing::IsSupersetOf(std::vector<testing::Matcher<Finding>>{finding("retries", "2 attempts"),
                                                                           finding("tasks_evicted")}));
}

TEST(Findings, ANodeFaultThatStrikesNothingIsNoted) {
  const auto notes_with = [](const std::string& at) {
    return simulate(workload_of("pools: [{boot: 5m, autoscale: {max: 1}}]\njobs: [{duration: 5m}]\n"
                                "faults: [{nodes: 1, kind: lost, at: " +
                                at + "}]"))
        .notes;
  };
  EXPECT_THAT(notes_with("1m"),
              ElementsAre(testing::HasSubstr("1 node fault struck nothing, the first at 1m")));
  EXPECT_THAT(notes_with("6m"), IsEmpty());
  EXPECT_THAT(notes_with("1h"), ElementsAre(testing::HasSubstr("the run had ended")));
}

TEST(Findings, TasksPackedOnFewCoresAreToldToSpread) {
  const std::string text = "jobs: [{tasks: 16, duration: 1m}]\npools: [{cores: 4, slots: 16, nodes: ";
  const auto advice = testing::Contains(finding("cpu_bound", "'fill: spread'"));
  EXPECT_THAT(findings_of(text + "4}]"), advice);
  EXPECT_THAT(findings_of(text + "1}]"), testing::Not(advice));
}

TEST(Findings, AMisspeltTargetIsNoted) {
  const Summary summary = simulate(
      workload_of("{pools: [{autoscale: {formula: '$TargetDedicatedNode = 4'}}], jobs: [{duration: 1m}]}"),
      {});
  EXPECT_THAT(summary.notes, ElementsAre(testing::EndsWith("did you mean $TargetDedicatedNodes?")));
}

TEST(Findings, RetriesAreCountedButFailuresWithoutThemAreNot) {
  const std::string faults = ", faults: [{job: j, rate: 1, kind: fail}]}";
  EXPECT_THAT(findings_of("{jobs: [{name: j, tasks: 16, duration: 1m, retries: 3}]" + faults),
              ElementsAre(finding("retries", "48 attempts", "75%", "failed", "job 'j'")));
  EXPECT_THAT(findings_of("{jobs: [{name: j, tasks: 16, duration: 1m}]" + faults), IsEmpty());
}

TEST(Findings, TheMostCostlyComesFirst) {
  EXPECT_THAT(findings_of("jobs: [{tasks: 8, duration: 2m, timeout: 1m, retries: 1, backoff: 1h}]"),
              ElementsAre(finding("backoff_bound"), finding("retries", "timed out")));
}

TEST(Findings, IdleSlotsAreThoseOfTheNodesThatThereWere) {
  EXPECT_THAT(findings_of(R"(
pools: [{nodes: 10, cores: 2, boot: 1d}]
jobs: [{tasks: 100, duration: 1m, parallelism: 2, submit: 1s}]
faults: [{at: 0s, nodes: 6, kind: lost}])"),
              testing::Contains(finding("parallelism_bound", "6 of 8 slots")));
}

TEST(Findings, AQuotaThatKeepsAPoolSmallIsNamedThoughNoSlotIsIdle) {
  const std::string text = R"(
pools: [{nodes: 0, cores: 4, autoscale: {min: 0, max: 10}}]
quotas: [{name: q, slots: 8}]
jobs: [{tasks: 8000, duration: 1m, quota: q}]
)";
  EXPECT_THAT(findings_of(text),
              ElementsAre(finding("quota_bound", "32 of 40 slots were idle or never added")));
  EXPECT_THAT(findings_of(text + "limits: {cores: 8}"), IsEmpty());
}

TEST(Findings, APoolThatFollowsItsTasksIsHealthy) {
  EXPECT_THAT(findings_of(R"(
pools: [{nodes: 0, cores: 8, autoscale: {min: 0, max: 100}}]
jobs: [{tasks: 3, duration: 1h}, {tasks: 10, duration: 1h, submit: 5h}])"),
              IsEmpty());
}

TEST(Findings, MeasuredCpuTimeTellsBusyTasksFromSleepingOnes) {
  const auto conclude = [](double used_s) {
    return detail::conclude(
        {.cpu = {.used_s = used_s, .crowded_s = 100, .crowded_cpu_s = 200, .crowded_slot_s = 800}}, 100);
  };
  EXPECT_THAT(conclude(190), ElementsAre(finding("cpu_bound", "8 slots shared 2 CPUs", "95% busy")));
  EXPECT_THAT(conclude(100), IsEmpty());
}

}  // namespace
}  // namespace drover::test
