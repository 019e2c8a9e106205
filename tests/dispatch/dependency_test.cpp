// Order between tasks and between jobs: graphs, `after` and `after_each`, and what a failure skips.
#include <algorithm>
#include <array>

#include "dispatch/support.hpp"

namespace drover::test {
namespace {

TEST(GraphJob, RunsAWavefrontInOrder) {
  constexpr std::size_t side = 31;
  std::vector<std::uint64_t> paths(side * side);
  std::vector<Graph::Node> nodes;
  Graph graph;
  for (std::size_t cell = 0; cell < paths.size(); ++cell) {
    std::vector<Graph::Node> after;
    if (cell >= side) after.push_back(nodes[cell - side]);
    if (cell % side != 0) after.push_back(nodes[cell - 1]);
    const auto count_paths = [&](Task task) {
      const TaskIndex at = task.index();
      paths[at] = at < side || at % side == 0 ? 1 : paths[at - side] + paths[at - 1];
    };
    nodes.push_back(graph.add(count_paths, after));
    EXPECT_EQ(nodes.back().index(), cell);
  }
  Dispatcher dispatcher({.slots = 4});
  EXPECT_EQ(finish(dispatcher.submit({}, std::move(graph))), Ended{.succeeded = side * side});
  EXPECT_EQ(paths.back(), 118'264'581'564'861'424U);  // 60 choose 30
}

TEST(GraphJob, SkipsOnlyTheDescendantsOfAFailedTask) {
  Graph graph;
  const auto root = graph.add(nothing);
  const auto bad = graph.add(failing, {root});
  const auto also_bad = graph.add(failing, {root});
  const auto good = graph.add(nothing, {root, root});
  graph.add(never_run, {graph.add(never_run, {bad, also_bad, good})});
  graph.add(nothing, {good});
  Dispatcher dispatcher({.slots = 2});
  EXPECT_EQ(finish(dispatcher.submit({}, std::move(graph))),
            (Ended{.succeeded = 3, .failed = 2, .skipped = 2}));
}

TEST(GraphJob, RunsReadySuccessorsSideBySide) {
  Latch all(4);
  Graph graph;
  Graph::Node last = graph.add(nothing);
  // A quick chain first, so that the fan opens in the middle of a batch.
  while (graph.size() < 1000) last = graph.add(nothing, {last});
  while (graph.size() < 1004) graph.add([&] { all.arrive_and_wait(); }, {last});
  Dispatcher dispatcher({.slots = 4});
  EXPECT_EQ(finish(dispatcher.submit({}, std::move(graph))), Ended{.succeeded = 1004});
}

TEST(GraphJob, StopsInTheMiddleOfAChainWhenCancelled) {
  Dispatcher dispatcher({.slots = 2});
  const Job gate = dispatcher.open();
  Job job;
  const auto link = [&](Task task) {
    if (task.index() == 4999) job.cancel();
  };
  Graph graph;
  for (Graph::Node last = graph.add(link); graph.size() < 10'000;) last = graph.add(link, {last});
  job = dispatcher.submit({.after = {gate}}, std::move(graph));
  gate.close();
  EXPECT_EQ(finish(job), (Ended{.succeeded = 5000, .cancelled = 5000}));
}

constexpr TaskCount long_chain = scaled(1'000'000);

TEST(FailedChain, OfAMillionGraphTasksIsSkipped) {
  Graph graph;
  for (Graph::Node last = graph.add(failing); graph.size() < long_chain;) last = graph.add(never_run, {last});
  Dispatcher dispatcher({.slots = 2});
  const Job job = dispatcher.submit({}, std::move(graph));
  EXPECT_EQ(finish(job), (Ended{.failed = 1, .skipped = long_chain - 1}));
  EXPECT_TRUE(throws<std::runtime_error>("boom", [&] { job.wait().rethrow(); }));
}

TEST(FailedChain, OfAMillionJobsIsSkipped) {
  constexpr TaskCount length = scaled(long_chain);  // a sanitizer shadows each job's lock and atomics
  Dispatcher dispatcher({.slots = 2});
  const Job root = dispatcher.open();
  Job last = root;
  for (TaskCount jobs = 1; jobs < length; ++jobs) last = dispatcher.submit({.after = {last}}, never_run);
  root.add(failing);
  root.close();
  EXPECT_EQ(ended(dispatcher.wait()), (Ended{.failed = 1, .skipped = length - 1}));
  EXPECT_EQ(last.state(), JobState::skipped);
}

TEST(FailedChain, OfPairedArraysSkipsOneIndexAllTheWay) {
  constexpr TaskCount jobs = long_chain / 20;
  Dispatcher dispatcher({.slots = 2});
  const Job gate = dispatcher.open();
  Job last = dispatcher.submit({.tasks = 2, .after = {gate}}, [](Task task) {
    if (task.index() == 0) failing();
  });
  for (TaskCount job = 1; job < jobs; ++job)
    last = dispatcher.submit({.tasks = 2, .after_each = {last}}, nothing);
  gate.close();
  EXPECT_EQ(ended(dispatcher.wait()), (Ended{.succeeded = jobs, .failed = 1, .skipped = jobs - 1}));
}

TEST(After, WaitsForEveryPrerequisite) {
  Dispatcher dispatcher({.slots = 2});
  const Job first = dispatcher.open({.name = "first"});
  const Job second = dispatcher.open({.name = "second"});
  const Job job = dispatcher.submit({.tasks = 3, .after = {first, second, first}}, nothing);
  first.close();
  EXPECT_FALSE(job.wait_for(a_while));
  EXPECT_EQ(job.why().text(), "3 tasks wait: the job comes after second");
  second.close();
  EXPECT_EQ(finish(job), Ended{.succeeded = 3});
}

TEST(After, SkipsAJobAsSoonAsOnePrerequisiteCannotSucceed) {
  Dispatcher dispatcher({.slots = 2});
  const Job unfinished = dispatcher.open();
  const Job cancelled = dispatcher.open();
  const Job early = dispatcher.submit({.tasks = 3, .after = {unfinished, cancelled}}, never_run);
  cancelled.cancel();
  EXPECT_EQ(finish(early), Ended{.skipped = 3});
  const Job late = dispatcher.submit({.tasks = 4, .after = {early}}, never_run);
  EXPECT_EQ(finish(late), Ended{.skipped = 4});
  EXPECT_TRUE(throws<Incomplete>("4 tasks", [&] { late.wait().rethrow(); }));
}

TEST(AfterEach, StartsATaskWhileTheRestOfItsPrerequisiteStillRuns) {
  Dispatcher dispatcher({.slots = 2});
  Latch others_followed(99);
  const Job first = dispatcher.submit({.tasks = 100}, [&](Task task) {
    if (task.index() == 0) others_followed.wait();
  });
  const Job second =
      dispatcher.submit({.tasks = 100, .after_each = {first}}, [&] { others_followed.arrive(); });
  EXPECT_EQ(finish(second), Ended{.succeeded = 100});
}

// The tasks before the slow one have returned, but are in its batch.
TEST(AfterEach, IsNotHeldByASlowTaskInTheMiddleOfItsPrerequisite) {
  constexpr TaskCount tasks = 10'000;
  Dispatcher dispatcher({.slots = 2});
  Latch others_followed(tasks - 1);
  const Job first = dispatcher.submit({.tasks = tasks}, [&](Task task) {
    if (task.index() == tasks / 2) others_followed.wait();
  });
  const Job second =
      dispatcher.submit({.tasks = tasks, .after_each = {first}}, [&] { others_followed.arrive(); });
  EXPECT_EQ(finish(second), Ended{.succeeded = tasks});
}

TEST(AfterEach, SkipsTheIndexesThatFailedInAnyPrerequisite) {
  Dispatcher dispatcher({.slots = 2});
  const auto failing_every = [&](TaskIndex step) {
    return dispatcher.submit({.tasks = 30}, [step](Task task) {
      if (task.index() % step == 0) failing();
    });
  };
  const Job ended_before = failing_every(2);
  finish(ended_before);
  const Job job = dispatcher.submit(
      {.tasks = 30, .after_each = {ended_before, failing_every(3)}},
      [](Task task) { EXPECT_TRUE(task.index() % 2 != 0 && task.index() % 3 != 0) << task.index(); });
  EXPECT_EQ(finish(job), (Ended{.succeeded = 10, .skipped = 20}));
}

TEST(AfterEach, SubmittedInTheMiddleOfABatchHearsOfTheTasksBeforeASlowOne) {
  constexpr TaskIndex slow = 5000;
  Dispatcher dispatcher({.slots = 2});
  Latch reached(1);
  Latch followed(1);
  const Job first = dispatcher.submit({.tasks = 2 * slow, .parallelism = 1}, [&](Task task) {
    if (task.index() != slow) return;
    reached.arrive();
    followed.wait();
  });
  reached.wait();
  const Job second = dispatcher.submit({.tasks = 2 * slow, .after_each = {first}}, [&](Task task) {
    if (task.index() == slow - 1) followed.arrive();
  });
  EXPECT_EQ(finish(second), Ended{.succeeded = 2 * slow});
}

}  // namespace
}  // namespace drover::test
