// What a Scheduler places tasks on, what a task asks for, and what it is given.
#pragma once

#include <drover/quota.hpp>
#include <drover/values.hpp>

#include <string>
#include <vector>

namespace drover {

/// Jobs, pools and nodes are numbered from 0 in the order in which they were added. No number is used twice.
enum class JobId : std::uint64_t {};
enum class PoolId : std::uint32_t {};
enum class NodeId : std::uint32_t {};

inline constexpr std::size_t most_pools = 64;
inline constexpr std::uint32_t most_nodes = 1U << 24;
inline constexpr std::uint32_t most_slots_on_a_node = 1U << 30;
inline constexpr std::uint32_t most_tasks_in_a_placement = 64;

enum class Fill : std::uint8_t {
  /// A task goes to the fullest node that has room for it.
  pack,
  /// A task goes to the emptiest node.
  spread,
};

/// A group of like nodes. All but `nodes` describes one node.
struct PoolSpec {
  std::string name = "default";
  /// How many it starts with.
  Count nodes = 1;
  Count cores = 1;
  /// They divide the cores evenly: socket 0 has the lowest core ids.
  Count sockets = 1;
  /// 0: as many as cores.
  Count slots = 0;
  /// In bytes.
  Count memory = unlimited;
  Resources resources{};
  std::vector<std::string> labels{};
  Fill fill = Fill::pack;
};

/// What one node has, with the meanings that `PoolSpec` gives.
struct NodeSize {
  Count cores = 1;
  Count sockets = 1;
  Count slots = 0;
  Count memory = unlimited;
  Resources resources{};
};

enum class NodeState : std::uint8_t {
  up,
  /// It finishes what it runs and takes nothing new.
  draining,
  failed,
  removed,
};

/// At least `min`, and as many more as are free up to `max`.
struct Extent {
  constexpr Extent() = default;
  template <std::integral Integer>
  constexpr Extent(Integer exactly) : min(exactly), max(exactly) {}
  constexpr Extent(Count least, Count most) : min(least), max(most) {}

  Count min = 0;
  Count max = 0;
};

/// What each task of a job needs. Give at most one of `slots`, `cores`, `sockets` and `nodes`; none means
/// one slot. The last three take their share of a node's slots, rounded up, and name the cores to pin to.
struct Request {
  Extent slots{};
  Extent cores{};
  Extent sockets{};
  /// Whole nodes, on which nothing else runs.
  Extent nodes{};
  /// Whether the slots, cores or sockets may lie on several nodes of one pool.
  bool span = false;
  /// Processes to divide among the nodes. 0: one for each slot, core, socket or node that the task gets.
  Count ranks = 0;
  /// Bytes on each node of the task. Resources are for each node too.
  Count memory = 0;
  Resources resources{};
  /// The pool must have them all.
  std::vector<std::string> labels{};
  /// Empty: the first pool that has room.
  std::string pool{};
};

/// Names a placement until all its tasks are reported. After that it is stale, and names nothing.
struct PlacementId {
  /// Small and dense, so a driver can index a table by it. No two live placements have the same.
  std::uint32_t index = 0;
  std::uint32_t generation = 0;

  friend constexpr bool operator==(const PlacementId&, const PlacementId&) = default;
};

/// Neighbouring tasks of one job that are to start now. It has more than one task only if they share a node
/// and need no ids of cores or resources.
struct Placement {
  PlacementId id{};
  JobId job{};
  IndexRange tasks{};
  /// Since when the tasks could have run, had there been room.
  Instant ready{};
  /// From 0.
  std::uint32_t attempt = 0;
  /// The first node, and how many there are. `Scheduler::allocation` names them all.
  NodeId node{};
  std::uint32_t nodes = 1;
  /// What each task holds, over all its nodes.
  std::uint32_t slots = 1;
};

/// What one task holds on one node.
struct NodeAllocation {
  NodeId node{};
  std::uint32_t slots = 0;
  /// The node runs the ranks from `first_rank` up to but not including `first_rank + ranks`.
  std::uint32_t first_rank = 0;
  std::uint32_t ranks = 0;
  /// Empty for a request in slots.
  std::vector<std::uint32_t> cores{};
  /// Ids from 0, for each resource that the task asked for and of which a node has at most 1024.
  std::map<std::string, std::vector<std::uint32_t>, std::less<>> resources{};
};

}  // namespace drover
