// What a Dispatcher costs its host: heap bytes, allocations, threads, and CPU time while it has nothing to
// do. It measures glibc's heap, so it is not built with a sanitizer. --gtest_output=xml has the figures.
#include <malloc.h>
#include <pthread.h>

#include <array>
#include <ctime>
#include <filesystem>

#include "dispatch/support.hpp"

namespace {
std::atomic<std::int64_t> allocations{0};
}

// In place of operator new, since the lock-free queues call malloc themselves.
extern "C" {
void* __libc_malloc(std::size_t bytes);
void* __libc_memalign(std::size_t alignment, std::size_t bytes);

void* malloc(std::size_t bytes) noexcept {
  allocations.fetch_add(1, std::memory_order_relaxed);
  return __libc_malloc(bytes);
}
void* aligned_alloc(std::size_t alignment, std::size_t bytes) noexcept {
  allocations.fetch_add(1, std::memory_order_relaxed);
  return __libc_memalign(alignment, bytes);
}
}

namespace drover::test {
namespace {

constexpr std::int64_t kibibyte = 1024;

std::int64_t heap_bytes() {
  const struct mallinfo2 heap = mallinfo2();
  return static_cast<std::int64_t>(heap.uordblks + heap.hblkhd);
}

template <class Work>
std::int64_t heap_growth(Work work) {
  const std::int64_t before = heap_bytes();
  work();
  return heap_bytes() - before;
}

std::int64_t recorded(const std::string& name, std::int64_t figure) {
  testing::Test::RecordProperty(name, std::to_string(figure));
  return figure;
}

class Footprint : public testing::Test {
 protected:
  Footprint() {
    dispatcher.set_quota("lab", {});
    expect_room_for(dispatcher, 2, "lab");
  }
  Dispatcher dispatcher{{.slots = 2}};
};

TEST_F(Footprint, OfAQueuedJobIsAtMost512Bytes) {
  constexpr std::int64_t jobs = 20'000;
  const Blocker all_slots(dispatcher, {.tasks = 2});
  const std::int64_t bytes = heap_growth([&] {
    for (std::int64_t job = 0; job < jobs; ++job) {
      dispatcher.submit({.name = "frames", .tasks = 1000, .quota = "lab", .parallelism = 3, .retries = 2},
                        [job] { return job; });
    }
  });
  EXPECT_LE(recorded("bytes_per_job", bytes / jobs), 512);
  EXPECT_GT(bytes, jobs) << "the heap is not being measured";
}

TEST_F(Footprint, OfAQueuedClosureOrGraphTaskIsSmall) {
  constexpr std::int64_t tasks = 200'000;
  const Blocker all_slots(dispatcher, {.tasks = 2});
  for (const Form form : {Form::open, Form::graph}) {
    const std::int64_t bytes =
        heap_growth([&] { submit_as(form, dispatcher, {.tasks = tasks}, [](TaskIndex, Task) {}); });
    EXPECT_LE(recorded("bytes_per_task_" + testing::PrintToString(form), bytes / tasks),
              form == Form::open ? 40 : 96);
  }
}

TEST_F(Footprint, OfABillionTasksIsThatOfOneJob) {
  const Blocker all_slots(dispatcher, {.tasks = 2});
  Job job;
  const std::int64_t bytes =
      heap_growth([&] { job = dispatcher.submit({.tasks = 1'000'000'000}, never_run); });
  EXPECT_LE(recorded("bytes", bytes), kibibyte);
  EXPECT_EQ(job.progress().waiting, 1'000'000'000U);
  job.cancel();
}

TEST_F(Footprint, OfARunningArrayIsUnderAByteATaskThoughSomeFail) {
  constexpr std::int64_t tasks = 1'000'000;
  const std::int64_t before = heap_bytes();
  std::int64_t near_the_end = 0;
  const Job job = dispatcher.submit({.tasks = tasks, .retries = 1}, [&](Task task) {
    if (task.index() % 1000 == 0) failing();
    if (task.index() == tasks - 1) near_the_end = heap_bytes();
  });
  EXPECT_EQ(finish(job).failed, 1000U);
  EXPECT_LE(recorded("bytes", std::max(near_the_end, heap_bytes()) - before), tasks);
}

TEST_F(Footprint, HasNoAllocationPerTask) {
  constexpr std::int64_t tasks = 1'000'000;
  for (const Form form : {Form::array, Form::open, Form::graph}) {
    const std::int64_t before = allocations;
    finish(submit_as(form, dispatcher, {.tasks = tasks, .quota = "lab"}, [](TaskIndex, Task) {}));
    const std::int64_t count = recorded("allocations_" + testing::PrintToString(form), allocations - before);
    EXPECT_GT(count, 0) << "allocations are not being counted";
    // Closures are stored a thousand to a block.
    EXPECT_LE(count, form == Form::array ? 500 : tasks / 250) << form;
  }
}

TEST_F(Footprint, ReachesAPlateauByTheSecondRoundOfAMillionTasks) {
  const auto round = [&] {
    {
      // Every round then has the same peak, however the threads are scheduled.
      const Blocker all_slots(dispatcher, {.tasks = 2});
      for (int job = 0; job < 1000; ++job) {
        const Form form = job % 20 == 0 ? Form::open : job % 20 == 1 ? Form::graph : Form::array;
        submit_as(form, dispatcher, {.tasks = 1000, .quota = "lab"}, [](TaskIndex, Task) {});
      }
    }
    dispatcher.wait();
  };
  recorded("bytes_after_2_rounds", heap_growth([&] {
             round();
             round();
           }));
  const std::int64_t bytes = heap_growth([&] {
    for (int later = 2; later < 20; ++later) round();
  });
  // The allowance is for the heap's per-thread caches. A leak of one block a job would exceed it.
  EXPECT_LE(recorded("bytes_in_18_more", bytes), 256 * kibibyte);
}

TEST_F(Footprint, OfAnOpenJobThatRunsForEverStaysFlat) {
  const Job stream = dispatcher.open();
  const auto feed = [&](int bursts) {
    for (int burst = 0; burst < bursts; ++burst) {
      for (int closure = 0; closure < 20'000; ++closure) stream.add(nothing);
      EXPECT_TRUE(eventually([&] { return stream.progress().done() == stream.progress().total; }));
    }
  };
  feed(2);
  EXPECT_LE(recorded("bytes", heap_growth([&] { feed(100); })), 128 * kibibyte);
}

TEST_F(Footprint, StaysFlatWithANewPriorityForEveryJob) {
  Priority priority = 0;
  const auto run = [&](int jobs) {
    while (jobs-- != 0) dispatcher.submit({.priority = ++priority}, nothing).wait().rethrow();
  };
  run(5000);
  EXPECT_LE(recorded("bytes", heap_growth([&] { run(20'000); })), 256 * kibibyte);
}

TEST_F(Footprint, StaysFlatWhileOneJobKeepsChangingItsPriority) {
  const Job job = dispatcher.open();
  Priority priority = 0;
  const auto age = [&](int steps) {
    while (steps-- != 0) job.set_priority(++priority);
  };
  age(2000);
  EXPECT_LE(recorded("bytes", heap_growth([&] { age(10'000); })), 256 * kibibyte);
}

TEST_F(Footprint, StaysFlatWhenJobsAreCancelledWhileTheyBackOff) {
  const auto run = [&](int rounds) {
    while (rounds-- != 0) {
      const Job job = dispatcher.submit({.tasks = 500, .retries = 1, .backoff = {.initial = 1h}}, failing);
      EXPECT_TRUE(eventually([&] { return job.why().cause == WaitCause::backoff; }));
      job.cancel();
    }
    dispatcher.wait();
  };
  run(2);
  EXPECT_LE(recorded("bytes", heap_growth([&] { run(20); })), 256 * kibibyte);
}

// The stack sizes differ, so that the threads do not simply take over one another's identities.
TEST_F(Footprint, StaysFlatWithTenThousandShortLivedSubmitters) {
  const Job open = dispatcher.open();
  std::function<void()> submit = [&] {
    open.add(nothing);
    dispatcher.submit({.quota = "lab"}, nothing).wait().rethrow();
  };
  const auto run = [&](std::size_t threads) {
    for (std::size_t wave = 0; wave < threads / 50; ++wave) {
      std::array<pthread_t, 50> started{};
      for (std::size_t place = 0; place < started.size(); ++place) {
        pthread_attr_t attributes;
        pthread_attr_init(&attributes);
        pthread_attr_setstacksize(&attributes, (32 + (wave * 7 + place) % 500) * 4096);
        const auto call = [](void* work) -> void* {
          (*static_cast<std::function<void()>*>(work))();
          return nullptr;
        };
        ASSERT_EQ(pthread_create(&started[place], &attributes, call, &submit), 0);
        pthread_attr_destroy(&attributes);
      }
      for (const pthread_t thread : started) pthread_join(thread, nullptr);
    }
  };
  run(1000);
  // Each of the open job's 16 streams may still be growing towards its full block of 32 KiB.
  EXPECT_LE(recorded("bytes", heap_growth([&] { run(9000); })), 768 * kibibyte);
  open.close();
  EXPECT_EQ(finish(open), Ended{.succeeded = 10'000});
}

TEST_F(Footprint, ShedsTheThreadsThatStoodInForWaitingTasks) {
  const auto threads = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/task"),
                         std::filesystem::directory_iterator());
  };
  const Job awaited = dispatcher.open();
  Latch waiting(300);
  const Job waiters = dispatcher.submit({.tasks = 300}, [&] {
    waiting.arrive();
    awaited.wait().rethrow();
  });
  waiting.wait();
  awaited.close();
  EXPECT_EQ(finish(waiters), Ended{.succeeded = 300});
  EXPECT_TRUE(eventually([&] { return threads() <= 16; })) << threads();
}

// All the ways of having nothing to do at once, so the bound holds for their sum.
TEST(IdleCpu, IsUnderOnePercentOfACore) {
  Dispatcher unused({.slots = 8});
  expect_room_for(unused, 8);
  Dispatcher dispatcher({.slots = 8});
  dispatcher.set_quota("one", {.slots = 1});
  const Blocker sleeping(dispatcher);
  const Blocker backlog(dispatcher, {.tasks = 1'000'000, .quota = "one"}, 1);
  const Job retrying = dispatcher.submit({.retries = 1, .backoff = {.initial = 1h}}, failing);
  const Job open = dispatcher.open();
  open.add(nothing);
  const Job waiter = dispatcher.submit({}, [&] { open.wait().rethrow(); });
  std::this_thread::sleep_for(100ms);

  const std::clock_t before = std::clock();
  EXPECT_FALSE(dispatcher.wait_for(2s));
  EXPECT_LT(recorded("cpu_us_in_2_s", (std::clock() - before) * 1'000'000 / CLOCKS_PER_SEC), 20'000);
  for (const Job& job : {backlog.job(), retrying}) job.cancel();
  open.close();
  finish(waiter);
}

}  // namespace
}  // namespace drover::test
