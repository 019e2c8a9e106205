// Two threads make random calls on one Dispatcher, under random schedules. It covers the meetings of features
// that no scenario was written for.
#include <gtest/gtest.h>

#include <algorithm>
#include <list>

#include "stage.hpp"

namespace drover::model {
namespace {

using namespace std::chrono_literals;

class Mix {
 public:
  explicit Mix(Dispatcher& dispatcher) : dispatcher_(dispatcher) {
    dispatcher.set_quota("one", {.slots = 1});
    dispatcher.set_quota("other", {});
  }

  void make_calls() {
    try {
      submit();
      for (int call = 0; call < 3; ++call) choose(2) == 0 ? submit() : control(any_job());
    } catch (const Misuse&) {
      require(closing, "calls are refused only by a shutdown");
    }
  }

  void require_all_ended() {
    for (const Work& work : works_) {
      if (!work.job) continue;
      require(work.job.done(), stranded);
      const JobResult result = work.job.wait();
      require(result.succeeded == work.tasks.count(), "the tasks that have run are counted");
      require(result.total() == work.size, "each task has one end");
      require(result.ok() || cancelled_ || closing, "tasks fail only if there was a cancel");
    }
  }

  bool closing = false;

 private:
  struct Work {
    Tasks tasks;
    TaskCount size = size_of_arrays;
    Job job;
    bool is_array = false;
    bool is_open = false;
  };
  static constexpr TaskCount size_of_arrays = 4;

  static JobSpec any_spec() {
    static constexpr std::array quotas{"", "one", "other"};
    return {.quota = quotas[choose(3)], .priority = choose(4) == 0 ? 1 : 0};
  }

  Work& any_job() {
    std::vector<Work*> submitted;
    for (Work& work : works_) {
      if (work.job) submitted.push_back(&work);
    }
    return *submitted[choose(static_cast<unsigned>(submitted.size()))];
  }

  // Now and then a task outlasts its slot's turn.
  void run(Work& work, std::size_t index, bool in_quota_of_one) {
    require(!in_quota_of_one || !std::exchange(quota_taken_, true), "no limit is passed");
    work.tasks.run(index);
    if (choose(4) == 0) pass_time(2ms);
    if (in_quota_of_one) quota_taken_ = false;
  }

  void submit() {
    const bool has_earlier = std::ranges::any_of(works_, [](const Work& work) { return bool(work.job); });
    Work* const earlier = has_earlier && choose(4) == 0 ? &any_job() : nullptr;
    Work& work = works_.emplace_back();
    JobSpec spec = any_spec();
    const auto task = [this, &work, limited = spec.quota == "one"](std::size_t index) {
      return [=, this, &work] { run(work, index, limited); };
    };
    const unsigned kind = choose(6);
    // Jobs that wait for an open one could fill the backlog, and leave no room for its closures.
    if (earlier != nullptr && !earlier->is_open) {
      (earlier->is_array && kind < 2 ? spec.after_each : spec.after) = {earlier->job};
    }

    if (kind < 2) {
      spec.tasks = work.size;
      spec.retries = 1;
      spec.backoff.initial = choose(2) * 1ms;
      work.is_array = true;
      work.job = dispatcher_.submit(spec, [task, flaky = kind == 1](Task own) {
        if (flaky && own.index() == 2 && own.attempt() == 0) throw std::exception();
        task(own.index())();
      });
    } else if (kind == 2) {
      Graph graph;
      const Graph::Node top = graph.add(task(0));
      graph.add(task(3), {graph.add(task(1), {top}), graph.add(task(2), {top})});
      work.job = dispatcher_.submit(spec, std::move(graph));
    } else if (kind == 3) {
      add_closures(work, dispatcher_.open(spec), task);
    } else {
      work.size = 1;
      work.job = dispatcher_.submit(spec, [this, task, kind] {
        if (kind == 4) {
          static_cast<void>(dispatcher_.submit(any_spec(), [] { interleave(); }).wait());
        } else {
          dispatcher_.join([this] { dispatcher_.join([] {}, [] { interleave(); }); }, [] { interleave(); });
        }
        task(0)();
      });
    }
  }

  template <class MakeTask>
  static void add_closures(Work& work, const Job& job, MakeTask task) {
    work.size = 0;
    work.is_open = true;
    work.job = job;
    while (work.size < 3 && job.add(task(work.size))) ++work.size;
    job.close();
    work.is_open = false;
  }

  void control(const Work& work) {
    const Job& job = work.job;
    switch (choose(10)) {
      case 0:
        cancelled_ = true;
        return job.cancel();
      case 1:
        job.pause();
        return job.resume();
      case 2:
        return job.set_priority(static_cast<Priority>(choose(3)));
      case 3:
        return job.set_parallelism(1 + choose(2));
      case 4:
        return dispatcher_.set_slots(1 + choose(2));
      case 5:
        return dispatcher_.set_quota("other", {.slots = 1 + choose(2)});
      case 6:
        static_cast<void>(job.why());
        return static_cast<void>(dispatcher_.snapshot());
      case 7:
        return job.on_done([this](const JobResult&) { dispatcher_.submit({}, [] {}); });
      case 8:
        return static_cast<void>(job.wait());
      default:
        return static_cast<void>(dispatcher_.wait());
    }
  }

  Dispatcher& dispatcher_;
  std::list<Work> works_;
  bool quota_taken_ = false;
  bool cancelled_ = false;
};

void run_mix(const std::shared_ptr<HostPool>& pool) {
  Dispatcher dispatcher(
      {.slots = 1 + choose(2), .max_queued = choose(4) == 0 ? Count(2) : unlimited, .executor = pool});
  Mix mix(dispatcher);
  const auto calls_then_shutdown = [&] {
    mix.make_calls();
    mix.closing = choose(2) == 0;
    if (mix.closing) dispatcher.shutdown(choose(2) == 0 ? Shutdown::drain : Shutdown::cancel);
  };
  in_parallel(calls_then_shutdown, [&] { mix.make_calls(); });
  wait_until_idle();
  mix.require_all_ended();
}

TEST(Mix, OfCallsOnTheDispatchersOwnThreads) {
  for (const unsigned cpus : {1U, 2U, 4U}) {
    expect_holds_at_random(
        2000, {.run = [] { run_mix(nullptr); }, .cpus = cpus, .lies = 3, .early_wakes = 3, .timeouts = true});
  }
}

TEST(Mix, OfCallsOnAnExecutor) {
  const auto run = [] {
    const auto pool = std::make_shared<HostPool>();
    run_mix(pool);
    pool->stop();
  };
  expect_holds_at_random(2000, {.run = run, .lies = 3, .early_wakes = 3, .timeouts = true});
}

}  // namespace
}  // namespace drover::model
