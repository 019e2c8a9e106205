// Fork and join: both branches always run, under the caller's quota, and side by side if there is room.
#include "dispatch/support.hpp"

namespace drover::test {
namespace {

template <class Leaf>
std::uint64_t count_leaves(Dispatcher& dispatcher, unsigned depth, const Leaf& leaf) {
  if (depth == 0) {
    leaf();
    return 1;
  }
  std::uint64_t left = 0;
  std::uint64_t right = 0;
  dispatcher.join([&] { left += count_leaves(dispatcher, depth - 1, leaf); },
                  [&] { right += count_leaves(dispatcher, depth - 1, leaf); });
  return left + right;
}

TEST(Join, RunsEveryBranchOnceWithinTheSlots) {
  for (const unsigned slots : {1U, 2U, 8U, 64U}) {
    Dispatcher dispatcher({.slots = slots, .max_queued = slots == 8 ? Count(1) : unlimited});
    Gauge running;
    std::atomic<std::uint64_t> leaves = 0;
    const auto leaf = [&] {
      running.enter();
      if (leaves.fetch_add(1, std::memory_order_relaxed) % 1000 == 0) std::this_thread::sleep_for(20us);
      running.leave();
    };
    EXPECT_EQ(count_leaves(dispatcher, 14, leaf), 1U << 14);
    EXPECT_EQ(leaves, 1U << 14);
    EXPECT_LE(running.peak(), slots);
  }
}

TEST(Join, SpreadsOverFreeSlots) {
  Dispatcher dispatcher({.slots = 2});
  std::atomic<std::thread::id> first_thread;
  std::atomic<bool> spread = false;
  const auto leaf = [&] {
    std::thread::id seen;
    if (!first_thread.compare_exchange_strong(seen, std::this_thread::get_id()) &&
        seen != std::this_thread::get_id())
      spread = true;
    if (!spread) std::this_thread::sleep_for(1ms);
  };
  count_leaves(dispatcher, 12, leaf);
  EXPECT_TRUE(spread);
}

TEST(Join, KeepsToTheQuotaOfItsTask) {
  Dispatcher dispatcher({.slots = 8});
  dispatcher.set_quota("lab", {.slots = 2});
  Gauge running;
  const Job job = dispatcher.submit({.tasks = 3, .quota = "lab"}, [&] {
    EXPECT_EQ(count_leaves(dispatcher, 6, [&] { running.visit(); }), 64U);
  });
  EXPECT_EQ(finish(job), Ended{.succeeded = 3});
  EXPECT_LE(running.peak(), 2U);
  EXPECT_EQ(ended(dispatcher.wait()), Ended{.succeeded = 3});
}

TEST(Join, RethrowsOnlyAfterBothHaveRun) {
  Dispatcher dispatcher({.slots = 2});
  int ran = 0;
  const auto slow = [&] {
    std::this_thread::sleep_for(2ms);
    ++ran;
  };
  EXPECT_TRUE(throws<std::runtime_error>("boom", [&] { dispatcher.join(failing, slow); }));
  EXPECT_EQ(ran, 1);
  EXPECT_TRUE(throws<std::runtime_error>("boom", [&] { dispatcher.join(slow, failing); }));
  EXPECT_EQ(ran, 2);
}

TEST(Join, LetsBranchesWaitForJobs) {
  for (const unsigned slots : {1U, 4U}) {
    Dispatcher dispatcher({.slots = slots});
    const auto leaf = [&] { dispatcher.async({.priority = 1}, nothing).get(); };
    EXPECT_EQ(count_leaves(dispatcher, 8, leaf), 256U);
  }
}

TEST(Join, RunsBothBranchesThoughTheDispatcherShutsDown) {
  Dispatcher dispatcher({.slots = 4});
  Latch started;
  std::uint64_t leaves = 0;
  dispatcher.submit({}, [&] {
    leaves = count_leaves(dispatcher, 9, [&] {
      started.arrive();
      std::this_thread::sleep_for(20us);
    });
  });
  started.wait();
  dispatcher.shutdown(Shutdown::cancel);
  EXPECT_EQ(leaves, 512U);
}

}  // namespace
}  // namespace drover::test
