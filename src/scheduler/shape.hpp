// A request, checked and worked out once for each pool that could hold it. Jobs that ask for the same thing
// share one Shape, so what is learnt about one of them holds for all.
#pragma once

#include <drover/placement.hpp>

#include <optional>
#include <string>
#include <vector>

#include "scheduler/amount.hpp"
#include "scheduler/cluster.hpp"

namespace drover::detail {

enum class Unit : std::uint8_t { slot, core, socket, node };

/// A request in a form that compares equal whenever the meaning is.
struct Ask {
  struct Hash {
    std::size_t operator()(const Ask& ask) const noexcept;
  };

  std::uint32_t min = 1;
  std::uint32_t max = 1;
  Unit unit = Unit::slot;
  /// It may take several nodes.
  bool gang = false;
  std::uint32_t ranks = 0;
  /// The memory and resources that it needs on each node.
  Amount each_node{};
  /// How long its nodes must last. Zero if that does not matter.
  Duration length{};
  std::string pool{};
  std::vector<std::string> labels{};

  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 misreads a defaulted comparison
  friend auto operator<=>(const Ask&, const Ask&) = default;
};

/// Refuses a request that makes no sense, or that names a resource which no pool has.
[[nodiscard]] Ask make_ask(std::string_view job, const Request& request, const ResourceNames& names);
/// Such as "12 to 18 cores, 2 gpu".
[[nodiscard]] std::string describe(const Ask& ask, const ResourceNames& names);
/// Such as "3 sockets".
[[nodiscard]] std::string units_text(std::uint64_t count, Unit unit);
/// Such as ", 1 GiB of memory, 2 gpu": what `amount` has of the memory and resources that `need` names.
[[nodiscard]] std::string describe_extras(const Amount& amount, const Amount& need,
                                          const ResourceNames& names);
/// Why no node of the pool could ever take part in such a task, as in "lacking label rdma".
[[nodiscard]] std::optional<std::string> rules_out(const Ask& ask, const Pool& pool,
                                                   const ResourceNames& names);

/// What an ask comes to in one pool.
struct Fit {
  Fit(const Ask& ask, const Pool& in, std::size_t pool_id);

  [[nodiscard]] std::uint32_t slots_for(std::uint32_t units) const {
    if (cores_in_unit == 0) return units;
    return static_cast<std::uint32_t>((std::uint64_t{units} * cores_in_unit * node_slots + node_cores - 1) /
                                      node_cores);
  }
  /// What that many units take of one node.
  [[nodiscard]] Amount amount_for(std::uint32_t units) const {
    Amount amount = least;
    amount.slots = slots_for(units);
    amount.counts[Amount::pinned_cores] = units * cores_in_unit;
    return amount;
  }
  /// How many units that much of one node is good for, if its free cores lie well.
  [[nodiscard]] std::uint32_t units_in(const Amount& room) const;

  /// The least that a task takes of a node that it is on, and of all its nodes together.
  Amount least;
  Amount total;
  const Pool* home;
  std::uint32_t pool;
  /// 0 for slots, which are not pinned.
  std::uint32_t cores_in_unit = 0;
  std::uint32_t node_slots;
  std::uint32_t node_cores;
  std::uint32_t units_in_node = 0;
  std::uint32_t nodes_needed = 1;
  /// A unit is one slot and nothing else, so any free slots of the pool will do.
  bool by_count = false;
  /// A task needs one slot and nothing else.
  bool one_slot = false;
};

struct Shape {
  /// Works out the rest from `ask`, and has the pools keep the ids that it needs.
  void fit_to(Cluster& cluster, const ResourceNames& names);
  /// Whether a task of the other shape fits wherever one of this shape does.
  [[nodiscard]] bool needs_at_least(const Shape& other) const;
  /// Whether the nodes that are up could hold a task, were they empty.
  [[nodiscard]] bool feasible(const Cluster& cluster) const;
  [[nodiscard]] bool feasible_in(const Cluster& cluster, const Fit& fit) const;
  /// How many units the node is good for when it is empty.
  [[nodiscard]] std::uint32_t most_units_on(const Cluster& cluster, const Fit& fit, std::uint32_t node) const;

  std::vector<Fit> fits;
  PoolSet pools = 0;
  /// The least that a task takes of its quotas, in whichever pool.
  Amount demand;
  bool needs_ids = false;
  /// It takes only slots and memory.
  bool plain = false;
  /// It always takes the same of one node.
  bool fixed = false;
  /// One slot and nothing else: whatever is freed is enough, so it needs no reservation.
  bool narrow = false;
  /// It takes memory or resources.
  bool beyond_slots = false;
  Ask ask;
};

}  // namespace drover::detail
