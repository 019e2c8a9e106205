// One job at a time: its bodies, results, retries, timeouts, callbacks and handles.
#include <algorithm>
#include <array>
#include <memory>

#include "dispatch/support.hpp"

namespace drover::test {
namespace {

class AnyJob : public testing::TestWithParam<Form> {
 protected:
  template <class Body>
  Job submit(const JobSpec& spec, Body body) {
    return submit_as(GetParam(), dispatcher, spec, body);
  }
  Dispatcher dispatcher{{.slots = 2}};
};
INSTANTIATE_TEST_SUITE_P(, AnyJob, every_form(), testing::PrintToStringParamName());

TEST_P(AnyJob, OfNoTasksEndsAtOnceAndReleasesItsDependents) {
  Blocker all_slots(dispatcher, {.tasks = 2});
  const Job empty = submit({.tasks = 0}, [](TaskIndex, Task) { never_run(); });
  EXPECT_TRUE(empty.done());
  EXPECT_EQ(empty.state(), JobState::succeeded);
  all_slots.release();
  EXPECT_EQ(finish(dispatcher.submit({.after = {empty}}, nothing)), Ended{.succeeded = 1});
}

TEST_P(AnyJob, ABodyThatThrowsFailsItsTaskAlone) {
  std::vector<int> runs(5000);
  const Job job = submit({.tasks = runs.size()}, [&](TaskIndex index, Task) {
    ++runs[index];
    if (index % 1000 == 999) throw std::out_of_range("bad frame");
  });
  EXPECT_EQ(finish(job), (Ended{.succeeded = 4995, .failed = 5}));
  EXPECT_EQ(std::ranges::count(runs, 1), 5000);
  EXPECT_EQ(job.state(), JobState::failed);
  EXPECT_TRUE(throws<std::out_of_range>("bad frame", [&] { job.wait().rethrow(); }));
  EXPECT_TRUE(throws<std::out_of_range>("bad frame", [&] { dispatcher.wait().rethrow(); }));
}

TEST_P(AnyJob, ReportsTheFirstErrorThatIsFinalWhateverItsType) {
  const Job job = submit({.tasks = 3, .parallelism = 1, .retries = 1}, [](TaskIndex index, Task task) {
    if (task.attempt() == 0) failing();
    if (index != 0) throw static_cast<int>(index);
  });
  try {
    job.wait().rethrow();
    ADD_FAILURE() << "nothing was thrown";
  } catch (int index) {
    EXPECT_EQ(index, 1);
  }
}

TEST_P(AnyJob, RetriesEachTaskUntilItSucceedsOrHasNoneLeft) {
  std::array<std::uint32_t, 5> attempts{};
  const Job job = submit({.tasks = 5, .retries = 2}, [&](TaskIndex index, Task task) {
    EXPECT_EQ(task.attempt(), attempts[index]++);
    if (task.attempt() < index) failing();
  });
  EXPECT_EQ(finish(job), (Ended{.succeeded = 3, .failed = 2}));
  EXPECT_EQ(attempts, (std::array<std::uint32_t, 5>{1, 2, 3, 3, 3}));
}

TEST_P(AnyJob, BacksOffForLongerAfterEachFailureUpToTheMost) {
  std::vector<Clock::time_point> starts;
  const Job job = submit({.retries = 3, .backoff = {.initial = 10us, .factor = 1000, .most = 15ms}},
                         [&](TaskIndex, Task) {
                           starts.push_back(Clock::now());
                           failing();
                         });
  EXPECT_EQ(finish(job), Ended{.failed = 1});
  ASSERT_EQ(starts.size(), 4U);
  EXPECT_GE(starts[2] - starts[1], 10ms);
  EXPECT_GE(starts[3] - starts[2], 15ms);
  EXPECT_LT(starts[3] - starts[2], 10s);
}

TEST_P(AnyJob, HoldsNoSlotWhileItBacksOff) {
  const Job job =
      submit({.tasks = 2, .retries = 1, .backoff = {.initial = 1h}}, [](TaskIndex, Task) { failing(); });
  EXPECT_TRUE(eventually([&] { return job.why().text() == "2 tasks wait: backing off before a retry"; }));
  expect_room_for(dispatcher, 2);
  job.cancel();
  EXPECT_EQ(finish(job), Ended{.cancelled = 2});
}

TEST_P(AnyJob, AnAttemptThatOutlastsTheTimeoutIsToldAndRetried) {
  std::vector<Duration> lengths;
  const Clock::time_point start = Clock::now();
  const Job job = submit({.name = "slow", .retries = 1, .timeout = 5ms}, [&](TaskIndex, Task task) {
    until_stopped(task);
    lengths.push_back(Clock::now() - start);
  });
  EXPECT_EQ(finish(job), Ended{.failed = 1});
  ASSERT_EQ(lengths.size(), 2U);
  EXPECT_GE(lengths[1], 10ms);
  EXPECT_TRUE(throws<TimedOut>("slow", [&] { job.wait().rethrow(); }));
}

TEST_P(AnyJob, ALateAttemptFailsThoughItNeverAsks) {
  const Job job = submit({.timeout = 1ms}, [](TaskIndex, Task) { std::this_thread::sleep_for(2ms); });
  EXPECT_EQ(finish(job), Ended{.failed = 1});
}

TEST_P(AnyJob, CountsProgressExactlyInTheMiddleOfABatch) {
  Latch reached;
  Latch go_on;
  const Job job = submit({.tasks = 10'000, .parallelism = 1}, [&](TaskIndex index, Task) {
    if (index == 3) failing();
    if (index != 7000) return;
    reached.arrive();
    go_on.wait();
  });
  reached.wait();
  const Progress tasks = job.progress();
  EXPECT_EQ(ended(tasks), (Ended{.succeeded = 6999, .failed = 1}));
  EXPECT_EQ(tasks.running, 1U);
  EXPECT_EQ(tasks.waiting, 2999U);
  EXPECT_EQ(tasks.total, 10'000U);
  EXPECT_EQ(job.state(), JobState::running);
  EXPECT_FALSE(job.done());
  go_on.arrive();
  finish(job);
}

TEST_P(AnyJob, ASlowTaskDoesNotHoldItsNeighbours) {
  constexpr TaskCount tasks = scaled(200'000);
  std::atomic<TaskCount> others = 0;
  const Job job = submit({.tasks = tasks}, [&](TaskIndex index, Task) {
    if (index == tasks / 2) {
      EXPECT_TRUE(eventually([&] { return others == tasks - 1; })) << others << " ran";
    } else {
      others.fetch_add(1, std::memory_order_relaxed);
    }
  });
  EXPECT_EQ(finish(job), Ended{.succeeded = tasks});
}

TEST_P(AnyJob, HasDestroyedItsBodiesWhenTheWaitReturnsHoweverItEnds) {
  const auto token = std::make_shared<int>();
  const auto body = [token](TaskIndex index, Task) {
    if (index % 3 == 0) failing();
  };
  const Job ran = submit({.tasks = 100, .retries = 1}, body);
  const Job skipped = submit({.tasks = 100, .after = {ran}}, body);
  const Job gate = dispatcher.open();
  const Job cancelled = submit({.tasks = 100, .after = {gate}}, body);
  cancelled.cancel();
  for (const Job& job : {ran, skipped, cancelled}) finish(job);
  EXPECT_EQ(token.use_count(), 2);
}

TEST(Timeout, CountsNeitherTheWaitForASlotNorASlowCallback) {
  constexpr Duration timeout = 500ms;
  Dispatcher dispatcher({.slots = 1});
  Latch in_callback;
  const Job first = dispatcher.open({.timeout = timeout});
  first.on_done([&](const JobResult&) {
    in_callback.arrive();
    std::this_thread::sleep_for(timeout + 50ms);
  });
  {
    const Blocker only_slot(dispatcher);
    first.add(nothing);
    first.close();
  }
  in_callback.wait();
  const Job queued = dispatcher.submit({.tasks = 10'000, .timeout = timeout}, nothing);
  EXPECT_EQ(finish(first), Ended{.succeeded = 1});
  EXPECT_EQ(finish(queued), Ended{.succeeded = 10'000});
}

template <std::size_t Bytes, std::size_t Alignment>
struct alignas(Alignment) OddBody {
  explicit OddBody(std::atomic<int>& its_runs) : runs(&its_runs) { payload.fill('x'); }
  void operator()() const {
    EXPECT_EQ(reinterpret_cast<std::uintptr_t>(this) % Alignment, 0U);
    EXPECT_EQ(std::ranges::count(payload, 'x'), Bytes);
    ++*runs;
  }
  std::unique_ptr<int> move_only = std::make_unique<int>();
  std::atomic<int>* runs;
  std::array<char, Bytes> payload{};
};

TEST(Body, MayBeMoveOnlyLargeOrOverAligned) {
  std::atomic<int> runs = 0;
  Dispatcher dispatcher({.slots = 2});
  const Job open = dispatcher.open();
  Graph graph;
  const auto use_everywhere = [&](auto make) {
    dispatcher.submit({}, make());
    open.add(make());
    graph.add(make());
  };
  for (int round = 0; round < 20; ++round) {
    use_everywhere([&] { return OddBody<1, 8>(runs); });
    use_everywhere([&] { return OddBody<100, 256>(runs); });
    use_everywhere([&] { return OddBody<100'000, 8>(runs); });
  }
  open.close();
  dispatcher.submit({}, std::move(graph));
  EXPECT_EQ(ended(dispatcher.wait()), Ended{.succeeded = 180});
  EXPECT_EQ(runs, 180);
}

TEST(Body, IsCopiedFromAnLvalue) {
  Dispatcher dispatcher({.slots = 1});
  auto body = [token = std::make_shared<int>()] { return token != nullptr; };
  dispatcher.submit({}, body);
  dispatcher.open().add(body);
  Graph().add(body);
  EXPECT_TRUE(body());
}

TEST(Body, ThatThrowsWhenMovedIsNotSubmitted) {
  struct Unmovable {
    Unmovable() = default;
    Unmovable(const Unmovable&) { failing(); }
    void operator()() const { never_run(); }
  };
  Dispatcher dispatcher({.slots = 1, .max_queued = 1});
  const Job open = dispatcher.open();
  Graph graph;
  EXPECT_THROW(dispatcher.submit({}, Unmovable()), std::runtime_error);
  EXPECT_THROW(open.add(Unmovable()), std::runtime_error);
  EXPECT_THROW(graph.add(Unmovable()), std::runtime_error);
  EXPECT_TRUE(open.try_add(nothing));
  open.close();
  graph.add(nothing);
  dispatcher.submit({}, std::move(graph));
  EXPECT_EQ(ended(dispatcher.wait()), Ended{.succeeded = 2});
}

TEST(Body, MayUseTheDispatcherInItsDestructor) {
  Dispatcher dispatcher({.slots = 1});
  for (const Form form : {Form::array, Form::open, Form::graph}) {
    std::shared_ptr<void> token(nullptr, [&](void*) {
      dispatcher.submit({}, nothing);
      EXPECT_EQ(dispatcher.snapshot().slots, 1U);
    });
    const Blocker only_slot(dispatcher);
    submit_as(form, dispatcher, {}, [token = std::move(token)](TaskIndex, Task) {});
  }
  EXPECT_EQ(ended(dispatcher.wait()), Ended{.succeeded = 9});
}

TEST(OpenJob, StaysOpenUntilItIsClosed) {
  Dispatcher dispatcher({.slots = 2});
  const Job job = dispatcher.open({.name = "uploads", .tasks = 7});
  EXPECT_FALSE(job.wait_for(a_while));
  job.add(nothing);
  EXPECT_TRUE(eventually([&] { return job.progress().succeeded == 1; }));
  EXPECT_FALSE(job.done());
  job.close();
  job.close();
  EXPECT_EQ(finish(job), Ended{.succeeded = 1});
  EXPECT_TRUE(throws<Misuse>("'uploads': it is closed", [&] { return job.add(never_run); }));
}

TEST(OpenJob, ClosesWhenItsLastHandleIsDropped) {
  Dispatcher dispatcher({.slots = 2});
  Job job = dispatcher.open();
  Job copy = job;
  job = {};
  EXPECT_TRUE(copy.add(nothing));
  EXPECT_FALSE(dispatcher.wait_for(a_while));
  copy = {};
  EXPECT_EQ(ended(dispatcher.wait()), Ended{.succeeded = 1});
}

TEST(OpenJob, TakesTasksFromItsOwnTasks) {
  Dispatcher dispatcher({.slots = 4});
  const Job job = dispatcher.open();
  Latch leaves(1024);
  const std::function<void(int)> visit = [&](int depth) {
    if (depth == 10) return leaves.arrive();
    for (int child = 0; child < 2; ++child) job.add([&visit, depth] { visit(depth + 1); });
  };
  visit(0);
  leaves.wait();
  job.close();
  EXPECT_EQ(finish(job), Ended{.succeeded = 2046});
}

TEST(OpenJob, LeavesAClosureAloneOnceItIsCancelledOrSkipped) {
  Dispatcher dispatcher({.slots = 1});
  const Job cancelled = dispatcher.open();
  const Job skipped = dispatcher.open({.after = {cancelled}});
  cancelled.cancel();
  for (const Job& job : {cancelled, skipped}) {
    EXPECT_EQ(finish(job), Ended{});
    auto closure = [token = std::make_unique<int>()] { return token != nullptr; };
    EXPECT_FALSE(job.add(std::move(closure)));
    EXPECT_TRUE(closure());  // NOLINT(bugprone-use-after-move): it must not have been moved
  }
  EXPECT_EQ(cancelled.state(), JobState::cancelled);
  EXPECT_EQ(skipped.state(), JobState::skipped);
}

TEST(OpenJob, RunsExactlyTheClosuresThatGotInBeforeARacingClose) {
  Dispatcher dispatcher({.slots = 2});
  for (int round = 0; round < 40; ++round) {
    const Job job = dispatcher.open();
    std::atomic<TaskCount> added = 0;
    std::atomic<TaskCount> ran = 0;
    on_threads(3, [&](unsigned) {
      EXPECT_TRUE(throws<Misuse>("closed", [&] {
        while (job.add([&] { ++ran; })) {
          if (++added == 2000) job.close();
        }
      }));
    });
    EXPECT_EQ(finish(job), Ended{.succeeded = added});
    EXPECT_EQ(ran, added);
  }
}

TEST(Async, HandsOverItsValueOnce) {
  Dispatcher dispatcher({.slots = 2});
  auto future = dispatcher.async({.retries = 1}, [](Task task) {
    if (task.attempt() == 0) failing();
    return std::make_unique<int>(42);
  });
  EXPECT_EQ(*future.get(), 42);
  EXPECT_TRUE(throws<Misuse>("already been taken", [&] { return future.get(); }));

  bool ran = false;
  dispatcher.async({}, [&] { ran = true; }).get();
  EXPECT_TRUE(ran);
}

TEST(Async, ThrowsWhatTheTaskThrewOrThatItNeverRan) {
  Dispatcher dispatcher({.slots = 2});
  Future<void> failed = dispatcher.async({}, failing);
  Future<int> skipped = dispatcher.async({.after = {failed.job()}}, [] { return 1; });
  EXPECT_TRUE(throws<std::runtime_error>("boom", [&] { failed.get(); }));
  EXPECT_TRUE(throws<Incomplete>("1 were skipped", [&] { return skipped.get(); }));
}

TEST(Callback, RunsOnceBeforeTheWaitReturnsOrAtOnceIfTheJobHasEnded) {
  Dispatcher dispatcher({.slots = 2});
  std::vector<Ended> calls;
  const auto record = [&](const JobResult& result) { calls.push_back(ended(result)); };
  Blocker blocker(dispatcher, {.tasks = 2});
  blocker.job().on_done([&](const JobResult& result) {
    std::this_thread::sleep_for(a_while);
    record(result);
  });
  blocker.job().on_done(record);
  blocker.release();
  finish(blocker.job());
  EXPECT_EQ(calls, std::vector(2, Ended{.succeeded = 2}));
  blocker.job().on_done(record);
  EXPECT_EQ(calls.size(), 3U);
}

TEST(Callback, RunsOnceWhenItRacesWithTheEndOfItsJob) {
  constexpr int jobs = scaled(20'000);
  std::atomic<int> calls = 0;
  Dispatcher dispatcher({.slots = 2});
  for (int job = 0; job < jobs; ++job) {
    const Job handle = dispatcher.submit({}, nothing);
    work_for(job % 40 * 50ns);
    handle.on_done([&](const JobResult&) { ++calls; });
  }
  dispatcher.wait();
  EXPECT_EQ(calls, jobs);
}

TEST(Callback, MaySubmitAndWait) {
  Dispatcher dispatcher({.slots = 1});
  Blocker blocker(dispatcher);
  blocker.job().on_done([&](const JobResult&) {
    EXPECT_TRUE(blocker.job().wait().ok());
    EXPECT_TRUE(dispatcher.submit({.priority = 1}, nothing).wait().ok());
    dispatcher.submit({}, nothing);
  });
  blocker.release();
  EXPECT_EQ(ended(dispatcher.wait()), Ended{.succeeded = 3});
}

TEST(Callback, ThatThrowsIsReportedAndTheOthersStillRun) {
  Dispatcher dispatcher({.slots = 1});
  const Job job = dispatcher.open();
  bool second_ran = false;
  job.on_done([](const JobResult&) { failing(); });
  job.on_done([&](const JobResult&) { second_ran = true; });
  job.close();
  EXPECT_TRUE(throws<std::runtime_error>("boom", [&] { job.wait().rethrow(); }));
  EXPECT_TRUE(second_ran);
}

TEST(Handle, CopiesReferToOneJobAndDroppingThemDoesNotCancelIt) {
  Dispatcher dispatcher({.slots = 1});
  {
    const Blocker only_slot(dispatcher);
    const Job job = dispatcher.submit({.name = "frames", .tasks = 10}, nothing);
    Job copy;
    EXPECT_FALSE(copy);
    copy = job;
    EXPECT_TRUE(copy == job && copy != only_slot.job());
    EXPECT_EQ(copy.name(), "frames");
    EXPECT_EQ(copy.state(), JobState::waiting);
  }
  EXPECT_EQ(ended(dispatcher.wait()), Ended{.succeeded = 11});
}

}  // namespace
}  // namespace drover::test
