// What a Scheduler's tasks need of its pools, for a host that adds and removes nodes.
#pragma once

#include <drover/placement.hpp>

#include <vector>

namespace drover {

/// The least that one task takes of a pool.
struct Footprint {
  PoolId pool{};
  std::uint32_t nodes = 1;
  /// Over all its nodes.
  std::uint64_t slots = 1;
  /// Memory and resources are for each of its nodes.
  std::uint64_t memory = 0;
  Resources resources{};
  /// Whether it can make do with scraps of several nodes. If not, each of its nodes gives `slots / nodes`.
  bool span = false;
  /// How many such tasks one empty node holds. 0 if a task needs several nodes.
  std::uint64_t tasks_on_a_node = 1;
};

/// Waiting tasks that have the same request.
struct WaitingTasks {
  /// Those whose dependencies are met, in jobs that are active and not paused.
  TaskCount ready = 0;
  /// Those of them that quotas and parallelism would let start, were there nodes.
  TaskCount runnable = 0;
  /// One for each pool that could hold them, in the order in which pools are tried.
  std::vector<Footprint> footprints{};
};

struct RunningTasks {
  TaskCount tasks = 0;
  /// On nodes that are draining or have failed too.
  std::uint64_t slots = 0;

  friend bool operator==(const RunningTasks&, const RunningTasks&) = default;
};

struct Demand {
  /// By PoolId.
  std::vector<RunningTasks> running{};
  /// Where several compete for the room in a quota, the one with the wider tasks is counted first.
  std::vector<WaitingTasks> waiting{};
};

}  // namespace drover
