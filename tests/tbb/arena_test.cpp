// A Dispatcher in a oneTBB arena: it uses the arena's threads and no others, and never starves for them.
#include <drover/tbb.hpp>

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/parallel_for.h>

#include <algorithm>
#include <set>

#include "dispatch/support.hpp"

// A worker that is still in an arena at exit keeps oneTBB's record of the observer, from memory that
// LeakSanitizer does not search. tbb::finalize would free it, but never returns on one CPU.
extern "C" const char* __lsan_default_suppressions() { return "leak:tbb::detail::r1::observe\n"; }

namespace drover::test {
namespace {

namespace tbb = oneapi::tbb;

int nested_depth(Dispatcher& dispatcher, int depth) {
  if (depth == 0) return 0;
  const auto deeper = [&] { return nested_depth(dispatcher, depth - 1); };
  return dispatcher.async({.priority = depth % 3}, deeper).get() + 1;
}

// Its parameter is the size of the arena. CTest also runs it with the whole process on one CPU.
class InArena : public testing::TestWithParam<int> {
 protected:
  [[nodiscard]] std::uint64_t size() const { return static_cast<std::uint64_t>(GetParam()); }

  // Has the arena run the launches that a shutdown has left in it. Each of its few queues is in order.
  void TearDown() override {
    dispatcher.shutdown();
    Latch behind_them(500);
    for (int task = 0; task < 500; ++task) arena.enqueue([&] { behind_them.arrive(); });
    behind_them.wait();
  }

  tbb::task_arena arena{GetParam()};
  Dispatcher dispatcher{in_arena(arena)};
};
INSTANTIATE_TEST_SUITE_P(, InArena, testing::Values(1, 2, 5), testing::PrintToStringParamName());

TEST_P(InArena, BodiesRunInTheArenaWhoeverWaits) {
  EXPECT_EQ(dispatcher.slots(), size());
  const std::shared_ptr<Executor> executor = in_arena(arena).executor;
  EXPECT_FALSE(executor->owns_this_thread());
  for (const Form form : {Form::array, Form::open, Form::graph}) {
    for (const bool helps : {false, true}) {
      std::vector<int> runs(2000);
      const Job job = submit_as(form, dispatcher, {.tasks = runs.size()}, [&](TaskIndex index, Task) {
        ++runs[index];
        EXPECT_GE(tbb::this_task_arena::current_thread_index(), 0);
        EXPECT_TRUE(executor->owns_this_thread());
      });
      EXPECT_EQ(helps ? ended(job.wait()) : finish(job), Ended{.succeeded = runs.size()});
      EXPECT_EQ(std::ranges::count(runs, 1), runs.size());
    }
  }
  EXPECT_FALSE(executor->owns_this_thread());
}

TEST_P(InArena, SharesTheArenasThreadsWithTheHost) {
  Gauge running;
  const Job job = dispatcher.submit({.tasks = 200}, [&] { running.visit(); });
  arena.execute([&] { tbb::parallel_for(0, 200, [&](int) { running.visit(); }); });
  EXPECT_EQ(ended(job.wait()), Ended{.succeeded = 200});
  // To run enqueued work, oneTBB gives an arena of one a worker beside its caller.
  EXPECT_LE(running.peak(), std::max<std::uint64_t>(size(), 2));
}

TEST_P(InArena, KeepsQuotasAndContainsFailures) {
  dispatcher.set_quota("one", {.slots = 1});
  Gauge running;
  for (int job = 0; job < 10; ++job) {
    dispatcher.submit({.tasks = 10, .quota = "one", .retries = 1}, [&](Task task) {
      running.visit();
      if (task.index() == 0) failing();
    });
  }
  EXPECT_EQ(ended(dispatcher.wait()), (Ended{.succeeded = 90, .failed = 10}));
  EXPECT_EQ(running.peak(), 1U);
}

TEST_P(InArena, WaitsNest) {
  Future<int> depth = dispatcher.async({}, [&] { return nested_depth(dispatcher, 60); });
  finish(depth.job());
  EXPECT_EQ(depth.get(), 60);
}

TEST_P(InArena, MoreTasksMayWaitThanTheArenaHasThreads) {
  const Job awaited = dispatcher.open();
  Latch waiting(12);
  const Job waiters = dispatcher.submit({.tasks = 12}, [&] {
    waiting.arrive();
    awaited.wait().rethrow();
  });
  waiting.wait();
  awaited.add(nothing);
  awaited.close();
  EXPECT_EQ(finish(waiters), Ended{.succeeded = 12});
}

TEST_P(InArena, AnOutsideThreadMayWaitWhileAllInTheArenaWaitForIt) {
  const Job awaited = dispatcher.open();
  Latch inside;
  const std::jthread host([&] {
    arena.execute([&] {
      inside.arrive();
      awaited.wait().rethrow();
    });
  });
  inside.wait();
  Latch waiting(8);
  const Job waiters = dispatcher.submit({.tasks = 8}, [&] {
    waiting.arrive();
    awaited.wait().rethrow();
  });
  waiting.wait();
  for (int round = 0; round < 50; ++round) dispatcher.submit({}, nothing).wait().rethrow();
  awaited.close();
  EXPECT_EQ(finish(waiters), Ended{.succeeded = 8});
}

TEST_P(InArena, EveryThreadOfTheArenaMayWaitForAJob) {
  const auto wait_for_two_jobs = [&](int round) {
    const Job first = dispatcher.submit({.tasks = 5}, nothing);
    const Job second = dispatcher.submit({.after = {first}}, nothing);
    EXPECT_EQ(round % 2 == 0 ? finish(second) : ended(second.wait()), Ended{.succeeded = 1});
  };
  arena.execute([&] { tbb::parallel_for(0, 50, wait_for_two_jobs); });

  Latch done(50);
  for (int round = 0; round < 50; ++round) {
    arena.enqueue([&, round] {
      wait_for_two_jobs(round);
      done.arrive();
    });
  }
  done.wait();
}

TEST_P(InArena, BodiesMayUseTbbAndPickUpNothingElseMeanwhile) {
  static thread_local bool in_body = false;
  std::atomic<int> sum = 0;
  Latch host_tasks(100);
  const Job job = dispatcher.submit({.tasks = 20}, [&] {
    EXPECT_FALSE(std::exchange(in_body, true));
    for (int task = 0; task < 5; ++task) {
      arena.enqueue([&] {
        EXPECT_FALSE(in_body);
        host_tasks.arrive();
      });
    }
    tbb::parallel_for(0, 10, [&](int index) {
      std::this_thread::sleep_for(50us);
      sum += index;
    });
    in_body = false;
  });
  EXPECT_EQ(ended(job.wait()), Ended{.succeeded = 20});
  host_tasks.wait();
  EXPECT_EQ(sum, 20 * 45);
}

TEST_P(InArena, ShutsDownFromInsideTheArena) {
  Latch done;
  arena.enqueue([&] {
    dispatcher.submit({.tasks = 100}, nothing);
    EXPECT_EQ(ended(dispatcher.shutdown()), Ended{.succeeded = 100});
    done.arrive();
  });
  done.wait();
}

TEST_P(InArena, IsDestroyedSafelyWithLaunchesStillQueued) {
  for (int round = 0; round < 200; ++round) {
    Dispatcher brief(in_arena(arena));
    const Job job = brief.submit({.tasks = 10}, nothing);
    EXPECT_EQ((round % 2 == 0 ? job.wait() : brief.shutdown(Shutdown::cancel)).total(), 10U);
  }
}

TEST(ArenaThreads, AreAllTheThreadsThatRunBodies) {
  const tbb::global_control allow(tbb::global_control::max_allowed_parallelism, 4);
  tbb::task_arena arena(3, 0);
  Dispatcher dispatcher(in_arena(arena));
  Latch all(3);
  std::mutex mutex;
  std::set<int> places;
  finish(dispatcher.submit({.tasks = 300}, [&] {
    all.arrive_and_wait();
    const std::scoped_lock lock(mutex);
    places.insert(tbb::this_task_arena::current_thread_index());
  }));
  EXPECT_EQ(places, (std::set{0, 1, 2}));
}

TEST_P(InArena, ProducersThatFillTheArenaGetRoomUnderBackPressure) {
  DispatcherOptions options = in_arena(arena);
  options.max_queued = 2;
  Dispatcher bounded(options);
  const Job job = bounded.open();
  arena.execute([&] { tbb::parallel_for(0, 500, [&](int) { job.add(nothing); }); });
  job.close();
  EXPECT_EQ(finish(job), Ended{.succeeded = 500});
}

}  // namespace
}  // namespace drover::test
