// Drover's policy with no thread, clock or I/O, for a host that owns its loop and its workers.
// The same calls always give the same answers. One thread at a time may use a Scheduler.
#pragma once

#include <drover/demand.hpp>
#include <drover/job_result.hpp>
#include <drover/job_spec.hpp>
#include <drover/listing.hpp>
#include <drover/placement.hpp>
#include <drover/quota.hpp>
#include <drover/wait_reason.hpp>

#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

namespace drover {

namespace detail {
class SchedulerCore;
}

enum class Policy : std::uint8_t {
  /// Priority, then weighted share. Room is held for wide tasks, and others backfill round it.
  fair,
  /// Submit order. Nothing passes a job that does not fit.
  fcfs,
  /// Submit order, with one reservation and backfill round it.
  easy,
};

struct SchedulerOptions {
  Policy policy = Policy::fair;
  /// The most jobs that are under way at once. The rest wait in the order in which they became able to run.
  Count active_jobs = unlimited;
  /// Whether `set_node_deadline` may be called. Jobs that differ in their estimates then cost more to place.
  bool node_deadlines = false;
};

/// What an earlier run did with some tasks of a job that is now resumed.
struct TaskHistory {
  IndexRange tasks{};
  /// A final state stands. Tasks that were waiting or running run again, with these counters.
  TaskState state = TaskState::succeeded;
  std::uint32_t attempts = 0;
  /// Attempts that used up a retry, and attempts that ended with their node.
  std::uint32_t failures = 0;
  std::uint32_t losses = 0;
};

/// What a job on a Scheduler may ask for beyond its spec.
struct JobOptions {
  Request request{};
  /// How long an attempt is expected to take at most, for backfill. The timeout is used if it is shorter.
  Duration estimate = forever;
  /// Whether tasks of higher priority may stop this job's attempts.
  bool preemptible = false;
  /// An open job takes more tasks through `add_tasks`, and does not finish before `close`.
  bool open = false;
  /// Whether an attempt that is preempted or lost is made again without using up a retry.
  bool free_reruns = true;
  Dependents dependents = Dependents::by_outcome;
  /// Ranges that do not overlap, in any order. Tasks that it does not name start afresh.
  std::vector<TaskHistory> history{};
};

/// Something that the driver must do or may want to know.
struct SchedulerEvent {
  enum class Kind : std::uint8_t {
    /// Stop `tasks` of `placement`, then `report` them. `cause` is timeout, cancelled, preempted or lost.
    /// They hold their slots and quota until then.
    stop,
    /// `tasks` have failed for good. `cause` is failed, timeout, or lost if they took down three nodes.
    tasks_failed,
    /// `tasks` will never run, because a job or task that they come after did not succeed.
    tasks_skipped,
    /// Every task of `job` has reached a final state.
    job_finished,
  };
  Kind kind = Kind::stop;
  Outcome cause = Outcome::failed;
  JobId job{};
  IndexRange tasks{};
  PlacementId placement{};
};

enum class Retry : bool { never, if_any_left };

/// How some or all tasks of a placement have ended.
struct PlacementReport {
  PlacementId placement{};
  IndexRange tasks{};
  Outcome outcome = Outcome::succeeded;
  Retry retry = Retry::if_any_left;
  /// The Scheduler sets it to what the `report` of one returns.
  std::optional<Outcome> counted{};
};

/// A driver's loop: `report` what has ended, `place` until the buffer comes back short, start those tasks,
/// act on each `next_event`, and sleep until something ends or `next_deadline` comes.
///
/// A `now` that is earlier than one already seen counts as that one. Bad input, an unknown id included,
/// throws `InvalidRequest` and changes nothing.
class Scheduler {
 public:
  using JobSpec = BasicJobSpec<JobId>;

  explicit Scheduler(const SchedulerOptions& options = {});
  Scheduler(Scheduler&& other) noexcept;
  Scheduler& operator=(Scheduler&& other) noexcept;
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;
  ~Scheduler();

  // Capacity

  PoolId add_pool(const PoolSpec& spec);
  /// Returns the first of `count` consecutive ids.
  NodeId add_nodes(PoolId pool, Count count);
  /// A node that has less than its pool says, and at most that much of anything. Its sockets are the pool's.
  /// Requests for whole nodes pass over one that lacks cores or slots.
  NodeId add_node(PoolId pool, const NodeSize& granted);
  /// For a pool that has never had a node. Jobs that no pool could hold any more wait, and `why` says so.
  void resize_pool(PoolId pool, const NodeSize& size);
  /// The node takes no task whose estimate or timeout, whichever is shorter, ends after `until`.
  /// It takes those that have neither.
  void set_node_deadline(NodeId node, Instant until);
  void drain_node(NodeId node);
  /// Asks for the node's attempts to be stopped with `cause`: `lost`, or `preempted` if the node was taken
  /// back and its tasks are not to blame. See `JobOptions::free_reruns`.
  void fail_node(NodeId node, Outcome cause = Outcome::lost);
  /// Puts a draining, failed or removed node back to work.
  void restore_node(NodeId node);
  /// The node leaves. What still runs on it is stopped with `cause`: `preempted`, or `cancelled` to end those
  /// tasks for good.
  void remove_node(NodeId node, Outcome cause = Outcome::preempted);
  /// Creates or changes a quota. Missing parents are created without limits. A lowered limit drains.
  void set_quota(std::string_view name, const Quota& quota);

  // Jobs

  /// Refuses a request that no pool's nodes, or the job's quotas, could ever hold. How many nodes a pool has
  /// now does not count, since more may join: see `check_fits_now`.
  JobId submit(const JobSpec& spec, const JobOptions& options, Instant now);
  JobId submit(const JobSpec& spec, Instant now) { return submit(spec, {}, now); }
  /// Throws what `submit` would for this request, and also if no pool has enough nodes for it at present.
  void check_fits_now(std::string_view job_name, const Request& request) const;
  /// Returns the indexes of the new tasks. Throws `Misuse` if the job is not open.
  IndexRange add_tasks(JobId job, Count count, Instant now);
  void close(JobId job, Instant now);
  /// Cancels the waiting tasks, asks for the running ones to be stopped, and closes the job.
  void cancel(JobId job, Instant now);
  /// A paused job starts no tasks. Those that run go on.
  void pause(JobId job);
  void resume(JobId job);
  void set_priority(JobId job, Priority priority);
  void set_parallelism(JobId job, Count parallelism);
  /// Call it before the report that finishes the job. Later it bears only on jobs that are submitted later.
  void set_dependents(JobId job, Dependents dependents);
  /// Frees all that is kept of a finished job. Throws `Misuse` if it has not finished.
  void forget(JobId job);

  // Running

  /// Acts on the deadlines up to `now`, then fills `out` with tasks to start and returns the part it used.
  /// If that is all of it there may be more. In the steady state it does not allocate.
  [[nodiscard]] std::span<Placement> place(std::span<Placement> out, Instant now,
                                           std::uint32_t most_tasks_each = most_tasks_in_a_placement);
  /// What each task of a placement holds, node by node. Empty if the placement is stale.
  [[nodiscard]] std::vector<NodeAllocation> allocation(PlacementId placement) const;
  /// These tasks have really started, so their timeout runs from `now`. Without this call there is none.
  void started(PlacementId placement, IndexRange tasks, Instant now);
  /// Ends the attempt of some or all tasks of a placement, and frees what they held. Tasks that were asked
  /// to stop end with the cause of that, unless they succeeded. Returns the outcome that counted for the
  /// last of them, or nothing if the report is stale and was dropped.
  std::optional<Outcome> report(PlacementId placement, IndexRange tasks, Outcome outcome, Instant now,
                                Retry retry = Retry::if_any_left);
  /// Many at once. Their cache misses overlap, and each quota is credited once.
  void report(std::span<PlacementReport> reports, Instant now);
  /// A hint that these are about to be reported one by one, a few dozen at a time. With many thousands of
  /// tasks running it hides the cache misses of `report`. Stale ids do no harm.
  void prefetch(std::span<const PlacementId> placements) const noexcept;
  /// For tasks so short that asking for each would leave the slot idle: queues up to `most` more tasks of the
  /// same job on a placement of one task, to run one after another on what it holds. Gives none while other
  /// work is due that room. Report them in order. They count as waiting until their turn, a `stop` for the
  /// placement is for them too, and what it holds is freed with the last.
  [[nodiscard]] std::optional<Placement> follow_on(PlacementId placement, Count most, Instant now);
  /// Returns the tasks from `first` on, of those that follow on a placement, unstarted and uncharged.
  /// `first` may be the one whose turn it is.
  void give_back(PlacementId placement, TaskIndex first, Instant now);
  /// The oldest event not yet taken. Any call that changes something may add events; they are kept until
  /// taken.
  [[nodiscard]] std::optional<SchedulerEvent> next_event();
  /// When `place` must next be called, if nothing else happens first: a timeout or the end of a back-off.
  [[nodiscard]] std::optional<Instant> next_deadline() const {
    const Instant next = first_deadline();
    return next == Instant::max() ? std::nullopt : std::optional(next);
  }

  // Looking

  [[nodiscard]] bool all_finished() const;
  /// Whether jobs are unfinished though nothing runs, nothing can be placed and no deadline is ahead.
  /// Only the host can change that. Ask after `place` has come back short; `why` gives each job's cause.
  [[nodiscard]] bool stuck() const;
  [[nodiscard]] WaitReason why(JobId job) const;
  /// Whether tasks wait that the node's pool could hold, but that would run past the node's deadline.
  [[nodiscard]] bool outlasted(NodeId node) const;
  [[nodiscard]] JobState state(JobId job) const;
  [[nodiscard]] Progress progress(JobId job) const;
  /// Over all jobs, forgotten ones too. It visits every job that is kept.
  [[nodiscard]] Progress progress() const;
  [[nodiscard]] JobStatus status(JobId job) const;
  [[nodiscard]] NodeStatus status(NodeId node) const;
  /// The largest share, from 0 to 1, of its slots, its memory or a resource that tasks hold on the node.
  [[nodiscard]] double load(NodeId node) const;
  [[nodiscard]] PoolStatus status(PoolId pool) const;
  [[nodiscard]] std::vector<QuotaStatus> quotas() const;
  [[nodiscard]] std::vector<Reservation> reservations() const;
  /// It takes time for each request and quota that tasks wait under, and each job that has changed since the
  /// last call.
  [[nodiscard]] Demand demand() const;
  [[nodiscard]] Page<JobStatus> list_jobs(const JobQuery& query = {}) const;
  [[nodiscard]] Page<TaskStatus> list_tasks(JobId job, const TaskQuery& query = {}) const;
  /// Recounts all bookkeeping from scratch and aborts on a difference. It is slow, and meant for tests.
  void audit() const;

 private:
  // A driver asks at every turn, and an optional that is returned from a call stalls on its way through
  // memory.
  [[nodiscard]] Instant first_deadline() const;

  std::unique_ptr<detail::SchedulerCore> core_;
};

}  // namespace drover
