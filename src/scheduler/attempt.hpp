// The record of a live placement: which of its tasks still run, and what each holds on each node.
// Records never move and are used again, so a placement costs no allocation.
#pragma once

#include <array>
#include <bit>
#include <memory>
#include <utility>
#include <vector>

#include "scheduler/deadline_after.hpp"
#include "scheduler/job_rules.hpp"
#include "scheduler/lanes.hpp"

namespace drover::detail {

/// What each task of a placement holds on one node. The shares on a node form a list.
struct Share {
  Share* next = nullptr;
  Share* previous = nullptr;
  Attempt* attempt = nullptr;
  std::uint32_t node = 0;
  std::uint32_t slots = 0;
  std::uint32_t cores = 0;
};

/// A bit for each task of a placement.
using TaskMask = std::uint64_t;

/// Visits each run of set bits as `visit(IndexRange)`, with bit 0 standing for task `first`.
template <class Visit>
void for_each_run(TaskIndex first, TaskMask mask, Visit visit) {
  while (mask != 0) {
    const auto begin = static_cast<TaskIndex>(std::countr_zero(mask));
    const auto length = static_cast<TaskIndex>(std::countr_one(mask >> begin));
    mask &= mask + (TaskMask{1} << begin);
    visit(IndexRange{first + begin, first + begin + length});
  }
}

struct alignas(64) Attempt {
  /// What most placements never need. A record keeps it for its next use.
  struct Rare {
    /// The other nodes of a gang, and the slots that it holds on them.
    std::vector<Share> others;
    std::uint32_t other_slots = 0;
    /// Tasks that were asked to stop: for their timeout, or else for `cause`.
    TaskMask stopping = 0;
    TaskMask timed_out = 0;
    Outcome cause = Outcome::cancelled;
    std::vector<TaskSpan> following;
  };

  [[nodiscard]] Rare& ensure_rare() {
    if (!rare) rare = std::make_unique<Rare>();
    return *rare;
  }
  [[nodiscard]] TaskMask stopping() const { return rare ? rare->stopping : 0; }
  [[nodiscard]] bool followed() const { return rare && !rare->following.empty(); }
  [[nodiscard]] std::uint32_t tasks() const { return static_cast<std::uint32_t>(std::popcount(live)); }
  /// The live tasks within `range`.
  [[nodiscard]] TaskMask live_in(IndexRange range) const {
    const auto below = [&](TaskIndex index) {
      if (index <= first) return TaskMask{0};
      return index - first >= most_tasks_in_a_placement ? ~TaskMask{0} : (TaskMask{1} << (index - first)) - 1;
    };
    return live & below(range.end) & ~below(range.begin);
  }
  [[nodiscard]] TaskSpan span(IndexRange range, Instant ready) const {
    return {.range = range, .attempt = number, .failures = failures, .losses = losses, .ready = ready};
  }
  void set_span(const TaskSpan& taken) {
    first = taken.range.begin;
    live = ~TaskMask{0} >> (most_tasks_in_a_placement - taken.range.size());
    number = taken.attempt;
    failures = taken.failures;
    losses = taken.losses;
  }

  /// Of one task: on one node, and on all.
  [[nodiscard]] Amount amount(const Share& part) const {
    Amount held = lane->shape->ask.each_node;
    held.slots = part.slots;
    held.counts[Amount::pinned_cores] = part.cores;
    return held;
  }
  [[nodiscard]] std::uint32_t slots() const { return share.slots + (rare ? rare->other_slots : 0); }
  [[nodiscard]] std::uint32_t nodes() const {
    return 1 + (rare ? static_cast<std::uint32_t>(rare->others.size()) : 0);
  }
  [[nodiscard]] Amount total() const {
    Amount held = lane->shape->ask.each_node * nodes();
    held.slots = slots();
    return held;
  }
  [[nodiscard]] Instant expected_end() const { return deadline_after(placed, lane->estimate); }
  /// What the Cluster knows it by.
  [[nodiscard]] std::uint32_t owner() const { return id.index + 1; }

  template <class Visit>
  void for_each_share(Visit visit) const {
    visit(share);
    if (rare) std::ranges::for_each(rare->others, visit);
  }

  ScheduledJob* job = nullptr;
  JobLane* lane = nullptr;
  TaskIndex first = 0;
  /// Empty while the record is not in use.
  TaskMask live = 0;
  Instant placed{};
  std::unique_ptr<Rare> rare;
  /// The job's placements, or the unused records.
  Attempt* next = nullptr;
  Attempt* previous = nullptr;
  /// Higher for a later placement.
  std::uint64_t turn = 0;
  [[no_unique_address]] Share share;
  std::uint32_t number = 0;
  PlacementId id;
  std::uint32_t failures = 0;
  std::uint32_t losses = 0;
};
static_assert(sizeof(Attempt) == 128, "two cache lines");

/// For the lists of shares and of attempts.
template <class Item>
void link(Item*& head, Item& item) {
  item.previous = nullptr;
  item.next = head;
  if (head != nullptr) head->previous = &item;
  head = &item;
}
template <class Item>
void unlink(Item*& head, Item& item) {
  if (item.next != nullptr) item.next->previous = item.previous;
  (item.previous != nullptr ? item.previous->next : head) = item.next;
}

/// It lists the placements of each job, and the shares on each node, from the first time that it is asked for
/// such a list. Many runs never ask, and each list costs a placement three cache misses.
class AttemptTable {
 public:
  explicit AttemptTable(Cluster& cluster) : cluster_(cluster) {}

  [[nodiscard]] Attempt& allocate() {
    if (unused_ == nullptr) [[unlikely]]
      grow();
    Attempt& attempt = *unused_;
    unused_ = attempt.next;
    ++live_;
    return attempt;
  }
  /// The record has its job and its shares.
  void enlist(Attempt& attempt) {
    attempt.turn = ++turns_;
    if (by_job_) link(attempt.job->attempts, attempt);
    if (by_node_) link_shares(attempt);
  }
  /// The record still has its job and its shares.
  void free(Attempt& attempt) {
    if (by_job_) unlink(attempt.job->attempts, attempt);
    if (by_node_) unlink_shares(attempt);
    ++attempt.id.generation;
    attempt.next = unused_;
    unused_ = &attempt;
    --live_;
  }
  /// Null if it is stale.
  [[nodiscard]] Attempt* find(PlacementId id) const {
    Attempt* const attempt = record(id);
    return attempt != nullptr && attempt->id.generation == id.generation && attempt->live != 0 ? attempt
                                                                                               : nullptr;
  }
  /// The record that the id had, whoever has it now. It does not read it.
  [[nodiscard]] Attempt* record(PlacementId id) const {
    if (id.index >= records_) return nullptr;
    return &(*blocks_[id.index / block_size])[id.index % block_size];
  }
  /// As `record`, and brings it into the cache.
  [[nodiscard]] Attempt* fetch(PlacementId id) const {
    Attempt* const attempt = record(id);
    if (attempt == nullptr) return nullptr;
    touch(attempt);
    touch(&attempt->share);
    return attempt;
  }
  [[nodiscard]] bool empty() const { return live_ == 0; }

  /// The heads of the lists, which have the newest first.
  [[nodiscard]] Attempt* first_of(const ScheduledJob& job) const {
    if (!by_job_ && job.running != 0) list_by_job();
    return job.attempts;
  }
  [[nodiscard]] const Share* first_on(std::uint32_t node) const {
    if (!by_node_) list_by_node();
    return cluster_.notes(node).shares;
  }
  /// Fetches into the cache the other records that `free` will write to.
  void prefetch_neighbours(const Attempt& attempt) const {
    if (by_job_) {
      for (const Attempt* const other : {attempt.next, attempt.previous}) __builtin_prefetch(other, 1);
    }
    if (by_node_) {
      for (const Share* const other : {attempt.share.next, attempt.share.previous})
        __builtin_prefetch(other, 1);
      __builtin_prefetch(&cluster_.notes(attempt.share.node), 1);
    }
  }

  template <class Visit>
  void for_each(Visit visit) const {
    for (const auto& block : blocks_) {
      for (const Attempt& attempt : *block) {
        if (attempt.live != 0) visit(attempt);
      }
    }
  }

 private:
  static constexpr std::uint32_t block_size = 256;
  using Block = std::array<Attempt, block_size>;
  struct Destroy {
    void operator()(Block* block) const { std::destroy_at(block); }
  };

  [[gnu::noinline]] void grow() {
    const std::uint32_t first = std::exchange(records_, records_ + block_size);
    auto& block = *blocks_.emplace_back(new (memory_.allocate(sizeof(Block), alignof(Block))) Block);
    for (std::uint32_t place = block_size; place-- > 0;) {
      Attempt& attempt = block[place];
      // From 1, so that a default PlacementId names nothing.
      attempt.id = {.index = first + place, .generation = 1};
      attempt.share.attempt = &attempt;
      attempt.next = unused_;
      unused_ = &attempt;
    }
  }

  [[nodiscard]] std::vector<Attempt*> oldest_first() const;
  void list_by_job() const;
  void list_by_node() const;
  void link_shares(Attempt& attempt) const;
  void unlink_shares(Attempt& attempt) const;

  Cluster& cluster_;
  std::pmr::monotonic_buffer_resource memory_{table_memory()};
  std::vector<std::unique_ptr<Block, Destroy>> blocks_;
  Attempt* unused_ = nullptr;
  std::uint32_t records_ = 0;
  std::size_t live_ = 0;
  std::uint64_t turns_ = 0;
  mutable bool by_job_ = false;
  mutable bool by_node_ = false;
};

}  // namespace drover::detail
