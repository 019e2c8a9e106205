// What a Scheduler keeps of one job, the queue in which the jobs of a lane take turns, and the table of jobs.
#pragma once

#include <drover/scheduler.hpp>

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "scheduler/each_gate.hpp"
#include "scheduler/intrusive_heap.hpp"
#include "scheduler/share_tree.hpp"
#include "scheduler/task_ledger.hpp"

namespace drover::detail {

struct Attempt;
struct JobLane;
struct SharedShape;

struct TaskRun {
  IndexRange tasks;
  TaskState state = TaskState::succeeded;
  std::optional<PlacementId> placement{};
};

/// A job's ties to others. They go by id, since either end may be forgotten first.
struct JobLinks {
  struct EachDependent {
    JobId job{};
    /// Its place in that job's `after_each`.
    std::size_t place = 0;
  };
  std::vector<JobId> after;
  std::vector<JobId> after_each;
  std::vector<JobId> dependents;
  std::vector<EachDependent> each_dependents;
  std::optional<EachGate> gate;
};

struct alignas(64) ScheduledJob {
  /// A task's start and end use only this many cache lines: the members before `shape`.
  static constexpr std::size_t hot_lines = 4;

  /// Under the limit on active jobs.
  enum class Stage : std::uint8_t { dormant, in_line, active, finished };

  explicit ScheduledJob(const BasicJobSpec<JobId>& spec)
      : ledger(spec),
        priority(spec.priority),
        name(spec.name),
        timeout(spec.timeout),
        backoff(spec.backoff) {}

  [[nodiscard]] bool runnable() const { return ledger.has_ready() && running < ledger.parallelism(); }
  [[nodiscard]] TaskCount runnable_tasks() const {
    return std::min(ledger.ready(), ledger.room_beside(running));
  }
  [[nodiscard]] bool queued() const { return position != not_in_heap; }
  [[nodiscard]] bool before(const ScheduledJob& other) const {
    return queued_running != other.queued_running ? queued_running < other.queued_running : turn < other.turn;
  }
  /// Tasks that follow on a placement count as waiting.
  [[nodiscard]] Progress progress() const {
    Progress counts = ledger.progress();
    counts.waiting += counts.running - running;
    counts.running = running;
    return counts;
  }
  /// As the ledger's, but cheap enough to ask of every job.
  [[nodiscard]] JobState state() const {
    return running != 0 && idle_state == JobState::waiting ? JobState::running : idle_state;
  }
  /// Of a finished job.
  [[nodiscard]] bool lets_dependents_run() const {
    if (dependents != Dependents::run) return dependents == Dependents::by_outcome && ledger.all_succeeded();
    const JobResult result = ledger.result();
    return !ledger.stopped() && result.cancelled == 0 && result.skipped == 0;
  }
  JobLinks& ensure_links() {
    if (!links) links = std::make_unique<JobLinks>();
    return *links;
  }

  TaskLedger ledger;
  // What a listing filters and sorts by lies together.
  TaskCount running = 0;
  Priority priority;
  QuotaId quota = root_quota;
  /// Its state, were none of its tasks running.
  JobState idle_state = JobState::waiting;
  std::string name;

  /// Set from when it is first queued until it finishes.
  JobLane* lane = nullptr;
  /// Read it through `AttemptTable::first_of`.
  Attempt* attempts = nullptr;
  std::unique_ptr<JobLinks> links;
  JobId id{};
  /// When the last job in `after` succeeded.
  Instant unblocked{};
  // Its key and place in a JobQueue.
  TaskCount queued_running = 0;
  std::uint64_t turn = 0;
  std::uint32_t position = not_in_heap;
  Stage stage = Stage::dormant;
  bool preemptible = false;
  /// Whether the DemandBook has counted it as it is now.
  bool in_demand_book = false;

  /// Null once it has finished.
  SharedShape* shape = nullptr;
  Dependents dependents = Dependents::by_outcome;
  Duration estimate = forever;
  Duration timeout;
  Backoff backoff;
  Instant submitted{};
  /// The tasks that failed, were cancelled or were skipped. Those that succeeded are known by elimination.
  std::vector<TaskRun> unsuccessful;
};

/// The jobs of a lane that could start a task. The one that runs the fewest goes first, and equals take
/// turns.
class JobQueue {
 public:
  [[nodiscard]] bool empty() const { return heap_.empty(); }
  [[nodiscard]] std::size_t size() const { return heap_.size(); }
  [[nodiscard]] const IntrusiveHeap<ScheduledJob>& heap() const { return heap_; }
  [[nodiscard]] ScheduledJob& front() const {
    ScheduledJob& top = heap_.top();
    return behind_ != nullptr && behind_->running < top.queued_running ? *behind_ : top;
  }

  void push(ScheduledJob& job) {
    job.queued_running = job.running;
    job.turn = ++turns_;
    heap_.push(job);
  }
  void erase(ScheduledJob& job) {
    if (behind_ == &job) behind_ = nullptr;
    heap_.erase(job);
  }
  void after_start(ScheduledJob& job) {
    if (behind_ == &job) {
      behind_ = nullptr;
      if (job.running == job.queued_running && &job != &heap_.top()) return;
    }
    job.turn = ++turns_;
    refile(job);
  }
  void after_end(ScheduledJob& job) {
    if (behind_ != nullptr && behind_ != &job) refile(*behind_);
    behind_ = &job;
  }

 private:
  void refile(ScheduledJob& job) {
    job.queued_running = job.running;
    heap_.update(job);
  }

  IntrusiveHeap<ScheduledJob> heap_;
  // The one job that may run fewer tasks than its key says. A job whose task has ended most often gets the
  // slot back, and then the heap need not change at all.
  ScheduledJob* behind_ = nullptr;
  std::uint64_t turns_ = 0;
};

/// The jobs that are not forgotten, in order of id.
class JobTable {
 public:
  struct Entry {
    JobId id{};
    /// Null if forgotten.
    std::unique_ptr<ScheduledJob> job;
  };

  ScheduledJob& add(const BasicJobSpec<JobId>& spec) {
    ScheduledJob& job =
        *entries_.emplace_back(Entry{JobId{next_id_}, std::make_unique<ScheduledJob>(spec)}).job;
    job.id = JobId{next_id_++};
    return job;
  }
  [[nodiscard]] ScheduledJob* find(JobId id) const {
    const std::size_t place = place_of(id);
    return place < entries_.size() ? entries_[place].job.get() : nullptr;
  }
  void erase(JobId id) {
    entries_[place_of(id)].job.reset();
    if (++forgotten_ <= entries_.size() / 2) return;
    std::erase_if(entries_, [](const Entry& entry) { return !entry.job; });
    forgotten_ = 0;
  }
  [[nodiscard]] const std::vector<Entry>& entries() const { return entries_; }

 private:
  [[nodiscard]] std::size_t place_of(JobId id) const {
    // Ids are consecutive back to the last sweep.
    const std::size_t guess = entries_.size() - (next_id_ - static_cast<std::uint64_t>(id));
    if (guess < entries_.size() && entries_[guess].id == id) return guess;
    const auto found = std::ranges::lower_bound(entries_, id, {}, &Entry::id);
    return found != entries_.end() && found->id == id ? static_cast<std::size_t>(found - entries_.begin())
                                                      : entries_.size();
  }

  std::vector<Entry> entries_;
  std::uint64_t next_id_ = 0;
  std::size_t forgotten_ = 0;
};

}  // namespace drover::detail
