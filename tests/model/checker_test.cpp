// The checker itself, on programs whose outcomes are known.
#include <gtest/gtest.h>

#include <bit>
#include <memory>

#include "expect.hpp"

namespace drover::model {
namespace {

using detail::Atomic;
constexpr std::memory_order relaxed = std::memory_order_relaxed;

std::string failure_of(std::function<void()> run) { return explore_all({.run = std::move(run)}).failure; }

// Each thread writes its own flag, fences as told, and reads the other's.
Scenario store_buffering(void (*first_fence)(), void (*second_fence)()) {
  return {.run = [=] {
    std::array<Atomic<bool>, 2> flags;
    bool seen = false;
    const auto side = [&](std::size_t own, void (*its_fence)()) {
      flags[own].store(true, relaxed);
      its_fence();
      if (flags[1 - own].load(relaxed)) seen = true;
    };
    in_parallel([&] { side(0, first_fence); }, [&] { side(1, second_fence); });
    require(seen, "one sees the other");
  }};
}

TEST(Checker, LetsALoadOvertakeAStoreUnlessBothSidesFence) {
  const auto light = [] { detail::light_fence(); };
  const auto full = [] { detail::full_fence(); };
  const auto heavy = [] { detail::heavy_fence(); };
  EXPECT_EQ(explore_all(store_buffering(light, light)).failure, "one sees the other");
  EXPECT_EQ(explore_all(store_buffering(light, full)).failure, "one sees the other");
  EXPECT_EQ(explore_all(store_buffering(full, light)).failure, "one sees the other");
  EXPECT_EQ(explore_all(store_buffering(full, full)).failure, "");
  EXPECT_EQ(explore_all(store_buffering(light, heavy)).failure, "");
  EXPECT_EQ(explore_randomly(store_buffering(light, full), 1000, 1).failure, "one sees the other");
}

TEST(Checker, KeepsTheStoresOfOneThreadInOrder) {
  expect_holds_always({.run = [] {
    Atomic<int> data;
    Atomic<bool> ready;
    in_parallel([&] { require(!ready.load() || data.load() == 1, "the data comes first"); },
                [&] {
                  data.store(1, relaxed);
                  ready.store(true, relaxed);
                  interleave();
                });
  }});
}

TEST(Checker, ReachesEveryOrderOfTwoThreads) {
  // The 20 ways to merge three steps of one thread with three of another.
  for (unsigned order = 0; order < 64; ++order) {
    const std::string failure = failure_of([order] {
      Atomic<unsigned> steps;
      unsigned of_second = 0;
      const auto three_steps = [&](unsigned who) {
        for (int step = 0; step < 3; ++step) {
          const unsigned place = steps.fetch_add(1);
          of_second |= who << place;
        }
      };
      in_parallel([&] { three_steps(0); }, [&] { three_steps(1); });
      require(of_second != order, "reached");
    });
    EXPECT_EQ(failure == "reached", std::popcount(order) == 3) << order;
  }
}

TEST(Checker, CountsInterleavings) {
  // The first thread has two steps and the second three, its start included: 5 choose 2.
  const Report report = explore_all({.run = [] {
    Atomic<int> count;
    const auto two_steps = [&] {
      count.fetch_add(1);
      count.fetch_add(1);
    };
    in_parallel(two_steps, two_steps);
  }});
  EXPECT_EQ(report.interleavings, 10);
}

TEST(Checker, KeepsToItsBoundOnPreemptions) {
  const Scenario lost_update{.run = [] {
    Atomic<int> count;
    const auto increment = [&] { count.store(count.load() + 1); };
    in_parallel(increment, increment);
    require(count.load() == 2, "no update is lost");
  }};
  EXPECT_EQ(explore_bounded(lost_update, 0).failure, "");
  EXPECT_EQ(explore_bounded(lost_update, 1).failure, "no update is lost");
}

TEST(Checker, ReportsADeadlockWithItsSchedule) {
  const Report report = explore_all({.run = [] {
    std::array<detail::Mutex, 2> mutexes;
    const auto lock_both = [&](std::size_t first) {
      const std::scoped_lock outer(mutexes[first]);
      const std::scoped_lock inner(mutexes[1 - first]);
    };
    in_parallel([&] { lock_both(0); }, [&] { lock_both(1); });
  }});
  EXPECT_EQ(report.failure, "deadlock");
  EXPECT_NE(report.schedule.find("locks #1"), std::string::npos) << report.schedule;
}

TEST(Checker, TellsASpinThatEndsFromALivelock) {
  const auto spin_for = [](int awaited) {
    return Scenario{.run = [awaited] {
      Atomic<int> flag;
      in_parallel(
          [&] {
            while (flag.load() != awaited) {
            }
          },
          [&] { flag.store(1); });
    }};
  };
  EXPECT_EQ(explore_all(spin_for(1)).failure, "");
  EXPECT_EQ(explore_bounded(spin_for(1), 0).failure, "");
  EXPECT_EQ(explore_all(spin_for(2)).failure, "livelock");
  EXPECT_EQ(explore_bounded(spin_for(2), 1).failure, "livelock");
}

TEST(Checker, LetsDeadlinesPassOnlyIfAsked) {
  Scenario sleeper{.run = [] {
    const Instant deadline = now() + std::chrono::hours(1);
    detail::futex_wait(detail::Futex{0}, 0, deadline);
    require(now() == deadline, "the time has passed");
  }};
  EXPECT_EQ(explore_all(sleeper).failure, "deadlock");
  sleeper.timeouts = true;
  EXPECT_EQ(explore_all(sleeper).failure, "");
}

TEST(Checker, ReportsMisusedMemory) {
  EXPECT_EQ(failure_of([] { static_cast<void>(std::make_unique<Atomic<int>>().release()->load()); }),
            "memory leak");
  EXPECT_EQ(failure_of([] {
              auto owned = std::make_unique<Atomic<int>>();
              in_parallel([shared = owned.get()] { shared->fetch_add(1); }, [&] { owned.reset(); });
            }),
            "an atomic is not used after its destructor");
}

}  // namespace
}  // namespace drover::model
