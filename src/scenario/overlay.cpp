#include "scenario/overlay.hpp"

#include <algorithm>
#include <functional>

#include "text/wording.hpp"

namespace drover::detail {
namespace {

template <class Item>
void replace_by_name(std::vector<Item>& items, std::vector<Item> others, auto name) {
  for (Item& other : others) {
    std::erase_if(items,
                  [&](const Item& item) { return std::invoke(name, item) == std::invoke(name, other); });
  }
  items.insert(items.end(), others.begin(), others.end());
}

template <class Item>
void append_all(std::vector<Item>& items, const std::vector<Item>& others) {
  items.insert(items.end(), others.begin(), others.end());
}

}  // namespace

Workload overlaid(Workload run, Workload changes) {
  if (!changes.pools.empty()) {
    run.pools = std::move(changes.pools);
    std::uint64_t moved = 0;
    for (Workload::Job& job : run.jobs) {
      if (job.request.pool.empty() ||
          std::ranges::count(run.pools, job.request.pool, &Workload::Pool::name) != 0) {
        continue;
      }
      job.request.pool.clear();
      ++moved;
    }
    if (moved != 0)
      run.notes.push_back(counted(moved, "job") + " named a pool that is gone, and may use any");
  }
  replace_by_name(run.quotas, std::move(changes.quotas), &Workload::Quota::name);
  replace_by_name(run.groups, std::move(changes.groups), &Workload::Group::name);
  Workload::CoreLimits& limits = changes.core_limits;
  replace_by_name(run.core_limits.families, std::move(limits.families),
                  &Workload::Resources::value_type::first);
  if (limits.cores != unlimited) run.core_limits.cores = limits.cores;
  if (limits.spot_cores != unlimited) run.core_limits.spot_cores = limits.spot_cores;
  if (changes.active_jobs != unlimited) run.active_jobs = changes.active_jobs;
  if (changes.start_time) run.start_time = changes.start_time;

  append_all(run.jobs, changes.jobs);
  append_all(run.node_faults, changes.node_faults);
  append_all(run.task_faults, changes.task_faults);
  append_all(run.cancels, changes.cancels);
  append_all(run.notes, changes.notes);
  append_all(run.unsupported, changes.unsupported);
  run.files = std::move(changes.files);
  return run;
}

}  // namespace drover::detail
