// oneTBB's side of each comparison: an arena of the same size, in which the caller takes part.
#include <oneapi/tbb/flow_graph.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>
#include <oneapi/tbb/task_group.h>

#include <deque>

#include "work.hpp"

namespace drover::bench {
namespace {

template <class Run>
void compare_tbb(const std::string& group, const std::string& idiom, std::uint64_t tasks, Run run) {
  compare(group, "onetbb_" + idiom, [=](benchmark::State& state) {
    tbb::task_arena(slots).execute([&] { measure(state, tasks, run); });
  });
}

template <class Body>
void for_each_task(std::uint32_t first, std::uint32_t count, Body body) {
  tbb::parallel_for(tbb::blocked_range<std::uint32_t>(first, first + count), [=](const auto& range) {
    for (std::uint32_t task = range.begin(), end = range.end(); task != end; ++task) body(task);
  });
}

void tbb_array(std::uint32_t job, std::uint32_t round) {
  for_each_task(job * tasks_per_job, tasks_per_job, [=](std::uint32_t task) { store(task, round); });
}

// A node with a concurrency of one for each limit. `limit_of` is the one that binds a job.
template <class LimitOf>
void tbb_limited(std::uint32_t round, LimitOf limit_of) {
  tbb::flow::graph graph;
  std::deque<tbb::flow::function_node<std::uint32_t>> limits;
  for (std::uint32_t job = 0; job < jobs; ++job) {
    limits.emplace_back(graph, tbb::flow::serial, [=](std::uint32_t task) { store(task, round); });
  }
  for (std::uint32_t task = 0; task < all_tasks; ++task) limits[limit_of(task / tasks_per_job)].try_put(task);
  graph.wait_for_all();
}

void tbb_graph(const Shape& shape, std::uint32_t round) {
  using Message = tbb::flow::continue_msg;
  tbb::flow::graph graph;
  std::deque<tbb::flow::continue_node<Message>> nodes;
  for (std::uint32_t node = 0; node < shape.nodes(); ++node) {
    nodes.emplace_back(graph, [=](Message) { store(node, round); });
    for (const std::uint32_t before : shape.before(node)) tbb::flow::make_edge(nodes[before], nodes.back());
  }
  for (std::uint32_t node = 0; node < shape.nodes(); ++node) {
    if (shape.before(node).empty()) nodes[node].try_put({});
  }
  graph.wait_for_all();
}

void tbb_closures(std::uint32_t first, std::uint32_t count, std::uint32_t round) {
  tbb::task_group group;
  for (std::uint32_t task = first; task < first + count; ++task) group.run([=] { store(task, round); });
  group.wait();
}

const bool tbb_registered = [] {
  compare_tbb("arrays/no_limits", "parallel_for", all_tasks, [](std::uint32_t round) {
    for (std::uint32_t job = 0; job < jobs; ++job) tbb_array(job, round);
  });
  compare_tbb("arrays/no_limits", "nested_parallel_for", all_tasks, [](std::uint32_t round) {
    for_each_task(0, jobs, [=](std::uint32_t job) { tbb_array(job, round); });
  });
  compare_tbb("arrays/limited", "flow_graph", all_tasks, [](std::uint32_t round) {
    tbb_limited(round, [](std::uint32_t job) { return job % 2 == 0 ? 0 : job; });
  });
  compare_tbb("arrays/quota_of_one", "flow_graph", all_tasks,
              [](std::uint32_t round) { tbb_limited(round, [](std::uint32_t) { return 0U; }); });
  compare_tbb("closures", "task_group", all_tasks,
              [](std::uint32_t round) { tbb_closures(0, all_tasks, round); });
  for (const Load& load : loads()) {
    compare_tbb(load.name, "nested_parallel_for", load.tasks(),
                [load, steps = load.steps()](std::uint32_t round) {
                  for_each_task(0, load.jobs, [&](std::uint32_t job) {
                    for_each_task(job * load.tasks_per_job, load.tasks_per_job, [&](std::uint32_t task) {
                      burn(steps[task]);
                      store(task, round);
                    });
                  });
                });
  }
  for (const Shape& shape : shapes()) {
    compare_tbb(shape.name, "flow_graph", shape.nodes(),
                [&](std::uint32_t round) { tbb_graph(shape, round); });
  }
  compare_tbb("one_task_jobs", "task_group_each", all_tasks, [](std::uint32_t round) {
    std::vector<tbb::task_group> groups(all_tasks);
    for (std::uint32_t task = 0; task < all_tasks; ++task) groups[task].run([=] { store(task, round); });
    for (tbb::task_group& group : groups) group.wait();
  });
  compare_tbb("fork_join", "task_group", all_tasks, [](std::uint32_t round) {
    split(0, all_tasks, round, [](auto left, auto right) {
      tbb::task_group group;
      group.run(left);
      group.run_and_wait(right);
    });
  });
  // Each thread has a group of its own, in the arena that oneTBB gives it, and helps to run it.
  compare("crowd", "onetbb_task_group", [](benchmark::State& state) {
    measure(state, crowd_tasks, [](std::uint32_t round) {
      constexpr std::uint32_t share = crowd_tasks / submitters;
      on_submitters([=](std::uint32_t thread) { tbb_closures(thread * share, share, round); });
    });
  });
  return true;
}();

}  // namespace
}  // namespace drover::bench
