#include "scheduler/placer.hpp"

namespace drover::detail {
namespace {

const JobLane* first_in(const IntrusiveHeap<JobLane>& line) { return line.empty() ? nullptr : &line.top(); }

}  // namespace

Placer::Placer(ShareTree& tree, Cluster& cluster, Lanes& lanes, const AttemptTable& attempts, Policy policy)
    : tree_(tree),
      cluster_(cluster),
      lanes_(lanes),
      policy_(policy),
      forecaster_(cluster, tree, attempts),
      reservations_(cluster, lanes, forecaster_, policy),
      quota_claims_(tree, lanes, forecaster_),
      blocked_(cluster, lanes, reservations_),
      preemption_(cluster, tree, attempts, reservations_) {}

JobLane* Placer::choose_among_blocked(Instant now) {
  for (bool thinned = false;;) {
    if (!settled()) settle(now);
    if (shelves_due_) unshelve(now);
    if (unreserved_.empty()) vacancy_ = false;
    if (vacancy_) lanes_.wake(unreserved_.top());

    JobLane* lane = lanes_.next();
    const auto outranks_next = [&](const JobLane& other) {
      return lane == nullptr || other.rank >= lane->rank;
    };
    if (const HeldRoom* const ripe = reservations_.ripest()) {
      if (outranks_next(*ripe->lane)) {
        lane = ripe->lane;
        reservations_.drop(*ripe);
      }
    } else {
      const bool hopeful = lanes_.any_hopeful() && (cluster_.free_slots() != 0 || !reservations_.empty());
      if (lane != nullptr && !hopeful && !preemption_.threatens(*lane) && !reservations_.any_below(*lane))
        lane = nullptr;
      if (!thinned && thin_out_borrowers()) {
        thinned = true;
        continue;
      }
      if (JobLane* const borrower = best_borrower(now); borrower != nullptr && outranks_next(*borrower)) {
        if (borrow(*borrower, now)) return borrower;
        continue;
      }
      if (lane == nullptr) return nullptr;
    }

    const Try result = try_lane(*lane, now);
    shelves_due_ = lanes_.any_shelved();
    if (result != Try::set_aside) return result == Try::starts ? lane : nullptr;
  }
}

void Placer::settle(Instant now) {
  if (gained_ != 0) reservations_.update(gained_, std::array{first_in(unreserved_), first_in(narrow_)}, now);
  const PoolSet freed = reservations_.take_freed();
  vacancy_ = vacancy_ || freed != 0;
  stir_shelves(gained_ | freed);
  blocked_.retry(std::exchange(gained_, 0) | freed, now);
  lanes_.wake_all(restless_);
}

void Placer::stir_shelves(PoolSet pools) {
  lanes_.stir_shelves(pools);
  shelves_due_ = lanes_.any_shelved();
}

void Placer::unshelve(Instant now) {
  shelves_due_ = false;
  lanes_.unshelve([&](const BestCase& best_case) { return may_start(best_case, now); });
}

bool Placer::may_start(const BestCase& best_case, Instant now) {
  const Shape& shape = *best_case.least;
  static_cast<LaneKey&>(probe_) = static_cast<const LaneKey&>(*best_case.best);
  probe_.estimate = best_case.shortest;
  probe_.shape = best_case.least;
  if (quota_lacks_room(probe_, now)) return false;
  return has_room(cluster_, shape) || (probe_.estimate != forever && !reservations_.empty() &&
                                       reservations_.window(shape, now) - now >= probe_.estimate);
}

void Placer::park(JobLane& lane, Lot& lot, IntrusiveHeap<JobLane>* line) {
  if (lanes_.crowded_out(lane) && !preemption_.threatens(lane)) {
    lanes_.shelve(lane, line);
  } else {
    lanes_.park(lane, lot, line);
  }
}

void Placer::drop_claims(JobLane& lane) {
  quota_claims_.drop(lane);
  stir_shelves(0);
}

Placer::Try Placer::try_lane(JobLane& lane, Instant now) {
  SharedShape& shape = *lane.shape;
  const std::optional<QuotaId> lacking = quota_lacks_room(lane, now);
  // Room that a dropped reservation has just freed is not yet reflected in `blocked`.
  const bool may_fit = !shape.blocked || !settled();
  if (!lacking && may_fit && plan_task(cluster_, shape, *budget_, plan_)) return Try::starts;

  if (!shape.feasible(cluster_) || (lacking && tree_.too_small_for(lane.quota, shape.demand))) {
    drop_claims(lane);
    lanes_.end_privilege(lane);
    lanes_.park(lane, infeasible_);
  } else if (lacking) {
    park(lane, quota_claims_.wait(lane, *lacking));
  } else if (budget_ != &no_budget && may_fit && has_room(cluster_, shape)) {
    drop_claims(lane);
    lanes_.park(lane, restless_);
  } else if (policy_ == Policy::fcfs) {
    return Try::ends_pass;
  } else {
    return wait_for_nodes(lane, now);
  }
  return Try::set_aside;
}

Placer::Try Placer::wait_for_nodes(JobLane& lane, Instant now) {
  SharedShape& shape = *lane.shape;
  if (reservations_.drop_below(lane)) return Try::set_aside;
  if (!shape.blocked) {
    blocked_.block(shape, now);
    // With one hope fewer the pass may be over, and if the lane can borrow it need not reserve.
    return Try::set_aside;
  }

  if (preemption_.threatens(lane) && preempt(lane, now)) return Try::set_aside;
  if (shape.narrow) {
    park(lane, shape.parked, &narrow_);
  } else if (may_reserve(lane) && reservations_.reserve(lane, *budget_, now)) {
    // A lane with running tasks gets quota back when they end.
    if (tree_.held_slots(lane.id) == 0) quota_claims_.claim_all(lane);
  } else if (lane.reservations != 0) {
    lanes_.park(lane, shape.parked);
  } else {
    park(lane, shape.parked, &unreserved_);
    vacancy_ = false;
  }
  return Try::set_aside;
}

// Beyond its first reservation, a lane holds room only for what its quotas and its share would let it run.
bool Placer::may_reserve(const JobLane& lane) const {
  if (!reservations_.allows(lane)) return false;
  if (lane.reservations == 0) return true;
  const Shape& shape = *lane.shape;
  const Amount wanted = shape.demand * (lane.reservations + 1);
  std::uint64_t slots = 0;
  for (const Fit& fit : shape.fits) slots += fit.home->slots_up;
  return budget_->covers(wanted) && static_cast<double>(tree_.held_slots(lane.id) + wanted.slots) <=
                                        tree_.fraction_due(lane.id) * static_cast<double>(slots);
}

// Returns whether it made a reservation, after which the lane may want another.
bool Placer::preempt(JobLane& lane, Instant now) {
  std::optional<std::vector<Victim>> chosen;
  if (lane.shape->narrow) {
    chosen = preemption_.for_narrow(lane, std::min(lane.runnable_tasks(), budget_->slots));
  } else if (may_reserve(lane)) {
    chosen = preemption_.for_wide(lane, *budget_, now);
    if (chosen) quota_claims_.claim_all(lane);
  }
  if (!chosen) return false;
  victims_.insert(victims_.end(), chosen->begin(), chosen->end());
  return !lane.shape->narrow;
}

void Placer::note_urgent(JobLane& lane) {
  lanes_.wake(lane);
  if (lane.quota == root_quota || std::exchange(lane.urgent, true)) return;
  ++lane.users;
  urgent_.push_back(&lane);
}

// A lane stays on the list while it waits for nodes as well, and while tasks stop for it, since those may
// have been stopped for another lane too.
void Placer::preempt_for_quotas() {
  std::erase_if(urgent_, [&](JobLane* lane) {
    std::vector<Victim> chosen;
    if (!lane->jobs.empty() && lane->lot != &restless_)
      chosen = preemption_.for_quotas(*lane, lane->runnable_tasks());
    if (!chosen.empty() && !preemption_.nodes_could_take(*lane)) return false;
    if (!lane->has_preempted && !std::ranges::all_of(chosen, &Victim::stopping)) {
      victims_.insert(victims_.end(), chosen.begin(), chosen.end());
      lane->has_preempted = true;
      return false;
    }
    if (std::ranges::any_of(chosen, &Victim::stopping)) return false;
    lane->urgent = false;
    lanes_.leave(*lane);
    return true;
  });
}

// Shelves the lanes that a search for a borrower would otherwise visit again and again. Returns whether any
// were.
bool Placer::thin_out_borrowers() {
  PoolSet pools = 0;
  for (SharedShape* const shape : blocked_.borrowers()) {
    if (shape->wanting <= Lanes::most_contenders) continue;
    // Backwards, since shelving a lane moves the last one into its place.
    for (std::size_t place = shape->contenders.size(); place-- > 0;) {
      JobLane& lane = *shape->contenders[place];
      if (lane.lot != nullptr || !lanes_.crowded_out(lane) || preemption_.threatens(lane)) continue;
      lanes_.shelve(lane, shape->narrow ? &narrow_ : &unreserved_);
      pools |= shape->pools;
    }
  }
  if (pools == 0) return false;
  stir_shelves(pools);
  vacancy_ = true;
  return true;
}

// Of the lanes whose task would end within the window of its shape: the highest rank, then the fewest slots
// held.
JobLane* Placer::best_borrower(Instant now) {
  JobLane* best = nullptr;
  for (SharedShape* const shape : blocked_.borrowers()) {
    if (shape->window <= now) continue;
    for (JobLane* const contender : shape->contenders) {
      JobLane& lane = *contender;
      if (lane.estimate > shape->window - now || lane.lot == &restless_) continue;
      const auto order = [&](const JobLane& one) {
        return std::tuple(-one.rank, tree_.held_slots(one.id), one.estimate, one.quota);
      };
      if ((best == nullptr || order(lane) < order(*best)) && !quota_lacks_room(lane, now)) best = &lane;
    }
  }
  return best;
}

bool Placer::borrow(JobLane& lane, Instant now) {
  SharedShape& shape = *lane.shape;
  const Instant end = now + lane.estimate;
  // Tasks have started since the window was worked out.
  shape.window = reservations_.window(shape, now);
  if (end > shape.window) return false;

  reservations_.lend(shape, end);
  if (!quota_lacks_room(lane, now) && plan_task(cluster_, shape, *budget_, plan_)) return true;
  reservations_.end_loan(now);
  lanes_.wake(lane);
  drop_claims(lane);
  lanes_.park(lane, restless_);
  return false;
}

TaskCount Placer::share_of_room(const JobLane& lane, const ScheduledJob& job) const {
  TaskCount tasks = std::min(job.ledger.next().range.size(), job.ledger.room_beside(job.running));
  const bool out_of_turn = lanes_.next() != &lane;
  if (tasks == 1 || out_of_turn) return 1;
  const Fit& fit = *plan_.fit;
  const std::uint64_t room =
      std::min({fit.home->free_slots, fit.home->slot_cap, budget_->slots}) / fit.least.slots;
  for (QuotaId quota = lane.quota; quota != root_quota; quota = tree_.parent(quota))
    tasks = std::min(tasks, tree_.room_for_tasks(quota) - (quota_claims_.claimant(quota) != nullptr ? 1 : 0));
  if (lane.holds_quota_beyond_slots) tasks = std::min(tasks, budget_->times(fit.least));

  // Half of what is due, so that turns shrink as the room runs out and the last slots even the shares.
  const double due = tree_.fraction_due(lane.id) / static_cast<double>(lane.jobs.size());
  const auto share = due < 1 ? static_cast<std::uint64_t>(static_cast<double>(room) * due / 2) : room;
  return std::max<TaskCount>(std::min(share, tasks), 1);
}

TaskCount Placer::room_on_node(const Shape& shape) const {
  const Fit& fit = *plan_.fit;
  if (shape.needs_ids || (fit.home->spec.fill == Fill::spread && fit.home->nodes_up > 1)) return 1;
  const Amount& free = cluster_.node(plan_.first.node).free;
  return shape.beyond_slots ? free.times(fit.least) : free.slots / fit.least.slots;
}

void Placer::note_gain(const Attempt& attempt) {
  if (!any_waits_for_room()) return;
  const std::size_t pool = cluster_.node(attempt.share.node).pool;
  gained_ |= pool_bit(pool);
  if (reservations_.claims_nodes_in(pool))
    attempt.for_each_share([&](const Share& share) { reservations_.note_release(share.node); });
}

void Placer::trim_claims(JobLane& lane) {
  while (lane.reservations > lane.runnable_at_least()) reservations_.drop_newest(lane);
  if (lane.jobs.empty()) drop_claims(lane);
}

void Placer::start_over() {
  reservations_.drop_all();
  quota_claims_.reset();
  blocked_.unblock_all();
  stir_shelves(~PoolSet{0});
  lanes_.wake_all(infeasible_);
  lanes_.wake_all(restless_);
}

}  // namespace drover::detail
