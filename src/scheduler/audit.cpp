// Recounts everything that a Scheduler keeps count of, from its jobs and its live placements.
#include "scheduler/core.hpp"
#include "scheduler/invariant.hpp"

namespace drover::detail {
namespace {

void audit_node(SchedulerCore& core, std::uint32_t id) {
  const Node& node = core.cluster.node(id);
  const Pool& pool = core.cluster.pool(node.pool);
  Amount accounted = core.placer.reservations().room_on(id);
  invariant(pool.capacity.covers(accounted), "no node is overfull");
  for (const Share* share = core.attempts.first_on(id); share != nullptr; share = share->next) {
    const Attempt& attempt = *share->attempt;
    const Amount each = attempt.amount(*share);
    invariant(share->node == id && attempt.live != 0, "a node lists only what runs on it");
    accounted += each * attempt.tasks();
    for (std::size_t dimension = 0; dimension < each.counts.size(); ++dimension) {
      if (!pool.numbered[dimension]) continue;
      invariant(core.cluster.ids(id, dimension, attempt.owner()).size() == each[dimension],
                "a task has an id for each core and resource");
    }
  }
  invariant(accounted == core.cluster.size(id), "what a node has is free, withheld or held");
}

void audit_cluster(SchedulerCore& core) {
  std::uint64_t all_free = 0;
  for (const Pool& pool : core.cluster.pools()) {
    std::uint64_t up = 0;
    std::uint64_t slots = 0;
    std::uint64_t free = 0;
    for (const std::uint32_t id : pool.nodes) {
      audit_node(core, id);
      if (core.cluster.node(id).state != NodeState::up) continue;
      ++up;
      slots += core.cluster.size(id).slots;
      free += core.cluster.node(id).free.slots;
    }
    invariant(up == pool.nodes_up && up == pool.index.audit(core.cluster.nodes().data()),
              "each node that is up is filed");
    invariant(free == pool.free_slots && slots == pool.slots_up, "a pool counts its free slots");
    all_free += free;
  }
  invariant(all_free == core.cluster.free_slots(), "the free slots add up");
}

void audit_quotas(const SchedulerCore& core) {
  std::vector<Amount> held(core.tree.quota_count());
  std::vector<TaskCount> tasks(held.size());
  core.attempts.for_each([&](const Attempt& attempt) {
    for (QuotaId quota = attempt.lane->quota; quota != root_quota; quota = core.tree.parent(quota)) {
      held[static_cast<std::size_t>(quota)] += attempt.total() * attempt.tasks();
      tasks[static_cast<std::size_t>(quota)] += attempt.tasks();
    }
  });
  for (std::uint32_t quota = 1; quota < held.size(); ++quota) {
    invariant(held[quota] == core.tree.held(QuotaId{quota}), "a quota holds what its tasks do");
    invariant(tasks[quota] == core.tree.running_tasks(QuotaId{quota}), "a quota counts its tasks");
  }
}

void audit_demand(const SchedulerCore& core, const Demand& demand) {
  std::vector<RunningTasks> running(core.cluster.pools().size());
  core.attempts.for_each([&](const Attempt& attempt) {
    RunningTasks& in_pool = running[core.cluster.node(attempt.share.node).pool];
    in_pool.tasks += attempt.tasks();
    in_pool.slots += std::uint64_t{attempt.slots()} * attempt.tasks();
  });
  invariant(running == demand.running, "a pool counts what runs in it");

  TaskCount ready = 0;
  TaskCount runnable = 0;
  for (const JobTable::Entry& entry : core.jobs.entries()) {
    if (!entry.job || entry.job->stage != ScheduledJob::Stage::active || !entry.job->ledger.may_run())
      continue;
    ready += entry.job->ledger.ready();
    runnable += entry.job->runnable_tasks();
  }
  for (const WaitingTasks& waiting : demand.waiting) {
    invariant(waiting.ready <= ready && waiting.runnable <= runnable,
              "demand counts only tasks that could start");
    ready -= waiting.ready;
    runnable -= waiting.runnable;
  }
  invariant(ready == 0, "demand counts every ready task");
}

void audit_job(const SchedulerCore& core, const ScheduledJob& job) {
  std::array<TaskCount, 6> counts{};
  TaskIndex next = 0;
  for (const TaskRun& run : core.task_runs(job)) {
    invariant(run.tasks.begin == next, "each task is in one place");
    next = run.tasks.end;
    counts.at(static_cast<std::size_t>(run.state)) += run.tasks.size();
  }
  const Progress progress = job.progress();
  invariant(counts == std::array{progress.waiting, progress.running, progress.succeeded, progress.failed,
                                 progress.cancelled, progress.skipped},
            "a job counts its tasks");
  invariant(job.state() == job.ledger.state(), "a job knows its state");
  invariant((job.stage == ScheduledJob::Stage::finished) == job.ledger.finished(), "a job's end is noticed");
  invariant(job.queued() == (job.runnable() && job.stage != ScheduledJob::Stage::in_line),
            "a job that could start is queued");
  invariant(!job.queued() || job.lane->jobs.front().running <= job.running,
            "the job that runs the fewest goes first");
}

}  // namespace
}  // namespace drover::detail

namespace drover {

void Scheduler::audit() const {
  using Stage = detail::ScheduledJob::Stage;
  detail::SchedulerCore& core = *core_;
  core.tree.audit();
  core.lanes.audit();
  detail::audit_cluster(core);
  detail::audit_quotas(core);
  detail::audit_demand(core, demand());
  std::uint64_t unfinished = 0;
  std::uint64_t active = 0;
  for (const detail::JobTable::Entry& entry : core.jobs.entries()) {
    if (!entry.job) continue;
    detail::audit_job(core, *entry.job);
    unfinished += entry.job->stage == Stage::finished ? 0 : 1;
    active += entry.job->stage == Stage::active ? 1 : 0;
  }
  detail::invariant(unfinished == core.unfinished_jobs && active == core.active_jobs, "jobs are counted");
  detail::invariant(active <= core.options.active_jobs, "no more jobs are active than allowed");
}

}  // namespace drover
