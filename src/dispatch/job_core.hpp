// The state of one job, behind its handles. The ledger decides; this adds what threads need round it.
// Whoever changes a job takes its lock, and gives it up through `conclude`, which draws the consequences.
//
// Locks are taken in this order: shard, job (older before newer), closure stream, broker.
#pragma once

#include <drover/job.hpp>

#include <memory_resource>
#include <vector>

#include "dispatch/frame.hpp"
#include "dispatch/lane.hpp"
#include "dispatch/prefetch.hpp"
#include "dispatch/spin.hpp"
#include "dispatch/task_source.hpp"
#include "dispatch/timers.hpp"
#include "scheduler/each_gate.hpp"

namespace drover::detail {

struct Engine;

/// Keeps a job's memory alive. Unlike a `Job`, it does not keep an open job open.
class JobRef {
 public:
  explicit JobRef(JobCore& job);
  JobRef(const JobRef& other) : JobRef(*other.job_) {}
  JobRef(JobRef&& other) noexcept : job_(std::exchange(other.job_, nullptr)) {}
  JobRef& operator=(JobRef other) noexcept {
    std::swap(job_, other.job_);
    return *this;
  }
  ~JobRef();

  JobCore& operator*() const { return *job_; }
  JobCore* operator->() const { return job_; }

 private:
  JobCore* job_;
};

/// A job's edges to other jobs. All are dropped when it finishes.
struct JobEdges {
  struct Follower {
    JobRef job;
    std::size_t gate_input;
  };
  std::vector<JobRef> after;
  std::vector<JobRef> after_each;
  std::unique_ptr<EachGate> gate;
  std::vector<JobRef> dependents;
  std::vector<Follower> followers;
  /// Tasks that will never succeed, of which the followers have not heard yet.
  std::vector<IndexRange> dead_ends;
  /// Jobs whose ledgers this one has changed, and that `conclude` has yet to visit.
  std::vector<JobRef> touched;
  bool batches_watched = false;
};

/// What most jobs do without.
struct JobExtras {
  Duration timeout = forever;
  Backoff backoff;
  TaskCount backing_off = 0;
  std::exception_ptr error;
  std::vector<std::function<void(const JobResult&)>> callbacks;
  std::unique_ptr<JobEdges> edges;
  /// Those of its back-off timers that may still be set.
  std::vector<Timers::Key> timers;
  Instant submitted{};
  WaitHistogram waits;
  TaskCount left_backlog = 0;
};

/// Which forks become jobs is a matter of timing, so those are left out of all counts.
enum class Origin : std::uint8_t { user, fork };

struct JobCore {
  enum class Kind : std::uint8_t { array, open, graph };
  struct Release {
    void operator()(JobCore* job) const { job->release(); }
  };
  using Owner = std::unique_ptr<JobCore, Release>;

  /// With room behind it for an array's body, which the caller then puts there.
  static Owner create(Engine& engine, const JobSpec& spec, Kind kind, const ArrayType* array);

  void retain() { references.fetch_add(1, std::memory_order_relaxed); }
  void release() {
    if (references.fetch_sub(1, std::memory_order_acq_rel) == 1) destroy();
  }

  // Under no lock

  /// From here on the ledger, the error and `succeeded` no longer change, and may be read without the lock.
  [[nodiscard]] bool finished() const { return (phase.load(std::memory_order_acquire) & finished_bit) != 0; }
  [[nodiscard]] bool sleep_until_finished(Instant deadline);
  [[nodiscard]] Lane& lane() const { return inlet.load(std::memory_order_acquire)->lane; }
  [[nodiscard]] void* body() { return reinterpret_cast<std::byte*>(this) + body_offset(*array); }
  [[nodiscard]] const std::string& name() const;
  /// For messages.
  [[nodiscard]] std::string label() const { return name_ ? "job '" + *name_ + "'" : "a job"; }
  void discard_bodies();
  void prefetch() const { prefetch_to_write(this, sizeof(JobCore)); }

  // Under the lock

  JobExtras& ensure_extras();
  JobEdges& ensure_edges();
  [[nodiscard]] JobEdges* edges() const { return extras ? extras->edges.get() : nullptr; }
  [[nodiscard]] Duration timeout() const { return extras ? extras->timeout : forever; }

  /// Whether one more slot may work on it, and would find something to start or to steal.
  [[nodiscard]] bool wants_slot() const {
    // The source of a job that is ending is being destroyed, under no lock.
    return !ending && ledger.may_run() && ledger.room_beside(runners) != 0 && has_work();
  }
  [[nodiscard]] bool has_work() const {
    return ledger.ready() != 0 || (source && source->has_more()) || richest_frame() != nullptr;
  }
  /// The frame with the most unstarted tasks, if any has some.
  [[nodiscard]] Frame* richest_frame() const {
    Frame* richest = nullptr;
    TaskCount most = 0;
    for (Frame* frame = frames; frame != nullptr; frame = frame->sibling) {
      if (const TaskCount count = frame->unstarted().size(); count > most) {
        richest = frame;
        most = count;
      }
    }
    return richest;
  }
  void drop_ticket() {
    listed.store(false, std::memory_order_relaxed);
    --pins;
  }
  /// Has every frame come back to the lock after its current task.
  void interrupt_frames() const;
  void close();
  void cancel();
  [[nodiscard]] Progress progress();
  [[nodiscard]] JobState state() const;
  [[nodiscard]] JobResult result() const {
    JobResult result = ledger.result();
    if (extras) result.error = extras->error;
    return result;
  }
  /// Returns whether anyone sleeps on `phase`.
  [[nodiscard]] bool mark_finished() { return (phase.exchange(finished_bit) & sleepers_bit) != 0; }

  static constexpr std::uint32_t finished_bit = 1;
  static constexpr std::uint32_t sleepers_bit = 2;

  /// Handles, `JobRef`s, and one for the registry of its shard.
  Atomic<std::uint32_t> references{1};
  /// Of an open job: its `Job` handles.
  Atomic<std::uint32_t> handles{1};
  Futex phase{0};
  SpinLock lock;
  const Kind kind;
  Origin origin = Origin::user;
  bool has_body = false;

  // Guarded by the lock.
  /// Whether a ticket for it is out in its lane. Graph tasks also read it without the lock.
  Atomic<bool> listed{false};
  /// Its last task has ended, and someone has taken it on to finish it.
  bool ending = false;
  /// Tickets, and the thread that finishes it. The registry keeps the job while there are any.
  std::uint32_t pins = 0;
  Frame* frames = nullptr;
  std::uint32_t runners = 0;
  std::uint32_t steals = 0;
  /// Tasks a nanosecond in the last batch that was timed, and the most that the next may have.
  float pace = 0;
  std::uint32_t largest_batch = 1;
  std::unique_ptr<JobExtras> extras;
  /// Changes with the priority. It may be read without the lock.
  Atomic<Inlet*> inlet{nullptr};
  TaskLedger ledger;
  /// Of an array, for jobs that come `after_each` it later.
  IndexSet succeeded;

  // Fixed once it is submitted.
  /// Valid only while the job is unfinished.
  Engine& engine;
  const ArrayType* const array;
  std::unique_ptr<TaskSource> source;
  std::pmr::memory_resource& memory;

 private:
  static std::size_t body_offset(const ArrayType& type) {
    return (sizeof(JobCore) + type.object.alignment - 1) & ~(type.object.alignment - 1);
  }
  struct Layout;
  JobCore(Engine& its_engine, const JobSpec& spec, Kind its_kind, const ArrayType* its_array);
  void destroy();

  std::unique_ptr<const std::string> name_;
};

// With a small body, a job is four cache lines. Each more is felt by a million tiny jobs.
static_assert(sizeof(Futex) != sizeof(std::uint32_t) || sizeof(JobCore) <= 4 * cache_line - 16);

inline JobRef::JobRef(JobCore& job) : job_(&job) { job.retain(); }
inline JobRef::~JobRef() {
  if (job_ != nullptr) job_->release();
}

struct JobAccess {
  static JobCore* core(const Job& job) { return job.core_; }
  /// Takes over one reference.
  static Job adopt(JobCore* core) { return Job(core); }
};

}  // namespace drover::detail
