#include "scheduler/lanes.hpp"

#include "scheduler/invariant.hpp"

namespace drover::detail {

SharedShape* Lanes::intern(const Ask& ask) {
  const auto [entry, added] = shapes_.try_emplace(ask, &lane_memory_);
  SharedShape& shape = entry->second;
  if (added) {
    shape.ask = ask;
    shape.fit_to(cluster_, tree_.resource_names());
  }
  return shape.fits.empty() ? nullptr : &shape;
}

void Lanes::refit_shapes() {
  wake_all(shelved_);
  for (auto& [ask, shape] : shapes_) shape.fit_to(cluster_, tree_.resource_names());
}

void Lanes::sweep_shapes() {
  std::erase_if(shapes_,
                [](const auto& entry) { return entry.second.users == 0 && entry.second.lanes.empty(); });
  sweep_at_ = 2 * shapes_.size() + spare_shapes;
}

void Lanes::join(ScheduledJob& job) {
  // In submit order no two jobs rank the same, so each has a lane to itself.
  const ShareTree::Rank rank = policy_ == Policy::fair ? job.priority : -static_cast<ShareTree::Rank>(job.id);
  const LaneKey key{.estimate = job.estimate, .rank = rank, .quota = job.quota};
  const auto [entry, added] = job.shape->lanes.try_emplace(key);
  JobLane& lane = entry->second;
  if (added) {
    static_cast<LaneKey&>(lane) = key;
    lane.shape = job.shape;
    lane.holds_quota_beyond_slots = job.shape->beyond_slots && job.quota != root_quota;
    lane.id = tree_.add_lane(job.quota, rank);
    const auto place = static_cast<std::size_t>(lane.id);
    if (place == by_id_.size()) by_id_.emplace_back();
    by_id_[place] = &lane;
    if (static_cast<std::size_t>(job.quota) >= by_quota_.size()) by_quota_.resize(tree_.quota_count());
  }
  ++lane.users;
  job.lane = &lane;
}

void Lanes::remove(JobLane& lane) {
  tree_.remove_lane(lane.id);
  by_id_[static_cast<std::size_t>(lane.id)] = nullptr;
  lane.shape->lanes.erase(lane.shape->lanes.find(lane));
}

void Lanes::set_blocked(SharedShape& shape, bool blocked) {
  shape.blocked = blocked;
  hopeful_ = blocked ? hopeful_ - shape.wanting : hopeful_ + shape.wanting;
}

void Lanes::park(JobLane& lane, Lot& lot, IntrusiveHeap<JobLane>* line) {
  tree_.unwant(lane.id);
  count_wanting(*lane.shape, -1);
  ++parked_;
  lane.lot = &lot;
  lane.place_in_lot = static_cast<std::uint32_t>(lot.size());
  lot.push_back(&lane);
  lane.line = line;
  lane.parked_turn = ++parked_turns_;
  if (line != nullptr) line->push(lane);
}

void Lanes::wake(JobLane& lane) {
  if (lane.lot == nullptr) return;
  unpark(lane);
  tree_.want_again(lane.id);
  count_wanting(*lane.shape, +1);
}

void Lanes::unpark(JobLane& lane) {
  Lot& lot = *lane.lot;
  lot.back()->place_in_lot = lane.place_in_lot;
  lot[lane.place_in_lot] = lot.back();
  lot.pop_back();
  lane.lot = nullptr;
  if (lane.line != nullptr) lane.line->erase(lane);
  --parked_;
  if (&lot != &shelved_) return;
  of_quota(lane).shelf.erase(lane);
  --lane.shape->shelved;
  add_contender(lane);
}

bool Lanes::crowded_out(const JobLane& lane) const {
  const QuotaLanes& siblings = by_quota_[static_cast<std::size_t>(lane.quota)];
  return siblings.contenders > most_contenders && (lane.reservations | lane.claim_turn) == 0 &&
         &lane != siblings.scout && &lane != siblings.front &&
         (siblings.front == nullptr || lane.rank <= siblings.front->rank);
}

void Lanes::shelve(JobLane& lane, IntrusiveHeap<JobLane>* line) {
  park(lane, shelved_, line);
  remove_contender(lane);
  ++lane.shape->shelved;
  QuotaLanes& siblings = of_quota(lane);
  if (siblings.shelf.empty()) siblings.shelf_pools = 0;
  siblings.shelf_pools |= lane.shape->pools;
  siblings.shelf.insert(lane);
  if (!std::exchange(siblings.listed, true)) shelving_.push_back(lane.quota);
}

void Lanes::stir_shelves(PoolSet pools) {
  for (const QuotaId quota : shelving_) {
    QuotaLanes& lanes = by_quota_[static_cast<std::size_t>(quota)];
    if ((lanes.shelf_pools & pools) != 0 || quota != root_quota)
      lanes.may_hold_more = lanes.may_hold_better = true;
  }
}

void Lanes::unshelve(const Shelf::Test& may_start) {
  std::erase_if(shelving_, [&](QuotaId quota) {
    QuotaLanes& lanes = by_quota_[static_cast<std::size_t>(quota)];
    if (lanes.front == nullptr && !lanes.shelf.empty()) wake(*(lanes.front = lanes.shelf.best()));
    lanes.listed = !lanes.shelf.empty();
    if (!lanes.listed || !lanes.may_hold_more) return !lanes.listed;

    JobLane* const scout = lanes.scout;
    const bool scout_may_start = scout != nullptr && scout->lot == nullptr && may_start(case_of(*scout));
    if (!std::exchange(lanes.may_hold_better, false) && scout_may_start) return false;
    JobLane* const found = lanes.shelf.best_that(may_start);
    lanes.may_hold_more = found != nullptr;
    if (found != nullptr && !(scout_may_start && scout->before(*found))) wake(*(lanes.scout = found));
    return false;
  });
}

void Lanes::audit() const {
  std::uint32_t hopeful = 0;
  std::uint32_t parked = 0;
  for (const auto& [ask, shape] : shapes_) {
    std::uint32_t wanting = 0;
    std::uint32_t busy = 0;
    for (const auto& [key, lane] : shape.lanes) {
      const bool wants = tree_.wants(lane.id);
      invariant(int{wants} + int{lane.lot != nullptr} == int{!lane.jobs.empty()},
                "a lane with work wants or is parked");
      invariant(lane.lot == nullptr || (*lane.lot)[lane.place_in_lot] == &lane,
                "a parked lane knows its place");
      invariant(lane.jobs.heap().in_order(), "the jobs of a lane are in order");
      invariant(lane.reservations <= lane.runnable_at_least(),
                "room is held only for tasks that could start");
      invariant(lane.claim_turn == 0 || !lane.jobs.empty(), "quota is held only for tasks that could start");
      wanting += wants ? 1 : 0;
      busy += lane.jobs.empty() ? 0 : 1;
    }
    invariant(wanting == shape.wanting && busy == shape.contenders.size() + shape.shelved,
              "a shape counts its lanes");
    invariant(shape.blocked || shape.parked.empty(), "no lane is parked on a shape that may fit");
    hopeful += shape.blocked ? 0 : wanting;
    parked += busy - wanting;
  }
  invariant(hopeful == hopeful_ && parked == parked_, "hopeful and parked lanes are counted");
}

}  // namespace drover::detail
