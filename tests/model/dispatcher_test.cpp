// The whole Dispatcher, through its public calls. Unless a scenario says so no deadline passes, and
// `wait_until_idle` does not help with tasks, so nothing can make up for a lost wake-up.
#include <gtest/gtest.h>

#include "stage.hpp"

namespace drover::model {
namespace {

using enum Fault::Kind;

// Parking

// The second job arrives at every point of a worker's way from the first job to sleep.
void submit_twice(Dispatcher& dispatcher) {
  Tasks tasks;
  dispatcher.submit({}, tasks.one(0));
  dispatcher.submit({}, tasks.one(1));
  tasks.require_all_run(2);
}

TEST(Parking, SubmitRacesWithTheOnlyWorker) { expect_holds_always({.run = with_slots(1, submit_twice)}); }

TEST(Parking, SubmitRacesWithTheOnlyWorkerOnOneCpu) {
  expect_holds_always({.run = with_slots(1, submit_twice), .cpus = 1});
}

TEST(Parking, SubmitRacesWithTheOnlyWorkerOnALyingQueue) {
  expect_holds_always({.run = with_slots(1, submit_twice), .lies = 1});
}

TEST(Parking, SubmitRacesWithTwoWorkersOnALyingQueue) {
  expect_holds_within(2, {.run = with_slots(2, submit_twice), .lies = 1});
}

TEST(PlantedLostWakeUp, ByADroppedFenceInSubmit) {
  expect_caught({drop_fence, "announce"}, stranded, {.run = with_slots(1, submit_twice)});
}

TEST(PlantedLostWakeUp, ByADroppedWakeInTheBroker) {
  expect_caught({drop_wake, "~Entry"}, stranded, {.run = with_slots(1, submit_twice)});
}

// One worker is blocked for good, unless the other, which is on its way to sleep, runs the opener.
void open_as_the_other_parks(Dispatcher& dispatcher) {
  Tasks tasks;
  Latch latch;
  set_exploring(false);
  const Job blocked = dispatcher.submit({}, [&] { latch.wait(); });
  wait_until_idle();
  set_exploring(true);
  dispatcher.submit({}, tasks.one(0));
  dispatcher.submit({}, [&] { set_exploring(false), latch.open(); });
  wait_until_idle();
  require(tasks.count() == 1 && blocked.done(), stranded);
}

TEST(Parking, TheOpenerOfABlockedTaskArrivesAsTheOtherWorkerParks) {
  expect_holds_always({.run = with_slots(2, open_as_the_other_parks)});
}

TEST(Parking, ABlockedTaskAndItsOpenerArriveTogether) {
  const auto race = [](Dispatcher& dispatcher) {
    Latch latch;
    const Job blocked = dispatcher.submit({}, [&] { latch.wait(); });
    dispatcher.submit({}, [&] { latch.open(); });
    wait_until_idle();
    require(blocked.done(), stranded);
  };
  expect_holds_within(2, {.run = with_slots(2, race), .lies = 1});
}

TEST(Parking, SubmitRacesWithTheThreadOfAnExecutor) {
  expect_holds_always({.run = [] {
    set_exploring(false);
    const auto pool = std::make_shared<HostPool>();
    {
      Dispatcher dispatcher({.slots = 1, .executor = pool});
      wait_until_idle();
      set_exploring(true);
      submit_twice(dispatcher);
      set_exploring(false);
    }
    pool->stop();
  }});
}

TEST(Parking, TwoThreadsSubmitToTwoQuotas) {
  const auto race = [](Dispatcher& dispatcher) {
    Tasks tasks(1);
    dispatcher.set_quota("top", {.slots = 1});
    dispatcher.set_quota("top/sub", {});
    in_parallel([&] { dispatcher.submit({.quota = "top"}, tasks.one(0)); },
                [&] { dispatcher.submit({.quota = "top/sub", .priority = 1}, tasks.one(1)); });
    tasks.require_all_run(2);
  };
  expect_holds_within(2, {.run = with_slots(2, race)});
}

// The worker keeps up with a stream of closures, and leaves the only CPU to their producer.
Scenario stream_then_submit(Priority priority) {
  const auto race = [priority](Dispatcher& dispatcher) {
    Tasks tasks;
    const Job stream = dispatcher.open();
    stream.add(tasks.one(0));
    stream.add(tasks.one(1));
    dispatcher.submit({.priority = priority}, tasks.one(2));
    wait_until_idle();
    require(tasks.has(2), stranded);
    set_exploring(false);
    stream.close();
    static_cast<void>(stream.wait());
  };
  return {.run = with_slots(1, race), .cpus = 1};
}

TEST(Parking, WorkOfAnotherLaneEndsANap) { expect_holds_within(2, stream_then_submit(-1)); }

TEST(Parking, WorkOfItsOwnLaneWaitsForTheEndOfANap) {
  Scenario scenario = stream_then_submit(0);
  EXPECT_EQ(explore_bounded(scenario, 2).failure, stranded) << "the worker never naps";
  scenario.timeouts = true;
  scenario.early_wakes = 1;
  expect_holds_within(2, scenario);
}

TEST(Parking, FourWorkersParkAndWakeAThousandTimesOnALyingQueue) {
  const auto race = [](Dispatcher& dispatcher) {
    for (int round = 0; round < 1000; ++round) {
      const Job job = dispatcher.submit({}, [] {});
      if (round % 2 == 0) wait_until_idle();
      // A timed wait runs no task, and its deadline never comes.
      require(job.wait_for(std::chrono::hours(1)).has_value(), stranded);
    }
  };
  expect_holds_at_random(14, {.run = with_slots(4, race), .lies = 10'000});
}

// Stealing

// The first batch is one task, and the second is all the rest.
void share_an_array(Dispatcher& dispatcher) {
  Tasks tasks;
  const Job job = dispatcher.submit({.tasks = 4}, tasks.array());
  tasks.require_all_run(4);
  require(job.done() && job.wait().succeeded == 4, "each task is counted once");
}

TEST(Stealing, TwoWorkersShareAnArray) { expect_holds_within(2, {.run = with_slots(2, share_an_array)}); }

// One worker runs dry just as the other goes on to the last task of its batch.
void rob_a_moving_owner(Dispatcher& dispatcher) {
  Tasks tasks;
  Latch latch;
  set_exploring(false);
  dispatcher.submit({}, [&] { latch.wait(); });
  wait_until_idle();
  const Job job = dispatcher.submit({.tasks = 3}, [&](Task task) {
    if (task.index() == 1) latch.wait();
    tasks.run(task.index());
    // The way back to sleep has scenarios of its own.
    if (tasks.count() == 3) set_exploring(false);
  });
  wait_until_idle();
  latch.open();
  set_exploring(true);
  tasks.require_all_run(3);
  require(job.done() && job.wait().succeeded == 3, "each task is counted once");
}

TEST(Stealing, AThiefAndTheOwnerGoForTheLastTaskOfABatch) {
  expect_holds_always({.run = with_slots(2, rob_a_moving_owner)});
}

TEST(PlantedDoubleClaim, ByADroppedFenceInAForcedSteal) {
  expect_caught({drop_fence, "rob"}, Claims::twice, {.run = with_slots(2, rob_a_moving_owner)});
}

TEST(Stealing, ATaskIsTakenFromBehindABlockedOne) {
  const auto race = [](Dispatcher& dispatcher) {
    Tasks tasks;
    Latch latch;
    dispatcher.submit({.tasks = 3}, [&](Task task) {
      tasks.claim(task.index());
      if (task.index() == 1) latch.wait();
      if (task.index() == 2) latch.open();
    });
    tasks.require_all_run(3);
  };
  expect_holds_within(3, {.run = with_slots(2, race)});
}

// The child's ticket is in the parent's seat, where the parent's wait and the other worker both go for it.
void fork_and_join(Dispatcher& dispatcher) {
  Tasks tasks;
  const Job parent = dispatcher.submit({}, [&] {
    require(dispatcher.submit({}, tasks.one(0)).wait().ok() && tasks.has(0), "the child has run");
  });
  tasks.require_all_run(1);
  require(parent.done(), stranded);
}

TEST(Stealing, AParentAndAThiefGoForOneChild) {
  expect_holds_within(2, {.run = with_slots(2, fork_and_join)});
}

TEST(Stealing, AJoinRunsEachBranchOnce) {
  const auto race = [](Dispatcher& dispatcher) {
    Tasks tasks;
    dispatcher.submit({}, [&] {
      dispatcher.join([&] { dispatcher.join(tasks.one(0), tasks.one(1)); }, tasks.one(2));
      require(tasks.count() == 3, "a join returns after its branches");
    });
    tasks.require_all_run(3);
  };
  expect_holds_within(2, {.run = with_slots(2, race)});
}

// The two sides of a diamond become ready together, and the one that runs in place waits for the other.
void share_a_graph(Dispatcher& dispatcher) {
  Tasks tasks;
  Latch latch;
  Graph graph;
  const Graph::Node top = graph.add(tasks.one(0));
  const Graph::Node left = graph.add([&] { latch.wait(), tasks.claim(1); }, {top});
  const Graph::Node right = graph.add([&] { latch.open(), tasks.claim(2); }, {top});
  graph.add([&] { require(tasks.count() == 3, "a node runs after its predecessors"), tasks.claim(3); },
            {left, right});
  const Job job = dispatcher.submit({}, std::move(graph));
  tasks.require_all_run(4);
  require(job.done() && job.wait().succeeded == 4, "each task is counted once");
}

TEST(Stealing, TwoWorkersShareAGraph) { expect_holds_within(2, {.run = with_slots(2, share_a_graph)}); }

// Open jobs

TEST(OpenJob, AddRacesWithTheHarvest) {
  const auto race = [](Dispatcher& dispatcher) {
    Tasks tasks;
    const Job job = dispatcher.open();
    job.add(tasks.one(0));
    job.add(tasks.one(1));
    tasks.require_all_run(2);
    set_exploring(false);
  };
  expect_holds_within(4, {.run = with_slots(1, race)});
}

TEST(OpenJob, AddRacesWithClose) {
  const auto race = [](Dispatcher& dispatcher) {
    Tasks tasks;
    const Job job = dispatcher.open();
    std::size_t accepted = 0;
    const auto add = [&] {
      try {
        for (; accepted < 2; ++accepted) job.add(tasks.one(accepted));
      } catch (const Misuse&) {
      }
    };
    in_parallel(add, [&] { job.close(); });
    tasks.require_all_run(accepted);
    require(job.done() && job.wait().succeeded == accepted, "what was accepted is counted");
  };
  expect_holds_within(3, {.run = with_slots(1, race)});
}

// Cancel

std::function<void()> cancel_an_array(unsigned slots, TaskCount size) {
  return with_slots(slots, [size](Dispatcher& dispatcher) {
    Tasks tasks;
    int callbacks = 0;
    const Job job = dispatcher.submit({.tasks = size}, tasks.array());
    job.on_done([&](const JobResult&) { ++callbacks; });
    job.cancel();
    wait_until_idle();
    require(job.done() && callbacks == 1, "the job ends once");
    const JobResult result = job.wait();
    require(result.succeeded == tasks.count() && result.cancelled == size - tasks.count(),
            "each task has run or is cancelled");
  });
}

TEST(Cancel, ComesAtEveryHandOverToOneWorker) { expect_holds_always({.run = cancel_an_array(1, 3)}); }
TEST(Cancel, ComesAtEveryHandOverBetweenTwoWorkers) {
  expect_holds_within(2, {.run = cancel_an_array(2, 4)});
}

// Waiting

TEST(Waiting, ATaskWaitsForItsChildAtQuotaOne) {
  for (const Priority priority : {0, 1}) {
    // A child of the same priority runs in place. For the other, the parent lends out its slot.
    const auto race = [priority](Dispatcher& dispatcher) {
      Tasks tasks(1);
      dispatcher.set_quota("one", {.slots = 1});
      dispatcher.submit({.quota = "one"}, [&] {
        const Job child = dispatcher.submit({.quota = "one", .priority = priority}, tasks.one(0));
        require(child.wait().ok() && tasks.has(0), "the child has run");
        tasks.run(1);
      });
      tasks.require_all_run(2);
    };
    expect_holds_within(2, {.run = with_slots(1, race)});
  }
}

void submit_and_wait(Dispatcher& dispatcher) {
  Tasks tasks;
  require(dispatcher.submit({}, tasks.one(0)).wait().ok() && tasks.has(0), "the task has run");
}

TEST(Waiting, AGuestAndAWakingWorkerGoForOneGrant) {
  expect_holds_always({.run = with_slots(1, submit_and_wait)});
}

TEST(Waiting, AGuestHelpsWithAllJobs) {
  const auto race = [](Dispatcher& dispatcher) {
    Tasks tasks(1);
    dispatcher.submit({}, tasks.one(0));
    dispatcher.submit({}, tasks.one(1));
    require(dispatcher.wait().succeeded == 2 && tasks.count() == 2, stranded);
  };
  expect_holds_within(3, {.run = with_slots(1, race)});
}

// Shutdown

std::function<void()> shut_down_during_submit(Shutdown how) {
  return with_slots(1, [how](Dispatcher& dispatcher) {
    Tasks tasks;
    Job job;
    JobResult totals;
    const auto submit = [&] {
      try {
        job = dispatcher.submit({}, tasks.one(0));
      } catch (const Misuse&) {
      }
    };
    in_parallel([&] { totals = dispatcher.shutdown(how); }, submit);
    require(totals.total() == (job ? 1 : 0) && (!job || job.done()), "a job is refused or ended");
    require(totals.succeeded == tasks.count() && (how == Shutdown::cancel || totals.ok()), stranded);
  });
}

TEST(Shutdown, DrainRacesWithSubmit) {
  expect_holds_always({.run = shut_down_during_submit(Shutdown::drain)});
}

TEST(Shutdown, CancelRacesWithSubmit) {
  expect_holds_always({.run = shut_down_during_submit(Shutdown::cancel)});
}

TEST(Shutdown, DrainRacesWithAWorker) {
  const auto race = [](Dispatcher& dispatcher) {
    Tasks tasks;
    dispatcher.submit({}, tasks.one(0));
    require(dispatcher.shutdown().succeeded == 1 && tasks.has(0), stranded);
  };
  expect_holds_always({.run = with_slots(1, race)});
}

TEST(Shutdown, RacesWithThreadsThatAreStillStarting) {
  expect_holds_always({.run = [] { const Dispatcher dispatcher({.slots = 2}); }});
}

}  // namespace
}  // namespace drover::model
