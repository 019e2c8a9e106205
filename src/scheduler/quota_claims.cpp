#include "scheduler/quota_claims.hpp"

#include "scheduler/deadline_after.hpp"

namespace drover::detail {
namespace {

bool gives_way(const JobLane& lane, const JobLane& claimant) {
  if (lane.rank != claimant.rank) return lane.rank < claimant.rank;
  return lane.claim_turn == 0 || lane.claim_turn > claimant.claim_turn;
}

}  // namespace

QuotaClaims::State& QuotaClaims::state(QuotaId quota) {
  const auto place = static_cast<std::size_t>(quota);
  if (place >= states_.size()) states_.resize(tree_.quota_count());
  return states_[place];
}

const JobLane* QuotaClaims::claimant(QuotaId quota) const {
  const auto place = static_cast<std::size_t>(quota);
  return place < states_.size() ? states_[place].claimant : nullptr;
}

std::optional<QuotaId> QuotaClaims::keeps_out(const JobLane& lane, Instant now) {
  for (QuotaId quota = lane.quota; quota != root_quota; quota = tree_.parent(quota)) {
    const JobLane* const held_for = claimant(quota);
    if (held_for == nullptr || held_for == &lane) continue;
    if (lane.lot == &state(quota).waiting || !room_for(lane, quota, now).covers(lane.shape->demand))
      return quota;
  }
  return std::nullopt;
}

Instant QuotaClaims::expected_start(QuotaId quota, Instant now) {
  const JobLane& lane = *claimant(quota);
  const Instant start = forecaster_.in_quota(quota, lane.shape->demand, now).start;
  return lane.reservations == 0 ? start : std::max(start, lane.expected_start);
}

Amount QuotaClaims::room_for(const JobLane& lane, QuotaId quota, Instant now) {
  const Amount room = tree_.room(quota);
  const JobLane* const held_for = claimant(quota);
  if (held_for == nullptr || !gives_way(lane, *held_for)) return room;
  if (lane.estimate != forever && room.covers(lane.shape->demand)) {
    const Instant start = expected_start(quota, now);
    if (start != never && deadline_after(now, lane.estimate) <= start) return room;
  }
  return tree_.room_for_tasks(quota) > 1 ? room.less(held_for->shape->demand) : Amount{};
}

std::optional<QuotaId> QuotaClaims::check(const JobLane& lane, Instant now, Amount& budget) {
  budget = Amount::boundless();
  for (QuotaId quota = lane.quota; quota != root_quota; quota = tree_.parent(quota)) {
    if (!tree_.limited(quota)) continue;
    budget = budget.within(room_for(lane, quota, now));
    if (!budget.covers(lane.shape->demand)) return quota;
  }
  return std::nullopt;
}

Lot& QuotaClaims::wait(JobLane& lane, QuotaId quota) {
  const Shape& shape = *lane.shape;
  // If its own tasks leave no room for one more, holding the rest would only keep it idle.
  const bool could_grow =
      tree_.held_slots(lane.id) / shape.demand.slots < tree_.most(quota).times(shape.demand);
  if (!shape.narrow && could_grow && tree_.room_for_tasks(quota) != 0) claim(lane, quota);
  State& blocking = state(quota);
  blocking.least = blocking.waiting.empty() ? shape.demand : blocking.least.within(shape.demand);
  return blocking.waiting;
}

void QuotaClaims::claim(JobLane& lane, QuotaId quota) {
  State& claimed = state(quota);
  if (claimed.claimant != nullptr && gives_way(lane, *claimed.claimant)) return;
  // What the claim before it kept out may fit beside this one.
  if (claimed.claimant != nullptr && claimed.claimant != &lane) lanes_.wake_all(claimed.waiting);
  claimed.claimant = &lane;
  if (lane.claim_turn == 0) lane.claim_turn = ++turns_;
}

void QuotaClaims::claim_all(JobLane& lane) {
  for (QuotaId quota = lane.quota; quota != root_quota; quota = tree_.parent(quota)) {
    if (tree_.limited(quota)) claim(lane, quota);
  }
}

void QuotaClaims::drop(JobLane& lane) {
  lane.claim_turn = 0;
  for (QuotaId quota = lane.quota; quota != root_quota; quota = tree_.parent(quota)) {
    if (claimant(quota) != &lane) continue;
    state(quota).claimant = nullptr;
    lanes_.wake_all(state(quota).waiting);
  }
}

void QuotaClaims::reset() {
  for (State& each : states_) {
    if (each.claimant != nullptr) drop(*each.claimant);
    lanes_.wake_all(each.waiting);
  }
  states_.clear();
}

void QuotaClaims::after_release(QuotaId quota, Instant now) {
  for (; quota != root_quota; quota = tree_.parent(quota)) {
    State& freed = state(quota);
    if (freed.waiting.empty()) continue;
    const bool unclaimed = freed.claimant == nullptr;
    if (!unclaimed && !tree_.room(quota).covers(freed.least)) continue;
    // Backwards, since waking a lane moves the last one into its place.
    for (std::size_t place = freed.waiting.size(); place-- > 0;) {
      JobLane& lane = *freed.waiting[place];
      const bool should_claim = unclaimed && tree_.held_slots(lane.id) == 0;
      if (should_claim || room_for(lane, quota, now).covers(lane.shape->demand)) lanes_.wake(lane);
    }
  }
}

}  // namespace drover::detail
