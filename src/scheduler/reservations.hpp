// Room held on nodes for tasks that do not fit yet. A reservation claims the nodes that its task waits for,
// or a number of a pool's slots if any will do. What the task needs is taken out of the free room, so other
// tasks see only what is spare; one that would end before the reserved start may borrow the rest.
#pragma once

#include <list>
#include <memory_resource>
#include <span>
#include <utility>
#include <vector>

#include "scheduler/forecast.hpp"
#include "scheduler/lanes.hpp"
#include "scheduler/planner.hpp"

namespace drover::detail {

/// How near a node is to having room. Less is nearer.
struct Nearness {
  Instant start = never;
  double missing = 0;

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 misreads a defaulted comparison
  friend auto operator<=>(const Nearness&, const Nearness&) = default;
};

struct HeldRoom {
  explicit HeldRoom(std::pmr::memory_resource* memory) : nodes(memory) {}

  JobLane* lane = nullptr;
  const Fit* fit = nullptr;
  /// Empty if it claims slots of the pool.
  std::pmr::vector<std::uint32_t> nodes;
  /// The node that it will wait for longest.
  std::uint32_t farthest = no_node;
  Instant start = never;
  /// If it claims slots of the pool: those that it last left to others.
  std::uint64_t slots_left = 0;
  /// The task fits now.
  bool ripe = false;
  /// Tasks are being stopped to make the room, so nothing may borrow it.
  bool preempting = false;
  bool stale = false;
};

class Reservations {
 public:
  Reservations(Cluster& cluster, Lanes& lanes, Forecaster& forecaster, Policy policy);

  [[nodiscard]] bool empty() const { return all_.empty(); }
  /// The oldest first.
  [[nodiscard]] const std::pmr::list<HeldRoom>& all() const { return all_; }
  /// Whether the limit on reservations allows the lane another.
  [[nodiscard]] bool allows(const JobLane& lane) const;
  /// Whether a task of this fit would claim slots of the pool, not nodes.
  [[nodiscard]] bool goes_by_count(const Fit& fit) const {
    return fit.by_count && !claims_nodes_in(fit.pool);
  }
  /// Whether a reservation counts on the slots of the whole pool. No other can be made there.
  [[nodiscard]] bool pool_claimed(std::size_t pool) const { return pools_[pool].whole != nullptr; }
  [[nodiscard]] bool claims_nodes_in(std::size_t pool) const { return !pools_[pool].claims.empty(); }
  /// Whether one ranks below the lane in a pool that it could use.
  [[nodiscard]] bool any_below(const JobLane& lane) const;

  /// Holds the room that will come free soonest. False if all that would do is claimed.
  bool reserve(JobLane& lane, const Amount& budget, Instant now);
  /// Holds the nodes, or with none the slots, that tasks are being stopped on.
  void reserve_preempted(JobLane& lane, const Fit& fit, std::span<const NodePlan::Part> parts, Instant now);
  /// Dropping a reservation wakes its lane.
  void drop(const HeldRoom& held);
  void drop_newest(JobLane& lane);
  /// Drops those that rank below the lane in pools that it could use. Returns whether there were any.
  bool drop_below(const JobLane& lane);
  void drop_all();

  /// A task has left the node. It is only noted, for `update`.
  void note_release(std::uint32_t node) {
    Node& freed = cluster_.node(node);
    if (freed.gained) return;
    freed.gained = true;
    gained_nodes_.push_back(node);
  }
  /// Withholds what was released in `pools`, and moves claims to nodes that are now nearer. A reservation
  /// that gains room gives it up if one of `rivals`, which may be null, ranks higher.
  void update(PoolSet pools, std::span<const JobLane* const> rivals, Instant now);
  /// The pools in which dropped, moved or eased claims have freed room since this was last asked.
  [[nodiscard]] PoolSet take_freed() { return std::exchange(freed_, 0); }
  [[nodiscard]] bool any_freed() const { return freed_ != 0; }
  /// The ripe reservation that ranks highest, or null.
  [[nodiscard]] const HeldRoom* ripest() const;

  /// The latest that a task of this shape may end if it is to fit now by borrowing. `now` if it can't.
  [[nodiscard]] Instant window(const Shape& shape, Instant now);
  /// Frees the withheld room that a task which ends at `end` may borrow, until `after_start`.
  void lend(const Shape& shape, Instant end);
  void after_start(std::size_t pool, Instant now);
  /// Also for a loan that no task was started on. A newer forecast may withhold less than the last one did.
  void end_loan(Instant now) { freed_ |= refresh_stale(now); }

  /// What no task holds, withheld or not.
  [[nodiscard]] Amount room_on(std::uint32_t node) const;
  [[nodiscard]] std::uint64_t withheld_slots(std::size_t pool) const;
  /// When a task could start if nothing else did. It looks at every node.
  [[nodiscard]] Instant earliest_start(const Shape& shape, Instant now);

 private:
  struct Claim {
    HeldRoom* holder = nullptr;
    std::uint32_t node = no_node;
    std::uint32_t units = 0;
    Amount free_before_loan{};
    Amount withheld{};
    Nearness nearness{};
    // Whether those two take account of the last change on the node.
    bool current = false;
  };
  struct PoolClaims {
    HeldRoom* whole = nullptr;
    std::vector<Claim> claims;
  };
  struct Candidate {
    Nearness nearness;
    std::uint32_t node = no_node;
    std::uint32_t units = 0;
  };

  HeldRoom& add(JobLane& lane, const Fit& fit, std::span<const NodePlan::Part> parts);
  void claim(HeldRoom& held, NodePlan::Part part);
  void unclaim(std::uint32_t node);
  [[nodiscard]] Claim& claim_on(std::uint32_t node) {
    return pools_[cluster_.node(node).pool].claims[cluster_.notes(node).claim];
  }
  void release_withheld(Claim& claim);
  void withhold(Claim& claim, Instant now);
  void refresh(HeldRoom& held, Instant now);
  /// Returns the pools in which others now have more room than before.
  [[nodiscard]] PoolSet refresh_stale(Instant now);
  void note_expected_start(JobLane& lane) const;
  void move_nearer(std::uint32_t node, std::span<const JobLane* const> rivals, Instant now);
  [[nodiscard]] Nearness nearness(const Shape& shape, const Fit& fit, NodePlan::Part part, Instant now);
  [[nodiscard]] std::optional<Nearness> choose_nodes(const Shape& shape, const Fit& fit,
                                                     std::size_t more_probes, bool claimed_too, Instant now);
  [[nodiscard]] std::uint32_t units_lent(const Shape& shape, const Fit& fit, const Claim& claim) const;

  Cluster& cluster_;
  Lanes& lanes_;
  Forecaster& forecaster_;
  std::size_t depth_;
  Recycler memory_;
  std::pmr::list<HeldRoom> all_{&memory_};
  std::array<PoolClaims, most_pools> pools_;
  std::vector<std::uint32_t> gained_nodes_;
  PoolSet freed_ = 0;
  // Scratch.
  PoolSet loosened_ = 0;
  std::vector<Candidate> candidates_;
  std::vector<NodePlan::Part> parts_;
  std::vector<NodePlan::Part> best_parts_;
  std::vector<std::pair<Instant, std::uint32_t>> offers_;
};

}  // namespace drover::detail
