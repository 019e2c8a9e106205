// The state behind a Scheduler, and the steps that its calls have in common. The calls are defined by
// subject: scheduler.cpp (capacity), jobs.cpp, attempts.cpp, why.cpp, demand.cpp, listing.cpp and audit.cpp.
#pragma once

#include <drover/scheduler.hpp>

#include <deque>
#include <vector>

#include "scheduler/attempt.hpp"
#include "scheduler/cluster.hpp"
#include "scheduler/deadlines.hpp"
#include "scheduler/demand.hpp"
#include "scheduler/lanes.hpp"
#include "scheduler/placer.hpp"

namespace drover::detail {

class SchedulerCore {
 public:
  struct Timeout {
    PlacementId placement;
    IndexRange tasks;
    std::uint32_t attempt = 0;
  };
  struct Pause {
    JobId job{};
    TaskSpan again;
  };

  explicit SchedulerCore(const SchedulerOptions& chosen)
      : options(chosen),
        attempts(cluster),
        lanes(tree, cluster, chosen.policy),
        placer(tree, cluster, lanes, attempts, chosen.policy) {}

  void advance(Instant time) {
    now = std::max(now, time);
    tree.advance(now);
    cluster.advance(now);
  }
  /// They refuse an unknown id.
  [[nodiscard]] ScheduledJob& job(JobId id) const;
  [[nodiscard]] std::uint32_t node(NodeId id) const;
  [[nodiscard]] std::size_t pool(PoolId id) const;

  // Jobs

  /// Puts the job in its lane's queue, or takes it out, as its ledger now calls for.
  void requeue(ScheduledJob& job) {
    demand.note_change(job);
    if (job.runnable() == job.queued()) return;
    if (job.queued()) {
      dequeue(job);
    } else if (job.stage == ScheduledJob::Stage::active || activate(job)) {
      lanes.enqueue(job);
    }
  }
  void dequeue(ScheduledJob& job) {
    lanes.dequeue(job);
    placer.after_shrinking(*job.lane);
  }
  /// After any change to a ledger. If the job has finished, `propagate` must follow.
  void refresh(ScheduledJob& job);
  /// Records that tasks have reached a final state. `propagate` must follow.
  void conclude(ScheduledJob& job, IndexRange tasks, TaskState state);
  /// Carries what has ended on to the jobs that depend on it, and from those further, without recursion.
  void propagate();
  /// Concludes the tasks that wait, for a job that is about to be cancelled or skipped.
  void conclude_waiting(ScheduledJob& job, TaskState state);
  void prerequisite_ended(ScheduledJob& job, bool succeeded);
  void pass_on(ScheduledJob& dependent, std::size_t place, IndexRange tasks, bool succeeded);
  /// The tasks that are ready, held for `after_each` or backing off, in no order.
  [[nodiscard]] std::vector<IndexRange> waiting_tasks(const ScheduledJob& job) const;
  /// All its tasks, by index.
  [[nodiscard]] std::vector<TaskRun> task_runs(const ScheduledJob& job) const;

  // Attempts

  /// Gives the lane that the placer has chosen its turn. Returns the end of the placements that it wrote.
  Placement* start(JobLane& lane, std::uint32_t most_tasks_each, Placement* first, const Placement* end);
  /// Ends the attempt of live tasks. `credit_lanes` must follow.
  void end(Attempt& attempt, IndexRange tasks, TaskMask mask, Outcome outcome, Retry retry);
  /// Takes tasks off a placement, and frees what they held unless another follows on.
  /// `credit_lanes` must follow.
  void vacate(Attempt& attempt, TaskMask mask, std::uint32_t count);
  /// Gives lanes and their quotas the slots that were vacated: once for each lane, however many tasks ended.
  void credit_lanes();
  void fetch_node_and_job(const Attempt* attempt) const {
    if (attempt == nullptr || attempt->live == 0) return;
    touch(&cluster.node(attempt->share.node));
    const auto* const lines = reinterpret_cast<const std::byte*>(attempt->job);
    for (std::size_t line = 0; line < ScheduledJob::hot_lines; ++line) touch(lines + 64 * line);
  }
  void ask_to_stop(Attempt& attempt, TaskMask tasks, Outcome cause);
  void fire_deadlines();
  [[nodiscard]] bool matters(const Timeout& timeout) const;
  [[nodiscard]] bool matters(const Pause& pause) const;

  SchedulerOptions options;
  Instant now = Instant::min();
  ShareTree tree;
  Cluster cluster;
  JobTable jobs;
  AttemptTable attempts;
  Lanes lanes;
  Placer placer;
  Deadlines<Timeout> timeouts;
  Deadlines<Pause> pauses;
  DemandBook demand;

  std::vector<SchedulerEvent> events;
  std::size_t events_taken = 0;
  std::uint64_t unfinished_jobs = 0;
  std::uint64_t active_jobs = 0;
  Progress forgotten;

 private:
  struct Concluded {
    ScheduledJob* job = nullptr;
    IndexRange tasks;
    bool succeeded = false;
  };

  bool activate(ScheduledJob& job);
  void finish(ScheduledJob& job);
  void record(JobLane& lane, ScheduledJob& job, const TaskSpan& span, Placement& placement);
  void follow_up(ScheduledJob& job);
  void occupy(const Shape& shape, Share& share, NodePlan::Part part, std::uint32_t tasks);
  void occupy_with_ids(const Shape& shape, Share& share, std::uint32_t units, std::uint32_t tasks);
  void occupy_others(Attempt& attempt);
  void release(const Shape& shape, const Share& share, std::uint32_t tasks);
  void release_with_ids(const Share& share, std::uint32_t tasks);
  static void move_up(Attempt& attempt);
  void release_rare(Attempt& attempt);
  void end_unsuccessfully(ScheduledJob& job, const TaskSpan& span, Outcome outcome, Retry retry);

  // The lanes that `credit_lanes` has yet to visit.
  JobLane* returning_ = nullptr;
  // Jobs that wait to become active.
  std::deque<JobId> line_;
  // What `propagate` has yet to carry on.
  std::vector<Concluded> concluded_;
  std::vector<ScheduledJob*> finished_;
};

}  // namespace drover::detail
