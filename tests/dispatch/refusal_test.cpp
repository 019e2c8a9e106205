// Bad input and misuse: each is refused with its cause, and changes nothing.
#include <limits>
#include <sstream>

#include "dispatch/support.hpp"

namespace drover::test {
namespace {

TEST(Refusal, OfABadJobNamesItAndTheCause) {
  Dispatcher other({.slots = 1});
  Dispatcher dispatcher({.slots = 1, .max_queued = 1});
  dispatcher.set_quota("shut", {.slots = 0});
  dispatcher.set_quota("shut/inner", {.slots = 4});
  const std::vector<std::pair<JobSpec, std::string>> cases = {
      {{.quota = "lab"}, "there is no quota 'lab'"},
      {{.quota = "shut/inner"}, "a task needs 1 slot, but quota shut allows 0 slots"},
      {{.parallelism = 0}, "parallelism is 0"},
      {{.timeout = 0s}, "timeout must be above zero"},
      {{.after = {Job()}}, "it comes after a handle that refers to no job"},
      {{.after = {other.submit({.name = "far"}, nothing)}}, "it comes after job 'far' of another dispatcher"},
      {{.backoff = {.initial = -1s}}, "a back-off time can't be negative"},
      {{.backoff = {.factor = 0.5}}, "the back-off factor must be at least 1"},
  };
  for (auto [spec, cause] : cases) {
    spec.name = "frames";
    for (const Form form : {Form::array, Form::open, Form::graph}) {
      const auto submit = [&, &bad = spec] {
        submit_as(form, dispatcher, bad, [](TaskIndex, Task) { never_run(); });
      };
      EXPECT_TRUE(throws<InvalidRequest>("job 'frames': " + cause, submit)) << form;
    }
  }
  EXPECT_EQ(dispatcher.snapshot().tasks.total, 0U);
  EXPECT_TRUE(dispatcher.try_submit({}, nothing)) << "a refused job has kept its place in the backlog";
}

TEST(Refusal, OfAQuotaThatWasShutAfterItHadBeenUsed) {
  Dispatcher dispatcher({.slots = 1});
  dispatcher.set_quota("lab/alice", {});
  expect_room_for(dispatcher, 1, "lab/alice");
  dispatcher.set_quota("lab", {.slots = 0});
  EXPECT_TRUE(throws<InvalidRequest>("allows 0 slots",
                                     [&] { dispatcher.submit({.quota = "lab/alice"}, never_run); }));
}

TEST(Refusal, OfCountsOutOfRange) {
  Dispatcher dispatcher({.slots = 1});
  EXPECT_TRUE(throws<InvalidRequest>("-3", [&] { dispatcher.submit({.tasks = -3}, never_run); }));
  EXPECT_TRUE(throws<InvalidRequest>(
      "2^48", [&] { dispatcher.submit({.tasks = most_tasks_in_a_job + 1}, never_run); }));
  EXPECT_TRUE(throws<InvalidRequest>("one task", [&] { return dispatcher.async({.tasks = 2}, never_run); }));
  EXPECT_TRUE(throws<InvalidRequest>("parallelism is 0", [&] { dispatcher.open().set_parallelism(0); }));
  EXPECT_TRUE(throws<InvalidRequest>("from 1 to 16384", [&] { dispatcher.set_slots(0); }));
  EXPECT_TRUE(throws<InvalidRequest>("16385", [&] { dispatcher.set_slots(most_slots + 1); }));
  EXPECT_EQ(dispatcher.slots(), 1U);
}

TEST(Refusal, OfBadOptions) {
  EXPECT_TRUE(throws<InvalidRequest>("slots", [] { const Dispatcher dispatcher({.slots = 0}); }));
  EXPECT_TRUE(throws<InvalidRequest>("max_queued", [] { const Dispatcher dispatcher({.max_queued = 0}); }));
  EXPECT_TRUE(throws<InvalidRequest>("memory", [] { const Dispatcher dispatcher({.memory = nullptr}); }));
  EXPECT_TRUE(throws<InvalidRequest>("memory", [] { const Graph graph(nullptr); }));
}

TEST(Refusal, OfABadQuotaAddsNotEvenItsParents) {
  Dispatcher dispatcher({.slots = 1});
  for (const double weight : {0.0, -1.0, 1e10, std::numeric_limits<double>::quiet_NaN()}) {
    EXPECT_TRUE(throws<InvalidRequest>("quota 'lab/alice': weight",
                                       [&] { dispatcher.set_quota("lab/alice", {.weight = weight}); }));
  }
  for (const char* name : {"", "/lab", "lab/", "lab//alice"}) {
    EXPECT_TRUE(throws<InvalidRequest>("a name is", [&] { dispatcher.set_quota(name, {}); })) << name;
  }
  EXPECT_TRUE(dispatcher.snapshot().quotas.empty());
}

TEST(Refusal, OfAfterEachUnlessBothAreArraysOfOneSize) {
  Dispatcher dispatcher({.slots = 1});
  const Job three = dispatcher.submit({.name = "three", .tasks = 3}, nothing);
  const Job open = dispatcher.open();
  EXPECT_TRUE(throws<InvalidRequest>(
      "has 4 and 'three' has 3", [&] { dispatcher.submit({.tasks = 4, .after_each = {three}}, never_run); }));
  EXPECT_TRUE(throws<InvalidRequest>("must be arrays",
                                     [&] { dispatcher.submit({.after_each = {open}}, never_run); }));
  EXPECT_TRUE(
      throws<InvalidRequest>("must be arrays", [&] { return dispatcher.open({.after_each = {three}}); }));
}

TEST(Refusal, OfAForeignNodeOrABadSpecLeavesTheGraphWhole) {
  Dispatcher dispatcher({.slots = 1});
  Graph other;
  Graph graph;
  const Graph::Node own = graph.add(nothing);
  for (const Graph::Node foreign : {other.add(nothing), Graph::Node()}) {
    EXPECT_TRUE(throws<InvalidRequest>("task 1", [&] { graph.add(never_run, {own, foreign}); }));
  }
  graph.add(nothing, {own});
  EXPECT_THROW(dispatcher.submit({.quota = "typo"}, std::move(graph)), InvalidRequest);
  // NOLINTNEXTLINE(bugprone-use-after-move): it must not have been moved
  EXPECT_EQ(finish(dispatcher.submit({}, std::move(graph))), Ended{.succeeded = 2});
}

TEST(Refusal, OfABadSpecLeavesTheBodyWhole) {
  Dispatcher dispatcher({.slots = 1});
  auto body = [token = std::make_unique<int>()] { return token != nullptr; };
  EXPECT_THROW(dispatcher.submit({.quota = "typo"}, std::move(body)), InvalidRequest);
  EXPECT_TRUE(body());  // NOLINT(bugprone-use-after-move): it must not have been moved
}

TEST(Refusal, OfCallsThatAnObjectCannotServe) {
  const Job none;
  EXPECT_TRUE(throws<Misuse>("no job", [&] { return none.wait(); }));
  EXPECT_TRUE(throws<Misuse>("no job", [&] { return none.why(); }));
  EXPECT_TRUE(throws<Misuse>("no job", [&] { return none.add(never_run); }));
  EXPECT_TRUE(throws<Misuse>("no job", [&] { none.cancel(); }));

  Dispatcher dispatcher({.slots = 1});
  const Job array = dispatcher.submit({.name = "frames"}, nothing);
  std::ostringstream out;
  EXPECT_TRUE(throws<Misuse>("can't add to job 'frames'", [&] { return array.add(never_run); }));
  EXPECT_TRUE(throws<InvalidRequest>("empty", [&] { array.on_done(nullptr); }));
  EXPECT_TRUE(throws<Misuse>("trace_events", [&] { dispatcher.write_trace(out); }));
}

}  // namespace
}  // namespace drover::test
