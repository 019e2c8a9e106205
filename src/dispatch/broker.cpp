#include "dispatch/broker.hpp"

#include "dispatch/spin.hpp"

namespace drover::detail {

// One visit to the broker: holds the mutex, and makes the system calls that were asked for once it is free.
class Broker::Entry {
 public:
  explicit Entry(Broker& broker) : broker_(broker) {
    // It is held for some 100 ns, so sleeping at once would cost far more than waiting.
    if (!spin_until(tuning::patience, [&] { return broker.mutex_.try_lock(); })) broker.mutex_.lock();
    ++broker.entries_;
  }
  Entry(const Entry&) = delete;
  Entry& operator=(const Entry&) = delete;
  ~Entry() {
    broker_.mutex_.unlock();
    if (first_wake_ != nullptr) futex_wake(first_wake_);
    for (const Futex* word : more_wakes_) futex_wake(word);
    for (std::function<void()>& launch : launches_) {
      broker_.executor_->launch(std::move(launch));
      broker_.launching_.fetch_sub(1);
    }
    broker_.watch();
  }

  Instant now() {
    if (!now_) now_ = clock_now();
    return *now_;
  }
  void wake(const Futex* word) {
    if (first_wake_ == nullptr) {
      first_wake_ = word;
    } else {
      more_wakes_.push_back(word);
    }
  }
  void wake(Holder& holder) {
    if (holder.kind == Holder::Kind::hosted) {
      broker_.launching_.fetch_add(1);
      launches_.push_back(holder.launch);
    } else {
      wake(holder.mailbox.word());
    }
  }

 private:
  Broker& broker_;
  std::optional<Instant> now_;
  const Futex* first_wake_ = nullptr;
  std::vector<const Futex*> more_wakes_;
  std::vector<std::function<void()>> launches_;
};

Broker::Broker(std::size_t slots, Executor* executor, Timers& timers)
    : executor_(executor), timers_(timers), slots_(slots) {}

// Demand

void Broker::stop_searching(Lane& lane) {
  // Asking in the same step keeps a free slot from going to a lesser lane in between.
  if (lane.signal.rests_on_one_searcher() && seats_.any_ticket(lane)) return want(lane, true);
  lane.signal.stop_searching();
  if (lane.signal.unattended() && seats_.any_ticket(lane)) return want(lane, false);
  if (stalled_.load()) {
    Entry entry(*this);
    dispatch(entry);
  }
}

void Broker::want(Lane& lane, bool stops_searching) {
  Entry entry(*this);
  if (stops_searching) lane.signal.stop_searching();
  const bool news = lane.in_use && lane.signal.unattended();
  if (news) mark_wanted(entry, lane);
  dispatch(entry);
  if (news && lane.signal.wanted()) make_way_for(entry, lane);
}

void Broker::mark_wanted(Entry& entry, Lane& lane) {
  lane.signal.set_wanted();
  recount(lane);
  if (tree_.wants(lane.id)) return;
  tree_.advance(entry.now());
  tree_.want(lane.id);
}

void Broker::recount(Lane& lane) {
  const bool wanting = lane.signal.wanted() || lane.first_resumer != nullptr;
  if (std::exchange(lane.counted_as_wanting, wanting) == wanting) return;
  wanting_.store(wanting_.load(std::memory_order_relaxed) + (wanting ? 1 : std::size_t{0} - 1));
}

// Lanes of equal priority are not recalled: they give way when their turn is over.
void Broker::make_way_for(Entry& entry, const Lane& lane) {
  for (Holder* holder : holders_) {
    if (holder->lane->priority < lane.priority) {
      recall(entry, *holder, Recall::now);
    } else if (holder->lane == &lane && lane.first_resumer != nullptr) {
      recall(entry, *holder, Recall::for_resumer);
    } else if (holder->mailbox.end_nap()) {
      entry.wake(*holder);
    }
  }
}

void Broker::recall(Entry& entry, Holder& holder, Recall why) {
  if (holder.recall.load(std::memory_order_relaxed) >= why) return;
  holder.recall.store(why);
  holder.attention.store(true);
  if (holder.mailbox.end_nap()) entry.wake(holder);
}

// Grants

void Broker::dispatch(Entry& entry, Holder* volunteer) {
  if (stalled_.load(std::memory_order_relaxed)) stalled_.store(false);
  while (holders_.size() < slots_ && !stopped_) {
    const std::optional<LaneId> best = tree_.next();
    if (!best) break;
    Lane& lane = *lanes_[static_cast<std::size_t>(*best)];

    if (Resumer* const resumer = lane.first_resumer) {
      lane.first_resumer = resumer->next;
      recount(lane);
      grant(entry, resumer->holder, lane);
      const Futex* const word = resumer->mailbox.word();
      if (resumer->mailbox.post()) entry.wake(word);
      continue;
    }
    // A lane keeps its place in the tree while its last grant is still finding out how much work there is.
    if (!lane.signal.wanted() && lane.signal.searchers() == 0) {
      tree_.unwant(lane.id);
      continue;
    }
    if (volunteer != nullptr) {
      grant_to_search(entry, *std::exchange(volunteer, nullptr), lane);
      continue;
    }
    if (!lane.signal.wanted()) {
      if (must_hear_from_searcher(lane)) break;
      continue;
    }
    std::vector<Holder*>& sleepers = idle(serving_kind());
    if (sleepers.empty()) break;
    Holder& holder = *sleepers.back();
    sleepers.pop_back();
    grant_to_search(entry, holder, lane);
    count_dormant(1);
    if (holder.mailbox.post()) entry.wake(holder);
  }
  if (quiet_waiters_ != 0 && holders_.empty()) {
    quiet_rounds_.fetch_add(1);
    entry.wake(&quiet_rounds_);
  }
}

// The best lane may need the free slot too, so lesser lanes wait for its searcher. A searcher that finds
// nothing sees them wanting and trades. One that finds work stops searching and then reads `stalled_`.
bool Broker::must_hear_from_searcher(const Lane& lane) {
  if (wanting_.load(std::memory_order_relaxed) == 0) return true;
  stalled_.store(true);
  return lane.signal.searchers() != 0;
}

Holder::Kind Broker::serving_kind() const {
  return executor_ != nullptr && blocked_hosts_ == 0 ? Holder::Kind::hosted : Holder::Kind::worker;
}

void Broker::grant(Entry& entry, Holder& holder, Lane& lane) {
  ++grants_;
  if (holders_.empty()) next_sleeper_.store(nullptr, std::memory_order_relaxed);
  holder.lane = &lane;
  holder.hold = tree_.acquire(lane.id, entry.now());
  holder.seat = &seats_.take();
  holder.seat->lane.store(&lane, std::memory_order_release);
  holder.recall.store(Recall::none, std::memory_order_relaxed);
  holder.place_among_holders = holders_.size();
  holders_.push_back(&holder);
  held_.store(holders_.size(), std::memory_order_relaxed);
}

void Broker::grant_to_search(Entry& entry, Holder& holder, Lane& lane) {
  grant(entry, holder, lane);
  lane.signal.start_searching();
  lane.signal.clear_wanted();
  recount(lane);
}

// The holder has emptied its seat and is not searching.
void Broker::take_back(Entry& entry, Holder& holder) {
  if (holder.lane == nullptr) return;
  Lane& lane = *std::exchange(holder.lane, nullptr);
  holder.seat->lane.store(nullptr, std::memory_order_relaxed);
  seats_.give_back(*std::exchange(holder.seat, nullptr));
  holders_.back()->place_among_holders = holder.place_among_holders;
  holders_[holder.place_among_holders] = holders_.back();
  holders_.pop_back();
  held_.store(holders_.size(), std::memory_order_relaxed);

  const bool has_work = seats_.any_ticket(lane);
  if (has_work && lane.signal.unattended()) mark_wanted(entry, lane);
  if (!has_work && !lane.counted_as_wanting) tree_.unwant(lane.id);
  tree_.release(holder.hold, entry.now());
}

bool Broker::trade(Holder& holder) {
  Entry entry(*this);
  const Lane* const left = holder.lane;
  take_back(entry, holder);
  const bool guest = holder.kind == Holder::Kind::guest;
  dispatch(entry, guest || holder.kind == serving_kind() ? &holder : nullptr);
  if (left != nullptr && left->signal.wanted()) make_way_for(entry, *left);
  if (holder.lane == nullptr && !guest) idle(holder.kind).push_back(&holder);
  if (holders_.empty() && holder.kind == Holder::Kind::worker && executor_ == nullptr) {
    next_sleeper_.store(holder.mailbox.word(), std::memory_order_relaxed);
  }
  return holder.lane != nullptr;
}

void Broker::release(Holder& holder) {
  Entry entry(*this);
  take_back(entry, holder);
  dispatch(entry);
}

void Broker::lend(Holder& holder) {
  Entry entry(*this);
  ++holder.lane->loans;
  take_back(entry, holder);
  dispatch(entry);
}

// The holder's grant was dormant, and has been revoked.
void Broker::revoked(Entry& entry, Holder& holder) {
  count_dormant(-1);
  holder.lane->signal.stop_searching();
  take_back(entry, holder);
  idle(holder.kind).push_back(&holder);
}

bool Broker::borrow(Holder& guest, Lane* lane) {
  Entry entry(*this);
  if (stopped_) return false;
  for (Holder* holder : holders_) {
    Lane& its_lane = *holder->lane;
    const bool recalled = holder->recall.load(std::memory_order_relaxed) != Recall::none;
    if ((lane != nullptr && lane != &its_lane) || recalled || !holder->mailbox.revoke()) continue;
    revoked(entry, *holder);
    grant_to_search(entry, guest, its_lane);
    return true;
  }
  if (lane == nullptr || !lane->in_use || holders_.size() >= slots_ || !tree_.admits(lane->id)) return false;
  if (wanting_.load(std::memory_order_relaxed) != 0 && tree_.next().value_or(lane->id) != lane->id)
    return false;
  grant_to_search(entry, guest, *lane);
  return true;
}

void Broker::reclaim(Holder& holder, Lane& lane) {
  Resumer resumer{.holder = holder};
  {
    Entry entry(*this);
    (lane.first_resumer != nullptr ? lane.last_resumer->next : lane.first_resumer) = &resumer;
    lane.last_resumer = &resumer;
    if (holder.lane == nullptr) --lane.loans;
    recount(lane);
    tree_.advance(entry.now());
    tree_.want(lane.id);
    take_back(entry, holder);
    dispatch(entry);
    if (holder.lane == nullptr) make_way_for(entry, lane);
  }
  static_cast<void>(resumer.mailbox.wait());
}

void Broker::add_idle(Holder& hosted) {
  Entry entry(*this);
  idle_hosted_.push_back(&hosted);
  dispatch(entry);
}

void Broker::add_blocked_hosts(int change) {
  Entry entry(*this);
  blocked_hosts_ += change;
  // The executor may have no thread left for the grants that it has not started.
  for (std::size_t place = holders_.size(); change > 0 && place-- != 0;) {
    Holder& holder = *holders_[place];
    if (holder.kind == Holder::Kind::hosted && holder.mailbox.revoke()) revoked(entry, holder);
  }
  dispatch(entry);
}

// The watchdog. A batch is sized by the tasks before it, so it can outlast many turns.

void Broker::watch() {
  if (wanting_.load() == 0 || watching_.load() || watching_.exchange(true)) return;
  timers_.at(clock_now() + tuning::watchdog, [this] { tick(); });
}

void Broker::tick() {
  // A holder that lowers its flag calls `watch`, so nothing is polled while all are stuck in long tasks.
  watching_.store(false);
  const std::scoped_lock lock(mutex_);
  for (Holder* holder : holders_) holder->attention.store(true);
}

// Control

void Broker::set_quota(std::string_view name, const Quota& quota) {
  Entry entry(*this);
  apply_quota(entry, name, quota);
}

void Broker::apply_quota(Entry& entry, std::string_view name, const Quota& quota) {
  const std::optional<QuotaId> known = tree_.find(name);
  const bool was_shut = known && is_shut(tree_.limit(*known));
  tree_.advance(entry.now());
  tree_.set_quota(name, quota);
  if (known && was_shut != is_shut(quota)) {
    for (const auto& [key, lane] : lanes_by_key_) {
      lane->shut.store(tree_.too_small_for(lane->quota, {.slots = 1}).has_value());
    }
  }
  recall_over_limit(entry);
}

void Broker::set_slots(std::size_t slots) {
  Entry entry(*this);
  slots_ = slots;
  recall_over_limit(entry);
}

// After a change of limits. A raised one may also have freed urgent work, so every holder asks again.
void Broker::recall_over_limit(Entry& entry) {
  dispatch(entry);
  const bool too_many = holders_.size() > slots_;
  const std::optional<LaneId> best = tree_.next();
  for (Holder* holder : holders_) {
    const bool outranked = best && tree_.rank(*best) > holder->lane->priority;
    if (too_many || outranked || tree_.over_limit(holder->lane->id)) recall(entry, *holder, Recall::now);
  }
}

void Broker::open_shut_quotas() {
  Entry entry(*this);
  for (std::uint32_t index = 0; index < tree_.quota_count(); ++index) {
    Quota quota = tree_.limit(QuotaId{index});
    if (!is_shut(quota)) continue;
    quota.slots = std::max<std::uint64_t>(quota.slots, 1);
    quota.tasks = std::max<std::uint64_t>(quota.tasks, 1);
    apply_quota(entry, tree_.name(QuotaId{index}), quota);
  }
}

std::uint64_t Broker::wait_until_quiet() {
  std::unique_lock lock(mutex_);
  while (!holders_.empty() || (tree_.next() && !stopped_)) {
    const std::uint32_t round = quiet_rounds_.load();
    ++quiet_waiters_;
    lock.unlock();
    futex_wait(quiet_rounds_, round);
    lock.lock();
    --quiet_waiters_;
  }
  return grants_;
}

void Broker::stop() {
  {
    Entry entry(*this);
    stopped_ = true;
    // An executor may never get round to what it was given.
    for (std::size_t place = holders_.size(); place-- != 0;) {
      Holder& holder = *holders_[place];
      recall(entry, holder, Recall::now);
      if (holder.mailbox.revoke()) revoked(entry, holder);
    }
  }
  wait_until_quiet();
  back_off_until([this] { return launching_.load() == 0; });
}

// The table of lanes

void Broker::check_quota(std::string_view job, std::string_view quota) {
  const std::scoped_lock lock(mutex_);
  static_cast<void>(tree_.quota_for(job, quota));
}

Inlet& Broker::link(Shard& shard, std::string_view job, std::string_view quota, Priority priority) {
  const std::scoped_lock lock(mutex_);
  return link_locked(shard, tree_.quota_for(job, quota), priority);
}

Inlet& Broker::link(Shard& shard, QuotaId quota, Priority priority) {
  const std::scoped_lock lock(mutex_);
  return link_locked(shard, quota, priority);
}

Inlet& Broker::link_locked(Shard& shard, QuotaId quota, Priority priority) {
  ++entries_;
  Lane& lane = lane_for(quota, priority);
  Inlet* inlet = lane.inlets.load();
  while (inlet != nullptr && &inlet->shard != &shard) inlet = inlet->next;
  if (inlet == nullptr) {
    inlet = new Inlet(lane, shard);
    inlet->next = lane.inlets.load();
    lane.inlets.store(inlet);
  }
  ++lane.shards;
  return *inlet;
}

void Broker::unlink(Inlet& inlet) {
  const std::scoped_lock lock(mutex_);
  Lane& lane = inlet.lane;
  --lane.shards;
  if (recycle_if_unused(lane)) lanes_by_key_.erase({lane.quota, lane.priority});
}

Lane& Broker::lane_for(QuotaId quota, Priority priority) {
  if (const auto known = lanes_by_key_.find({quota, priority}); known != lanes_by_key_.end()) {
    return *known->second;
  }
  if (lanes_by_key_.size() >= recycle_at_) recycle_unused_lanes();
  const LaneId id = tree_.add_lane(quota, priority);
  while (lanes_.size() <= static_cast<std::size_t>(id)) lanes_.push_back(std::make_unique<Lane>());
  Lane& lane = *lanes_[static_cast<std::size_t>(id)];
  lane.id = id;
  lane.quota = quota;
  lane.quota_name = tree_.name(quota);
  lane.priority = priority;
  lane.shut.store(tree_.too_small_for(quota, {.slots = 1}).has_value());
  lane.in_use = true;
  lanes_by_key_.emplace(std::pair(quota, priority), &lane);
  return lane;
}

// A host may use a new priority for every job.
bool Broker::recycle_if_unused(Lane& lane) {
  if (lane.shards != 0 || lane.loans != 0 || lane.counted_as_wanting || tree_.held_slots(lane.id) != 0 ||
      lane.queued() != 0) {
    return false;
  }
  lane.in_use = false;
  tree_.remove_lane(lane.id);
  return true;
}

// Those that were still busy when their last shard let go.
void Broker::recycle_unused_lanes() {
  std::erase_if(lanes_by_key_, [&](const auto& keyed) { return recycle_if_unused(*keyed.second); });
  recycle_at_ = lanes_by_key_.size() + lanes_by_key_.size() / 8 + 4;
}

}  // namespace drover::detail
