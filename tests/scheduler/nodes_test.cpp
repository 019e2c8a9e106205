// Nodes that differ from their pool: in size, or by a time limit, and nodes that leave.
#include "scheduler/virtual_host.hpp"

namespace drover::testing {
namespace {

TEST(SmallNode, HandsOutOnlyWhatItWasGranted) {
  VirtualHost host({.nodes = 0, .cores = 8, .resources = {{"gpu", 4}}});
  const NodeId node = host.scheduler.add_node(PoolId{0}, {.cores = 3, .resources = {{"gpu", 2}}});
  const JobId job = host.submit({.tasks = 4}, 10s, {.request = {.cores = 1, .resources = {{"gpu", 1}}}});
  host.run();
  EXPECT_EQ(host.scheduler.status(node).slots, 3U);
  EXPECT_THAT(host.starts(job), ElementsAre(0, 0, 10, 10));
  for (const LoggedAttempt& attempt : host.log) EXPECT_LT(attempt.nodes[0].resources.at("gpu")[0], 2U);
  EXPECT_EQ(refusal([&] { host.scheduler.add_node(PoolId{0}, {.cores = 9}); }),
            "pool 'default': a node has at most 8 slots");
}

TEST(SmallNode, IsNotHeldForATaskThatItCouldNeverRun) {
  VirtualHost host({.nodes = 0, .cores = 8});
  host.scheduler.add_node(PoolId{0}, {.cores = 2});
  const JobId wide = host.submit({.priority = 1}, 10s, {.request = {.slots = 6, .span = true}});
  const JobId narrow = host.submit({.tasks = 2}, 10s);
  host.run();
  EXPECT_THAT(host.starts(narrow), ElementsAre(0, 0));
  EXPECT_TRUE(host.scheduler.stuck());
  host.scheduler.add_node(PoolId{0}, {.cores = 4});
  host.run();
  EXPECT_THAT(host.starts(wide), ElementsAre(10));
}

TEST(SmallNode, IsHeldForAGangThatNeedsSeveral) {
  VirtualHost host({.nodes = 0, .cores = 8, .memory = 8 * gibibyte});
  for (int node = 0; node < 2; ++node) host.scheduler.add_node(PoolId{0}, {.cores = 6, .memory = gibibyte});
  host.submit({.tasks = 1000, .parallelism = 3}, 7s);
  host.submit({.tasks = 1000, .parallelism = 3}, 11s);
  host.run(1s);
  const JobId gang = host.submit({.priority = 1}, 10s, {.request = {.slots = 12, .span = true, .memory = 1}});
  host.run(60s);
  EXPECT_THAT(host.starts(gang), ElementsAre(11));
}

TEST(RemovedNode, CanEndItsTasksForGoodAndComeBack) {
  VirtualHost host({.cores = 4, .memory = 4 * gibibyte});
  const JobId job = host.submit({.tasks = 2}, 10s, {.request = {.memory = 3 * gibibyte}});
  host.step();
  EXPECT_EQ(host.scheduler.load(NodeId{0}), 0.75);
  host.scheduler.remove_node(NodeId{0}, Outcome::cancelled);
  host.step();
  EXPECT_EQ(host.scheduler.load(NodeId{0}), 0);
  host.scheduler.restore_node(NodeId{0});
  host.run();
  EXPECT_EQ(host.scheduler.progress(job).cancelled, 1U);
  EXPECT_EQ(host.scheduler.progress(job).succeeded, 1U);
}

TEST(ResizedPool, FitsWaitingJobsAnew) {
  VirtualHost host({.nodes = 0, .cores = 64});
  const JobId fits = host.submit({.tasks = 2}, 10s, {.request = {.slots = 2}});
  const JobId too_wide = host.submit({}, 10s, {.request = {.slots = 5}});
  host.step();
  host.scheduler.resize_pool(PoolId{0}, {.cores = 4});
  host.scheduler.add_nodes(PoolId{0}, 1);
  host.run();
  EXPECT_THAT(host.starts(fits), ElementsAre(0, 0));
  EXPECT_EQ(host.why(too_wide), "1 task waits: no room for 5 slots; nodes ruled out: 1 of only 4 slots");
  EXPECT_THROW(host.scheduler.resize_pool(PoolId{0}, {.cores = 8}), Misuse);
}

TEST(NodeDeadline, KeepsOutTasksThatWouldRunPastIt) {
  VirtualHost host({.cores = 1}, {.node_deadlines = true});
  host.scheduler.set_node_deadline(NodeId{0}, zero + 35s);
  const JobId timed = host.submit({.tasks = 5, .priority = 1, .timeout = 15s}, 10s);
  const JobId untimed = host.submit({}, 10s);
  host.step();
  EXPECT_FALSE(host.scheduler.outlasted(NodeId{0}));
  host.run();
  EXPECT_THAT(host.starts(timed), ElementsAre(0, 10, 20));
  EXPECT_THAT(host.starts(untimed), ElementsAre(30));
  EXPECT_TRUE(host.scheduler.outlasted(NodeId{0}));
  EXPECT_THAT(host.why(timed), HasSubstr("1 too near their time limit"));
}

TEST(NodeDeadline, BoundsTheTasksThatFollowOn) {
  VirtualHost host({.cores = 1}, {.node_deadlines = true});
  host.scheduler.set_node_deadline(NodeId{0}, zero + 35s);
  host.submit({.tasks = 100, .timeout = 10s}, 1s);
  host.step();
  const PlacementId placement = host.log[0].placement.id;
  EXPECT_EQ(host.scheduler.follow_on(placement, 50, zero).value().tasks.size(), 2U);
  EXPECT_FALSE(host.scheduler.follow_on(placement, 50, zero));
}

}  // namespace
}  // namespace drover::testing
