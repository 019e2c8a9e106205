// What a host that sizes its pools is told. The audit after each step recounts it too.
#include "scheduler/virtual_host.hpp"

namespace drover::testing {
namespace {

std::vector<std::pair<TaskCount, TaskCount>> ready_and_runnable(const VirtualHost& host) {
  std::vector<std::pair<TaskCount, TaskCount>> counts;
  for (const WaitingTasks& waiting : host.scheduler.demand().waiting)
    counts.emplace_back(waiting.ready, waiting.runnable);
  return counts;
}

TEST(Demand, LeavesOutWhatDependenciesAndTheLimitOnJobsHoldBack) {
  VirtualHost host({.nodes = 0}, {.active_jobs = 2});
  const JobId first = host.submit({.tasks = 3}, 10s);
  host.submit({.tasks = 100, .after = {first}}, 10s);
  const JobId paused = host.submit({.tasks = 20}, 10s);
  host.submit({.tasks = 1000}, 10s);
  EXPECT_THAT(ready_and_runnable(host), ElementsAre(std::pair{23, 23}));
  host.scheduler.pause(paused);
  EXPECT_THAT(ready_and_runnable(host), ElementsAre(std::pair{3, 3}));
  host.scheduler.cancel(first, host.now);
  host.scheduler.forget(first);
  EXPECT_THAT(ready_and_runnable(host), ElementsAre(std::pair{1000, 1000}));
}

TEST(Demand, CountsAsRunnableOnlyWhatQuotasAndParallelismAllow) {
  VirtualHost host({.nodes = 0, .cores = 4});
  host.scheduler.set_quota("lab", {.slots = 11});
  host.scheduler.set_quota("lab/wide", {.slots = 9});
  host.submit({.tasks = 50, .quota = "lab"}, 10s);
  host.submit({.tasks = 50, .quota = "lab/wide"}, 10s, {.request = {.slots = 4}});
  host.submit({.tasks = 50, .parallelism = 5}, 10s);
  EXPECT_THAT(ready_and_runnable(host), ElementsAre(std::pair{50, 2}, std::pair{100, 3 + 5}));
}

TEST(Demand, CountsWhatRunsOnANodeThatDrains) {
  VirtualHost host({.nodes = 2, .cores = 4});
  host.submit({.tasks = 5}, 10s, {.request = {.slots = 2}});
  host.step();
  host.scheduler.drain_node(NodeId{0});
  EXPECT_THAT(host.scheduler.demand().running, ElementsAre(RunningTasks{.tasks = 4, .slots = 8}));
  host.run(10s);
  EXPECT_THAT(host.scheduler.demand().running, ElementsAre(RunningTasks{.tasks = 1, .slots = 2}));
  EXPECT_THAT(ready_and_runnable(host), IsEmpty());
}

TEST(Demand, SaysWhatATaskTakesOfEachPool) {
  VirtualHost host({.name = "small", .nodes = 0, .cores = 4});
  host.scheduler.add_pool({.name = "large", .nodes = 0, .cores = 32, .memory = 8 * gibibyte});
  host.submit({}, 10s, {.request = {.cores = 6, .span = true, .memory = 3 * gibibyte}});
  const std::vector<Footprint> footprints = host.scheduler.demand().waiting.at(0).footprints;
  ASSERT_EQ(footprints.size(), 2);
  EXPECT_EQ(std::tuple(footprints[0].nodes, footprints[0].slots, footprints[0].tasks_on_a_node),
            std::tuple(2, 6, 0));
  EXPECT_EQ(std::tuple(footprints[1].nodes, footprints[1].slots, footprints[1].tasks_on_a_node),
            std::tuple(1, 6, 2));
}

}  // namespace
}  // namespace drover::testing
