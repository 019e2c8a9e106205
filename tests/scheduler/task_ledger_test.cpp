// The per-job parts that the Scheduler and the Dispatcher share: TaskLedger, EachGate and IndexSet.
#include "scheduler/task_ledger.hpp"

#include <numeric>
#include <random>

#include "scheduler/each_gate.hpp"
#include "scheduler/virtual_host.hpp"

namespace drover::testing {
namespace {

using detail::EachGate;
using detail::TaskLedger;
using detail::TaskSpan;
using Fate = detail::Verdict::Kind;

TaskLedger ready_ledger(const Scheduler::JobSpec& spec) {
  TaskLedger ledger(spec);
  ledger.add_ready({0, spec.tasks});
  ledger.close();
  return ledger;
}

std::vector<IndexRange> ready_ranges(const TaskLedger& ledger) {
  std::vector<IndexRange> ranges;
  ledger.for_each_ready([&](const TaskSpan& span) { ranges.push_back(span.range); });
  return ranges;
}

TEST(Ledger, AFailedTaskGoesToTheBackAndAnInterruptedOneToTheFront) {
  TaskLedger ledger = ready_ledger({.tasks = 5, .retries = 1});
  const TaskSpan failed = ledger.take(1);
  const TaskSpan preempted = ledger.take(1);
  EXPECT_EQ(ledger.end_attempt(failed, Outcome::failed).kind, Fate::requeued);
  EXPECT_EQ(ledger.end_attempt(preempted, Outcome::preempted).again.failures, 0U);
  EXPECT_THAT(ready_ranges(ledger), ElementsAre(IndexRange{1, 2}, IndexRange{2, 5}, IndexRange{0, 1}));
}

TEST(Ledger, TasksGivenBackRejoinTheirRange) {
  TaskLedger ledger = ready_ledger({.tasks = 10});
  ledger.give_back(ledger.take(4));
  EXPECT_THAT(ready_ranges(ledger), ElementsAre(IndexRange{0, 10}));
}

TEST(Ledger, ACancelledJobRetriesNothingAndEndsWithItsLastTask) {
  TaskLedger ledger = ready_ledger({.tasks = 5, .retries = 3});
  const TaskSpan running = ledger.take(2);
  ledger.cancel();
  EXPECT_FALSE(ledger.finished());
  EXPECT_EQ(ledger.end_attempt(running, Outcome::failed).kind, Fate::cancelled);
  EXPECT_EQ(ledger.state(), JobState::cancelled);
  EXPECT_EQ(ledger.result().cancelled, 5U);
}

TEST(Ledger, BackOffGrowsUpToItsLimit) {
  const Backoff backoff{.initial = 1s, .factor = 3, .most = 20s};
  EXPECT_EQ(detail::backoff_after(backoff, 1), 1s);
  EXPECT_EQ(detail::backoff_after(backoff, 3), 9s);
  EXPECT_EQ(detail::backoff_after(backoff, 4000), 20s);
}

TEST(Gate, ReleasesWhatEveryPrerequisiteHasPassedAndSkipsOnce) {
  TaskLedger ledger(Scheduler::JobSpec{});
  ledger.add_held(10);
  EachGate gate(2);
  gate.pass(0, {0, 6}, ledger);
  gate.pass(1, {4, 8}, ledger);
  EXPECT_THAT(ready_ranges(ledger), ElementsAre(IndexRange{4, 6}));
  EXPECT_THAT(gate.block({8, 10}, ledger), ElementsAre(IndexRange{8, 10}));
  EXPECT_THAT(gate.block({7, 10}, ledger), ElementsAre(IndexRange{7, 8}));
  EXPECT_THAT(gate.held(10), ::testing::UnorderedElementsAre(IndexRange{0, 4}, IndexRange{6, 7}));
  EXPECT_EQ(ledger.held(), 5U);
}

TEST(Indexes, AgreeWithABitmapAndMergeWhateverTheOrder) {
  std::vector<TaskIndex> order(200);
  std::iota(order.begin(), order.end(), 0);
  std::ranges::shuffle(order, std::mt19937(1));
  detail::IndexSet set;
  std::vector<bool> expected(order.size());
  for (const TaskIndex index : order) {
    set.insert({index, index + 1});
    expected[index] = true;
    std::vector<bool> found;
    set.partition({0, order.size()}, [&](IndexRange part, bool in_set) {
      EXPECT_TRUE(found.empty() || found.back() != in_set);
      found.insert(found.end(), part.size(), in_set);
    });
    ASSERT_EQ(found, expected);
  }
}

}  // namespace
}  // namespace drover::testing
