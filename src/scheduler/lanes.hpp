// The lanes of a Scheduler, the shapes that they share, and where each waits.
// A lane with a job that could start is either wanting in the ShareTree, or parked with the cause that keeps
// it from starting, where it costs nothing until that cause changes. A quota with many lanes parks most of
// them on its shelf, from which they come back one at a time, so that a change does not wake them all.
#pragma once

#include <drover/scheduler.hpp>

#include <map>
#include <memory_resource>
#include <unordered_map>
#include <utility>
#include <vector>

#include "scheduler/scheduled_job.hpp"
#include "scheduler/shape.hpp"
#include "scheduler/share_tree.hpp"
#include "scheduler/shelf.hpp"

namespace drover::detail {

inline constexpr Instant never = Instant::max();

/// Parked lanes, in no order.
using Lot = std::vector<JobLane*>;

struct LaneKey {
  Duration estimate{};
  ShareTree::Rank rank = 0;
  QuotaId quota{};

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 misreads a defaulted comparison
  friend auto operator<=>(const LaneKey&, const LaneKey&) = default;
};

struct JobLane : LaneKey {
  /// What its tasks have vacated in the call that is under way.
  struct Returned {
    JobLane* next = nullptr;
    std::uint64_t slots = 0;
    std::uint64_t tasks = 0;
    /// When the last of them was placed.
    Instant since{};
    std::uint32_t placements = 0;
  };

  [[nodiscard]] bool before(const JobLane& other) const {
    return rank != other.rank ? rank > other.rank : parked_turn < other.parked_turn;
  }
  /// No more than the tasks that it could start, were there room.
  [[nodiscard]] TaskCount runnable_at_least() const {
    return jobs.empty() ? 0 : jobs.front().runnable_tasks() + jobs.size() - 1;
  }

  [[nodiscard]] TaskCount runnable_tasks() const {
    TaskCount tasks = 0;
    for (const ScheduledJob* const job : jobs.heap().items()) tasks += job->runnable_tasks();
    return tasks;
  }

  LaneId id{};
  SharedShape* shape = nullptr;
  JobQueue jobs;
  /// Jobs, queued or not, and live placements. The lane goes with the last.
  std::uint32_t users = 0;
  /// Whether its tasks take memory or resources of a quota.
  bool holds_quota_beyond_slots = false;
  /// Whether it is among those that may preempt for room in their quotas.
  bool urgent = false;
  /// It has done so since it last started a task. If that was in vain, doing it again could go on for ever.
  bool has_preempted = false;
  Returned returned;

  std::uint32_t reservations = 0;
  /// When it first claimed the quotas that it claims, or 0.
  std::uint64_t claim_turn = 0;
  /// By its oldest reservation.
  Instant expected_start = never;

  /// Where it is parked, if it is.
  Lot* lot = nullptr;
  std::uint32_t place_in_lot = 0;
  /// A parked lane may stand in a line as well.
  IntrusiveHeap<JobLane>* line = nullptr;
  std::uint32_t position = not_in_heap;
  std::uint64_t parked_turn = 0;
  /// While it has a queued job, it is either among its shape's contenders or on its quota's shelf.
  std::uint32_t place_among_contenders = 0;
  ShelfPlace on_shelf;
};

[[nodiscard]] inline BestCase case_of(JobLane& lane) {
  return {.best = &lane, .least = lane.shape, .shortest = lane.estimate};
}

/// The lanes of one quota that have a queued job.
struct QuotaLanes {
  /// Those that are not on the shelf.
  std::uint32_t contenders = 0;
  Shelf shelf;
  /// Its lanes could use no other pools.
  PoolSet shelf_pools = 0;
  /// The shelf's best lane stays off it until it has started a task, so that it can claim room.
  JobLane* front = nullptr;
  /// The lane that was last taken off because it could start.
  JobLane* scout = nullptr;
  /// Whether the shelf may hold a lane that could start, and whether one better than the scout.
  bool may_hold_more = false;
  bool may_hold_better = false;
  bool listed = false;
};

struct SharedShape : Shape {
  explicit SharedShape(std::pmr::memory_resource* memory) : lanes(memory) {}

  /// Known not to fit in the free room.
  bool blocked = false;
  /// Lanes that are wanting, and lanes that are on a shelf.
  std::uint32_t wanting = 0;
  std::uint32_t shelved = 0;
  /// The lanes that have a queued job and are not on a shelf, in no order.
  std::vector<JobLane*> contenders;
  /// Unfinished jobs.
  std::uint64_t users = 0;

  std::pmr::map<LaneKey, JobLane> lanes;
  Lot parked;
  /// Blocked shapes that need at least as much, and so can't fit while this one does not.
  std::vector<SharedShape*> larger;
  /// If it fits in room that is withheld: no task that ends later than this may have that room.
  Instant window{};
};

class Lanes {
 public:
  /// Up to so many, the lanes of a quota all compete by their shares whenever they might fit.
  static constexpr std::uint32_t most_contenders = 16;

  Lanes(ShareTree& tree, Cluster& cluster, Policy policy) : tree_(tree), cluster_(cluster), policy_(policy) {}

  /// Null if no pool could hold it.
  [[nodiscard]] SharedShape* intern(const Ask& ask);
  /// A pool was added. No shape may be blocked.
  void refit_shapes();
  /// Whether most shapes are unused. They are kept for a while, since the next job often asks for the same.
  [[nodiscard]] bool needs_sweep() const { return shapes_.size() > sweep_at_; }
  /// No shape may be blocked.
  void sweep_shapes();

  template <class Test>
  [[nodiscard]] bool any_busy_shape(Test test) const {
    return std::ranges::any_of(shapes_, [&](const auto& entry) {
      return (!entry.second.contenders.empty() || entry.second.shelved != 0) && test(entry.second);
    });
  }

  /// Gives the job a lane if it has none, and queues it there.
  void enqueue(ScheduledJob& job) {
    if (job.lane == nullptr) join(job);
    JobLane& lane = *job.lane;
    lane.jobs.push(job);
    if (lane.jobs.size() != 1) return;
    add_contender(lane);
    tree_.want(lane.id);
    count_wanting(*lane.shape, +1);
  }
  void dequeue(ScheduledJob& job) {
    JobLane& lane = *job.lane;
    lane.jobs.erase(job);
    if (!lane.jobs.empty()) return;
    if (lane.lot != nullptr) {
      unpark(lane);
    } else {
      tree_.unwant(lane.id);
      count_wanting(*lane.shape, -1);
    }
    remove_contender(lane);
    end_privilege(lane);
  }
  void leave(JobLane& lane, std::uint32_t users = 1) {
    if ((lane.users -= users) == 0) remove(lane);
  }

  /// The best wanting lane whose quotas have a free slot, or null.
  [[nodiscard, gnu::always_inline]] JobLane* next() const {
    const std::optional<LaneId> id = tree_.next();
    return id ? by_id_[static_cast<std::size_t>(*id)] : nullptr;
  }
  /// Whether some wanting lane has a shape that is not known to be blocked.
  [[nodiscard]] bool any_hopeful() const { return hopeful_ != 0; }
  [[nodiscard]] std::uint32_t parked() const { return parked_; }
  void set_blocked(SharedShape& shape, bool blocked);

  /// The lane must be wanting.
  void park(JobLane& lane, Lot& lot, IntrusiveHeap<JobLane>* line = nullptr);
  /// It does nothing to a lane that is not parked.
  void wake(JobLane& lane);
  void wake_all(Lot& lot) {
    while (!lot.empty()) wake(*lot.back());
  }

  /// Whether a lane that has to wait belongs on its quota's shelf.
  [[nodiscard]] bool crowded_out(const JobLane& lane) const;
  /// As `park`.
  void shelve(JobLane& lane, IntrusiveHeap<JobLane>* line);
  [[nodiscard]] bool any_shelved() const { return !shelved_.empty(); }
  /// Lanes on shelves may be able to start: in these pools, or because their quotas have more room.
  void stir_shelves(PoolSet pools);
  /// Wakes each shelf's front lane, and the best of those that could start.
  void unshelve(const Shelf::Test& may_start);
  /// The lane has had its turn.
  void end_privilege(const JobLane& lane) {
    QuotaLanes& siblings = of_quota(lane);
    if (siblings.front == &lane) siblings.front = nullptr;
    if (siblings.scout == &lane) siblings.scout = nullptr;
  }

  void audit() const;

 private:
  static constexpr std::size_t spare_shapes = 1024;

  [[nodiscard]] QuotaLanes& of_quota(const JobLane& lane) {
    return by_quota_[static_cast<std::size_t>(lane.quota)];
  }
  void add_contender(JobLane& lane) {
    ++of_quota(lane).contenders;
    lane.place_among_contenders = static_cast<std::uint32_t>(lane.shape->contenders.size());
    lane.shape->contenders.push_back(&lane);
  }
  void remove_contender(const JobLane& lane) {
    --of_quota(lane).contenders;
    std::vector<JobLane*>& contenders = lane.shape->contenders;
    contenders.back()->place_among_contenders = lane.place_among_contenders;
    contenders[lane.place_among_contenders] = contenders.back();
    contenders.pop_back();
  }
  void join(ScheduledJob& job);
  void remove(JobLane& lane);
  void unpark(JobLane& lane);
  void count_wanting(SharedShape& shape, int change) {
    shape.wanting += static_cast<std::uint32_t>(change);
    if (!shape.blocked) hopeful_ += static_cast<std::uint32_t>(change);
  }

  ShareTree& tree_;
  Cluster& cluster_;
  Policy policy_;
  Recycler lane_memory_;
  std::unordered_map<Ask, SharedShape, Ask::Hash> shapes_;
  std::size_t sweep_at_ = spare_shapes;
  std::vector<JobLane*> by_id_;
  std::vector<QuotaLanes> by_quota_;
  Lot shelved_;
  // The quotas whose shelves may hold lanes.
  std::vector<QuotaId> shelving_;
  std::uint32_t hopeful_ = 0;
  std::uint32_t parked_ = 0;
  std::uint64_t parked_turns_ = 0;
};

}  // namespace drover::detail
