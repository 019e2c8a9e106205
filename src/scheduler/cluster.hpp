// The pools and their nodes: what each has free, and who holds each core and each numbered resource.
// A pool's index and its count of free slots cover exactly its nodes that are up.
#pragma once

#include <drover/placement.hpp>

#include <span>
#include <unordered_map>
#include <vector>

#include "scheduler/amount.hpp"
#include "scheduler/deadline_after.hpp"
#include "scheduler/job_rules.hpp"
#include "scheduler/memory.hpp"
#include "scheduler/node_index.hpp"

namespace drover::detail {

/// A bit for each pool.
using PoolSet = std::uint64_t;
[[nodiscard]] constexpr PoolSet pool_bit(std::size_t pool) { return PoolSet{1} << pool; }

/// A resource of which a node has more is only counted.
inline constexpr std::uint32_t most_ids_on_a_node = 1024;

struct Share;

struct NodeNotes {
  /// What runs here, as a list. Read it through `AttemptTable::first_on`.
  Share* shares = nullptr;
  /// Its number within its pool.
  std::uint32_t ordinal = 0;
  /// Which of its pool's claims it is under, if it is claimed.
  std::uint32_t claim = 0;
  Instant deadline = Instant::max();
};

struct Pool {
  explicit Pool(const Amount& node_capacity) : capacity(node_capacity), index(node_capacity) {}

  [[nodiscard]] std::uint32_t cores() const { return capacity.counts[Amount::pinned_cores]; }
  [[nodiscard]] std::uint32_t cores_in_socket() const {
    return static_cast<std::uint32_t>(cores() / spec.sockets);
  }

  /// Of one node.
  Amount capacity;
  NodeIndex index;
  std::uint64_t free_slots = 0;
  /// The most slots that may be taken while a reservation counts on the rest.
  std::uint64_t slot_cap = unlimited;
  std::uint64_t running_tasks = 0;
  /// Slots that tasks hold on nodes that are not up.
  std::uint64_t held_off_duty = 0;
  std::uint64_t slots_up = 0;
  std::uint32_t nodes_up = 0;
  /// Whether some node has less than `capacity`.
  bool uneven = false;
  PoolSpec spec;
  /// By ordinal.
  std::vector<std::uint32_t> nodes;
  /// For each count that some request needs ids of: node after node, the owner of each id, or 0.
  std::array<std::vector<std::uint32_t>, most_resource_names + 1> owners;
  std::array<bool, most_resource_names + 1> numbered{};
};

class Cluster {
 public:
  /// Pools never move.
  Cluster() { pools_.reserve(most_pools); }

  /// The pool starts without nodes.
  std::size_t add_pool(const PoolSpec& spec, ResourceNames& names);
  std::uint32_t add_nodes(std::size_t pool, std::uint64_t count);
  std::uint32_t add_small_node(std::size_t pool, const NodeSize& granted, const ResourceNames& names);
  void resize_pool(std::size_t pool, const NodeSize& size, ResourceNames& names);
  void set_state(std::uint32_t id, NodeState state);

  /// The node must be up. `Quantity` is `Amount` or `PlainAmount`.
  template <class Quantity>
  [[gnu::always_inline]] void take(std::uint32_t id, const Quantity& amount) {
    Node* const nodes = nodes_.data();
    Pool& home = pools_[nodes[id].pool];
    home.free_slots -= amount.slots;
    free_slots_ -= amount.slots;
    home.index.erase(nodes, id);
    nodes[id].free -= amount;
    home.index.insert(nodes, id);
  }
  template <class Quantity>
  [[gnu::always_inline]] void give(std::uint32_t id, const Quantity& amount) {
    Node* const nodes = nodes_.data();
    Pool& home = pools_[nodes[id].pool];
    if (nodes[id].state != NodeState::up) [[unlikely]] {
      home.held_off_duty -= amount.slots;
      nodes[id].free += amount;
      return;
    }
    home.free_slots += amount.slots;
    free_slots_ += amount.slots;
    home.index.erase(nodes, id);
    nodes[id].free += amount;
    home.index.insert(nodes, id);
  }

  /// From now on the pool keeps ids for each count in `need` that can have them. Returns whether there is
  /// one.
  bool number(std::size_t pool, const Amount& need);
  /// `owner` is not 0. Cores come from one socket if they can, or are whole sockets if that is asked.
  void assign_ids(std::uint32_t id, const Amount& amount, bool whole_sockets, std::uint32_t owner);
  void free_ids(std::uint32_t id, const Amount& amount, std::uint32_t owner);
  [[nodiscard]] std::vector<std::uint32_t> ids(std::uint32_t id, std::size_t dimension,
                                               std::uint32_t owner) const;
  [[nodiscard]] std::uint32_t free_sockets(std::uint32_t id) const;

  /// What the node has when it is empty.
  [[nodiscard]] const Amount& size(std::uint32_t id) const;
  /// Whether a task that starts now, and takes that long, ends by the node's deadline.
  [[nodiscard]] bool lasts(std::uint32_t id, Duration length) const {
    return length == Duration::zero() || deadline_after(now_, length) <= notes_[id].deadline;
  }
  void advance(Instant now) { now_ = now; }

  [[nodiscard]] Node& node(std::uint32_t id) { return nodes_[id]; }
  [[nodiscard]] const Node& node(std::uint32_t id) const { return nodes_[id]; }
  [[nodiscard]] Pool& home_of(std::uint32_t node) { return pools_[nodes_[node].pool]; }
  [[nodiscard]] NodeNotes& notes(std::uint32_t id) { return notes_[id]; }
  [[nodiscard]] std::span<const Node> nodes() const { return nodes_; }
  [[nodiscard]] Pool& pool(std::size_t id) { return pools_[id]; }
  [[nodiscard]] const Pool& pool(std::size_t id) const { return pools_[id]; }
  [[nodiscard]] const std::vector<Pool>& pools() const { return pools_; }
  [[nodiscard]] std::uint64_t free_slots() const { return free_slots_; }
  [[nodiscard]] std::string node_name(std::uint32_t id) const;

 private:
  [[nodiscard]] std::span<const std::uint32_t> owners(std::uint32_t id, std::size_t dimension) const;
  [[nodiscard]] std::span<std::uint32_t> owners(std::uint32_t id, std::size_t dimension);
  void check_room_for_nodes(const std::string& pool, std::uint64_t count) const;
  void file(std::uint32_t id);
  static void size_owners(Pool& pool);
  void withhold_missing_ids(std::uint32_t id);

  std::pmr::vector<Node> nodes_{table_memory()};
  std::vector<NodeNotes> notes_;
  std::vector<Pool> pools_;
  std::unordered_map<std::uint32_t, Amount> small_sizes_;
  Instant now_ = Instant::min();
  std::uint64_t free_slots_ = 0;
};

}  // namespace drover::detail
