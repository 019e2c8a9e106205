#include "scheduler/demand.hpp"

#include "scheduler/core.hpp"

namespace drover::detail {
namespace {

std::vector<Footprint> footprints_of(const Shape& shape, const Cluster& cluster, const ResourceNames& names) {
  Resources resources;
  for (std::size_t resource = 0; resource < names.size(); ++resource) {
    if (shape.ask.each_node[resource] != 0)
      resources.emplace(names.name(resource), shape.ask.each_node[resource]);
  }
  std::vector<Footprint> footprints;
  for (const Fit& fit : shape.fits) {
    footprints.push_back({.pool = PoolId{fit.pool},
                          .nodes = fit.nodes_needed,
                          .slots = fit.total.slots,
                          .memory = shape.ask.each_node.memory,
                          .resources = resources,
                          .span = shape.ask.gang && shape.ask.unit != Unit::node,
                          .tasks_on_a_node = cluster.pool(fit.pool).capacity.times(fit.total)});
  }
  return footprints;
}

// The room that quotas would have left, were the tasks counted so far to start.
class QuotaRoom {
 public:
  explicit QuotaRoom(const ShareTree& tree) : tree_(tree) {}

  TaskCount admit(QuotaId quota, const Amount& each, TaskCount tasks) {
    for_each_limit(quota, [&](const Room& room) {
      tasks = std::min({tasks, room.tasks, room.amount.times(each)});
    });
    // No cluster could run more, and an amount multiplies by 32 bits.
    const auto most = static_cast<std::uint32_t>(std::min<TaskCount>(tasks, Amount::unlimited_count));
    for_each_limit(quota, [&](Room& room) { room = {room.amount.less(each * most), room.tasks - tasks}; });
    return tasks;
  }

 private:
  struct Room {
    Amount amount;
    TaskCount tasks = 0;
  };

  template <class Visit>
  void for_each_limit(QuotaId quota, Visit visit) {
    for (; quota != root_quota; quota = tree_.parent(quota)) {
      if (tree_.limited(quota))
        visit(left_.try_emplace(quota, Room{tree_.room(quota), tree_.room_for_tasks(quota)}).first->second);
    }
  }

  const ShareTree& tree_;
  std::unordered_map<QuotaId, Room> left_;
};

}  // namespace

void DemandBook::recount(JobId id, ScheduledJob* job) {
  Counts now;
  if (job != nullptr) {
    job->in_demand_book = true;
    if (job->stage == ScheduledJob::Stage::active && job->ledger.may_run())
      now = {.ready = job->ledger.ready(), .runnable = job->runnable_tasks()};
  }
  auto entry = counted_.find(id);
  if (entry == counted_.end()) {
    if (now.ready == 0) return;
    const Key key{.slots = job->shape->demand.slots, .ask = job->shape->ask, .quota = job->quota};
    entry = counted_.emplace(id, Counted{{}, groups_.try_emplace(key).first}).first;
  }
  Counted& before = entry->second;
  Group& group = before.group->second;
  group.ready += now.ready - before.ready;
  group.runnable += now.runnable - before.runnable;
  static_cast<Counts&>(before) = now;
  if (now.ready != 0) {
    group.shape = job->shape;
    return;
  }
  if (group.ready == 0) groups_.erase(before.group);
  counted_.erase(entry);
}

std::vector<WaitingTasks> DemandBook::waiting(const JobTable& jobs, const ShareTree& tree,
                                              const Cluster& cluster) {
  if (!std::exchange(kept_, true)) {
    for (const JobTable::Entry& entry : jobs.entries()) changed_.push_back(entry.id);
  }
  for (const JobId id : changed_) recount(id, jobs.find(id));
  changed_.clear();

  std::vector<WaitingTasks> all;
  QuotaRoom room(tree);
  const Shape* last = nullptr;
  for (const auto& [key, group] : groups_) {
    if (std::exchange(last, group.shape) != group.shape)
      all.push_back({.footprints = footprints_of(*group.shape, cluster, tree.resource_names())});
    all.back().ready += group.ready;
    all.back().runnable += room.admit(key.quota, group.shape->demand, group.runnable);
  }
  return all;
}

}  // namespace drover::detail

namespace drover {

Demand Scheduler::demand() const {
  detail::SchedulerCore& core = *core_;
  Demand demand{.waiting = core.demand.waiting(core.jobs, core.tree, core.cluster)};
  for (std::size_t id = 0; id < core.cluster.pools().size(); ++id) {
    const detail::Pool& pool = core.cluster.pool(id);
    const PoolStatus up = status(PoolId{static_cast<std::uint32_t>(id)});
    demand.running.push_back(
        {.tasks = pool.running_tasks, .slots = up.slots - up.free_slots + pool.held_off_duty});
  }
  return demand;
}

}  // namespace drover
