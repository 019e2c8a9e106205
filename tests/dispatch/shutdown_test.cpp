// Shutdown in both modes: what it runs, what it cancels, whom it refuses, and what is left afterwards.
#include <filesystem>

#include "dispatch/support.hpp"

namespace drover::test {
namespace {

TEST(Drain, RunsAllThatCanRunAndWhatThatSubmits) {
  Dispatcher dispatcher({.slots = 2});
  const Job open = dispatcher.open();
  dispatcher.submit({.tasks = 5, .after = {open}}, nothing);
  const Job retried = dispatcher.submit({.retries = 1, .backoff = {.initial = a_while}}, [&](Task task) {
    if (task.attempt() == 0) failing();
    EXPECT_TRUE(open.add([&] { dispatcher.submit({}, nothing); }));
  });
  retried.on_done([&](const JobResult&) { dispatcher.submit({}, nothing); });
  EXPECT_EQ(ended(dispatcher.shutdown()), Ended{.succeeded = 9});
}

TEST(Drain, CancelsJobsThatArePausedOrUnderAShutQuota) {
  Dispatcher dispatcher({.slots = 1});
  dispatcher.set_quota("lab", {});
  {
    const Blocker only_slot(dispatcher);
    const Job paused = dispatcher.submit({.tasks = 2}, never_run);
    paused.pause();
    dispatcher.submit({.tasks = 3, .quota = "lab"}, never_run);
    dispatcher.set_quota("lab", {.slots = 0});
    dispatcher.submit({.tasks = 4, .after = {paused}}, never_run);
  }
  EXPECT_EQ(ended(dispatcher.shutdown()), (Ended{.succeeded = 1, .cancelled = 5, .skipped = 4}));
}

TEST(Drain, IsCutShortByAnotherThreadsCancel) {
  Dispatcher dispatcher({.slots = 1});
  const Job job = dispatcher.submit({.tasks = 3}, until_stopped);
  const std::jthread draining([&] { EXPECT_EQ(ended(dispatcher.shutdown()), Ended{.cancelled = 3}); });
  EXPECT_FALSE(job.wait_for(a_while));
  EXPECT_EQ(ended(dispatcher.shutdown(Shutdown::cancel)), Ended{.cancelled = 3});
}

TEST(ShutdownByCancel, WaitsForRunningTasksAndNothingElse) {
  Dispatcher dispatcher({.slots = 1});
  const Job backing_off = dispatcher.submit({.retries = 1, .backoff = {.initial = 1h}}, failing);
  EXPECT_TRUE(eventually([&] { return backing_off.why().cause == WaitCause::backoff; }));
  Latch started;
  bool returned = false;
  dispatcher.submit({.tasks = 1'000'000'000}, [&](Task task) {
    started.arrive();
    until_stopped(task);
    std::this_thread::sleep_for(a_while);
    returned = true;
  });
  started.wait();
  EXPECT_EQ(ended(dispatcher.shutdown(Shutdown::cancel)), Ended{.cancelled = 1'000'000'001});
  EXPECT_TRUE(returned);
}

// The first job's end frees its slot while the others are still to be cancelled.
TEST(ShutdownByCancel, AlsoCancelsJobsThatGetTheFreedSlot) {
  Dispatcher dispatcher({.slots = 1});
  Latch started;
  const Job running = dispatcher.submit({}, [&](Task task) {
    started.arrive();
    until_stopped(task);
  });
  started.wait();
  for (int job = 0; job < 100; ++job) dispatcher.submit({}, until_stopped);
  const JobResult totals = dispatcher.shutdown(Shutdown::cancel);
  EXPECT_EQ(ended(totals), Ended{.cancelled = 101});
}

class AnyShutdown : public testing::TestWithParam<Shutdown> {};
INSTANTIATE_TEST_SUITE_P(, AnyShutdown, testing::Values(Shutdown::drain, Shutdown::cancel),
                         [](const auto& test) { return test.param == Shutdown::drain ? "drain" : "cancel"; });

TEST_P(AnyShutdown, EndsOrRefusesEachRacingSubmission) {
  for (unsigned round = 0; round < 40 && !HasFailure(); ++round) {
    Dispatcher dispatcher({.slots = 1 + round % 4, .max_queued = round % 3 == 0 ? Count(8) : unlimited});
    const Job open = dispatcher.open();
    std::atomic<TaskCount> accepted = 0;
    std::atomic<TaskCount> ran = 0;
    JobResult totals;
    on_threads(4, [&](unsigned thread) {
      const auto body = [&] { ++ran; };
      try {
        for (int sent = 0; sent < 2000; ++sent, ++accepted) {
          if (thread == 0 && sent == 100) totals = dispatcher.shutdown(GetParam());
          if (thread != 1) dispatcher.submit({}, body);
          if (thread == 1 && !open.add(body)) return;
        }
      } catch (const Misuse&) {
        return;
      }
      EXPECT_NE(thread, 0U) << "a job was accepted after the shutdown";
    });
    EXPECT_EQ(ended(totals), (Ended{.succeeded = ran, .cancelled = accepted - ran}));
    EXPECT_TRUE(GetParam() == Shutdown::cancel || totals.ok());
  }
}

TEST_P(AnyShutdown, EndsThoughAProducerNeverStops) {
  Dispatcher dispatcher({.slots = 2, .max_queued = 1000});
  const Job open = dispatcher.open();
  const Clock::time_point deadline = Clock::now() + hang_limit;
  const std::jthread producer([&] {
    try {
      while (Clock::now() < deadline && open.add([] { work_for(20us); })) {
      }
    } catch (const Misuse&) {
      EXPECT_EQ(GetParam(), Shutdown::drain);
    }
  });
  EXPECT_TRUE(eventually([&] { return open.progress().succeeded > 100; }));
  dispatcher.shutdown(GetParam());
  EXPECT_LT(Clock::now(), deadline);
}

TEST_P(AnyShutdown, EndsATaskThatWaitsUnderAQuotaThatWasShut) {
  Dispatcher dispatcher({.slots = 1});
  dispatcher.set_quota("lab", {});
  const Job open = dispatcher.open();
  Latch waiting;
  const Job waiter = dispatcher.submit({.quota = "lab"}, [&] {
    waiting.arrive();
    static_cast<void>(open.wait());
  });
  waiting.wait();
  dispatcher.set_quota("lab", {.slots = 0});
  EXPECT_EQ(dispatcher.shutdown(GetParam()).total(), 1U);
  EXPECT_TRUE(waiter.done());
}

TEST_P(AnyShutdown, RefusesLaterWorkAndCanBeRepeated) {
  Dispatcher dispatcher({.slots = 2});
  expect_room_for(dispatcher, 2);
  dispatcher.shutdown(GetParam());
  EXPECT_TRUE(throws<Misuse>("shut down", [&] { dispatcher.submit({}, never_run); }));
  EXPECT_TRUE(throws<Misuse>("shut down", [&] { dispatcher.submit({}, Graph()); }));
  EXPECT_TRUE(throws<Misuse>("shut down", [&] { return dispatcher.open(); }));
  EXPECT_TRUE(throws<Misuse>("shut down", [&] { dispatcher.set_slots(3); }));
  EXPECT_EQ(ended(dispatcher.shutdown(GetParam())), Ended{.succeeded = 2});
  EXPECT_EQ(ended(dispatcher.wait()), Ended{.succeeded = 2});
  EXPECT_EQ(dispatcher.snapshot().tasks.succeeded, 2U);
}

TEST_P(AnyShutdown, LeavesNoThreadOrDescriptor) {
  const auto count = [](const char* folder) {
    return std::distance(std::filesystem::directory_iterator(folder), std::filesystem::directory_iterator());
  };
  on_threads(1, [](unsigned) {});  // A sanitizer starts a thread of its own with the first.
  const auto threads = count("/proc/self/task");
  const auto descriptors = count("/proc/self/fd");
  Dispatcher dispatcher({.slots = 4});
  const Job open = dispatcher.open();
  Latch waiting(30);
  dispatcher.submit({.tasks = 30}, [&] {
    waiting.arrive();
    static_cast<void>(open.wait());
  });
  waiting.wait();
  dispatcher.shutdown(GetParam());
  EXPECT_TRUE(eventually([&] { return count("/proc/self/task") <= threads; }));
  EXPECT_EQ(count("/proc/self/fd"), descriptors);
}

TEST(Destructor, DrainsAndLeavesHandlesValid) {
  std::optional<Dispatcher> dispatcher(std::in_place, DispatcherOptions{.slots = 2});
  const Job array = dispatcher->submit({.name = "frames", .tasks = 1000}, nothing);
  const Job open = dispatcher->open();
  open.add(nothing);
  Future<int> future = dispatcher->async({.after = {open}}, [] { return 7; });
  dispatcher.reset();

  for (const Job& job : {array, open}) {
    job.cancel();
    job.pause();
    job.resume();
    job.close();
    job.set_priority(3);
    job.set_parallelism(3);
    EXPECT_EQ(job.state(), JobState::succeeded);
    EXPECT_EQ(job.why().text(), "no task waits");
    TaskCount reported = 0;
    job.on_done([&](const JobResult& result) { reported = result.succeeded; });
    EXPECT_EQ(reported, job.progress().total);
  }
  EXPECT_EQ(array.name(), "frames");
  EXPECT_EQ(ended(array.wait()), Ended{.succeeded = 1000});
  EXPECT_TRUE(throws<Misuse>("closed", [&] { return open.add(never_run); }));
  EXPECT_EQ(future.get(), 7);
}

TEST(Destructor, MayRaceWithCallsOnHandles) {
  for (int round = 0; round < 100; ++round) {
    std::optional<Dispatcher> dispatcher(std::in_place, DispatcherOptions{.slots = 2});
    const Job job = dispatcher->submit({.tasks = 200}, [] { work_for(1us); });
    on_threads(3, [&](unsigned thread) {
      if (thread == 0) {
        EXPECT_EQ(job.wait().total(), 200U);
      } else if (thread == 1) {
        for (Priority priority = 0; priority < 50; ++priority) {
          job.set_priority(priority);
          EXPECT_LE(job.why().tasks, 200U);
        }
        job.cancel();
      } else {
        dispatcher.reset();
      }
    });
  }
}

}  // namespace
}  // namespace drover::test
