// Quotas between jobs: limits that are exact and never leak, weighted shares, and nobody starved.
#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>

#include "dispatch/support.hpp"

namespace drover::test {
namespace {

TEST(QuotaLimit, IsReachedAndCoversTheQuotasBelow) {
  Dispatcher dispatcher({.slots = 8});
  dispatcher.set_quota("lab", {.slots = 3});
  dispatcher.set_quota("lab/alice", {.slots = 2});
  dispatcher.set_quota("lab/bob", {.slots = 2});
  const Blocker alice(dispatcher, {.tasks = 9, .quota = "lab/alice"}, 2);
  const Blocker bob(dispatcher, {.tasks = 9, .quota = "lab/bob"}, 1);
  expect_room_for(dispatcher, 5);
  std::this_thread::sleep_for(a_while);
  EXPECT_EQ(alice.job().progress().running, 2U);
  EXPECT_EQ(bob.job().progress().running, 1U);

  dispatcher.set_quota("lab", {.slots = 4});
  EXPECT_TRUE(eventually([&] { return bob.job().progress().running == 2; }));
}

TEST(QuotaLimit, OnTasksBindsAsOneOnSlotsDoes) {
  Dispatcher dispatcher({.slots = 8});
  dispatcher.set_quota("lab", {.tasks = 2});
  const Blocker lab(dispatcher, {.tasks = 9, .quota = "lab"}, 2);
  expect_room_for(dispatcher, 6);
  EXPECT_EQ(lab.job().progress().running, 2U);
}

TEST(QuotaLimit, AndParallelismHoldWhileThePoolGrows) {
  std::array<Gauge, 30> per_job;
  Gauge all;
  Dispatcher dispatcher({.slots = 1});
  dispatcher.set_quota("lab", {.slots = 40});
  for (Gauge& gauge : per_job) {
    dispatcher.submit({.tasks = 200, .quota = "lab", .parallelism = 2}, [&] {
      all.enter();
      gauge.visit();
      all.leave();
    });
  }
  for (unsigned slots = 2; slots <= 64; ++slots) dispatcher.set_slots(slots);
  EXPECT_EQ(ended(dispatcher.wait()), Ended{.succeeded = 6000});
  for (const Gauge& gauge : per_job) EXPECT_LE(gauge.peak(), 2U);
  EXPECT_LE(all.peak(), 40U);
  EXPECT_EQ(dispatcher.slots(), 64U);
  expect_room_for(dispatcher, 64);
}

TEST(QuotaLimit, IsGivenBackAfterAThrowATimeoutAndACancel) {
  Dispatcher dispatcher({.slots = 4});
  dispatcher.set_quota("one", {.slots = 1});
  EXPECT_EQ(finish(dispatcher.submit({.tasks = 4, .quota = "one"}, failing)), Ended{.failed = 4});
  EXPECT_EQ(finish(dispatcher.submit({.tasks = 4, .quota = "one", .timeout = 1ms}, until_stopped)),
            Ended{.failed = 4});
  const Job holder = dispatcher.submit({.tasks = 4, .quota = "one"}, until_stopped);
  EXPECT_TRUE(eventually([&] { return holder.progress().running == 1; }));
  const Job behind = dispatcher.submit({.tasks = 4, .quota = "one"}, nothing);
  holder.cancel();
  EXPECT_EQ(finish(holder), Ended{.cancelled = 4});
  EXPECT_EQ(finish(behind), Ended{.succeeded = 4});
}

TEST(QuotaLimit, GetsBackExactlyWhatWasHeldWhenItWasShut) {
  Dispatcher dispatcher({.slots = 6});
  dispatcher.set_quota("lab/alice", {.slots = 3});
  Blocker job(dispatcher, {.tasks = 5, .quota = "lab/alice"}, 3);
  dispatcher.set_quota("lab", {.slots = 0});
  job.release();
  EXPECT_TRUE(eventually([&] {
    return job.job().why().text() == "2 tasks wait: quota lab holds 0 of 0 slots";
  })) << job.job().why().text();

  dispatcher.set_quota("lab", {.slots = 3});
  EXPECT_EQ(finish(job.job()), Ended{.succeeded = 5});
  const Blocker again(dispatcher, {.tasks = 5, .quota = "lab"}, 3);
  std::this_thread::sleep_for(a_while);
  EXPECT_EQ(again.job().progress().running, 3U);
}

TEST(Starvation, ABacklogAtItsQuotaHidesNoOtherJobAndCostsItNothing) {
  Dispatcher dispatcher({.slots = 2});
  dispatcher.set_quota("full", {.slots = 1});
  const Blocker backlog(dispatcher, {.tasks = 1'000'000, .quota = "full", .priority = 1}, 1);
  for (int job = 0; job < 1000; ++job) dispatcher.submit({.quota = "full", .priority = 1}, nothing);
  const std::uint64_t entries = dispatcher.snapshot().scheduler_entries;
  expect_room_for(dispatcher, 1);
  EXPECT_LE(dispatcher.snapshot().scheduler_entries - entries, 20U);
  backlog.job().cancel();
}

// One submitter keeps 100 tasks queued for the only slot. Another's single task must not wait for that to
// end.
TEST(Starvation, ALoneTaskGetsPastABusySubmitterWithin300Tasks) {
  for (const bool as_closures : {false, true}) {
    Dispatcher dispatcher({.slots = 1});
    const Job stream = dispatcher.open();
    std::atomic<TaskCount> ran = 0;
    const auto body = [&] {
      work_for(50us);
      ++ran;
    };
    std::jthread busy([&](const std::stop_token& stop) {
      for (TaskCount sent = 0; !stop.stop_requested(); std::this_thread::sleep_for(100us)) {
        for (; sent < ran + 100; ++sent)
          as_closures ? void(stream.add(body)) : void(dispatcher.submit({}, body));
      }
    });
    EXPECT_TRUE(eventually([&] { return ran > 200; }));
    Future<TaskCount> at_start = dispatcher.async({}, [&] { return ran.load(); });
    const TaskCount at_submit = ran;
    finish(at_start.job());
    EXPECT_LE(at_start.get(), at_submit + 300) << as_closures;
    busy = {};
    dispatcher.shutdown(Shutdown::cancel);
  }
}

TEST(Starvation, AnEndlessJobSharesTheOnlySlotWithItsEquals) {
  Dispatcher dispatcher({.slots = 1});
  dispatcher.set_quota("other", {});
  const Job endless = dispatcher.submit({.tasks = most_tasks_in_a_job}, nothing);
  EXPECT_TRUE(eventually([&] { return endless.progress().succeeded > 1000; }));
  expect_room_for(dispatcher, 1);
  expect_room_for(dispatcher, 1, "other");
  endless.cancel();
}

struct Team {
  double weight;
  Duration task_length;
};

// Keeps one quota a team busy, and measures the time that each holds slots, both inside the bodies and as the
// Dispatcher counts it. Being descheduled counts as holding, so load on the machine adds noise but no bias.
class ShareTrial {
 public:
  ShareTrial(unsigned slots, std::vector<Team> teams)
      : teams_(std::move(teams)), inside_(teams_.size()), dispatcher_({.slots = slots}) {
    for (std::size_t team = 0; team < teams_.size(); ++team) {
      const std::string quota = "team" + std::to_string(team);
      dispatcher_.set_quota(quota, {.weight = teams_[team].weight});
      dispatcher_.submit({.tasks = most_tasks_in_a_job, .quota = quota}, [this, team] {
        // No slot is ever idle, so a task holds its slot until the next one starts on that thread.
        static thread_local std::size_t last_team = team;
        static thread_local Clock::time_point last_start = Clock::now();
        const Clock::time_point start = Clock::now();
        inside_[std::exchange(last_team, team)] += (start - std::exchange(last_start, start)).count();
        work_for(teams_[team].task_length);
      });
    }
  }
  ShareTrial(const ShareTrial&) = delete;
  ShareTrial& operator=(const ShareTrial&) = delete;
  ~ShareTrial() { dispatcher_.shutdown(Shutdown::cancel); }

  /// The largest relative error of a team's share. Noise fades as the trial goes on, and a bias does not.
  double settled_error() {
    const Sample start = sample();
    double error = 1;
    for (Duration time = 300ms; error > 0.05 && time < 10s; time *= 2) {
      std::this_thread::sleep_for(time);
      const Sample end = sample();
      error = std::max(error_of(start.inside, end.inside), error_of(start.counted, end.counted));
    }
    testing::Test::RecordProperty("share_error", std::to_string(error));
    return error;
  }

 private:
  struct Sample {
    std::vector<double> inside;
    std::vector<double> counted;
  };

  Sample sample() {
    Sample times;
    for (const QuotaSnapshot& quota : dispatcher_.snapshot().quotas)
      times.counted.push_back(quota.slot_time.count());
    for (const auto& nanoseconds : inside_) times.inside.push_back(static_cast<double>(nanoseconds));
    return times;
  }

  [[nodiscard]] double error_of(const std::vector<double>& start, const std::vector<double>& end) const {
    const double time = std::reduce(end.begin(), end.end()) - std::reduce(start.begin(), start.end());
    double weights = 0;
    for (const Team& team : teams_) weights += team.weight;
    double error = time > 0 ? 0 : 1;
    for (std::size_t team = 0; team < teams_.size(); ++team) {
      error =
          std::max(error, std::abs((end[team] - start[team]) / time / (teams_[team].weight / weights) - 1));
    }
    return error;
  }

  std::vector<Team> teams_;
  std::vector<std::atomic<Duration::rep>> inside_;
  Dispatcher dispatcher_;
};

TEST(Shares, FollowTheWeights) {
  EXPECT_LE(ShareTrial(2, {{1, 100us}, {2, 100us}, {4, 100us}}).settled_error(), 0.05);
}

TEST(Shares, FollowTheWeightsWhenTheLightestHasTheLongestTasks) {
  EXPECT_LE(ShareTrial(2, {{1, 3ms}, {2, 300us}, {4, 30us}}).settled_error(), 0.05);
}

TEST(Shares, FollowTheWeightsOnOneSlotWhenTheHeaviestHasTheLongestTasks) {
  EXPECT_LE(ShareTrial(1, {{1, 30us}, {2, 300us}, {4, 3ms}}).settled_error(), 0.05);
}

TEST(Shares, AreEvenBetweenEqualHugeWeights) {
  EXPECT_LE(ShareTrial(1, {{1e7, 100us}, {1e7, 100us}}).settled_error(), 0.05);
}

TEST(Shares, OfATinyWeightWaitForAHugeOneAndThenRun) {
  Dispatcher dispatcher({.slots = 1});
  dispatcher.set_quota("tiny", {.weight = 1});
  dispatcher.set_quota("huge", {.weight = 1e7});
  std::string order;
  {
    const Blocker only_slot(dispatcher);
    for (const char* quota : {"tiny", "huge"}) {
      dispatcher.submit({.tasks = 200, .quota = quota}, [&order, quota] {
        work_for(100us);
        order += quota[0];
      });
    }
  }
  EXPECT_TRUE(dispatcher.wait().ok());
  // It may have had one turn, of a millisecond, before its use counted against it.
  EXPECT_LE(order.rfind('h'), 230U) << order;
}

}  // namespace
}  // namespace drover::test
