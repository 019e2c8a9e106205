// Reports, timeouts, retries, lost nodes and tasks that follow on.
#include "scheduler/virtual_host.hpp"

namespace drover::testing {
namespace {

class Attempts : public ::testing::Test {
 protected:
  Attempts() { scheduler.add_pool({.cores = 4}); }
  void TearDown() override { scheduler.audit(); }

  std::vector<Placement> place(Duration time = {}, std::uint32_t most_each = most_tasks_in_a_placement) {
    std::vector<Placement> buffer(16);
    buffer.resize(scheduler.place(buffer, zero + time, most_each).size());
    return buffer;
  }

  Scheduler scheduler;
};

TEST_F(Attempts, ARangeIsReportedInPartsAndEachTaskCountsOnce) {
  const JobId job = scheduler.submit({.tasks = 4}, zero);
  const Placement all = place().at(0);
  ASSERT_EQ(all.tasks, (IndexRange{0, 4}));
  EXPECT_EQ(scheduler.report(all.id, {1, 3}, Outcome::failed, zero), Outcome::failed);
  EXPECT_EQ(scheduler.status(NodeId{0}).held_slots, 2U);
  EXPECT_FALSE(scheduler.report(all.id, {2, 3}, Outcome::succeeded, zero));
  EXPECT_FALSE(scheduler.report(all.id, {70, 71}, Outcome::succeeded, zero));
  EXPECT_FALSE(scheduler.report(PlacementId{}, {0, 1}, Outcome::succeeded, zero));
  EXPECT_TRUE(scheduler.report(all.id, all.tasks, Outcome::succeeded, zero));
  EXPECT_EQ(scheduler.progress(job).succeeded, 2U);
  EXPECT_EQ(scheduler.progress(job).failed, 2U);
}

TEST_F(Attempts, ATimeoutRunsFromTheStartAndSparesATaskThatHadSucceeded) {
  const JobId job = scheduler.submit({.tasks = 2, .timeout = 1s}, zero);
  const Placement both = place().at(0);
  EXPECT_FALSE(scheduler.next_deadline());
  scheduler.started(both.id, both.tasks, zero + 2s);
  EXPECT_EQ(scheduler.next_deadline(), zero + 3s);
  place(2999ms);
  EXPECT_FALSE(scheduler.next_event());
  place(3s);
  const SchedulerEvent stop = scheduler.next_event().value();
  EXPECT_EQ(stop.cause, Outcome::timeout);
  EXPECT_EQ(stop.tasks, both.tasks);
  EXPECT_EQ(scheduler.report(both.id, {0, 1}, Outcome::succeeded, zero + 5s), Outcome::succeeded);
  EXPECT_EQ(scheduler.report(both.id, {1, 2}, Outcome::failed, zero + 5s), Outcome::timeout);
  EXPECT_EQ(scheduler.progress(job).failed, 1U);
}

TEST_F(Attempts, TheResultAndTimerOfALostAttemptAreIgnored) {
  const JobId job = scheduler.submit({.timeout = 10s}, zero);
  const Placement lost = place().at(0);
  scheduler.started(lost.id, lost.tasks, zero);
  scheduler.fail_node(NodeId{0});
  EXPECT_EQ(scheduler.next_event().value().cause, Outcome::lost);
  EXPECT_EQ(scheduler.report(lost.id, lost.tasks, Outcome::failed, zero + 5s), Outcome::lost);
  scheduler.restore_node(NodeId{0});
  const Placement again = place(5s).at(0);
  scheduler.started(again.id, again.tasks, zero + 5s);
  scheduler.prefetch(std::array{lost.id, again.id, PlacementId{.index = 1'000'000}});
  EXPECT_FALSE(scheduler.report(lost.id, lost.tasks, Outcome::failed, zero + 6s));
  place(12s);
  EXPECT_FALSE(scheduler.next_event());
  scheduler.report(again.id, again.tasks, Outcome::succeeded, zero + 12s);
  EXPECT_EQ(scheduler.state(job), JobState::succeeded);
}

TEST_F(Attempts, AFailureCanBeMadeFinal) {
  const JobId job = scheduler.submit({.retries = 5}, zero);
  const Placement only = place().at(0);
  scheduler.report(only.id, only.tasks, Outcome::failed, zero, Retry::never);
  EXPECT_EQ(scheduler.next_event().value().kind, SchedulerEvent::Kind::tasks_failed);
  EXPECT_EQ(scheduler.state(job), JobState::failed);
}

TEST_F(Attempts, TasksFollowOnAPlacementWithoutCountingAgainstItsLimits) {
  scheduler.set_quota("one", {.slots = 1});
  const JobId job = scheduler.submit({.tasks = 10, .quota = "one", .parallelism = 1}, zero);
  const Placement first = place().at(0);
  EXPECT_EQ(scheduler.follow_on(first.id, 5, zero).value().tasks, (IndexRange{1, 6}));
  EXPECT_EQ(scheduler.progress(job).running, 1U);
  scheduler.report(first.id, {0, 3}, Outcome::succeeded, zero + 1s);
  scheduler.audit();
  EXPECT_THAT(place(1s), IsEmpty());
  scheduler.give_back(first.id, 4, zero + 1s);
  scheduler.report(first.id, {3, 4}, Outcome::succeeded, zero + 1s);
  const Placement next = place(1s).at(0);
  EXPECT_EQ(next.tasks, (IndexRange{4, 5}));
  EXPECT_EQ(next.attempt, 0U);
}

TEST_F(Attempts, NothingFollowsOnWhileAnotherJobIsDueTheSlot) {
  scheduler.set_quota("one", {.slots = 1});
  scheduler.submit({.tasks = 10, .quota = "one"}, zero);
  const Placement first = place().at(0);
  const JobId sibling = scheduler.submit({.quota = "one"}, zero);
  EXPECT_FALSE(scheduler.follow_on(first.id, 5, zero));
  scheduler.set_priority(sibling, 1);
  EXPECT_FALSE(scheduler.follow_on(first.id, 5, zero));
  scheduler.set_priority(sibling, -1);
  EXPECT_TRUE(scheduler.follow_on(first.id, 5, zero));
}

TEST_F(Attempts, CancelEndsTheTasksThatFollowOnToo) {
  const JobId job = scheduler.submit({.tasks = 6, .parallelism = 1}, zero);
  const Placement first = place().at(0);
  ASSERT_TRUE(scheduler.follow_on(first.id, 3, zero));
  scheduler.cancel(job, zero);
  EXPECT_EQ(scheduler.report(first.id, {0, 2}, Outcome::failed, zero), Outcome::cancelled);
  scheduler.give_back(first.id, 2, zero);
  EXPECT_EQ(scheduler.progress(job).cancelled, 6U);
  EXPECT_EQ(scheduler.status(NodeId{0}).held_slots, 0U);
}

TEST(Retries, BackOffAndThenRunOut) {
  VirtualHost host({});
  host.outcome_of = [](const LoggedAttempt&) { return Outcome::failed; };
  const JobId job = host.submit({.retries = 2, .backoff = {.initial = 10s}}, 1s);
  host.run(5s);
  EXPECT_EQ(host.why(job), "1 task waits: backing off before a retry; expected to start in 6s");
  host.run();
  EXPECT_THAT(host.starts(job), ElementsAre(0, 11, 32));
  EXPECT_EQ(host.scheduler.state(job), JobState::failed);
}

TEST(Retries, EveryWayToEndGivesTheQuotaBack) {
  VirtualHost host({.nodes = 2});
  host.scheduler.set_quota("one", {.slots = 1});
  host.outcome_of = [](const LoggedAttempt& a) {
    return a.placement.job == JobId{0} ? Outcome::failed : Outcome::succeeded;
  };
  host.submit({.quota = "one", .priority = 4}, 1s);
  host.submit({.quota = "one", .priority = 3, .timeout = 1s}, 1h);
  const JobId cancelled = host.submit({.quota = "one", .priority = 2}, 1h);
  const JobId lost = host.submit({.quota = "one", .priority = 1}, 10s);
  host.run(3s);
  host.scheduler.cancel(cancelled, host.now);
  host.run(4s);
  host.scheduler.fail_node(host.log.back().placement.node);
  host.run();
  std::vector<Outcome> outcomes;
  for (const LoggedAttempt& attempt : host.log) outcomes.push_back(attempt.outcome.value());
  EXPECT_THAT(outcomes, ElementsAre(Outcome::failed, Outcome::timeout, Outcome::cancelled, Outcome::lost,
                                    Outcome::succeeded));
  EXPECT_EQ(host.scheduler.state(lost), JobState::succeeded);
  EXPECT_EQ(host.scheduler.quotas()[0].held_slots, 0U);
}

TEST(Retries, ATaskThatTakesDownThreeNodesFailsButOneWhoseNodesAreTakenBackDoesNot) {
  for (const Outcome cause : {Outcome::lost, Outcome::preempted}) {
    VirtualHost host({.nodes = 5});
    const JobId job = host.submit({}, 10s);
    for (int loss = 0; loss < 3; ++loss) {
      host.step();
      host.scheduler.fail_node(host.log.back().placement.node, cause);
    }
    host.run();
    EXPECT_EQ(host.scheduler.state(job), cause == Outcome::lost ? JobState::failed : JobState::succeeded);
    for (const SchedulerEvent& event : host.events_of(SchedulerEvent::Kind::tasks_failed))
      EXPECT_EQ(event.cause, Outcome::lost);
  }
}

TEST(AttemptLists, StopsComeNewestFirstWhenRecordsWereUsedAgain) {
  for (const bool by_node : {false, true}) {
    Scheduler scheduler;
    scheduler.add_pool({.cores = 3});
    const JobId job = scheduler.submit({.tasks = 4}, {}, Instant{});
    std::array<Placement, 3> placed;
    ASSERT_EQ(scheduler.place(placed, Instant{}, 1).size(), 3U);
    scheduler.report(placed[1].id, placed[1].tasks, Outcome::succeeded, Instant{});
    ASSERT_EQ(scheduler.place(placed, Instant{}, 1).size(), 1U);
    if (by_node) {
      scheduler.fail_node(NodeId{0}, Outcome::lost);
    } else {
      scheduler.cancel(job, Instant{});
    }
    std::vector<TaskIndex> stopped;
    while (const std::optional<SchedulerEvent> event = scheduler.next_event())
      stopped.push_back(event->tasks.begin);
    EXPECT_EQ(stopped, (std::vector<TaskIndex>{3, 2, 0}));
    scheduler.audit();
  }
}

}  // namespace
}  // namespace drover::testing
