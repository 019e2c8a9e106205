// Changing a job that has been submitted: cancel, pause, priority and parallelism.
#include <memory>

#include "dispatch/support.hpp"

namespace drover::test {
namespace {

class Control : public testing::TestWithParam<Form> {
 protected:
  Control() { dispatcher.set_quota("one", {.slots = 1}); }

  template <class Body>
  Job submit(const JobSpec& spec, Body body) {
    return submit_as(GetParam(), dispatcher, spec, body);
  }

  /// A job of one task at a time that calls `act(job)` in the middle of a batch, as its 5000th task.
  template <class Act>
  Job act_midway(Act act) {
    const Job gate = dispatcher.open();
    midway_ = submit({.tasks = 10'000, .quota = "one", .after = {gate}}, [this, act](TaskIndex, Task) {
      if (++ran == 5000) act(midway_);
    });
    gate.close();
    return midway_;
  }

  /// Cancels twice, and checks that the job ends once and holds nothing afterwards.
  Ended cancel(const Job& job) {
    std::atomic<int> callbacks = 0;
    job.on_done([&](const JobResult&) { ++callbacks; });
    job.cancel();
    job.cancel();
    const Ended result = finish(job);
    EXPECT_EQ(callbacks, 1);
    return result;
  }

  void TearDown() override {
    expect_room_for(dispatcher, 1, "one");
    expect_room_for(dispatcher, dispatcher.slots());
  }

  std::atomic<TaskCount> ran = 0;
  Dispatcher dispatcher{{.slots = 2}};

 private:
  Job midway_;
};
INSTANTIATE_TEST_SUITE_P(, Control, every_form(), testing::PrintToStringParamName());

TEST_P(Control, CancelEndsAQueuedJobAtOnceWhateverItWaitsFor) {
  const Job gate = dispatcher.open();
  const Blocker quota(dispatcher, {.quota = "one"});
  const Blocker last_slot(dispatcher);
  for (const JobSpec& spec :
       {JobSpec{.tasks = 9}, {.tasks = 9, .quota = "one"}, {.tasks = 9, .after = {gate}}}) {
    const Job job = submit(spec, [](TaskIndex, Task) { never_run(); });
    EXPECT_EQ(cancel(job), Ended{.cancelled = 9});
    EXPECT_EQ(job.state(), JobState::cancelled);
  }
}

TEST_P(Control, CancelTellsRunningTasksWhichThenAreNeitherSuccessesNorRetried) {
  Latch started(2);
  const Job job = submit({.tasks = 9, .retries = 5}, [&](TaskIndex index, Task task) {
    ++ran;
    EXPECT_FALSE(task.stop_requested());
    started.arrive();
    until_stopped(task);
    if (index % 2 == 0) failing();
  });
  started.wait();
  EXPECT_EQ(cancel(job), Ended{.cancelled = 9});
  EXPECT_EQ(ran, 2U);
}

TEST_P(Control, CancelStartsNoFurtherTaskOfABatch) {
  const Job job = act_midway([](const Job& own) { own.cancel(); });
  EXPECT_EQ(finish(job), (Ended{.succeeded = 5000, .cancelled = 5000}));
  EXPECT_EQ(ran, 5000U);
}

// The delay sweeps the cancel across the wake-up, the grant, the steals, the retries and the end.
TEST_P(Control, CancelAtAnyMomentAccountsForEveryTask) {
  for (std::size_t round = 0; round < scaled(1500) && !HasFailure(); ++round) {
    ran = 0;
    const JobSpec spec{
        .tasks = 50, .quota = round % 2 == 0 ? "one" : "", .retries = 1, .backoff = {round % 3 * 5us}};
    const Job job = submit(spec, [&](TaskIndex index, Task task) {
      if (index == 25 && task.attempt() == 0) failing();
      ++ran;
    });
    work_for(round % 150 * 500ns);
    const Ended result = cancel(job);
    EXPECT_EQ(result, (Ended{.succeeded = ran, .cancelled = 50 - ran}));
  }
}

TEST_P(Control, ChangesNothingOnceAJobHasEnded) {
  const Job job = submit({.tasks = 3}, [](TaskIndex, Task) {});
  finish(job);
  job.pause();
  job.set_priority(1);
  job.set_parallelism(1);
  EXPECT_EQ(cancel(job), Ended{.succeeded = 3});
  EXPECT_EQ(job.state(), JobState::succeeded);
}

TEST_P(Control, PauseStopsABatchAndFreesTheQuotaUntilResume) {
  const Job job = act_midway([](const Job& own) { own.pause(); });
  EXPECT_TRUE(eventually([&] { return job.progress().succeeded >= 5000; }));
  expect_room_for(dispatcher, 1, "one");
  EXPECT_FALSE(job.wait_for(a_while));
  EXPECT_EQ(job.state(), JobState::paused);
  EXPECT_EQ(job.why().text(), "5000 tasks wait: the job is paused");
  job.resume();
  EXPECT_EQ(finish(job), Ended{.succeeded = 10'000});
  EXPECT_EQ(ran, 10'000U);
}

TEST_P(Control, AnUrgentJobWaitsOnlyForTheTaskThatIsRunning) {
  TaskCount ran_before_urgent = 0;
  act_midway([&](const Job&) {
    const auto note = [&] { ran_before_urgent = ran; };
    on_threads(1, [&](unsigned) { dispatcher.submit({.quota = "one", .priority = 1}, note); });
  });
  dispatcher.wait();
  EXPECT_EQ(ran_before_urgent, 5000U);
}

TEST_P(Control, ARunningJobThatIsDemotedGivesWayAfterItsTask) {
  TaskCount ran_before_other = 0;
  act_midway([&](const Job& own) {
    dispatcher.submit({.quota = "one", .priority = -1}, [&] { ran_before_other = ran; });
    own.set_priority(-2);
  });
  dispatcher.wait();
  EXPECT_EQ(ran_before_other, 5000U);
}

TEST_P(Control, HigherPrioritiesGoFirstAsTheyStandNow) {
  dispatcher.set_slots(1);
  std::string order;
  const auto submit_letter = [&](char letter, Priority priority) {
    return submit({.tasks = 2, .priority = priority}, [&order, letter](TaskIndex, Task) { order += letter; });
  };
  {
    const Blocker only_slot(dispatcher);
    submit_letter('d', -1);
    submit_letter('a', -5).set_priority(9);
    submit_letter('c', 0);
    submit_letter('e', 7).set_priority(-9);
    submit_letter('b', 3);
  }
  dispatcher.wait();
  EXPECT_EQ(order, "aabbccddee");
}

TEST_P(Control, RaisedParallelismTakesEffectAtOnce) {
  Latch first_started;
  Latch both(2);
  const Job job = submit({.tasks = 2, .parallelism = 1}, [&](TaskIndex, Task) {
    first_started.arrive();
    both.arrive_and_wait();
  });
  first_started.wait();
  EXPECT_FALSE(job.wait_for(a_while));
  job.set_parallelism(2);
  EXPECT_EQ(finish(job), Ended{.succeeded = 2});
}

enum class Lowered : std::uint8_t { parallelism, quota, slots };

TEST_P(Control, ALoweredLimitLetsRunningTasksFinishAndThenHolds) {
  for (const Lowered limit : {Lowered::parallelism, Lowered::quota, Lowered::slots}) {
    dispatcher.set_slots(6);
    dispatcher.set_quota("lab/alice", {});
    dispatcher.set_quota("lab", {});
    Latch started(6);
    Latch lowered;
    Gauge later;
    ran = 0;
    const Job job = submit({.tasks = 60, .quota = "lab/alice"}, [&](TaskIndex, Task) {
      if (++ran > 6) return later.visit();
      started.arrive();
      lowered.wait();
    });
    started.wait();
    if (limit == Lowered::parallelism) job.set_parallelism(2);
    if (limit == Lowered::quota) dispatcher.set_quota("lab", {.slots = 2});
    if (limit == Lowered::slots) dispatcher.set_slots(2);
    lowered.arrive();
    EXPECT_EQ(finish(job), Ended{.succeeded = 60});
    EXPECT_LE(later.peak(), 2U) << static_cast<int>(limit);
  }
}

// The clean-up stops in the middle until the other job has got on, which it can't if that holds a lock.
TEST(Cancel, OfMillionsOfClosuresHoldsUpNoOtherJob) {
  constexpr TaskCount closures = scaled(5'000'000);
  Dispatcher dispatcher({.slots = 2});
  const Job timed = dispatcher.submit({.tasks = most_tasks_in_a_job, .parallelism = 1, .timeout = 1s},
                                      [] { std::this_thread::sleep_for(50us); });
  bool others_got_on = false;
  std::shared_ptr<void> slow_to_free(nullptr, [&](void*) {
    on_threads(1, [&](unsigned) {
      const TaskCount before = timed.progress().succeeded;
      expect_room_for(dispatcher, 1);
      others_got_on = eventually([&] { return dispatcher.snapshot().tasks.succeeded > before + 20; });
    });
  });
  const Job huge = dispatcher.open();
  huge.pause();
  for (TaskCount added = 1; added < closures; ++added) huge.add(never_run);
  huge.add([token = std::move(slow_to_free)] {});
  huge.cancel();
  EXPECT_EQ(finish(huge), Ended{.cancelled = closures});
  EXPECT_TRUE(others_got_on);
  timed.cancel();
  EXPECT_EQ(finish(timed).failed, 0U);
}

}  // namespace
}  // namespace drover::test
