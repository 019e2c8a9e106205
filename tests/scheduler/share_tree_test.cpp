// The quota tree by itself, used as a pool of threads would use it.
#include "scheduler/share_tree.hpp"

#include <cmath>

#include "scheduler/explain.hpp"
#include "scheduler/virtual_host.hpp"

namespace drover::testing {
namespace {

using detail::Hold;
using detail::LaneId;
using detail::ShareTree;

class Shares : public ::testing::Test {
 protected:
  LaneId busy_lane(const std::string& quota, const Quota& limit, Duration task = 1ms, Priority priority = 0) {
    const LaneId lane = tree.add_lane(tree.set_quota(quota, limit), priority);
    lengths[lane] = task;
    tree.want(lane);
    return lane;
  }

  void fill(std::size_t slots) {
    while (holds.size() < slots && tree.next()) {
      const LaneId lane = *tree.next();
      holds.emplace(now + lengths.at(lane), tree.acquire(lane, now));
    }
  }

  /// Keeps the slots busy for a while, and returns the seconds that each lane's finished holds lasted.
  std::map<LaneId, double> work(std::size_t slots, Duration span) {
    std::map<LaneId, double> seconds;
    for (const Instant until = now + span; now < until; holds.erase(holds.begin())) {
      fill(slots);
      const auto& [end, hold] = *holds.begin();
      now = end;
      tree.release(hold, now);
      seconds[hold.lane] += std::chrono::duration<double>(now - hold.since).count();
    }
    tree.audit();
    return seconds;
  }

  ShareTree tree;
  Instant now = zero;
  std::map<LaneId, Duration> lengths;
  std::multimap<Instant, Hold> holds;
};

TEST_F(Shares, SlotsHandedOutAtOneInstantSplitByWeight) {
  const std::array lanes{busy_lane("a", {.weight = 1}), busy_lane("b", {.weight = 2}),
                         busy_lane("c", {.weight = 4})};
  fill(700);
  EXPECT_EQ(tree.held_slots(lanes[0]), 100U);
  EXPECT_EQ(tree.held_slots(lanes[1]), 200U);
  EXPECT_EQ(tree.held_slots(lanes[2]), 400U);
}

TEST_F(Shares, SlotTimeFollowsWeightWhateverTheTaskLengths) {
  const std::array lanes{busy_lane("a", {.weight = 1}, 3ms), busy_lane("b", {.weight = 2}, 100us),
                         busy_lane("c", {.weight = 4}, 1ms)};
  for (const std::size_t slots : {1U, 2U, 16U}) {
    std::map<LaneId, double> seconds = work(slots, 1s);
    const double unit = static_cast<double>(slots) / 7;
    EXPECT_NEAR(seconds[lanes[0]] / unit, 1, 0.05) << slots;
    EXPECT_NEAR(seconds[lanes[1]] / unit, 2, 0.1) << slots;
    EXPECT_NEAR(seconds[lanes[2]] / unit, 4, 0.2) << slots;
  }
}

TEST_F(Shares, ChildrenDivideTheShareOfTheirParent) {
  const LaneId alice = busy_lane("lab/alice", {.weight = 3});
  const LaneId bob = busy_lane("lab/bob", {});
  const LaneId other = busy_lane("other", {});
  fill(80);
  EXPECT_EQ(tree.held_slots(alice), 30U);
  EXPECT_EQ(tree.held_slots(bob), 10U);
  EXPECT_EQ(tree.held_slots(other), 40U);
}

TEST_F(Shares, TheLanesOfAParentCountAsOneBesideAChildThatIsAddedLater) {
  const LaneId first = busy_lane("lab", {});
  const LaneId second = busy_lane("lab", {});
  fill(10);
  const LaneId child = busy_lane("lab/child", {});
  fill(40);
  tree.audit();
  EXPECT_EQ(tree.held_slots(first), 10U);
  EXPECT_EQ(tree.held_slots(second), 10U);
  EXPECT_EQ(tree.held_slots(child), 20U);
}

TEST_F(Shares, PriorityGoesFirstAcrossTheWholeTree) {
  const LaneId heavy = busy_lane("heavy", {.weight = 1000});
  const LaneId urgent = busy_lane("a/b/c", {.slots = 3}, 1ms, 1);
  fill(5);
  EXPECT_EQ(tree.held_slots(urgent), 3U);
  EXPECT_EQ(tree.held_slots(heavy), 2U);
  EXPECT_FALSE(tree.admits(urgent));
}

TEST_F(Shares, AnIdleQuotaSavesNothingUp) {
  const LaneId early = busy_lane("early", {}, 1s);
  work(2, 1h);
  const LaneId late = busy_lane("late", {}, 1s);
  std::map<LaneId, double> seconds = work(2, 20s);
  EXPECT_NEAR(seconds[early], seconds[late], 4);
}

TEST_F(Shares, AQuotaOwesNothingForSlotsThatNobodyElseWanted) {
  const LaneId early = busy_lane("early", {}, 1h);
  fill(100);
  tree.advance(now += 1h);
  const LaneId late = busy_lane("late", {}, 1h);
  for (const auto& [end, hold] : std::exchange(holds, {})) tree.release(hold, now);
  fill(100);
  EXPECT_EQ(tree.held_slots(early), 50U);
  EXPECT_EQ(tree.held_slots(late), 50U);
}

TEST_F(Shares, HugeEqualWeightsSplitEvenly) {
  const LaneId a = busy_lane("a", {.weight = 10'000'000}, 100ns);
  const LaneId b = busy_lane("b", {.weight = 10'000'000}, 100ns);
  std::map<LaneId, double> seconds = work(1, 1ms);
  EXPECT_NEAR(seconds[a] / seconds[b], 1, 0.01);
}

TEST_F(Shares, ATinyWeightBesideAHugeOneGetsOneTurn) {
  const LaneId light = busy_lane("light", {.weight = 1});
  busy_lane("heavy", {.weight = 1e7});
  EXPECT_DOUBLE_EQ(work(1, 10s)[light], 0.001);
}

TEST_F(Shares, HoldsThatTakeNoTimeStillTakeTurns) {
  const LaneId a = busy_lane("a", {});
  const LaneId b = busy_lane("b", {});
  std::map<LaneId, int> turns;
  for (int turn = 0; turn < 10; ++turn) {
    ++turns[*tree.next()];
    tree.release(tree.acquire(*tree.next(), now), now);
  }
  EXPECT_EQ(turns[a], turns[b]);
}

TEST_F(Shares, ALoweredLimitDrains) {
  const LaneId lane = busy_lane("lab/a", {});
  fill(4);
  tree.set_quota("lab", {.slots = 2});
  EXPECT_TRUE(tree.over_limit(lane));
  for (const auto& [end, hold] : holds) {
    EXPECT_EQ(tree.next().has_value(), tree.held_slots(lane) < 2);
    tree.release(hold, end);
  }
  EXPECT_EQ(tree.held_slots(*tree.find("lab")), 0U);
  EXPECT_DOUBLE_EQ(tree.slot_time(*tree.find("lab"), now).count(), 0.004);
}

TEST_F(Shares, BadNamesAndWeightsAreRefused) {
  for (const char* name : {"", "/a", "a/", "a//b"}) {
    EXPECT_THAT(refusal([&] { tree.set_quota(name, {}); }), HasSubstr("joined by '/'"));
  }
  for (const double weight : {0.0, -1.0, std::nan(""), 1e12}) {
    EXPECT_THAT(refusal([&] { tree.set_quota("a/b", {.weight = weight}); }), HasSubstr("weight must be"));
  }
  EXPECT_FALSE(tree.find("a"));
}

TEST_F(Shares, AnIdleSlotIsBlamedForAWaitOnlyIfNothingElseIs) {
  const auto lab = tree.quota(busy_lane("lab", {.slots = 3}));
  fill(3);
  const detail::WaitFacts facts{.quota = lab,
                                .running = 2,
                                .holdings = {{.job = "a", .quota = lab, .held = {.slots = 2}}},
                                .idle_grants = {lab}};
  const auto why = [&](Count parallelism) {
    detail::TaskLedger ledger(BasicJobSpec<JobId>{.parallelism = parallelism});
    ledger.add_ready({0, 5});
    return explain_wait(tree, ledger, facts).text();
  };
  EXPECT_EQ(why(2), "5 tasks wait: the job runs 2 tasks, and its parallelism is 2");
  EXPECT_EQ(why(3), "5 tasks wait: quota lab holds 3 of 3 slots (a 2)");
  tree.set_quota("lab", {.slots = 1});
  EXPECT_EQ(why(2), "5 tasks wait: quota lab holds 2 of 1 slot (a 2)");
}

}  // namespace
}  // namespace drover::testing
