// The sizer as a real driver uses it: machines come late, out of order or never, and calls are not punctual.
// What a simulation can show is tested in tests/simulate.
#include <gtest/gtest.h>

#include "report/pool_findings.hpp"
#include "support/workload_text.hpp"
#include "workload/plan.hpp"

namespace drover::detail {
namespace {

using namespace std::chrono_literals;

/// One job on one pool that has no nodes yet.
struct SizedRun {
  explicit SizedRun(const std::string& text) : workload(test::workload_of(text)) { plan.submit(0, {}); }

  void turn(Duration time) {
    now = Instant(time);
    do {
      std::array<Placement, 64> placements;
      for (const Placement& placement : plan.scheduler().place(placements, now, 1))
        running.push_back(placement);
    } while (sizer.update(now));
    while (const std::optional<NodeOrder> order = sizer.next_order())
      orders.at(static_cast<std::size_t>(order->kind)).push_back(order->ticket);
  }

  void finish(std::size_t index) {
    const Placement& placement = running.at(index);
    plan.scheduler().report(placement.id, placement.tasks, Outcome::succeeded, now);
    sizer.attempt_ended(placement.node, Outcome::succeeded, now);
  }

  Workload workload;
  Plan plan{workload, {}, Policy::fair, Plan::Nodes::none};
  PoolFindings findings{plan.pools(), workload.core_limits, {}};
  Sizer sizer{plan.scheduler(), plan.pools(), workload.core_limits, findings, {}};
  Instant now{};
  std::vector<Placement> running;
  /// By NodeOrder::Kind.
  std::array<std::vector<Ticket>, 3> orders;
  const std::vector<Ticket>& requested = orders[0];
  const std::vector<Ticket>& dropped = orders[1];
  const std::vector<Ticket>& released = orders[2];
};

TEST(Sizer, GrowsForLongTasksHoldsForTenTicksAndGoesBackToZero) {
  SizedRun run("{pools: [{autoscale: {max: 10}}], jobs: [{tasks: 3}]}");
  run.turn(0s);
  ASSERT_EQ(run.requested.size(), 3U);
  for (const std::size_t index : {2U, 0U, 1U}) EXPECT_TRUE(run.sizer.joined(run.requested[index]));
  for (int tick = 1; tick <= 10; ++tick) run.turn(tick * 30'007ms);
  EXPECT_EQ(run.running.size(), 3U);
  EXPECT_TRUE(run.released.empty());

  for (std::size_t task = 0; task < 3; ++task) run.finish(task);
  run.turn(10min);
  run.turn(run.sizer.next_deadline().time_since_epoch());
  EXPECT_EQ(run.requested.size(), 3U);
  EXPECT_EQ(run.released.size(), 3U);
  EXPECT_EQ(run.sizer.census(PoolId{0}).held(), 0U);
}

TEST(Sizer, TurnsAwayAMachineWhoseRequestWasDropped) {
  SizedRun run("{pools: [{autoscale: {max: 10}}], jobs: [{tasks: 2}]}");
  run.turn(0s);
  ASSERT_TRUE(run.sizer.joined(run.requested.at(1)));
  run.turn(1s);
  run.finish(0);
  run.turn(30s);
  ASSERT_EQ(run.dropped, std::vector{run.requested[0]});
  EXPECT_FALSE(run.sizer.joined(run.requested[0]));
  EXPECT_FALSE(run.sizer.joined(run.requested[1]));
}

TEST(Sizer, IsNotExhaustedHoweverLongARequestQueues) {
  for (const std::string keys :
       {"nodes: 1", "autoscale: {max: 1}", "autoscale: {formula: $TargetDedicatedNodes = 1}"}) {
    SizedRun run("{pools: [{" + keys + "}], jobs: [{}]}");
    for (int hour = 0; hour < 100; ++hour) {
      run.turn(hour * 1h);
      ASSERT_FALSE(run.sizer.exhausted()) << keys;
    }
    EXPECT_EQ(run.requested.size(), 1U) << keys;
  }
}

TEST(Sizer, IsExhaustedByAFormulaThatGivesNothingThoughTheDriverKeepsCalling) {
  SizedRun run(
      "{pools: [{autoscale: {interval: 1m, formula: $TargetDedicatedNodes = 0 * $ActiveTasks}}], jobs: "
      "[{}]}");
  Duration time = 0s;
  for (; time < 1h && !run.sizer.exhausted(); time += 701ms) run.turn(time);
  EXPECT_GT(time, 1min);
  EXPECT_LT(time, 10min);
}

TEST(Sizer, ReplacesARetiredNodeOnceItsTaskHasEnded) {
  SizedRun run("{pools: [{nodes: 1, slots: 2}], jobs: [{tasks: 3}]}");
  run.turn(0s);
  const std::optional<NodeId> node = run.sizer.joined(run.requested.at(0));
  run.turn(1s);
  run.sizer.retire(node.value_or(NodeId{}));
  run.finish(0);
  run.turn(2s);
  EXPECT_EQ(run.running.size(), 2U);
  EXPECT_TRUE(run.released.empty());

  run.finish(1);
  run.turn(3s);
  EXPECT_EQ(run.released, std::vector{run.requested[0]});
  ASSERT_EQ(run.requested.size(), 2U);
  // A driver that adds its own nodes never gets an old id.
  EXPECT_EQ(run.sizer.joined(run.requested[1], [&] { return run.plan.scheduler().add_nodes(PoolId{0}, 1); }),
            NodeId{1});
  run.turn(4s);
  EXPECT_TRUE(run.findings.list(1000, false).empty());
}

TEST(Sizer, NeitherUsesNorReplacesANodeThatIsSetAside) {
  SizedRun run("{pools: [{nodes: 1}], jobs: [{}]}");
  run.turn(0s);
  const NodeId node = run.sizer.joined(run.requested.at(0)).value_or(NodeId{});
  run.sizer.set_aside(node, true);
  run.turn(1h);
  EXPECT_TRUE(run.running.empty());
  EXPECT_EQ(run.requested.size(), 1U);
  run.sizer.set_aside(node, false);
  run.turn(2h);
  EXPECT_EQ(run.running.size(), 1U);
}

TEST(Sizer, GivesUpANodeThatIsSetAsideBeforeOneThatTakesTasks) {
  for (const std::size_t barred : {0U, 1U}) {
    SizedRun run("{pools: [{autoscale: {min: 1, max: 2}}], jobs: [{tasks: 2}]}");
    run.turn(0s);
    std::vector<NodeId> nodes;
    for (const Ticket& ticket : run.requested) nodes.push_back(run.sizer.joined(ticket).value_or(NodeId{}));
    run.turn(1s);
    run.finish(0);
    run.finish(1);
    run.sizer.set_aside(nodes.at(barred), true);
    run.turn(1h);
    run.turn(2h);
    EXPECT_EQ(run.released, std::vector{run.requested.at(barred)});
  }
}

}  // namespace
}  // namespace drover::detail
