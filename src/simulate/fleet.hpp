// The simulated nodes: which of them faults strike, and when their replacements join.
// A pool keeps its size, since a node that is broken and kept, or still booting, counts and is paid for.
#pragma once

#include "report/findings.hpp"
#include "simulate/calendar.hpp"
#include "workload/chance.hpp"
#include "workload/plan.hpp"

namespace drover::detail {

class Fleet {
 public:
  /// Refuses a fault that names an unknown pool, or more nodes than there are.
  Fleet(Plan& plan, Findings& findings, Chance chance);

  /// When a fault strikes or a node joins next. `Instant::max()` if never.
  [[nodiscard]] Instant next_change() const { return next_change_; }
  void apply_changes(Instant now);
  /// Nothing happens to a node that is already out of work.
  void take_down(NodeId node, Workload::NodeFault::Kind kind, Instant now);
  [[nodiscard]] const std::string& name(NodeId node);

 private:
  struct Node {
    PoolId pool;
    /// Its index in `working_` of its pool, while it works.
    std::optional<std::uint32_t> rank;
  };
  struct Change {
    Instant at;
    /// Null: a node joins `pool`.
    const Workload::NodeFault* fault;
    /// None: the fault strikes nodes of any pool.
    std::optional<PoolId> pool;
  };

  void enlist(PoolId pool);
  void schedule(const Change& change);
  [[nodiscard]] std::size_t count_working(std::optional<PoolId> pool) const;
  [[nodiscard]] NodeId pick_working(std::optional<PoolId> pool);

  Plan& plan_;
  Findings& findings_;
  Chance chance_;
  std::vector<Node> nodes_;
  std::vector<std::vector<NodeId>> working_;
  std::vector<std::string> names_;
  Calendar<Change> changes_;
  Instant next_change_ = Instant::max();
};

}  // namespace drover::detail
