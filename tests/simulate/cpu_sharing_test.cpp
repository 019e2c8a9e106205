// Tasks that want more CPU than their node has.
#include <fmt/format.h>

#include "simulate/simulated_run.hpp"

namespace drover::test {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

TEST(CpuSharing, FourSlotsOnOneCoreHelpOnlyTasksThatMostlyWait) {
  const auto run_with = [](int slots, const std::string& job_keys) {
    return checked(fmt::format(
        "{{pools: [{{nodes: 10, cores: 1, fill: spread, slots: {}}}], jobs: [{{duration: 1m, {}}}]}}", slots,
        job_keys));
  };
  const SimulatedRun one = run_with(1, "tasks: 40");
  EXPECT_EQ(one.summary.makespan_s, 240);
  EXPECT_THAT(one.finding_codes(), IsEmpty());

  const SimulatedRun four = run_with(4, "tasks: 40");
  EXPECT_EQ(four.summary.makespan_s, 240);
  EXPECT_THAT(four.finding_codes(), ElementsAre("cpu_bound"));
  EXPECT_THAT(four.message_of("cpu_bound"), AllOf(HasSubstr("4.0 times"), HasSubstr("4 slots on 1 core")));

  const SimulatedRun light = run_with(4, "tasks: 40, cpu: 0.25");
  EXPECT_EQ(light.summary.makespan_s, 60);
  EXPECT_THAT(light.finding_codes(), IsEmpty());

  const SimulatedRun twice = run_with(8, "tasks: 40, cpu: 0.25");
  EXPECT_EQ(twice.summary.makespan_s, 60);
  EXPECT_THAT(twice.finding_codes(), ElementsAre("too_few_tasks"));
}

TEST(CpuSharing, SlowsTasksOnlyWhileTheyOverlap) {
  const SimulatedRun run = checked(R"(
pools: [{cores: 1, slots: 3}]
jobs:
  - {name: long, duration: 100s}
  - {name: short, submit: 20s, duration: 10s}
  - {name: late, submit: 50s, duration: 25s, timeout: 30s})");
  EXPECT_THAT(run.csv, AllOf(HasSubstr(",20,40,succeeded"), HasSubstr(",50,80,timeout"),
                             HasSubstr(",0,125,succeeded")));
}

TEST(CpuSharing, AppliesToATaskThatWantsMoreThanItsSlotAndNotToPinnedCores) {
  EXPECT_EQ(checked("{pools: [{cores: 4}], jobs: [{tasks: 4, cpu: 2, duration: 10s}]}").summary.makespan_s,
            20);
  EXPECT_EQ(checked("{pools: [{cores: 4, slots: 16}], jobs: [{tasks: 2, cores: 2, duration: 10s}]}")
                .summary.makespan_s,
            10);
}

TEST(CpuSharing, ATaskOnSeveralNodesWaitsForTheSlowest) {
  const SimulatedRun run = checked(R"(
pools: [{nodes: 2, cores: 1, slots: 2}]
jobs: [{name: wide, slots: 3, span: true, duration: 10s}])");
  EXPECT_EQ(run.summary.makespan_s, 20);
}

}  // namespace
}  // namespace drover::test
