// Room held for wide tasks, backfill round it, and preemption.
#include "scheduler/virtual_host.hpp"

namespace drover::testing {
namespace {

// Leaves the job running `lanes` tasks of 10 s, started a second apart, with no end to them.
JobId start_staggered_stream(VirtualHost& host, int lanes, const std::string& quota = "",
                             const JobOptions& options = {}) {
  const JobId job = host.submit({.name = "stream", .tasks = 1'000'000, .quota = quota}, 10s, options);
  for (int lane = 1; lane <= lanes; ++lane) {
    host.scheduler.set_parallelism(job, lane);
    host.step();
    host.run(host.now - zero + 999ms);
    host.now += 1ms;
  }
  host.scheduler.set_parallelism(job, unlimited);
  return job;
}

TEST(WideTasks, StartWithinOneTaskLengthOfAnEndlessNarrowStream) {
  for (const Priority priority : {1, 0}) {
    for (const bool quota_binds : {false, true}) {
      for (const Duration estimate : {forever, Duration(10s), Duration(1h)}) {
        VirtualHost host({.cores = quota_binds ? 16 : 4});
        host.scheduler.set_quota("lab", {.slots = quota_binds ? 4 : 16});
        start_staggered_stream(host, 4, "lab", {.estimate = estimate});
        host.run(25s);
        const JobId wide =
            host.submit({.quota = "lab", .priority = priority}, 10s, {.request = {.slots = 4}});
        host.run(60s);
        EXPECT_THAT(host.starts(wide), ElementsAre(::testing::Le(35))) << priority << quota_binds;
      }
    }
  }
}

TEST(WideTasks, GangsOfEveryKindGetTheirRoom) {
  for (const Request& request :
       {Request{.nodes = 3}, Request{.cores = 7, .span = true}, Request{.sockets = 5, .span = true}}) {
    VirtualHost host({.nodes = 4, .cores = 2, .sockets = 2, .fill = Fill::spread});
    start_staggered_stream(host, 8);
    host.run(25s);
    const JobId wide = host.submit({}, 10s, {.request = request});
    host.run(60s);
    EXPECT_THAT(host.starts(wide), ElementsAre(::testing::Le(35)));
  }
}

TEST(WideTasks, WaitingGpuTasksLeaveNoCoresIdle) {
  VirtualHost host({.cores = 64, .resources = {{"gpu", 4}}});
  const JobId urgent =
      host.submit({.tasks = 20, .priority = 1}, 10s, {.request = {.cores = 1, .resources = {{"gpu", 1}}}});
  const JobId lesser = host.submit({.tasks = 12}, 25s, {.request = {.cores = 16}});
  host.step();
  EXPECT_EQ(host.running(urgent), 4U);
  EXPECT_EQ(host.running(lesser), 3U);
  host.run();
  EXPECT_EQ(host.starts(urgent).back(), 40);
  EXPECT_EQ(host.starts(lesser).back(), 75);
}

TEST(WideTasks, AReservationMovesToTheNodeThatEmptiesFirst) {
  VirtualHost host({.nodes = 2, .cores = 4});
  host.submit({}, 1h);
  host.step();
  start_staggered_stream(host, 7, "", {.estimate = 10s});
  host.run(25s);
  const JobId wide = host.submit({}, 10s, {.request = {.slots = 4}});
  host.run(60s);
  EXPECT_THAT(host.starts(wide), ElementsAre(::testing::Le(35)));
}

TEST(WideTasks, AnUrgentJobHoldsANodeForEachOfItsTasks) {
  VirtualHost host({.nodes = 4, .cores = 2, .fill = Fill::spread});
  start_staggered_stream(host, 8);
  host.run(25s);
  const JobId wide = host.submit({.tasks = 4, .priority = 1}, 1h, {.request = {.slots = 2}});
  host.run(35s);
  EXPECT_EQ(host.running(wide), 4U);
}

TEST(WideTasks, HigherPriorityTakesRoomThatIsHeldForLower) {
  VirtualHost host({.cores = 4});
  host.submit({}, 1h);
  host.step();
  host.submit({.name = "wide"}, 10s, {.request = {.slots = 4}});
  const JobId equal = host.submit({}, 10s);
  host.step();
  EXPECT_EQ(host.why(equal), "1 task waits: the free room is held for wide");
  const JobId urgent = host.submit({.priority = 1}, 10s);
  host.step();
  EXPECT_EQ(host.running(urgent), 1U);
  EXPECT_EQ(host.running(equal), 0U);
}

TEST(WideTasks, CancelDropsTheReservation) {
  VirtualHost host({.nodes = 3});
  host.submit({}, 1h);
  host.step();
  host.scheduler.drain_node(NodeId{2});
  const JobId impossible = host.submit({}, 1s, {.request = {.nodes = 3}});
  const JobId wide = host.submit({}, 1s, {.request = {.nodes = 2}});
  const JobId narrow = host.submit({}, 1s);
  host.step();
  ASSERT_EQ(host.scheduler.reservations().size(), 1U);
  EXPECT_EQ(host.scheduler.reservations()[0].job, wide);
  host.scheduler.cancel(impossible, host.now);
  host.scheduler.cancel(wide, host.now);
  EXPECT_THAT(host.scheduler.reservations(), IsEmpty());
  host.run();
  EXPECT_THAT(host.starts(narrow), ElementsAre(0));
  EXPECT_TRUE(host.scheduler.all_finished());
}

TEST(Backfill, OnlyWhatEndsInTimeBorrowsHeldRoom) {
  struct Setting {
    PoolSpec pool;
    Request wide;
    Request small;
    Count quota;
  };
  for (const Setting& setting : {Setting{{.cores = 4}, {.slots = 4}, {}, unlimited},
                                 Setting{{.nodes = 4, .cores = 2}, {.nodes = 4}, {.nodes = 2}, unlimited},
                                 Setting{{.nodes = 4}, {.slots = 4, .span = true}, {}, unlimited},
                                 Setting{{.cores = 16}, {.slots = 4}, {}, 4}}) {
    VirtualHost host(setting.pool);
    host.scheduler.set_quota("lab", {.slots = setting.quota});
    host.submit({.quota = "lab", .priority = 2}, 30s, {.estimate = 30s});
    const JobId wide = host.submit({.quota = "lab", .priority = 1}, 10s, {.request = setting.wide});
    const JobId slow = host.submit({.quota = "lab"}, 31s, {.request = setting.small, .estimate = 31s});
    const JobId quick = host.submit({.quota = "lab", .timeout = 30s}, 29s, {.request = setting.small});
    host.step();
    EXPECT_EQ(host.scheduler.why(wide).expected_start, zero + 30s);
    host.run();
    EXPECT_THAT(host.starts(quick), ElementsAre(0));
    EXPECT_THAT(host.starts(wide), ElementsAre(30));
    EXPECT_THAT(host.starts(slow), ElementsAre(40));
  }
}

TEST(Backfill, UnderEasyLongJobsUseUpTheExtraInQueueOrder) {
  VirtualHost host({.nodes = 10}, {.policy = Policy::easy});
  const auto submit = [&](int nodes, Duration length) {
    return host.submit({}, length, {.request = {.slots = nodes, .span = true}, .estimate = length});
  };
  submit(5, 10s);
  const JobId head = submit(8, 10s);
  const JobId too_wide = submit(3, 100s);
  const JobId in_extra = submit(2, 100s);
  const JobId too_late = submit(1, 100s);
  const JobId in_time = submit(3, 10s);
  host.run();
  EXPECT_THAT(host.starts(in_extra), ElementsAre(0));
  EXPECT_THAT(host.starts(in_time), ElementsAre(0));
  EXPECT_THAT(host.starts(head), ElementsAre(10));
  EXPECT_THAT(host.starts(too_wide), ElementsAre(20));
  EXPECT_THAT(host.starts(too_late), ElementsAre(20));
}

TEST(Preempting, StopsNoMoreThanItMustAndUsesUpNoRetries) {
  VirtualHost host({.cores = 6});
  const JobId firm = host.submit({.tasks = 2, .priority = -5}, 100s);
  const JobId lowest = host.submit({.priority = -1}, 100s, {.preemptible = true});
  const JobId low = host.submit({.tasks = 3}, 100s, {.preemptible = true});
  host.run(5s);
  const JobId urgent = host.submit({.tasks = 2, .priority = 1}, 10s);
  host.run();
  EXPECT_THAT(host.starts(urgent), ElementsAre(5, 5));
  EXPECT_THAT(host.starts(firm), ElementsAre(0, 0));
  EXPECT_THAT(host.starts(lowest), ElementsAre(0, 15));
  EXPECT_THAT(host.starts(low), ElementsAre(0, 0, 0, 15));
  EXPECT_EQ(host.attempts(lowest)[0].outcome, Outcome::preempted);
  EXPECT_EQ(host.scheduler.progress().succeeded, 8U);
}

TEST(Preempting, StopsNothingIfThatWouldNotMakeRoom) {
  VirtualHost host({.cores = 4});
  host.submit({}, 100s);
  host.submit({.tasks = 3}, 100s, {.preemptible = true});
  host.step();
  host.submit({.priority = 1}, 10s, {.request = {.slots = 4}});
  host.submit({}, 10s);
  host.run();
  EXPECT_THAT(host.events_of(SchedulerEvent::Kind::stop), IsEmpty());
}

TEST(Preempting, AVictimDoesNotComeBackAheadOfTheTaskItMadeRoomFor) {
  for (const Request& request :
       {Request{.slots = 4}, Request{.slots = 4, .span = true}, Request{.nodes = 1}}) {
    Scheduler scheduler;
    scheduler.add_pool({.cores = 4});
    scheduler.submit({.tasks = 100}, {.estimate = 1h, .preemptible = true}, zero);
    std::array<Placement, 4> buffer;
    const Placement victims = scheduler.place(buffer, zero).front();
    const JobId urgent = scheduler.submit({.priority = 1}, {.request = request}, zero);
    for (TaskIndex task = 0; task < 4; ++task) {
      EXPECT_THAT(scheduler.place(buffer, zero), IsEmpty());
      EXPECT_EQ(scheduler.report(victims.id, {task, task + 1}, Outcome::failed, zero), Outcome::preempted);
    }
    ASSERT_EQ(scheduler.place(buffer, zero).size(), 1U);
    EXPECT_EQ(buffer[0].job, urgent);
  }
}

}  // namespace
}  // namespace drover::testing
