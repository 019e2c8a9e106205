// Hands slots to lanes, in the order that the ShareTree gives, and takes them back.
// It owns the one mutex that policy runs under. No user code or system call runs under that mutex.
//
// A lane asks for one slot at a time. The thread that gets it counts as searching the lane, and asks again
// if it finds more than it can start. So work wakes as many threads as it can use, and no more.
#pragma once

#include <drover/executor.hpp>

#include <map>
#include <vector>

#include "dispatch/holder.hpp"
#include "dispatch/timers.hpp"

namespace drover::detail {

class Broker {
 public:
  Broker(std::size_t slots, Executor* executor, Timers& timers);

  // Lanes

  /// Refuses the job if its quota is unknown or can never hold a task.
  void check_quota(std::string_view job, std::string_view quota);
  /// The shard's way into a lane, which stays in use until `unlink`. Refuses as `check_quota` does.
  Inlet& link(Shard& shard, std::string_view job, std::string_view quota, Priority priority);
  Inlet& link(Shard& shard, QuotaId quota, Priority priority);
  void unlink(Inlet& inlet);

  /// To be called after a ticket has been added to the lane or to one of its seats.
  void announce(Lane& lane) {
    full_fence();
    if (lane.signal.unattended()) want(lane, false);
  }
  /// Work is about to come. If every worker sleeps, the one that will get it wakes while it is being built.
  /// This is only a head start: a worker that finds its mailbox still empty sleeps again.
  void expect_work() const {
    if (const Futex* const sleeper = next_sleeper_.load(std::memory_order_relaxed)) futex_wake(sleeper);
  }
  /// For a searcher that has found work and is about to start it.
  void stop_searching(Lane& lane);

  // Grants. The holder of a new one counts as searching its lane, except after `reclaim`.

  /// Gives back the holder's grant, if any, and takes the best one there is. If there is none, a worker or
  /// hosted holder is idle from now on, and will find its next grant in its mailbox.
  [[nodiscard]] bool trade(Holder& holder);
  void release(Holder& holder);
  /// As `release`, for a holder that will `reclaim` a slot of the same lane.
  void lend(Holder& holder);
  /// For a guest: a slot of `lane`, or of any if that is null, that is free or whose worker still sleeps.
  [[nodiscard]] bool borrow(Holder& guest, Lane* lane);
  /// Gives back the holder's grant, if any, and sleeps until it has one for `lane`.
  void reclaim(Holder& holder, Lane& lane);
  /// A hosted holder for the executor to run.
  void add_idle(Holder& hosted);
  /// Counts executor threads that sleep in a wait. While there are any, grants go to the dispatcher's own.
  void add_blocked_hosts(int change);

  // Hints for holders, read without the mutex

  [[nodiscard]] bool others_want(const Lane& lane) const {
    const std::size_t wanting = wanting_.load();
    return wanting > 1 || (wanting == 1 && !lane.signal.wanted());
  }
  /// Slots whose threads are not asleep, or about to wake.
  [[nodiscard]] int awake() const {
    return static_cast<int>(held_.load(std::memory_order_relaxed)) - dormant_.load(std::memory_order_relaxed);
  }
  [[nodiscard]] bool has_dormant_grant() const { return dormant_.load(std::memory_order_relaxed) > 0; }
  /// For a worker or hosted holder: -1 when it takes a grant from its mailbox, and 1 before it naps.
  void count_dormant(int change) { dormant_.fetch_add(change, std::memory_order_relaxed); }
  [[nodiscard]] const Seats& seats() const { return seats_; }
  /// Has the watchdog run if work waits for a slot.
  void watch();

  // Control

  void set_quota(std::string_view name, const Quota& quota);
  void set_slots(std::size_t slots);
  /// Raises every limit of 0 to 1, so that tasks which were suspended under one can end.
  void open_shut_quotas();
  /// Sleeps until no slot is held or about to be. Returns the number of grants so far.
  std::uint64_t wait_until_quiet();
  /// Makes no more grants, and returns once all slots are back and the executor is no longer used.
  void stop();

  struct View {
    const ShareTree& tree;
    const std::vector<Holder*>& holders;
    std::size_t slots;
    std::uint64_t entries;
  };
  template <class Read>
  auto inspect(Read read) {
    const std::scoped_lock lock(mutex_);
    return read(View{tree_, holders_, slots_, entries_});
  }

 private:
  class Entry;

  Inlet& link_locked(Shard& shard, QuotaId quota, Priority priority);
  Lane& lane_for(QuotaId quota, Priority priority);
  bool recycle_if_unused(Lane& lane);
  void recycle_unused_lanes();
  void apply_quota(Entry& entry, std::string_view name, const Quota& quota);

  void want(Lane& lane, bool stops_searching);
  void mark_wanted(Entry& entry, Lane& lane);
  void recount(Lane& lane);
  void make_way_for(Entry& entry, const Lane& lane);
  void recall(Entry& entry, Holder& holder, Recall why);
  void recall_over_limit(Entry& entry);

  void dispatch(Entry& entry, Holder* volunteer = nullptr);
  bool must_hear_from_searcher(const Lane& lane);
  [[nodiscard]] Holder::Kind serving_kind() const;
  std::vector<Holder*>& idle(Holder::Kind kind) {
    return kind == Holder::Kind::hosted ? idle_hosted_ : idle_workers_;
  }
  void grant(Entry& entry, Holder& holder, Lane& lane);
  void grant_to_search(Entry& entry, Holder& holder, Lane& lane);
  void take_back(Entry& entry, Holder& holder);
  void revoked(Entry& entry, Holder& holder);
  void tick();

  Executor* const executor_;
  Timers& timers_;
  Seats seats_;

  // Written under the mutex, and read by anyone.
  alignas(cache_line) Atomic<std::size_t> wanting_{0};  // lanes that are wanted or have a resumer
  Atomic<const Futex*> next_sleeper_{nullptr};          // set only while no slot is held
  Atomic<bool> stalled_{false};                         // a free slot waits for a searcher's answer
  Atomic<bool> watching_{false};                        // the watchdog is set; anyone may write this one
  alignas(cache_line) Atomic<std::size_t> held_{0};
  Atomic<int> dormant_{0};  // holders write this one too
  Futex quiet_rounds_{0};
  Atomic<std::size_t> launching_{0};  // calls of the executor that are due; lowered outside the mutex

  Mutex mutex_;
  // Guarded by the mutex.
  ShareTree tree_;
  std::size_t slots_;
  std::vector<Holder*> holders_;
  std::vector<Holder*> idle_workers_;  // the last to sleep is the first to wake: its cache is warm
  std::vector<Holder*> idle_hosted_;
  std::vector<std::unique_ptr<Lane>> lanes_;  // by id
  std::map<std::pair<QuotaId, Priority>, Lane*> lanes_by_key_;
  std::size_t recycle_at_ = 0;
  int blocked_hosts_ = 0;
  int quiet_waiters_ = 0;
  bool stopped_ = false;
  std::uint64_t entries_ = 0;
  std::uint64_t grants_ = 0;
};

}  // namespace drover::detail
