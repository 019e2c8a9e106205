// Taskflow's side of each comparison, where it is installed. Building the graph is timed, as it is for all.
#ifdef DROVER_HAVE_TASKFLOW
#include <taskflow/taskflow.hpp>

#include <taskflow/algorithm/for_each.hpp>

#include <deque>

#include "work.hpp"

namespace drover::bench {
namespace {

template <class Run>
void compare_taskflow(const std::string& group, const std::string& idiom, std::uint64_t tasks, Run run) {
  compare(group, "taskflow" + idiom, [=](benchmark::State& state) {
    tf::Executor executor(slots);
    measure(state, tasks, [&](std::uint32_t round) { run(executor, round); });
  });
}

// `limit_of` is the semaphore that binds a job.
template <class LimitOf>
void taskflow_limited(tf::Executor& executor, std::uint32_t round, LimitOf limit_of) {
  std::deque<tf::Semaphore> limits;
  for (std::uint32_t job = 0; job < jobs; ++job) limits.emplace_back(1);
  tf::Taskflow flow;
  for (std::uint32_t task = 0; task < all_tasks; ++task) {
    tf::Semaphore& limit = limits[limit_of(task / tasks_per_job)];
    flow.emplace([=] { store(task, round); }).acquire(limit).release(limit);
  }
  executor.run(flow).wait();
}

const bool taskflow_registered = [] {
  compare_taskflow("arrays/no_limits", "_for_each_index", all_tasks,
                   [](tf::Executor& executor, std::uint32_t round) {
                     tf::Taskflow flow;
                     for (std::uint32_t first = 0; first < all_tasks; first += tasks_per_job) {
                       flow.for_each_index(first, first + tasks_per_job, 1U,
                                           [=](std::uint32_t task) { store(task, round); });
                     }
                     executor.run(flow).wait();
                   });
  compare_taskflow(
      "arrays/limited", "_semaphores", all_tasks, [](tf::Executor& executor, std::uint32_t round) {
        taskflow_limited(executor, round, [](std::uint32_t job) { return job % 2 == 0 ? 0 : job; });
      });
  for (const Load& load : loads()) {
    compare_taskflow(load.name, "_for_each_index", load.tasks(),
                     [load, steps = load.steps()](tf::Executor& executor, std::uint32_t round) {
                       tf::Taskflow flow;
                       for (std::uint32_t first = 0; first < load.tasks(); first += load.tasks_per_job) {
                         flow.for_each_index(first, first + load.tasks_per_job, 1U, [&](std::uint32_t task) {
                           burn(steps[task]);
                           store(task, round);
                         });
                       }
                       executor.run(flow).wait();
                     });
  }
  for (const Shape& shape : shapes()) {
    compare_taskflow(shape.name, "", shape.nodes(), [&](tf::Executor& executor, std::uint32_t round) {
      tf::Taskflow flow;
      std::vector<tf::Task> nodes(shape.nodes());
      for (std::uint32_t node = 0; node < shape.nodes(); ++node) {
        nodes[node] = flow.emplace([=] { store(node, round); });
        for (const std::uint32_t before : shape.before(node)) nodes[before].precede(nodes[node]);
      }
      executor.run(flow).wait();
    });
  }
  compare_taskflow("one_task_jobs", "_async", all_tasks, [](tf::Executor& executor, std::uint32_t round) {
    std::vector<std::future<void>> futures;
    futures.reserve(all_tasks);
    for (std::uint32_t task = 0; task < all_tasks; ++task)
      futures.push_back(executor.async([=] { store(task, round); }));
    for (std::future<void>& future : futures) future.get();
  });
  return true;
}();

}  // namespace
}  // namespace drover::bench
#endif
