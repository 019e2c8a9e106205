#include "scheduler/share_tree.hpp"

#include "scheduler/invariant.hpp"
#include "scheduler/job_rules.hpp"

namespace drover::detail {
namespace {

constexpr double least_weight = 1e-6;
constexpr double most_weight = 1e9;
// How far one release moves the mean length of a hold.
constexpr double lookahead_gain = 1.0 / 64;

// One who could not be served stays owed up to what its siblings use in so many holds of all their slots.
constexpr double rounds_of_credit = 4;

// The values are far below 2^63, and the signed conversion is one instruction.
double as_double(std::uint64_t value) { return static_cast<double>(static_cast<std::int64_t>(value)); }

void check_quota(std::string_view name, const Quota& quota) {
  const auto refuse = [&](const std::string& cause) {
    throw InvalidRequest("quota '" + std::string(name) + "': " + cause);
  };
  if (name.empty() || name.front() == '/' || name.back() == '/' ||
      name.find("//") != std::string_view::npos) {
    refuse("a name is one or more words joined by '/', such as lab/alice");
  }
  if (static_cast<std::size_t>(std::ranges::count(name, '/')) >= deepest_quota) {
    refuse("quotas nest at most " + std::to_string(deepest_quota) + " deep");
  }
  if (!(quota.weight > 0)) refuse("weight must be above zero");
  if (quota.weight < least_weight || quota.weight > most_weight) refuse("weight must be from 10^-6 to 10^9");
}

}  // namespace

inline double ShareTree::Member::slot_ns_at(Instant now) const {
  // Unsigned, since the two may be any distance apart while nothing is held.
  const std::uint64_t elapsed = static_cast<std::uint64_t>(now.time_since_epoch().count()) -
                                static_cast<std::uint64_t>(charged_until.time_since_epoch().count());
  return slot_ns + as_double(held) * as_double(elapsed);
}

inline bool ShareTree::Member::before(const Member& other) const {
  if (rank != other.rank) return rank > other.rank;
  if (key < other.key) return true;
  return !(other.key < key) && arrival < other.arrival;
}

ShareTree::ShareTree() { root_ = &entry(add_quota("", root_quota)).member; }

QuotaId ShareTree::set_quota(std::string_view name, const Quota& quota) {
  check_quota(name, quota);
  resource_names_.learn(quota.resources);

  QuotaId id = root_quota;
  for (std::size_t end = 0; end != std::string_view::npos;) {
    end = name.find('/', end + 1);
    const std::optional<QuotaId> known = find(name.substr(0, end));
    id = known ? *known : add_quota(name.substr(0, end), id);
  }

  QuotaEntry& changed = entry(id);
  changed.spec = quota;
  changed.most = Amount::boundless();
  changed.most.slots = quota.slots;
  changed.most.memory = quota.memory;
  resource_names_.write(quota.resources, changed.most);
  changed.limited = changed.most != Amount::boundless() || quota.tasks != unlimited;

  // The new weight counts from now on, and leaves the service so far as it is.
  Member& competitor = changed.member;
  if (competitor.position != not_in_heap) dequeue(competitor);
  charge(competitor);
  competitor.offset += competitor.slot_ns * (competitor.per_weight - 1 / quota.weight);
  competitor.weight = quota.weight;
  competitor.per_weight = 1 / quota.weight;
  competitor.limit = quota.slots;
  competitor.most_tasks = quota.tasks;
  requeue_upwards(competitor, Return::from_waiting);
  return id;
}

QuotaId ShareTree::add_quota(std::string_view name, QuotaId parent) {
  const QuotaId id{static_cast<std::uint32_t>(quotas_.size())};
  QuotaEntry& added = *quotas_.emplace_back(std::make_unique<QuotaEntry>());
  added.name = name;
  added.parent = parent;
  if (id != root_quota) {
    if (entry(parent).own_lanes.parent == nullptr) group_lanes(entry(parent));
    adopt(entry(parent).member, added.member);
  }
  by_name_.emplace(added.name, id);
  return id;
}

void ShareTree::group_lanes(QuotaEntry& quota) {
  Member& all = quota.member;
  Member& group = quota.own_lanes;
  std::swap(group.heap, all.heap);
  std::swap(group.children, all.children);
  std::swap(group.queued_weight, all.queued_weight);
  std::swap(group.last_served, all.last_served);
  std::swap(group.clock, all.clock);
  group.held = all.held;
  group.tasks = all.tasks;
  group.charged_until = now_;
  if (group.children != 0) {
    for (const LaneEntry& lane : lanes_) {
      if (lane.member->parent == &all) lane.member->parent = &group;
    }
  }
  adopt(all, group);
  all.last_served = &group;
  requeue(group, Return::from_waiting);
}

void ShareTree::adopt(Member& parent, Member& child) {
  parent.heap.reserve(++parent.children);
  child.parent = &parent;
}

std::optional<QuotaId> ShareTree::find(std::string_view name) const {
  const auto found = by_name_.find(name);
  if (found == by_name_.end()) return std::nullopt;
  return found->second;
}

QuotaId ShareTree::quota_for(std::string_view job, std::string_view name, const Amount& need) const {
  if (name.empty()) return root_quota;
  const std::optional<QuotaId> quota = find(name);
  if (!quota) refuse_job(job, "there is no quota '" + std::string(name) + "'");
  if (const std::optional<QuotaId> small = too_small_for(*quota, need)) {
    const QuotaEntry& binding = entry(*small);
    if (binding.spec.tasks == 0U) refuse_job(job, "quota " + binding.name + " allows 0 tasks");
    const std::size_t dimension = binding.most.shortfall(need).value_or(0);
    const std::string resource = resource_names_.name(dimension);
    refuse_job(job, "a task needs " + quantity_text(need[dimension], resource) + ", but quota " +
                        binding.name + " allows " + quantity_text(binding.most[dimension], resource));
  }
  return *quota;
}

std::optional<QuotaId> ShareTree::too_small_for(QuotaId quota, const Amount& need) const {
  for (; quota != root_quota; quota = parent(quota)) {
    if (!entry(quota).most.covers(need) || limit(quota).tasks == 0U) return quota;
  }
  return std::nullopt;
}

std::optional<QuotaId> ShareTree::without_room_for(QuotaId quota, const Amount& need) const {
  for (; quota != root_quota; quota = parent(quota)) {
    if (limited(quota) && !room(quota).covers(need)) return quota;
  }
  return std::nullopt;
}

bool ShareTree::contains(QuotaId outer, QuotaId inner) const {
  // A parent is created before its children, so its id is lower.
  while (inner > outer) inner = parent(inner);
  return inner == outer;
}

Amount ShareTree::held(QuotaId quota) const {
  Amount amount = entry(quota).held;
  amount.slots = held_slots(quota);
  return amount;
}

void ShareTree::add_held(QuotaId quota, const Amount& amount) {
  for (; quota != root_quota; quota = parent(quota)) entry(quota).held += amount;
}

void ShareTree::remove_held(QuotaId quota, const Amount& amount) {
  for (; quota != root_quota; quota = parent(quota)) entry(quota).held -= amount;
}

std::chrono::duration<double> ShareTree::slot_time(QuotaId quota, Instant now) const {
  return std::chrono::duration<double, std::nano>(entry(quota).member.slot_ns_at(std::max(now, now_)));
}

LaneId ShareTree::add_lane(QuotaId quota, Rank rank) {
  if (free_lanes_.empty()) {
    lanes_.push_back({.member = std::make_unique<Member>()});
    free_lanes_.reserve(lanes_.capacity());
    free_lanes_.push_back(LaneId{static_cast<std::uint32_t>(lanes_.size() - 1)});
  }
  const LaneId lane = free_lanes_.back();
  Member& added = member(lane);
  added = {};
  added.rank = rank;
  added.id = static_cast<std::uint32_t>(lane);
  added.is_lane = true;
  QuotaEntry& home = entry(quota);
  adopt(home.own_lanes.parent != nullptr ? home.own_lanes : home.member, added);
  lanes_[added.id].quota = quota;
  free_lanes_.pop_back();
  return lane;
}

void ShareTree::remove_lane(LaneId lane) {
  unwant(lane);
  const Member& removed = member(lane);
  invariant(removed.held == 0, "a lane that is removed holds nothing");
  Member& siblings = *removed.parent;
  if (siblings.last_served == &removed) {
    siblings.clock = removed.service_at(now_);
    siblings.last_served = nullptr;
  }
  --siblings.children;
  free_lanes_.push_back(lane);
}

void ShareTree::want(LaneId lane) { set_wanting(lane, true, Return::from_idleness); }
void ShareTree::want_again(LaneId lane) { set_wanting(lane, true, Return::from_waiting); }
void ShareTree::unwant(LaneId lane) { set_wanting(lane, false, Return::from_waiting); }

inline void ShareTree::set_wanting(LaneId lane, bool wanting, Return how) {
  Member& changed = member(lane);
  if (changed.wanting == wanting) return;
  changed.wanting = wanting;
  requeue_upwards(changed, how);
}

bool ShareTree::admits(LaneId lane) const {
  for (const Member* above = member(lane).parent; above != root_; above = above->parent) {
    if (above->full()) return false;
  }
  return true;
}

bool ShareTree::over_limit(LaneId lane) const {
  for (const Member* above = member(lane).parent; above != root_; above = above->parent) {
    if (above->held > above->limit || above->tasks > above->most_tasks) return true;
  }
  return false;
}

double ShareTree::fraction_due(LaneId lane) const {
  double fraction = 1;
  for (const Member* child = &member(lane); child != root_; child = child->parent) {
    const Member& parent = *child->parent;
    const std::vector<Member*>& queued = parent.heap.items();
    const auto is_rival = [&](std::size_t place) {
      return place < queued.size() && queued[place]->rank >= child->rank;
    };
    if (is_rival(1) || is_rival(2)) fraction *= child->weight / std::max(parent.queued_weight, child->weight);
  }
  return fraction;
}

Hold ShareTree::acquire(LaneId lane, Instant now, std::uint64_t slots, std::uint64_t tasks) {
  advance(now);
  Member* child = &member(lane);
  for (; child != root_; child = child->parent) {
    charge(*child);
    child->held += slots;
    child->tasks += tasks;
    child->parent->last_served = child;
    child->parent->clock = child->offset + child->slot_ns * child->per_weight;
    reorder(*child);
  }
  child->held += slots;
  child->tasks += tasks;
  return {.lane = lane, .slots = slots, .since = now_, .tasks = tasks};
}

void ShareTree::release(const Hold& hold, Instant now) {
  advance(now);
  // A hold that took no time is charged a nanosecond, so that such lanes still take turns.
  const bool instant = now_ == hold.since;
  lookahead_ns_ += (static_cast<double>((now_ - hold.since).count() + 1) - lookahead_ns_) * lookahead_gain;
  Member* child = &member(hold.lane);
  for (; child != root_; child = child->parent) {
    charge(*child);
    if (instant) child->slot_ns += as_double(hold.slots);
    child->held -= hold.slots;
    child->tasks -= hold.tasks;
    reorder(*child);
  }
  child->held -= hold.slots;
  child->tasks -= hold.tasks;
}

inline void ShareTree::charge(Member& child) const {
  child.slot_ns = child.slot_ns_at(now_);
  child.charged_until = now_;
}

inline void ShareTree::set_key(Member& child) const {
  child.key = child.offset + (child.slot_ns + as_double(child.held) * lookahead_ns_) * child.per_weight;
}

// As `requeue`, after a change in what the member holds.
[[gnu::always_inline]] inline void ShareTree::reorder(Member& child) {
  if (!child.is_lane) return requeue(child, Return::from_waiting);
  if (!child.wanting) return;
  set_key(child);
  child.parent->heap.update(child);
}

void ShareTree::requeue_upwards(Member& from, Return how) {
  for (Member* child = &from; child != root_; child = child->parent) requeue(*child, how);
}

// Brings a member's place in its parent's heap up to date. Its own heap must be so already.
inline void ShareTree::requeue(Member& child, Return how) {
  if (!child.eligible()) {
    if (child.position != not_in_heap) dequeue(child);
    return;
  }
  if (!child.is_lane) child.rank = child.heap.top().rank;
  if (child.position == not_in_heap) {
    enqueue(child, how);
    return;
  }
  set_key(child);
  child.parent->heap.update(child);
}

void ShareTree::enqueue(Member& child, Return how) {
  Member& parent = *child.parent;
  if (parent.last_served != &child) {
    charge(child);
    child.offset = std::max(child.offset, level_for(child, how) - child.slot_ns * child.per_weight);
  }
  set_key(child);
  if (how == Return::from_idleness) child.arrival = ++arrivals_;
  parent.queued_weight += child.weight;
  parent.heap.push(child);
}

// The least service that a member may come back with. Without it, a member could save up without bound.
inline double ShareTree::level_for(const Member& child, Return how) const {
  const Member& parent = *child.parent;
  if (parent.last_served == nullptr) return parent.clock;
  if (how == Return::from_waiting) {
    return parent.clock -
           rounds_of_credit * lookahead_ns_ * as_double(parent.held + 1) * parent.last_served->per_weight;
  }
  const double served = parent.last_served->service_at(now_);
  // New lanes go behind those that wait, or a stream of them could starve an old one. A quota does not:
  // a light sibling may have run far ahead with one task.
  if (child.is_lane || parent.heap.empty()) return served;
  return std::min(served, std::max(parent.clock, parent.heap.top().service_at(now_)));
}

void ShareTree::dequeue(Member& child) {
  Member& parent = *child.parent;
  parent.heap.erase(child);
  parent.queued_weight = parent.heap.empty() ? 0 : parent.queued_weight - child.weight;
}

void ShareTree::audit() const {
  std::map<const Member*, std::uint64_t> held_below;
  const auto visit = [&](const Member& child) {
    invariant(child.heap.in_order(), "a heap is in order");
    invariant(child.heap.empty() || &child == root_ || child.position == not_in_heap ||
                  child.rank == child.heap.top().rank,
              "a quota ranks as its best lane");
    if (&child == root_) return;
    held_below[child.parent] += child.held;
    invariant(child.eligible() == (child.position != not_in_heap), "exactly the eligible are queued");
  };
  for (const LaneEntry& lane : lanes_) visit(*lane.member);
  for (const auto& quota : quotas_) {
    visit(quota->member);
    if (quota->own_lanes.parent != nullptr) visit(quota->own_lanes);
  }
  for (const auto& [parent, held] : held_below) invariant(parent->held == held, "held slots add up");
}

}  // namespace drover::detail
