// Sleeping and waking: no work is left behind, waits nest, a wait that could never end is an error,
// and back-pressure makes submitters wait.
#include <array>
#include <memory>

#include "dispatch/support.hpp"

namespace drover::test {
namespace {

TEST(WakeUp, EveryRoundOfSubmitAndWaitEnds) {
  constexpr TaskCount rounds = scaled(100'000);
  Dispatcher dispatcher({.slots = 4});
  TaskCount ran = 0;
  for (TaskCount round = 0; round < rounds; ++round) {
    const Job job = dispatcher.submit({}, [&] { ++ran; });
    // An untimed wait could rescue a lost task by running it, so one round in ten does without.
    ASSERT_EQ(round % 10 == 0 ? finish(job) : ended(job.wait()), Ended{.succeeded = 1});
  }
  EXPECT_EQ(ran, rounds);
}

// The delay sweeps the submission across the search, the announcement and the sleep of the free slot.
TEST(WakeUp, ReachesASlotThatIsJustParkingWhileTheOtherIsBlocked) {
  Dispatcher dispatcher({.slots = 2});
  const Blocker other_slot(dispatcher);
  const Job open = dispatcher.open();
  for (std::size_t round = 0; round < scaled(3000); ++round) {
    Latch ran;
    const auto body = [&] { ran.arrive(); };
    work_for(round % 300 * 400ns);
    round % 2 == 0 ? void(open.add(body)) : void(dispatcher.submit({}, body));
    ran.wait();
  }
  open.close();
  EXPECT_EQ(finish(open), Ended{.succeeded = scaled(3000) / 2});
}

TEST(WakeUp, ReachesAJobThatARunningTaskSubmitsAndThenBlocksOn) {
  Dispatcher dispatcher({.slots = 2});
  const Job parent = dispatcher.submit({.tasks = 200, .parallelism = 1}, [&] {
    Latch ran;
    dispatcher.submit({}, [&] { ran.arrive(); });
    ran.wait();
  });
  EXPECT_EQ(finish(parent), Ended{.succeeded = 200});
}

TEST(WakeUp, WorksOnOneCpuWhoeverWaitsAndIfNobodyDoes) {
  const OneCpu pin;
  Dispatcher dispatcher;
  EXPECT_EQ(dispatcher.slots(), 1U);
  Job job;
  on_threads(1, [&](unsigned) { job = dispatcher.submit({.tasks = 100}, nothing); });
  EXPECT_EQ(ended(job.wait()), Ended{.succeeded = 100});

  std::atomic<bool> ran = false;
  dispatcher.submit({}, [&] { ran = true; });
  EXPECT_TRUE(eventually([&] { return ran.load(); }));
}

TEST(WakeUp, RunsMoreSlotsThanCpusAtOnce) {
  const OneCpu pin;
  Dispatcher dispatcher({.slots = 8});
  for (const Form form : {Form::array, Form::open, Form::graph}) {
    Latch all(8);
    const Job job =
        submit_as(form, dispatcher, {.tasks = 8}, [&](TaskIndex, Task) { all.arrive_and_wait(); });
    EXPECT_EQ(finish(job), Ended{.succeeded = 8});
  }
  Latch all(8);
  for (int job = 0; job < 8; ++job) dispatcher.submit({}, [&] { all.arrive_and_wait(); });
  EXPECT_TRUE(dispatcher.wait().ok());
}

TEST(TimedWait, RunsOutNoSoonerThanItsLimit) {
  Dispatcher dispatcher({.slots = 1});
  Blocker blocker(dispatcher);
  const Job& job = blocker.job();
  const Clock::time_point start = Clock::now();
  EXPECT_FALSE(job.wait_for(5ms));
  EXPECT_FALSE(dispatcher.wait_for(5ms));
  EXPECT_GE(Clock::now() - start, 10ms);
  EXPECT_FALSE(job.wait_until(start + 20ms));
  EXPECT_GE(Clock::now() - start, 20ms);
  for (const Duration past : {Duration::zero(), Duration(-1s), Duration::min()}) {
    EXPECT_FALSE(job.wait_for(past) || dispatcher.wait_for(past));
  }
  EXPECT_FALSE(job.wait_until(Clock::time_point::min()));

  blocker.release();
  EXPECT_TRUE(job.wait_until(Clock::time_point::max()));
  EXPECT_TRUE(job.wait_for(0s) && dispatcher.wait_for(0s));
}

TEST(TimedWait, RunsNoTasksHoweverLongItsLimit) {
  Dispatcher dispatcher({.slots = 2});
  const auto elsewhere = [waiter = std::this_thread::get_id()] {
    EXPECT_NE(std::this_thread::get_id(), waiter);
  };
  for (int round = 0; round < 20; ++round) {
    std::this_thread::sleep_for(200us);
    const Job job = dispatcher.submit({}, elsewhere);
    EXPECT_TRUE(round % 2 == 0 ? job.wait_for(forever) : dispatcher.wait_for(forever));
  }
}

TEST(Wait, RunsOnlyTheJobThatItWaitsFor) {
  Dispatcher dispatcher({.slots = 1});
  const auto elsewhere = [waiter = std::this_thread::get_id()] {
    EXPECT_NE(std::this_thread::get_id(), waiter);
  };
  for (int round = 0; round < 50; ++round) {
    std::this_thread::sleep_for(200us);
    if (round % 2 == 0) dispatcher.submit({}, elsewhere);
    const Job awaited = dispatcher.submit({}, nothing);
    const Job other = dispatcher.submit({}, elsewhere);
    EXPECT_TRUE(awaited.wait().ok());
    finish(other);
  }
}

TEST(Wait, WakesEveryThreadThatWaits) {
  Dispatcher dispatcher({.slots = 1});
  const Job job = dispatcher.submit({}, [] { std::this_thread::sleep_for(a_while); });
  on_threads(8, [&](unsigned thread) {
    EXPECT_EQ(ended(thread % 2 == 0 ? job.wait() : dispatcher.wait()), Ended{.succeeded = 1});
  });
}

TEST(Wait, ForAllCoversJobsThatJobsSubmit) {
  Dispatcher dispatcher({.slots = 4});
  const std::function<void(int)> relay = [&](int left) {
    if (left != 0) dispatcher.submit({.priority = left % 3}, [&relay, left] { relay(left - 1); });
  };
  relay(2000);
  EXPECT_EQ(ended(dispatcher.wait()), Ended{.succeeded = 2000});
}

int nest(Dispatcher& dispatcher, int depth, const std::vector<std::string>& quotas) {
  if (depth == 0) return 0;
  const std::string& quota = quotas[static_cast<std::size_t>(depth) % quotas.size()];
  return dispatcher.async({.quota = quota}, [&] { return nest(dispatcher, depth - 1, quotas); }).get() + 1;
}

TEST(NestedWait, EndsOnOneSlotAtAQuotaOfOneHoweverDeep) {
  Dispatcher dispatcher({.slots = 1});
  dispatcher.set_quota("one", {.slots = 1});
  dispatcher.set_quota("one/inner", {.slots = 1});
  constexpr int depth = scaled(20'000);
  EXPECT_EQ(nest(dispatcher, depth, {"one"}), depth);
  EXPECT_EQ(nest(dispatcher, 600, {"one", "one/inner", ""}), 600);
  expect_room_for(dispatcher, 1, "one/inner");
}

TEST(NestedWait, LendsItsSlotAndQuotaToOtherJobsAndTakesThemBack) {
  for (const bool timed : {false, true}) {
    Dispatcher dispatcher({.slots = 1});
    dispatcher.set_quota("one", {.slots = 1});
    const Job awaited = dispatcher.open();
    Gauge held;
    Latch waiting(5);
    const Job parents = dispatcher.submit({.tasks = 5, .quota = "one"}, [&] {
      waiting.arrive();
      EXPECT_TRUE(timed ? awaited.wait_for(hang_limit).has_value() : awaited.wait().ok());
      held.visit(1ms);
    });
    waiting.wait();
    expect_room_for(dispatcher, 1, "one");
    awaited.close();
    EXPECT_EQ(finish(parents), Ended{.succeeded = 5});
    EXPECT_EQ(held.peak(), 1U);
  }
}

// If the waiter ran the other task on its own stack, neither could go on.
TEST(NestedWait, DoesNotRunAnUnrelatedTaskThatNeedsTheWaiter) {
  Dispatcher dispatcher({.slots = 1});
  const Job gate = dispatcher.open();
  Job parent;
  parent = dispatcher.submit({.after = {gate}}, [&] {
    const Job child = dispatcher.submit({}, nothing);
    dispatcher.submit({}, [&] { EXPECT_TRUE(parent.wait().ok()); });
    EXPECT_TRUE(child.wait().ok());
  });
  gate.close();
  EXPECT_EQ(ended(dispatcher.wait()), Ended{.succeeded = 3});
}

TEST(NestedWait, CrossesBetweenDispatchers) {
  Dispatcher first({.slots = 1});
  Dispatcher second({.slots = 1});
  const auto back_in_first = [&] { return first.async({}, [] { return 7; }).get(); };
  EXPECT_EQ(first.async({}, [&] { return second.async({}, back_in_first).get(); }).get(), 7);
}

class WaitCycle : public testing::Test {
 protected:
  static bool is_refused(const Job& awaited) {
    return throws<Misuse>("can't finish until the caller returns", [&] { return awaited.wait(); });
  }
  Dispatcher dispatcher{{.slots = 2}};
  const Job gate = dispatcher.open();
};

TEST_F(WaitCycle, OfATaskWithItsOwnJobIsAnErrorUnlessTimed) {
  Job own;
  own = dispatcher.submit({.after = {gate}}, [&] {
    EXPECT_TRUE(is_refused(own));
    EXPECT_FALSE(own.wait_for(1ms));
  });
  gate.close();
  EXPECT_EQ(finish(own), Ended{.succeeded = 1});
}

TEST_F(WaitCycle, ThroughAfterOrAChildIsAnError) {
  Job own;
  own = dispatcher.submit({.after = {gate}}, [&] {
    const Job next = dispatcher.submit({.after_each = {own}}, nothing);
    EXPECT_TRUE(is_refused(dispatcher.submit({.after = {next}}, nothing)));
    dispatcher.async({}, [&] { EXPECT_TRUE(is_refused(own)); }).job().wait().rethrow();
  });
  gate.close();
  EXPECT_EQ(ended(dispatcher.wait()), Ended{.succeeded = 4});
}

TEST_F(WaitCycle, RoundARingOfJobsIsAnErrorForSomeAndEndsForAll) {
  for (std::size_t round = 0; round < 60; ++round) {
    std::vector<Job> ring(2 + round % 3);
    const Job start = dispatcher.open();
    std::atomic<std::size_t> refused = 0;
    for (std::size_t place = 0; place < ring.size(); ++place) {
      ring[place] = dispatcher.submit({.after = {start}}, [&, place] {
        if (is_refused(ring[(place + 1) % ring.size()])) ++refused;
      });
    }
    start.close();
    for (const Job& job : ring) EXPECT_EQ(finish(job), Ended{.succeeded = 1});
    EXPECT_EQ(refused, 1U);
  }
}

TEST_F(WaitCycle, OfATaskOrCallbackWithTheWholeDispatcherIsAnError) {
  const auto try_all = [&] {
    EXPECT_TRUE(throws<Misuse>("Dispatcher::wait", [&] { dispatcher.wait(); }));
    EXPECT_TRUE(throws<Misuse>("Dispatcher::wait_for", [&] { return dispatcher.wait_for(1s); }));
    EXPECT_TRUE(throws<Misuse>("Dispatcher::shutdown", [&] { dispatcher.shutdown(); }));
  };
  gate.on_done([&](const JobResult&) { try_all(); });
  gate.close();
  EXPECT_EQ(finish(dispatcher.submit({}, try_all)), Ended{.succeeded = 1});
}

TEST(BackPressure, RefusesTriesAtTheBoundAndLeavesTheirBodiesAlone) {
  Dispatcher dispatcher({.slots = 1, .max_queued = 3});
  const Job open = dispatcher.open();
  auto body = [token = std::make_unique<int>()] { return token != nullptr; };
  Graph graph;
  graph.add(nothing);
  Blocker only_slot(dispatcher);
  const std::optional<Job> array = dispatcher.try_submit({.tasks = 1000}, never_run);
  ASSERT_TRUE(array);
  EXPECT_TRUE(open.try_add(nothing));

  // NOLINTBEGIN(bugprone-use-after-move): they must not have been moved
  EXPECT_FALSE(dispatcher.try_submit({}, std::move(body)));
  EXPECT_FALSE(open.try_add(std::move(body)));
  EXPECT_FALSE(dispatcher.try_submit({}, std::move(graph)));
  EXPECT_TRUE(body());
  array->cancel();
  EXPECT_TRUE(dispatcher.try_submit({}, std::move(graph)));
  // NOLINTEND(bugprone-use-after-move)

  only_slot.release();
  open.close();
  EXPECT_EQ(ended(dispatcher.wait()), (Ended{.succeeded = 3, .cancelled = 1000}));
}

TEST(BackPressure, KeepsManySubmittersWithinTheBound) {
  constexpr std::int64_t bound = 4;
  constexpr TaskCount each = scaled(2000);
  // Counted late and taken off early, so it never reads more than the Dispatcher holds.
  std::atomic<std::int64_t> unfinished = 0;
  Dispatcher dispatcher({.slots = 2, .max_queued = bound});
  const Job open = dispatcher.open();
  on_threads(4, [&](unsigned thread) {
    const auto body = [&] { --unfinished; };
    for (TaskCount sent = 0; sent < each; ++sent) {
      thread % 2 == 0 ? void(open.add(body)) : void(dispatcher.submit({}, body));
      ASSERT_LE(++unfinished, bound);
    }
  });
  open.close();
  EXPECT_EQ(ended(dispatcher.wait()), Ended{.succeeded = 4 * each});
}

TEST(BackPressure, NeverBlocksATask) {
  Dispatcher dispatcher({.slots = 1, .max_queued = 1});
  dispatcher.submit({}, [&] {
    EXPECT_FALSE(dispatcher.try_submit({}, never_run));
    EXPECT_TRUE(dispatcher.submit({}, nothing).wait().ok());
  });
  EXPECT_EQ(ended(dispatcher.wait()), Ended{.succeeded = 2});
}

TEST(BackPressure, ReleasesABlockedProducerWhenItsJobIsCancelled) {
  Dispatcher dispatcher({.slots = 1, .max_queued = 2});
  const Job open = dispatcher.open();
  const Blocker only_slot(dispatcher);
  open.add(never_run);
  std::atomic<bool> returned = false;
  const std::jthread producer([&] {
    EXPECT_FALSE(open.add(never_run));
    returned = true;
  });
  std::this_thread::sleep_for(a_while);
  EXPECT_FALSE(returned);
  open.cancel();
  EXPECT_TRUE(eventually([&] { return returned.load(); }));
}

TEST(NestedWait, ResumesUnderItsOwnQuotaThoughItsPriorityWasGivenUpMeanwhile) {
  Dispatcher dispatcher({.slots = 2});
  dispatcher.set_quota("own", {.slots = 1});
  dispatcher.set_quota("other", {});
  const Job gate = dispatcher.open();
  Latch waiting(1);
  std::string holder;
  const Job sleeper = dispatcher.submit({.name = "sleeper", .quota = "own", .priority = 5}, [&] {
    waiting.arrive();
    gate.wait().rethrow();
    holder = dispatcher.submit({.quota = "own"}, nothing).why().quota;
  });
  waiting.wait();
  sleeper.set_priority(6);
  for (Priority priority = 10; priority < 3000; ++priority) {
    finish(dispatcher.submit({.quota = "other", .priority = priority}, nothing));
  }
  gate.close();
  EXPECT_EQ(finish(sleeper), Ended{.succeeded = 1});
  EXPECT_EQ(holder, "own");
}

TEST(NestedWait, InACallbackSeesJobsThatTheSameFailureSkips) {
  Dispatcher dispatcher({.slots = 1});
  const Job root = dispatcher.open();
  const Job first = dispatcher.submit({.after = {root}}, never_run);
  const Job second = dispatcher.submit({.after = {root}}, never_run);
  const Job last = dispatcher.submit({.after = {second}}, never_run);
  Ended seen;
  first.on_done([&](const JobResult&) { seen = finish(last); });
  root.cancel();
  EXPECT_EQ(seen, Ended{.skipped = 1});
}

TEST(NestedWait, InACallbackForAnOpenJobIsEndedByADrain) {
  Dispatcher dispatcher({.slots = 1});
  const Job open = dispatcher.open();
  Latch attached(1);
  bool returned = false;
  dispatcher.submit({}, [&] { attached.wait(); }).on_done([&](const JobResult&) {
    returned = open.wait().ok();
  });
  attached.arrive();
  dispatcher.shutdown();
  EXPECT_TRUE(returned);
}

TEST(NestedWait, ForItsOwnJobInAStolenBranchOfAJoinIsAnError) {
  Dispatcher dispatcher({.slots = 2});
  Latch known(1);
  Latch stolen(1);
  Job parent;
  parent = dispatcher.submit({}, [&] {
    known.wait();
    dispatcher.join([&] { stolen.wait(); },
                    [&] {
                      stolen.arrive();
                      parent.wait().rethrow();
                    });
  });
  known.arrive();
  EXPECT_EQ(finish(parent), Ended{.failed = 1});
  EXPECT_THROW(parent.wait().rethrow(), Misuse);
}

TEST(BackPressure, RefusingAHugeClosureLeavesTheJobSound) {
  constexpr TaskCount tasks = 10'000;
  Dispatcher dispatcher({.slots = 1, .max_queued = tasks});
  const Job filler = dispatcher.open();
  filler.pause();
  for (TaskCount task = 0; task < tasks; ++task) filler.add(never_run);
  const Job job = dispatcher.open();
  job.pause();
  EXPECT_FALSE(job.try_add([huge = std::array<char, 200'000>{}] { ADD_FAILURE() << huge[0]; }));
  filler.cancel();

  std::vector<int> runs(tasks);
  for (int& count : runs) job.add([&count] { ++count; });
  job.resume();
  job.close();
  EXPECT_EQ(finish(job), Ended{.succeeded = tasks});
  EXPECT_EQ(runs, std::vector<int>(tasks, 1));
}

TEST(BackPressure, JobsAfterAnOpenJobDoNotKeepItsClosuresOut) {
  Dispatcher dispatcher({.slots = 2, .max_queued = 1});
  const Job open = dispatcher.open();
  const Job last = dispatcher.submit({.after = {open}}, nothing);
  for (int task = 0; task < 100; ++task) open.add(nothing);
  open.close();
  EXPECT_EQ(finish(open), Ended{.succeeded = 100});
  EXPECT_EQ(finish(last), Ended{.succeeded = 1});
}

}  // namespace
}  // namespace drover::test
