// Slows the tasks of a node that want more CPU than it has, all in the same proportion. Each such node keeps
// a clock of work done, which runs slow while it is overloaded, and a task ends at a fixed time on that
// clock. So a start or an end moves one event, however many tasks the node runs.
#pragma once

#include "report/pool_findings.hpp"
#include "simulate/calendar.hpp"
#include "simulate/ending.hpp"
#include "workload/plan.hpp"

namespace drover::detail {

class CpuSharing {
 public:
  /// Null if no node could ever be overloaded, and no formula asks how busy the cores are.
  /// `some_job_gives_cpu` spares most workloads a pass over their jobs. Refuses a bad `cpu`.
  [[nodiscard]] static std::unique_ptr<CpuSharing> if_needed(const Plan& plan, bool some_job_gives_cpu);
  /// By PoolId: whether its nodes' cores are shared out.
  CpuSharing(const Plan& plan, const std::vector<bool>& shared);

  /// Returns whether the placement's pool is shared. If so, its endings go to `expect`.
  bool start(const Placement& placement, const Workload::Job& job, Instant now);
  /// `work` is how long the tasks would take with all the CPU that they want.
  void expect(const Ending& ending, Duration work);
  /// For the tasks of any placement, however they ended.
  void end(PlacementId placement, std::uint32_t tasks, Instant now);

  /// When tasks may end next. `Instant::max()` if never.
  [[nodiscard]] Instant next_ending();
  /// The endings of that instant. They are valid until the next call.
  [[nodiscard]] std::span<const Ending> take_endings(Instant now);

  /// None for a pool that is not shared.
  [[nodiscard]] std::optional<double> busy_cores(PoolId pool) const;
  [[nodiscard]] const CpuShortage& shortage(PoolId pool) const {
    return pools_[static_cast<std::size_t>(pool)].shortage;
  }

 private:
  /// Millionths of a core. Whole numbers add and subtract without drift.
  using Microcores = std::int64_t;

  struct Pool {
    bool shared = false;
    Microcores cores = 0;
    Microcores busy = 0;
    CpuShortage shortage{};
  };
  struct Awaited {
    /// On the node's clock of work.
    Duration done_at;
    Ending ending;

    /// For a heap that gives the earliest, and among those the same one with any standard library.
    friend bool operator<(const Awaited& left, const Awaited& right) {
      return std::tie(right.done_at, right.ending.placement.index, right.ending.first) <
             std::tie(left.done_at, left.ending.placement.index, left.ending.first);
    }
  };
  struct Node {
    Pool* pool = nullptr;
    Microcores wanted = 0;
    std::int64_t held_slots = 0;
    /// The clock of work, as of `read_at`.
    Duration work{};
    Instant read_at{};
    /// The one event for this node that is not stale.
    Instant wakes_at = Instant::max();
    bool changed = false;
    std::vector<Awaited> awaited{};
  };
  /// What each task of a placement takes of one node.
  struct Part {
    NodeId node;
    std::uint32_t slots;
    Microcores cpu;
  };
  struct Sharer {
    std::uint32_t generation = 0;
    /// A task on several nodes ends when the slowest of them has done its part.
    std::uint32_t parts_left = 0;
    std::vector<Part> parts{};
  };
  struct Wake {
    Instant at;
    NodeId node;
  };

  [[nodiscard]] Node& node_of(NodeId id);
  void read_clock(NodeId id, Instant now);
  void add_load(const Part& part, std::int64_t tasks, Instant now);

  const Plan& plan_;
  std::vector<Pool> pools_;
  std::vector<Node> nodes_;
  /// By PlacementId::index.
  std::vector<Sharer> sharers_;
  std::vector<NodeId> changed_;
  std::vector<Ending> due_;
  Calendar<Wake> wakes_;
};

}  // namespace drover::detail
