// What a Dispatcher tells of itself: why tasks wait, and the snapshot of its counters.
#include <algorithm>

#include "dispatch/support.hpp"

namespace drover::test {
namespace {

const QuotaSnapshot& quota_named(const Snapshot& snapshot, std::string_view name) {
  const auto quota = std::ranges::find(snapshot.quotas, name, &QuotaSnapshot::name);
  if (quota == snapshot.quotas.end())
    throw std::out_of_range("the snapshot lacks quota " + std::string(name));
  return *quota;
}

TEST(Why, NamesTheQuotaAndWhoHoldsItAndIsAlwaysCurrent) {
  Dispatcher dispatcher({.slots = 8});
  dispatcher.set_quota("lab", {.slots = 6});
  dispatcher.set_quota("lab/render", {.slots = 4, .weight = 2});
  const Blocker thumbs(dispatcher, {.name = "thumbs", .quota = "lab/render"});
  const Blocker frames(dispatcher, {.name = "frames", .tasks = 1000, .quota = "lab/render", .parallelism = 3},
                       3);

  const WaitReason reason = frames.job().why();
  EXPECT_EQ(reason.text(), "997 tasks wait: quota lab/render holds 4 of 4 slots (frames 3, thumbs 1)");
  EXPECT_EQ(reason.cause, WaitCause::quota);
  EXPECT_EQ(thumbs.job().why().text(), "no task waits");

  dispatcher.set_quota("lab/render", {.slots = 9});
  EXPECT_EQ(frames.job().why().text(), "997 tasks wait: the job runs 3 tasks, and its parallelism is 3");
  dispatcher.set_quota("lab", {.slots = 2});
  EXPECT_EQ(frames.job().why().text(), "997 tasks wait: quota lab holds 4 of 2 slots (frames 3, thumbs 1)");
}

TEST(Why, NamesWhoHoldsTheSlotsForAJobOfAnyForm) {
  Dispatcher dispatcher({.slots = 3});
  const Blocker small(dispatcher, {.name = "small"});
  const Blocker large(dispatcher, {.name = "large", .tasks = 2});
  for (const Form form : {Form::array, Form::open, Form::graph}) {
    const Job job = submit_as(form, dispatcher, {.tasks = 5}, [](TaskIndex, Task) {});
    EXPECT_EQ(job.why().text(), "5 tasks wait: all 3 slots are busy (large 2, small 1)") << form;
  }
}

TEST(Why, NamesWhatTasksComeAfter) {
  Dispatcher dispatcher({.slots = 4});
  const Blocker decode(dispatcher, {.name = "decode", .tasks = 2});
  const Job paired = dispatcher.submit({.tasks = 2, .after_each = {decode.job()}}, nothing);
  EXPECT_EQ(paired.why().text(), "2 tasks wait: each comes after its task of decode");

  Latch started;
  Latch asked;
  Graph graph;
  const auto first = graph.add([&] {
    started.arrive();
    asked.wait();
  });
  graph.add(nothing, {first});
  const Job model = dispatcher.submit({}, std::move(graph));
  started.wait();
  EXPECT_EQ(model.why().text(), "1 task waits: each comes after tasks of the graph that have not ended");
  asked.arrive();
  finish(model);

  EXPECT_EQ(dispatcher.open().why().text(), "no task waits: the job is open, and ends when it is closed");
}

TEST(Counters, CoverEachUnfinishedJobAndEachQuotaWithThoseBelowIt) {
  Dispatcher dispatcher({.slots = 4});
  dispatcher.set_quota("lab/alice", {.slots = 2});
  dispatcher.set_quota("lab/bob", {});
  dispatcher.submit({.tasks = 3, .quota = "lab/bob"}, failing);
  dispatcher.submit({.tasks = 20}, nothing);
  dispatcher.wait();
  const Blocker frames(dispatcher, {.name = "frames", .tasks = 10, .quota = "lab/alice", .priority = 5}, 2);
  std::this_thread::sleep_for(a_while);

  const Snapshot snapshot = dispatcher.snapshot();
  EXPECT_EQ(snapshot.slots, 4U);
  EXPECT_EQ(ended(snapshot.tasks), (Ended{.succeeded = 20, .failed = 3}));
  EXPECT_FALSE(snapshot.waits);

  ASSERT_EQ(snapshot.jobs.size(), 1U);
  const JobSnapshot& job = snapshot.jobs[0];
  EXPECT_EQ(job.name, "frames");
  EXPECT_EQ(job.quota, "lab/alice");
  EXPECT_EQ(job.priority, 5);
  EXPECT_EQ(job.state, JobState::running);

  const QuotaSnapshot& lab = quota_named(snapshot, "lab");
  const QuotaSnapshot& alice = quota_named(snapshot, "lab/alice");
  for (const Progress& tasks : {snapshot.tasks, lab.tasks, alice.tasks, job.tasks}) {
    EXPECT_EQ(tasks.running, 2U);
    EXPECT_EQ(tasks.waiting, 8U);
  }
  EXPECT_EQ(lab.tasks.total, 13U);
  EXPECT_EQ(lab.limit, unlimited);
  EXPECT_EQ(alice.limit, 2U);
  EXPECT_EQ(ended(quota_named(snapshot, "lab/bob").tasks), Ended{.failed = 3});
  EXPECT_GE(alice.slot_time, 2 * a_while);
  EXPECT_GE(lab.slot_time, alice.slot_time);
}

TEST(Counters, CountAStealFromASlotThatIsHeldUp) {
  constexpr TaskCount tasks = 100'000;
  Dispatcher dispatcher({.slots = 1});
  // Where batches end varies, and a task at the end of its batch has nothing to steal behind it.
  for (int round = 0; round < 20 && dispatcher.snapshot().steals == 0; ++round) {
    dispatcher.set_slots(1);
    std::atomic<TaskCount> ran = 0;
    finish(dispatcher.submit({.tasks = tasks}, [&](Task task) {
      ++ran;
      if (task.index() != tasks / 2) return;
      dispatcher.set_slots(2);
      EXPECT_TRUE(eventually([&] { return ran == tasks; }));
    }));
  }
  EXPECT_GT(dispatcher.snapshot().steals, 0U);
}

TEST(Counters, ShowThatALargeArrayHardlyEntersTheScheduler) {
  constexpr TaskCount tasks = 1'000'000;
  for (const unsigned slots : {2U, 16U, 64U}) {
    Dispatcher dispatcher({.slots = slots});
    finish(dispatcher.submit({.tasks = tasks}, nothing));
    const std::uint64_t entries = dispatcher.snapshot().scheduler_entries;
    EXPECT_GT(entries, 0U);
    EXPECT_LT(entries, tasks / 100) << slots << " slots";
  }
}

// 80 tasks start at once and 20 behind a blocker. The bodies bound each wait from above and below.
TEST(Counters, GiveWaitPercentilesToWithin7Percent) {
  for (const Form form : {Form::array, Form::open, Form::graph}) {
    SCOPED_TRACE(form);
    Dispatcher dispatcher({.slots = 1, .measure_waits = true});
    dispatcher.set_quota("lab", {});
    EXPECT_FALSE(dispatcher.snapshot().waits);
    const auto submit = [&](TaskCount tasks) {
      return submit_as(form, dispatcher, {.tasks = tasks, .quota = "lab"}, [](TaskIndex, Task) {});
    };
    const Clock::time_point start = Clock::now();
    finish(submit(80));
    const Clock::time_point middle = Clock::now();
    {
      const Blocker only_slot(dispatcher);
      submit(20);
      std::this_thread::sleep_for(30ms);
    }
    dispatcher.wait();
    const Clock::time_point end = Clock::now();

    const Snapshot snapshot = dispatcher.snapshot();
    for (const std::optional<WaitPercentiles>& waits : {snapshot.waits, quota_named(snapshot, "lab").waits}) {
      ASSERT_TRUE(waits);
      EXPECT_LE(waits->p50, (middle - start) * 1.07);
      EXPECT_GE(waits->p90, 30ms * 0.93);
      EXPECT_LE(waits->p90, waits->p99);
      EXPECT_LE(waits->p99, waits->p999);
      EXPECT_LE(waits->p999, (end - middle) * 1.07);
    }
  }
}

}  // namespace
}  // namespace drover::test
