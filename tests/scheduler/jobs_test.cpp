// Jobs on a Scheduler: order, limits, dependencies, cancel, resume and what is refused.
#include "scheduler/virtual_host.hpp"

namespace drover::testing {
namespace {

TEST(Order, FreeSlotsSplitByQuotaWeight) {
  VirtualHost host({.nodes = 7, .cores = 100});
  std::vector<JobId> jobs;
  for (const int weight : {1, 2, 4}) {
    host.scheduler.set_quota(std::to_string(weight), {.weight = weight});
    jobs.push_back(host.submit({.tasks = 1000, .quota = std::to_string(weight)}, 10s));
  }
  host.step();
  EXPECT_EQ(host.running(jobs[0]), 100U);
  EXPECT_EQ(host.running(jobs[1]), 200U);
  EXPECT_EQ(host.running(jobs[2]), 400U);
}

// The widths divide a node. Others leave gaps, which go to whoever fits them.
TEST(Order, WeightsHoldForWideAndUnequalTasks) {
  for (const auto& widths : {std::array{1, 4, 2}, std::array{8, 1, 4}}) {
    VirtualHost host({.nodes = 4, .cores = 8});
    const std::array lengths{7s, 20s, 11s};
    for (std::size_t i = 0; i < 3; ++i) {
      host.scheduler.set_quota(std::to_string(i), {.weight = 1 << i});
      host.submit({.tasks = 100'000, .quota = std::to_string(i)}, lengths.at(i),
                  {.request = {.slots = widths.at(i)}});
    }
    host.run(1500s);
    const std::vector<QuotaStatus> quotas = host.scheduler.quotas();
    EXPECT_NEAR(quotas[1].slot_time / quotas[0].slot_time, 2, 0.1);
    EXPECT_NEAR(quotas[2].slot_time / quotas[0].slot_time, 4, 0.2);
  }
}

TEST(Order, JobsOfOneQuotaShareEvenlyWhateverTheirTaskLengths) {
  VirtualHost host({.cores = 90});
  const std::array jobs{host.submit({.tasks = 100'000}, 100s), host.submit({.tasks = 100'000}, 1s),
                        host.submit({.tasks = 100'000}, 7s)};
  for (const Duration time : {0s, 50s, 120s}) {
    host.run(time);
    for (const JobId job : jobs) EXPECT_EQ(host.running(job), 30U);
  }
}

TEST(Order, AQuotaLimitsTasksWhateverTheirSize) {
  VirtualHost host({.nodes = 4, .cores = 8});
  host.scheduler.set_quota("lab", {.tasks = 3});
  const JobId wide = host.submit({.tasks = 2, .quota = "lab", .priority = 1}, 10s, {.request = {.nodes = 2}});
  host.scheduler.add_nodes(PoolId{0}, 1);
  const JobId narrow = host.submit({.tasks = 5, .quota = "lab"}, 10s);
  host.step();
  EXPECT_EQ(host.why(narrow), "4 tasks wait: quota lab holds 3 of 3 tasks");
  host.run();
  EXPECT_THAT(host.starts(wide), ElementsAre(0, 0));
  EXPECT_THAT(host.starts(narrow), ElementsAre(0, 10, 10, 10, 20));
}

TEST(Order, AJobOfParallelismOneRetriesBeforeItGoesOn) {
  VirtualHost host({.cores = 4});
  host.outcome_of = [](const LoggedAttempt& attempt) {
    return attempt.task == 0 && attempt.placement.attempt == 0 ? Outcome::failed : Outcome::succeeded;
  };
  host.submit({.tasks = 3, .parallelism = 1, .retries = 1}, 10s);
  host.run();
  std::vector<TaskIndex> order;
  for (const LoggedAttempt& attempt : host.log) order.push_back(attempt.task);
  EXPECT_THAT(order, ElementsAre(0, 0, 1, 2));
}

TEST(Order, DependentsCanRunAfterAFailureOrBeSkippedAfterASuccess) {
  VirtualHost host({.cores = 4});
  const JobId fails = host.submit({}, 10s, {.dependents = Dependents::run});
  const JobId succeeds = host.submit({}, 10s);
  const JobId cancelled = host.submit({}, 10s, {.dependents = Dependents::run});
  host.outcome_of = [&](const LoggedAttempt& attempt) {
    return attempt.placement.job == fails ? Outcome::failed : Outcome::succeeded;
  };
  std::vector<JobId> dependents;
  for (const JobId job : {fails, succeeds, cancelled})
    dependents.push_back(host.submit({.after = {job}}, 1s));
  host.scheduler.set_dependents(succeeds, Dependents::skip);
  host.scheduler.cancel(cancelled, host.now);
  host.run();
  EXPECT_EQ(host.scheduler.progress(dependents[0]).succeeded, 1U);
  EXPECT_EQ(host.scheduler.progress(dependents[1]).skipped, 1U);
  EXPECT_EQ(host.scheduler.progress(dependents[2]).skipped, 1U);
}

TEST(Order, WithoutFreeRerunsAPreemptionUsesUpARetry) {
  VirtualHost host({.cores = 1});
  host.outcome_of = [](const LoggedAttempt&) { return Outcome::preempted; };
  const JobId job = host.submit({.retries = 1}, 10s, {.free_reruns = false});
  host.run(1h);
  EXPECT_EQ(host.log.size(), 2U);
  EXPECT_EQ(host.scheduler.progress(job).failed, 1U);
}

TEST(Order, UrgentTasksPreemptForRoomInTheirQuota) {
  for (const int width : {1, 2}) {
    VirtualHost host({.cores = 16});
    host.scheduler.set_quota("lab", {.slots = 6});
    const JobId outside = host.submit({.tasks = 10}, 1h, {.preemptible = true});
    const JobId lesser = host.submit({.tasks = 6, .quota = "lab"}, 1h, {.preemptible = true});
    host.run(5s);
    const JobId urgent =
        host.submit({.tasks = 2, .quota = "lab", .priority = 1}, 10s, {.request = {.slots = width}});
    host.run();
    EXPECT_THAT(host.starts(urgent), ElementsAre(5, 5));
    EXPECT_EQ(host.attempts(lesser).size(), 6 + 2 * width);
    EXPECT_EQ(host.attempts(outside).size(), 10U);
  }
}

TEST(Order, NothingIsPreemptedForAQuotaIfNoNodeWouldHaveRoom) {
  VirtualHost host({.cores = 16, .resources = {{"gpu", 1}}});
  host.scheduler.set_quota("lab", {.slots = 2});
  const JobOptions on_gpu{.request = {.resources = {{"gpu", 1}}}};
  host.submit({}, 1h, on_gpu);
  const JobId lesser = host.submit({.tasks = 2, .quota = "lab"}, 60s, {.preemptible = true});
  host.run(5s);
  host.submit({.quota = "lab", .priority = 1}, 10s, on_gpu);
  host.run();
  EXPECT_THAT(host.starts(lesser), ElementsAre(0, 0));
}

TEST(Order, AnUrgentTaskPreemptsForItsQuotaOnceANodeHasRoom) {
  VirtualHost host({.cores = 16, .resources = {{"gpu", 1}}});
  host.scheduler.set_quota("lab", {.slots = 2});
  const JobOptions on_gpu{.request = {.resources = {{"gpu", 1}}}};
  host.submit({}, 30s, on_gpu);
  host.submit({.tasks = 2, .quota = "lab"}, 1h, {.preemptible = true});
  host.run(5s);
  const JobId urgent = host.submit({.quota = "lab", .priority = 1}, 10s, on_gpu);
  host.run();
  EXPECT_THAT(host.starts(urgent), ElementsAre(30));
}

TEST(Order, ADeepBacklogOfUnlikeJobsBackfillsRoundAnotherQuotasReservation) {
  VirtualHost host({.cores = 4});
  host.scheduler.set_quota("lab", {});
  host.submit({}, 100s, {.request = {.slots = 2}, .estimate = 100s});
  host.step();
  const JobId wide = host.submit({.quota = "lab", .priority = 1}, 10s, {.request = {.slots = 4}});
  for (int job = 1; job <= 60; ++job) host.submit({}, 1s, {.request = {.slots = 2}, .estimate = job * 1s});
  host.run(99s);
  EXPECT_GE(host.scheduler.progress().succeeded, 40U);
  host.run();
  EXPECT_THAT(host.starts(wide), ElementsAre(100));
  EXPECT_TRUE(host.scheduler.all_finished());
}

TEST(Order, AWideTaskHoldsItsPlaceInAQuotaOfTasks) {
  VirtualHost host({.name = "big", .cores = 4});
  host.scheduler.add_pool({.name = "small"});
  host.scheduler.set_quota("lab", {.tasks = 1});
  host.submit({}, 10s, {.request = {.pool = "big"}});
  host.step();
  const JobId wide = host.submit({.quota = "lab", .priority = 1}, 10s, {.request = {.slots = 4}});
  host.submit({.tasks = 100, .quota = "lab"}, 7s, {.request = {.pool = "small"}});
  host.run();
  EXPECT_THAT(host.starts(wide), ElementsAre(10));
}

TEST(Order, ASmallJobIsNotStuckBehindAHugeOne) {
  VirtualHost host({.cores = 1});
  host.submit({.tasks = 1'000'000'000}, 1s);
  host.run(5s);
  const JobId small = host.submit({.tasks = 3}, 1s);
  host.run(20s);
  EXPECT_THAT(host.starts(small), ElementsAre(::testing::Le(7), ::testing::Le(9), ::testing::Le(11)));
}

TEST(Order, PriorityCanBeChangedWhileRunning) {
  VirtualHost host({.cores = 2});
  const JobId first = host.submit({.tasks = 4, .priority = 1}, 10s);
  const JobId second = host.submit({.tasks = 2}, 10s);
  host.step();
  host.scheduler.set_priority(second, 2);
  host.run();
  EXPECT_THAT(host.starts(first), ElementsAre(0, 0, 20, 20));
  EXPECT_THAT(host.starts(second), ElementsAre(10, 10));
}

TEST(Order, UnderFcfsNothingPassesAJobThatDoesNotFit) {
  VirtualHost host({.nodes = 4}, {.policy = Policy::fcfs});
  const JobId first = host.submit({.tasks = 3}, 10s);
  const JobId wide = host.submit({.name = "wide"}, 10s, {.request = {.slots = 4, .span = true}});
  const JobId last = host.submit({.priority = 9}, 1s, {.estimate = 1s});
  host.step();
  EXPECT_EQ(host.why(last), "1 task waits: the policy is fcfs, and wide is first in line");
  host.run();
  EXPECT_THAT(host.starts(first), ElementsAre(0, 0, 0));
  EXPECT_THAT(host.starts(wide), ElementsAre(10));
  EXPECT_THAT(host.starts(last), ElementsAre(20));
}

TEST(Limits, AJobAtItsQuotaHidesNoOther) {
  VirtualHost host({.cores = 8});
  host.scheduler.set_quota("a", {.slots = 2});
  const JobId blocked = host.submit({.tasks = 1'000'000, .quota = "a", .priority = 5}, 10s);
  host.step();
  const JobId other = host.submit({}, 10s);
  host.step();
  EXPECT_EQ(host.running(blocked), 2U);
  EXPECT_EQ(host.running(other), 1U);
}

TEST(Limits, ParallelismHoldsAsThePoolGrows) {
  VirtualHost host({.cores = 1});
  std::vector<JobId> jobs(30);
  for (JobId& job : jobs) job = host.submit({.tasks = 20, .parallelism = 2}, 1s);
  host.run(3s);
  host.scheduler.add_nodes(PoolId{0}, 63);
  host.scheduler.set_parallelism(jobs[0], 3);
  host.run(5s);
  for (const JobId job : jobs) EXPECT_EQ(host.running(job), job == jobs[0] ? 3U : 2U);
}

TEST(Limits, QuotasLimitMemoryAndResources) {
  VirtualHost host({.nodes = 4, .cores = 8, .memory = 64 * gibibyte, .resources = {{"gpu", 4}}});
  host.scheduler.set_quota("lab", {.memory = 20 * gibibyte});
  host.scheduler.set_quota("ml", {.resources = {{"gpu", 3}}});
  const JobId big =
      host.submit({.name = "big", .tasks = 9, .quota = "lab"}, 10s, {.request = {.memory = 6 * gibibyte}});
  const JobId train = host.submit({.name = "train", .tasks = 9, .quota = "ml"}, 10s,
                                  {.request = {.resources = {{"gpu", 1}}}});
  host.step();
  EXPECT_EQ(host.why(big),
            "6 tasks wait: quota lab holds 18 GiB of 20 GiB of memory (big 18 GiB), and a task needs 6 GiB");
  EXPECT_EQ(host.why(train), "6 tasks wait: quota ml holds 3 of 3 gpu (train 3)");
}

TEST(Limits, WhatWasGrantedIsReturnedThoughTheQuotaAndPoolShrank) {
  VirtualHost host({.cores = 4, .memory = 8 * gibibyte});
  host.scheduler.set_quota("lab", {.slots = 4});
  const JobId job =
      host.submit({.tasks = 3, .quota = "lab"}, 10s, {.request = {.slots = 2, .memory = gibibyte}});
  host.step();
  host.scheduler.set_quota("lab", {.slots = 0, .memory = 0});
  host.scheduler.drain_node(NodeId{0});
  host.run();
  EXPECT_TRUE(host.scheduler.stuck());
  EXPECT_EQ(host.scheduler.quotas()[0].held_slots + host.scheduler.quotas()[0].held_memory, 0U);
  host.scheduler.set_quota("lab", {.slots = 4});
  host.scheduler.restore_node(NodeId{0});
  EXPECT_FALSE(host.scheduler.stuck());
  host.run();
  EXPECT_EQ(host.scheduler.state(job), JobState::succeeded);
}

TEST(Limits, FailedJobsMakeWayUnderTheLimitOnActiveJobs) {
  VirtualHost host({.cores = 8}, {.active_jobs = 2});
  host.outcome_of = [](const LoggedAttempt&) { return Outcome::failed; };
  JobId last{};
  for (const char* name : {"a", "b", "c", "d", "e"}) last = host.submit({.name = name}, 10s);
  host.step();
  EXPECT_EQ(host.why(last), "1 task waits: 2 of 2 allowed jobs are active (a, b)");
  host.run();
  EXPECT_EQ(host.scheduler.progress().failed, 5U);
  EXPECT_THAT(host.starts(last), ElementsAre(20));
}

TEST(Dependencies, AnEmptyJobEndsAtOnceUnlessItIsOpen) {
  VirtualHost host({});
  const JobId empty = host.submit({.tasks = 0}, 1s);
  const JobId open = host.submit({.tasks = 0, .after = {empty}}, 1s, {.open = true});
  const JobId last = host.submit({.after = {open}}, 1s);
  EXPECT_EQ(host.scheduler.state(empty), JobState::succeeded);
  host.run(5s);
  EXPECT_EQ(host.scheduler.why(open).cause, WaitCause::open);
  EXPECT_EQ(host.scheduler.add_tasks(open, 2, host.now), (IndexRange{0, 2}));
  host.scheduler.close(open, host.now);
  EXPECT_THROW(host.scheduler.add_tasks(open, 1, host.now), Misuse);
  host.run();
  EXPECT_THAT(host.starts(last), ElementsAre(7));
  EXPECT_EQ(host.attempts(last)[0].placement.ready, zero + 7s);
}

TEST(Dependencies, AFailureSkipsALongChainWithoutRecursion) {
  Scheduler scheduler;
  scheduler.add_pool({});
  const JobId root = scheduler.submit({}, zero);
  JobId last = root;
  for (int link = 0; link < 50'000; ++link) {
    last = scheduler.submit({.after = {last}}, zero);
    last = scheduler.submit({.after_each = {last}}, zero);
  }
  std::array<Placement, 2> buffer;
  ASSERT_EQ(scheduler.place(buffer, zero).size(), 1U);
  scheduler.report(buffer[0].id, buffer[0].tasks, Outcome::failed, zero);
  EXPECT_EQ(scheduler.progress().skipped, 100'000U);
  EXPECT_TRUE(scheduler.all_finished());
}

TEST(Dependencies, AfterEachGoesIndexByIndexEvenIfSubmittedLate) {
  VirtualHost host({.cores = 8});
  host.outcome_of = [](const LoggedAttempt& a) { return a.task == 1 ? Outcome::failed : Outcome::succeeded; };
  const JobId first = host.submit({.name = "first", .tasks = 4, .parallelism = 1}, 10s);
  const JobId second = host.submit({.tasks = 4, .after_each = {first}}, 1s);
  host.run(25s);
  const JobId late = host.submit({.tasks = 4, .after_each = {first, second}}, 1s);
  EXPECT_EQ(host.why(second), "2 tasks wait: each comes after its task of first");
  host.run();
  EXPECT_THAT(host.starts(second), ElementsAre(10, 30, 40));
  EXPECT_THAT(host.starts(late), ElementsAre(25, 31, 41));
  EXPECT_EQ(host.scheduler.progress(late).skipped, 1U);
}

TEST(Control, APausedJobStartsNothing) {
  VirtualHost host({});
  const JobId job = host.submit({.tasks = 2}, 10s);
  host.step();
  host.scheduler.pause(job);
  host.run(30s);
  EXPECT_EQ(host.why(job), "1 task waits: the job is paused");
  EXPECT_TRUE(host.scheduler.stuck());
  host.scheduler.resume(job);
  host.run();
  EXPECT_THAT(host.starts(job), ElementsAre(0, 30));
}

TEST(Control, CancelReachesRunningQueuedAndBackingOffTasks) {
  VirtualHost host({});
  host.outcome_of = [](const LoggedAttempt&) { return Outcome::failed; };
  const JobId job = host.submit({.tasks = 3, .retries = 5, .backoff = {.initial = 1h}}, 10s);
  const JobId next = host.submit({.after = {job}}, 10s);
  host.run(15s);
  host.scheduler.cancel(job, host.now);
  host.scheduler.cancel(job, host.now);
  host.step();
  EXPECT_EQ(host.scheduler.progress(job).cancelled, 3U);
  EXPECT_EQ(host.scheduler.state(next), JobState::skipped);
  EXPECT_EQ(host.events_of(SchedulerEvent::Kind::job_finished).size(), 2U);
  EXPECT_FALSE(host.scheduler.next_deadline());
}

TEST(Control, AResumedJobKeepsItsResultsAndCounters) {
  VirtualHost host({.cores = 8});
  host.outcome_of = [](const LoggedAttempt& a) { return a.task == 4 ? Outcome::failed : Outcome::succeeded; };
  const JobId job =
      host.submit({.tasks = 6, .retries = 2}, 1s,
                  {.history = {{.tasks = {4, 5}, .state = TaskState::running, .attempts = 3, .failures = 2},
                               {.tasks = {0, 3}},
                               {.tasks = {3, 4}, .state = TaskState::failed}}});
  const JobId next = host.submit({.tasks = 6, .after_each = {job}}, 1s, {.history = {{.tasks = {0, 2}}}});
  host.run();
  ASSERT_EQ(host.attempts(job).size(), 2U);
  EXPECT_EQ(host.attempts(job)[0].placement.attempt, 3U);
  EXPECT_EQ(host.scheduler.progress(job).failed, 2U);
  EXPECT_EQ(host.attempts(next).size(), 2U);
  EXPECT_EQ(host.scheduler.progress(next).succeeded, 4U);
}

TEST(Control, ForgottenJobsStillCountAndLeaveOtherIdsAlone) {
  VirtualHost host({.cores = 2});
  const JobId lasting = host.submit({.name = "lasting"}, 1h);
  for (int round = 1; round <= 20; ++round) {
    const JobId job = host.submit({.name = "brief"}, 1s);
    EXPECT_THROW(host.scheduler.forget(job), Misuse);
    host.run(round * 1s);
    host.scheduler.forget(job);
    EXPECT_THAT(refusal([&] { std::ignore = host.scheduler.state(job); }), HasSubstr("forgotten"));
  }
  EXPECT_EQ(host.scheduler.status(lasting).name, "lasting");
  EXPECT_EQ(host.scheduler.progress().succeeded, 20U);
  EXPECT_EQ(host.scheduler.list_jobs().matches, 1U);
}

TEST(Refusals, NameTheJobAndTheCause) {
  VirtualHost host({.name = "small", .nodes = 2, .cores = 4, .memory = 8 * gibibyte});
  host.scheduler.set_quota("lab", {.slots = 2});
  host.scheduler.set_quota("lab/a", {});
  const auto refused = [&](Scheduler::JobSpec spec, const JobOptions& options = {}) {
    spec.name = "x";
    return refusal([&] { host.submit(spec, 1s, options); });
  };
  EXPECT_EQ(refused({.quota = "lba"}), "job 'x': there is no quota 'lba'");
  EXPECT_EQ(refused({.quota = "lab/a"}, {.request = {.slots = 3}}),
            "job 'x': a task needs 3 slots, but quota lab allows 2 slots");
  EXPECT_EQ(refused({}, {.request = {.cores = 8}}),
            "job 'x': a task needs 8 cores, but pool small has nodes of only 4 cores; "
            "with 'span: true' a task may use several nodes");
  EXPECT_THAT(refused({}, {.request = {.memory = 9 * gibibyte}}),
              HasSubstr("nodes with only 8 GiB of memory"));
  EXPECT_THAT(refused({}, {.request = {.labels = {"rdma"}}}), HasSubstr("lacking label rdma"));
  EXPECT_THAT(refused({}, {.request = {.resources = {{"gpu", 1}}}}),
              HasSubstr("no pool has the resource 'gpu'"));
  EXPECT_THAT(refused({}, {.request = {.pool = "big"}}), HasSubstr("no pool 'big'"));
  EXPECT_THAT(refused({}, {.request = {.slots = 1, .cores = 1}}), HasSubstr("only one of"));
  EXPECT_THAT(refused({}, {.request = {.cores = {3, 2}}}), HasSubstr("min is 3 and max is 2"));
  EXPECT_THAT(refused({.after = {JobId{7}}}), HasSubstr("job 7, which was never submitted"));
  EXPECT_THAT(refused({}, {.history = {{.tasks = {0, 2}}}}), HasSubstr("history"));
  EXPECT_THAT(refusal([&] { host.scheduler.check_fits_now("x", {.nodes = 3}); }), HasSubstr("has 2 nodes"));
  EXPECT_THAT(refusal([&] { host.scheduler.add_pool({.cores = 3, .sockets = 2}); }), HasSubstr("divided"));
  EXPECT_EQ(host.scheduler.list_jobs().matches, 0U);
}

}  // namespace
}  // namespace drover::testing
