// What it costs to hand out slots: a quota by its depth, a grant among many quotas, and batches of tasks.
#include <drover/scheduler.hpp>

#include "scheduler/share_tree.hpp"
#include "timing.hpp"

namespace drover::bench {
namespace {

// Registers the step that `make_step()` returns twice: for its mean, and for its percentiles.
template <class MakeStep>
void mean_and_percentiles(const std::string& group, std::uint64_t size, std::uint64_t tasks,
                          MakeStep make_step) {
  compare(group, std::to_string(size), [=](benchmark::State& state) {
    time_mean(state, make_step(state));
    set_tasks(state, tasks);
  });
  compare(group + "_latency", std::to_string(size),
          [=](benchmark::State& state) { time_each(state, make_step(state)); });
}

auto acquire_and_release(std::uint64_t depth) {
  auto tree = std::make_unique<detail::ShareTree>();
  std::string name = "q";
  for (std::uint64_t level = 1; level < depth; ++level) name += "/q";
  const detail::LaneId lane = tree->add_lane(tree->set_quota(name, {.slots = 8}), 0);
  tree->want(lane);
  return [tree = std::move(tree), lane, now = Instant{}]() mutable {
    const detail::Hold hold = tree->acquire(lane, now);
    tree->release(hold, now += std::chrono::microseconds(1));
  };
}

// All the quotas are busy, and their weights differ.
auto grant(std::uint64_t quotas) {
  auto tree = std::make_unique<detail::ShareTree>();
  for (std::uint64_t quota = 0; quota < quotas; ++quota) {
    tree->want(
        tree->add_lane(tree->set_quota(std::to_string(quota), {.slots = 8, .weight = 1 + quota % 4}), 0));
  }
  return [tree = std::move(tree), now = Instant{}]() mutable {
    const detail::Hold hold = tree->acquire(tree->next().value(), now);
    tree->release(hold, now += std::chrono::microseconds(1));
  };
}

// One call places `tasks` tasks on nodes of 64 slots, and then they are reported.
auto batch(benchmark::State& state, std::uint64_t tasks) {
  Scheduler scheduler;
  scheduler.add_pool({.nodes = 1000, .cores = 64});
  scheduler.submit({.tasks = most_tasks_in_a_job, .parallelism = tasks}, Instant{});
  return [&state, tasks, scheduler = std::move(scheduler),
          buffer = std::vector<Placement>(tasks + 1)]() mutable {
    std::uint64_t placed = 0;
    for (const Placement& placement : scheduler.place(buffer, Instant{})) {
      placed += placement.tasks.size();
      scheduler.report(placement.id, placement.tasks, Outcome::succeeded, Instant{});
    }
    if (placed != tasks) state.SkipWithError("the batch came back short");
  };
}

const bool allocation_registered = [] {
  for (const std::uint64_t depth : {1U, 2U, 4U, 8U}) {
    mean_and_percentiles("quota_by_depth", depth, 1,
                         [=](benchmark::State&) { return acquire_and_release(depth); });
  }
  for (const std::uint64_t quotas : {1U, 10U, 1000U}) {
    mean_and_percentiles("grant_by_quotas", quotas, 1, [=](benchmark::State&) { return grant(quotas); });
  }
  for (const std::uint64_t tasks : {1U, 16U, 256U, 4096U}) {
    mean_and_percentiles("batch", tasks, tasks, [=](benchmark::State& state) { return batch(state, tasks); });
  }
  return true;
}();

}  // namespace
}  // namespace drover::bench
