// What a submitting thread needs, kept apart from other threads: its ways into lanes and a registry of its
// jobs. Finished jobs are swept out by later submissions, a few at a time, so finishing touches nothing
// shared.
#pragma once

#include <array>
#include <unordered_map>
#include <vector>

#include "dispatch/broker.hpp"
#include "dispatch/job_core.hpp"

namespace drover::detail {

/// Counters summed over jobs.
struct Totals {
  void add(const Totals& other);
  /// Under the job's lock.
  void add(JobCore& job);

  Progress tasks;
  std::uint64_t steals = 0;
  WaitHistogram waits;
};

std::uint32_t number_this_thread();
inline std::uint32_t number_of_this_thread() {
  const std::uint32_t number = this_thread_state().number;
  return number != 0 ? number : number_this_thread();
}
inline std::size_t shard_of_this_thread() { return number_of_this_thread() % tuning::shards; }

class alignas(cache_line) Shard {
 public:
  struct Admitted {
    Lane& lane;
    bool sweep_is_due;
  };
  /// Registers a new job, which takes one reference, or refuses it. A `ready` job has its first ticket
  /// queued, unless its lane is `local`. The caller announces that ticket.
  Admitted admit(JobCore& job, const JobSpec& spec, bool ready, const Lane* local);
  /// Forgets a few finished jobs. It is apart from `admit` so that it does not delay the new job's start.
  void sweep();
  /// Refuses a quota as `admit` would, while the caller still has its body or graph.
  void check_quota(Broker& broker, const JobSpec& spec);
  /// Returns the lane that it went to: the job's priority can't change meanwhile.
  Lane& push(JobCore& ticket) {
    const std::scoped_lock lock(lock_);
    Inlet& inlet = *ticket.inlet.load(std::memory_order_relaxed);
    inlet.push(&ticket);
    return inlet.lane;
  }
  /// Moves one of its jobs to the lane of that priority, unless the job is ending. Returns with the job
  /// locked.
  void reprioritize_and_lock(JobCore& job, Priority priority);

  /// Forgets finished jobs, and adds the unfinished to `live`. Returns how many jobs it has ever admitted.
  std::uint64_t sweep_all(std::vector<JobRef>& live);
  /// Adds up the forgotten jobs by quota, and visits the rest, each under its lock.
  void count(std::vector<Totals>& by_quota, const std::function<void(JobCore&)>& visit);
  /// Adds up all its finished jobs.
  void count(JobResult& totals);
  /// Forgets every job. They have all finished, and no ticket will be looked at again.
  void clear();

  /// While it is held, no job that a slot works on can be freed.
  SpinLock& registry_lock() { return lock_; }

 private:
  struct Key {
    std::string_view quota;
    Priority priority;
    friend bool operator==(const Key&, const Key&) = default;
  };
  struct HashKey {
    std::size_t operator()(const Key& key) const noexcept {
      return std::hash<std::string_view>{}(key.quota) + static_cast<std::size_t>(key.priority);
    }
  };
  class Swept;

  Inlet& inlet_for(Broker& broker, const JobSpec& spec);
  void remember(Broker& broker, Inlet& inlet);

  void forget(JobCore& job);

  SpinLock lock_;
  // All guarded by the lock.
  Inlet* last_inlet_ = nullptr;
  std::vector<JobCore*> jobs_;
  std::uint64_t admitted_ = 0;
  std::size_t sweep_from_ = 0;
  JobResult all_forgotten_;
  std::vector<Totals> forgotten_;  // by quota
  std::unordered_map<Key, Inlet*, HashKey> inlets_;
  std::size_t prune_inlets_at_ = 0;
};

}  // namespace drover::detail
