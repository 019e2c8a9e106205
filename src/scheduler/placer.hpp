// Decides what starts next, and where. The best lane starts if it fits. If it does not, it reserves room or
// preempts, is parked with its cause, and the next best is tried. The pass ends as soon as every wanting lane
// is known not to fit, so it never walks a backlog.
#pragma once

#include <vector>

#include "scheduler/blocked_shapes.hpp"
#include "scheduler/forecast.hpp"
#include "scheduler/lanes.hpp"
#include "scheduler/planner.hpp"
#include "scheduler/preemption.hpp"
#include "scheduler/quota_claims.hpp"
#include "scheduler/reservations.hpp"

namespace drover::detail {

class Placer {
 public:
  Placer(ShareTree& tree, Cluster& cluster, Lanes& lanes, const AttemptTable& attempts, Policy policy);

  /// The lane that is to start a task as `plan()` says, or null. The caller must start it.
  [[nodiscard, gnu::always_inline]] JobLane* choose(Instant now) {
    in_calm_ = calm();
    if (in_calm_) [[likely]] {
      JobLane* const best = lanes_.next();
      if (best == nullptr || (cluster_.free_slots() == 0 && !preemption_.threatens(*best))) return nullptr;
      if (!best->shape->blocked && !quota_lacks_room(*best, now) &&
          plan_task(cluster_, *best->shape, *budget_, plan_))
        return best;
    }
    in_calm_ = false;
    JobLane* const chosen = choose_among_blocked(now);
    watch_releases_ = any_waits_for_room();
    return chosen;
  }
  [[nodiscard]] const NodePlan& plan() const { return plan_; }
  /// How many tasks of its first job the chosen lane may start without passing its share.
  [[nodiscard]] TaskCount turn_length(const JobLane& lane, const ScheduledJob& job) const {
    const bool room_for_two = plan_.fit->home->free_slots >= 2 * plan_.fit->least.slots;
    return room_for_two && lane.shape->fixed ? share_of_room(lane, job) : 1;
  }
  /// How many of the `left` in its turn go on the planned node as one placement.
  [[nodiscard]] TaskCount tasks_on_node(const JobLane& lane, TaskCount left, std::uint32_t most) const {
    return most > 1 && left > 1 ? std::min({left, TaskCount{most}, room_on_node(*lane.shape)}) : 1;
  }
  /// Plans the next task of a turn. False if the turn must end here.
  [[nodiscard, gnu::always_inline]] bool plan_again(const JobLane& lane) {
    return in_calm_ && plan_in(cluster_, *lane.shape, *plan_.fit, plan_);
  }
  /// Tasks that `choose` wants stopped. The caller clears it.
  [[nodiscard]] std::vector<Victim>& victims() { return victims_; }

  void after_start(JobLane& lane, Instant now) {
    lane.has_preempted = false;
    if (lane.claim_turn != 0) drop_claims(lane);
    if (lanes_.any_shelved()) lanes_.end_privilege(lane);
    if (!reservations_.empty()) reservations_.after_start(plan_.fit->pool, now);
  }
  /// Nodes have gained room.
  void after_release(const Attempt& attempt, std::uint32_t tasks) {
    forecaster_.remove(attempt, tasks);
    if (watch_releases_) note_gain(attempt);
  }
  /// The lane's quotas have gained room.
  void after_credit(const JobLane& lane, Instant now) {
    if (quota_claims_.in_use()) quota_claims_.after_release(lane.quota, now);
  }
  /// The lane may have fewer tasks to start than it holds room for.
  void after_shrinking(JobLane& lane) {
    if ((lane.reservations | lane.claim_turn) != 0) [[unlikely]]
      trim_claims(lane);
    shelves_due_ = lanes_.any_shelved();
  }
  /// The lane has more tasks to start, which it may preempt for.
  void after_growing(JobLane& lane) {
    if (preemption_.threatens(lane)) [[unlikely]]
      note_urgent(lane);
  }
  /// After `choose` has returned null. A lane whose quota is full never comes up there, so it preempts here.
  void after_pass() {
    if (!urgent_.empty()) [[unlikely]]
      preempt_for_quotas();
  }
  /// Nodes or limits have changed. Drops all held room and wakes every lane.
  void start_over();

  /// With nothing running: whether `choose` has yet to try something that could start.
  [[nodiscard]] bool may_start_more() const {
    return !settled() || shelves_due_ ||
           (lanes_.next() != nullptr && lanes_.any_hopeful() && cluster_.free_slots() != 0);
  }
  [[nodiscard]] Forecaster& forecaster() { return forecaster_; }
  [[nodiscard]] Preemption& preemption() { return preemption_; }
  [[nodiscard]] Reservations& reservations() { return reservations_; }
  [[nodiscard]] QuotaClaims& quota_claims() { return quota_claims_; }

 private:
  enum class Try : std::uint8_t { starts, set_aside, ends_pass };

  [[nodiscard]] bool settled() const { return gained_ == 0 && !reservations_.any_freed(); }
  [[nodiscard]] bool any_waits_for_room() const {
    return !reservations_.empty() || !blocked_.empty() || !restless_.empty() || lanes_.any_shelved();
  }
  [[nodiscard]] bool calm() const { return settled() && reservations_.empty() && !vacancy_ && !shelves_due_; }
  [[nodiscard]] std::optional<QuotaId> quota_lacks_room(const JobLane& lane, Instant now) {
    budget_ = lane.quota == root_quota ? &no_budget : &quota_budget_;
    return lane.quota == root_quota ? std::nullopt : quota_claims_.check(lane, now, quota_budget_);
  }

  [[nodiscard]] JobLane* choose_among_blocked(Instant now);
  void settle(Instant now);
  [[nodiscard]] Try try_lane(JobLane& lane, Instant now);
  [[nodiscard]] Try wait_for_nodes(JobLane& lane, Instant now);
  [[nodiscard]] bool thin_out_borrowers();
  [[nodiscard]] JobLane* best_borrower(Instant now);
  [[nodiscard]] bool borrow(JobLane& lane, Instant now);
  [[nodiscard]] bool preempt(JobLane& lane, Instant now);
  [[nodiscard]] bool may_reserve(const JobLane& lane) const;
  [[nodiscard]] TaskCount share_of_room(const JobLane& lane, const ScheduledJob& job) const;
  [[nodiscard]] TaskCount room_on_node(const Shape& shape) const;
  void note_gain(const Attempt& attempt);
  void note_urgent(JobLane& lane);
  void preempt_for_quotas();
  void stir_shelves(PoolSet pools);
  void unshelve(Instant now);
  [[nodiscard]] bool may_start(const BestCase& best_case, Instant now);
  void park(JobLane& lane, Lot& lot, IntrusiveHeap<JobLane>* line = nullptr);
  void drop_claims(JobLane& lane);
  void trim_claims(JobLane& lane);

  ShareTree& tree_;
  Cluster& cluster_;
  Lanes& lanes_;
  Policy policy_;
  // Pools in which tasks have ended since the blocked shapes and the reservations were last looked at.
  PoolSet gained_ = 0;
  // A reservation has ended, and no lane has been refused one since.
  bool vacancy_ = false;
  // A shelf may have to give up a lane before the next is chosen.
  bool shelves_due_ = false;
  // The lane was chosen with no room held or lent, so its turn may go on to other nodes.
  bool in_calm_ = false;
  // `any_waits_for_room` as of the last choice, which is the only thing that can make it true.
  bool watch_releases_ = false;
  const Amount* budget_ = &no_budget;
  Amount quota_budget_;
  NodePlan plan_;
  // Stands for the best case of some shelved lanes.
  JobLane probe_;
  std::vector<Victim> victims_;

  Forecaster forecaster_;
  Reservations reservations_;
  QuotaClaims quota_claims_;
  BlockedShapes blocked_;
  Preemption preemption_;
  // Lanes that may have to preempt for room in their quotas. The list counts as a user of each.
  std::vector<JobLane*> urgent_;
  // Lanes that wait for more nodes or a higher limit.
  Lot infeasible_;
  // Lanes that fit the nodes and fit their quotas, but not both at once. Any release wakes them.
  Lot restless_;
  // Of the lanes that are parked on their shape: those that were refused a reservation, and those that need
  // none.
  IntrusiveHeap<JobLane> unreserved_;
  IntrusiveHeap<JobLane> narrow_;
};

}  // namespace drover::detail
