// Drover's side of each comparison.
#include <drover/drover.hpp>

#include "work.hpp"

namespace drover::bench {
namespace {

using namespace std::chrono_literals;

auto array_body(std::uint32_t job, std::uint32_t round) {
  return [first = job * tasks_per_job, round](Task task) { store(first + task.index(), round); };
}

template <class SpecOf>
void drover_arrays(benchmark::State& state, SpecOf spec_of) {
  Dispatcher dispatcher({.slots = slots});
  dispatcher.set_quota("one", {.slots = 1});
  dispatcher.set_quota("two", {.slots = 2});
  measure(state, all_tasks, [&](std::uint32_t round) {
    for (std::uint32_t job = 0; job < jobs; ++job) dispatcher.submit(spec_of(job), array_body(job, round));
    dispatcher.wait();
  });
}

void drover_arrays_waiting_for_each(benchmark::State& state) {
  Dispatcher dispatcher({.slots = slots});
  std::vector<Job> submitted(jobs);
  measure(state, all_tasks, [&](std::uint32_t round) {
    for (std::uint32_t job = 0; job < jobs; ++job) {
      submitted[job] = dispatcher.submit({.tasks = tasks_per_job}, array_body(job, round));
    }
    for (const Job& job : submitted) job.wait().rethrow();
  });
}

void drover_closures(benchmark::State& state) {
  Dispatcher dispatcher({.slots = slots});
  measure(state, all_tasks, [&](std::uint32_t round) {
    for (std::uint32_t first = 0; first < all_tasks; first += tasks_per_job) {
      const Job job = dispatcher.open();
      for (std::uint32_t task = first; task < first + tasks_per_job; ++task)
        job.add([=] { store(task, round); });
      job.close();
    }
    dispatcher.wait();
  });
}

void drover_closures_in_one_job(benchmark::State& state) {
  Dispatcher dispatcher({.slots = slots});
  measure(state, all_tasks, [&](std::uint32_t round) {
    const Job job = dispatcher.open();
    for (std::uint32_t task = 0; task < all_tasks; ++task) job.add([=] { store(task, round); });
    job.close();
    job.wait().rethrow();
  });
}

void drover_load(benchmark::State& state, const Load& load) {
  Dispatcher dispatcher({.slots = slots});
  const std::vector<std::uint64_t> steps = load.steps();
  measure(state, load.tasks(), [&](std::uint32_t round) {
    for (std::uint32_t first = 0; first < load.tasks(); first += load.tasks_per_job) {
      dispatcher.submit({.tasks = load.tasks_per_job}, [&steps, first, round](Task task) {
        burn(steps[first + task.index()]);
        store(first + task.index(), round);
      });
    }
    dispatcher.wait();
  });
}

void drover_graph(benchmark::State& state, const Shape& shape) {
  Dispatcher dispatcher({.slots = slots});
  std::vector<Graph::Node> nodes(shape.nodes());
  measure(state, shape.nodes(), [&](std::uint32_t round) {
    Graph graph;
    std::array<Graph::Node, 3> after;
    for (std::uint32_t node = 0; node < shape.nodes(); ++node) {
      std::size_t count = 0;
      for (const std::uint32_t before : shape.before(node)) after[count++] = nodes[before];
      nodes[node] = graph.add([=] { store(node, round); }, std::span(after).first(count));
    }
    dispatcher.submit({}, std::move(graph)).wait().rethrow();
  });
}

void drover_tiny_jobs(benchmark::State& state) {
  Dispatcher dispatcher({.slots = slots});
  measure(state, all_tasks, [&](std::uint32_t round) {
    std::vector<Job> submitted;
    submitted.reserve(all_tasks);
    for (std::uint32_t task = 0; task < all_tasks; ++task) {
      submitted.push_back(dispatcher.submit({}, [=] { store(task, round); }));
    }
    for (const Job& job : submitted) job.wait().rethrow();
  });
}

void drover_join(benchmark::State& state) {
  Dispatcher dispatcher({.slots = slots});
  measure(state, all_tasks, [&](std::uint32_t round) {
    split(0, all_tasks, round, [&](auto left, auto right) { dispatcher.join(right, left); });
  });
}

void drover_fork_join(benchmark::State& state) {
  Dispatcher dispatcher({.slots = slots});
  const auto fork = [&](auto left, auto right) {
    const Job job = dispatcher.submit({}, left);
    right();
    job.wait().rethrow();
  };
  measure(state, all_tasks, [&](std::uint32_t round) {
    dispatcher.submit({}, [&] { split(0, all_tasks, round, fork); }).wait().rethrow();
  });
}

// Each thread has its share of the quotas, with one open job in each. It moves on to the next job after `run`
// closures.
void drover_crowd(benchmark::State& state, std::uint32_t run) {
  Dispatcher dispatcher({.slots = slots});
  std::vector<std::string> names;
  for (std::uint32_t quota = 0; quota < quotas; ++quota) {
    dispatcher.set_quota(
        names.emplace_back("team" + std::to_string(quota % 10) + "/" + std::to_string(quota)), {.slots = 1});
  }
  measure(state, crowd_tasks, [&](std::uint32_t round) {
    on_submitters([&](std::uint32_t thread) {
      std::vector<Job> open;
      for (std::uint32_t quota = thread; quota < quotas; quota += submitters) {
        open.push_back(dispatcher.open({.quota = names[quota]}));
      }
      std::uint32_t task = thread * (crowd_tasks / submitters);
      for (std::uint32_t pass = 0; pass < tasks_per_job / run; ++pass) {
        for (const Job& job : open) {
          for (const std::uint32_t end = task + run; task < end; ++task) job.add([=] { store(task, round); });
        }
      }
    });
    dispatcher.wait();
  });
}

void drover_urgent(benchmark::State& state) {
  Dispatcher dispatcher({.slots = slots});
  const auto body = [steps = steps_for(10us)] { burn(steps); };
  const Job backlog = dispatcher.open();
  Latencies latencies;
  for (auto _ : state) {
    for (TaskCount queued = backlog.progress().waiting; queued < 1'000'000; ++queued) backlog.add(body);
    std::this_thread::sleep_for(200us);
    Clock::time_point started;
    const Clock::time_point submitted = Clock::now();
    const Job urgent = dispatcher.submit({.priority = 1}, [&] { started = Clock::now(); });
    if (!urgent.wait_for(1s)) state.SkipWithError("the urgent task did not run");
    latencies.add(started - submitted);
  }
  latencies.report(state);
  dispatcher.shutdown(Shutdown::cancel);
}

const bool drover_registered = [] {
  compare("arrays/no_limits", "drover", [](benchmark::State& state) {
    drover_arrays(state, [](std::uint32_t) { return JobSpec{.tasks = tasks_per_job}; });
  });
  compare("arrays/no_limits", "drover_waiting_for_each_job", drover_arrays_waiting_for_each);
  compare("arrays/limited", "drover", [](benchmark::State& state) {
    drover_arrays(state, [](std::uint32_t job) {
      return JobSpec{.tasks = tasks_per_job, .quota = job % 2 == 0 ? "one" : "two", .parallelism = 1};
    });
  });
  compare("arrays/quota_of_one", "drover", [](benchmark::State& state) {
    drover_arrays(state, [](std::uint32_t) { return JobSpec{.tasks = tasks_per_job, .quota = "one"}; });
  });
  compare("closures", "drover", drover_closures);
  compare("closures", "drover_in_one_job", drover_closures_in_one_job);
  for (const Load& load : loads())
    compare(load.name, "drover", [load](auto& state) { drover_load(state, load); });
  for (const Shape& shape : shapes())
    compare(shape.name, "drover", [&](auto& state) { drover_graph(state, shape); });
  compare("one_task_jobs", "drover", drover_tiny_jobs);
  compare("fork_join", "drover", drover_join);
  compare("fork_join", "drover_a_job_for_each_fork", drover_fork_join);
  compare("crowd", "drover", [](auto& state) { drover_crowd(state, tasks_per_job); });
  compare("crowd", "drover_scattered", [](auto& state) { drover_crowd(state, 1); });
  compare("urgent", "drover", drover_urgent)->Iterations(1000);
  return true;
}();

}  // namespace
}  // namespace drover::bench
