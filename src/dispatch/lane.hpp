// A lane: the jobs of one quota and priority. It holds tickets, each of which says "this job has work".
//
// No ticket is ever overlooked. Whoever adds one then looks at the lane's signal, and goes to the broker
// unless a slot is searching the lane or the broker knows already. Whoever stops searching then looks for
// tickets, and does the same if there are any. Each side writes, fences and reads, so one sees the other.
#pragma once

#include <memory>
#include <string_view>
#include <utility>

#include "dispatch/platform.hpp"
#include "dispatch/sharded_queue.hpp"
#include "scheduler/share_tree.hpp"

namespace drover::detail {

class Shard;
struct JobCore;
struct Lane;
struct Resumer;

using TicketQueue = ShardedQueue<JobCore*>;

/// Who will look at a lane's tickets. All accesses are seq_cst, for the argument above.
class LaneSignal {
 public:
  void start_searching() { word_.fetch_add(searcher); }
  void stop_searching() { word_.fetch_sub(searcher); }
  /// Broker only: the lane has work, and waits for a slot.
  void set_wanted() { word_.fetch_or(wanted_bit); }
  void clear_wanted() { word_.fetch_and(~wanted_bit); }

  [[nodiscard]] bool unattended() const { return word_.load() == 0; }
  [[nodiscard]] bool rests_on_one_searcher() const { return word_.load() == searcher; }
  [[nodiscard]] bool wanted() const { return (word_.load() & wanted_bit) != 0; }
  [[nodiscard]] std::uint32_t searchers() const { return word_.load() / searcher; }

 private:
  static constexpr std::uint32_t wanted_bit = 1;
  static constexpr std::uint32_t searcher = 2;

  Atomic<std::uint32_t> word_{0};
};

/// One shard's way into one lane. It is used under that shard's lock.
struct alignas(cache_line) Inlet {
  Inlet(Lane& into, Shard& from);
  void push(JobCore* ticket);

  Lane& lane;
  Shard& shard;
  Inlet* next = nullptr;
  TicketQueue::Producer producer;
  /// Jobs in the shard's registry that use it.
  alignas(cache_line) std::uint64_t jobs = 0;
  /// Counted after the push, so nobody spins for a ticket whose producer is not running.
  Atomic<std::uint64_t> pushed{0};
};

/// Lanes are used again but never freed, so a late look at the signal of one is harmless.
struct Lane {
  Lane() = default;
  Lane(const Lane&) = delete;
  Lane& operator=(const Lane&) = delete;
  ~Lane() {
    for (Inlet* inlet = inlets.load(); inlet != nullptr;) delete std::exchange(inlet, inlet->next);
  }

  /// From counters, since the queue itself may falsely read empty.
  [[nodiscard]] std::int64_t queued() const {
    std::uint64_t count = 0 - popped.load();
    for (const Inlet* inlet = inlets.load(); inlet != nullptr; inlet = inlet->next)
      count += inlet->pushed.load();
    return static_cast<std::int64_t>(count);
  }
  std::size_t pop(TicketQueue::Consumer& consumer, std::span<JobCore*> into) {
    const std::size_t count = queue.pop(consumer, into);
    if (count != 0) popped.fetch_add(count);
    return count;
  }

  // Fixed while any shard has the lane in its map or any slot is in it.
  LaneId id{};
  QuotaId quota = root_quota;
  std::string_view quota_name;
  Priority priority = 0;
  /// Whether a quota above it has a limit of 0. Written by the broker.
  Atomic<bool> shut{false};
  /// Grows at its head, under the broker's mutex.
  Atomic<Inlet*> inlets{nullptr};

  alignas(cache_line) LaneSignal signal;
  alignas(cache_line) Atomic<std::uint64_t> popped{0};
  TicketQueue queue;

  // Guarded by the broker's mutex.
  bool in_use = false;
  bool counted_as_wanting = false;
  std::uint32_t shards = 0;
  /// Tasks that have lent out a slot of it, and will come back for one.
  std::uint32_t loans = 0;
  Resumer* first_resumer = nullptr;
  Resumer* last_resumer = nullptr;
};

inline Inlet::Inlet(Lane& into, Shard& from) : lane(into), shard(from), producer(into.queue) {}

inline void Inlet::push(JobCore* ticket) {
  lane.queue.push(producer, ticket);
  pushed.store(pushed.load(std::memory_order_relaxed) + 1, std::memory_order_release);
}

}  // namespace drover::detail
