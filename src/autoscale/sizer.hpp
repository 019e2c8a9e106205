// Decides which nodes every pool has: it takes samples, evaluates formulas and the built-in scaler, applies
// the core limits, replaces what breaks, and drains what is to go. It has no clock, thread or I/O.
// It makes every change to the Scheduler's nodes itself. A driver only gets machines and gives them back.
#pragma once

#include <drover/formula.hpp>
#include <drover/scheduler.hpp>
#include <drover/workload.hpp>

#include <functional>
#include <memory>

#include "workload/census.hpp"

namespace drover::detail {

/// Names a machine from its request to its release. No two have the same serial.
struct Ticket {
  std::uint64_t serial = 0;
  PoolId pool{};
  Market market = Market::dedicated;

  friend bool operator==(const Ticket&, const Ticket&) = default;
};

struct NodeOrder {
  enum class Kind : std::uint8_t {
    /// Get a machine, and call `joined` when it can take tasks. Keep trying until then, or until `drop`.
    request,
    /// The request is no longer needed.
    drop,
    /// Give the machine back. If tasks still run on it, the Scheduler has `stop` events for them.
    release,
  };
  Kind kind = Kind::request;
  Ticket ticket{};
  /// For `request`: it stands for a node that was just preempted.
  bool after_preemption = false;
  /// For `release`: the node, and what struck it, if anything did.
  NodeId node{};
  std::optional<Workload::NodeFault::Kind> fault{};
};

/// What a sizer tells whoever keeps the figures of a run.
class SizerObserver {
 public:
  SizerObserver() = default;
  SizerObserver(const SizerObserver&) = delete;
  SizerObserver& operator=(const SizerObserver&) = delete;
  virtual ~SizerObserver() = default;

  /// From `update`, for each pool whose census is not what it last was, and from the constructor for each
  /// that has nodes already.
  virtual void pool_changed(PoolId pool, const Census& census, Instant now) = 0;
  virtual void node_broke(PoolId pool, Instant now) = 0;
  /// The pool's formula was evaluated, while `waiting` tasks were ready for it.
  virtual void formula_evaluated(PoolId pool, const FormulaDecision& decision, TaskCount waiting,
                                 Instant now) = 0;
  /// Tasks that only lack a node have begun or ceased to wait for a pool that has a formula.
  virtual void backlog_changed(PoolId pool, bool tasks_lack_nodes, Instant now) = 0;
  /// The formula's choice of `requeue` or `terminate` stopped the tasks of this many nodes.
  virtual void nodes_evicted(PoolId pool, std::uint32_t nodes, Deallocation option, Instant now) = 0;
};

struct SizerOptions {
  /// The date and time of `Instant{}`.
  UtcTime zero{};
  /// For `rand()`.
  std::uint64_t seed = 0;
  /// The cores of a pool that are busy, for `$CPUPercent`. Default: one for each slot that tasks hold.
  std::function<std::optional<double>(PoolId)> busy_cores{};
};

/// Whether tasks wait that the pool could hold, and that lack only a node.
[[nodiscard]] bool has_runnable_tasks_for(PoolId pool, const Demand& demand);

/// A driver's loop: tell the sizer what has happened to attempts and machines; place tasks until none fits;
/// `update`; carry out each `next_order`, and the Scheduler's events; place again if nodes changed; and
/// sleep no longer than until `next_deadline`.
///
/// Pools with no `autoscale` are its business too: it holds them at their size, within the core limits.
class Sizer {
 public:
  /// `pools` are the Scheduler's, by PoolId, and have passed `check_sizing`. The nodes that the Scheduler has
  /// already are taken over: at most `starting_nodes`, pool after pool, dedicated ones first. The rest are
  /// requested by the first `update`. All that is passed by reference must outlive the sizer.
  Sizer(Scheduler& scheduler, std::span<const Workload::Pool> pools, const Workload::CoreLimits& limits,
        SizerObserver& observer, SizerOptions options);
  Sizer(const Sizer&) = delete;
  Sizer& operator=(const Sizer&) = delete;
  ~Sizer();

  /// For a driver whose pools start with nodes, before it places anything: formulas have their first say, so
  /// that no task starts on a node that is removed at once. The first `update` tells of it.
  void evaluate_first(Instant now);
  /// Adds the machine to the Scheduler, maybe under the id of a node that was released earlier. A driver
  /// whose machines differ gives `add`, which adds one itself. None if the request has been dropped.
  std::optional<NodeId> joined(Ticket ticket, const std::function<NodeId()>& add = {});
  /// Has the node's attempts stopped, and then releases and replaces it, unless its pool keeps it.
  /// Nothing happens to a node that has already broken or left.
  void node_failed(NodeId node, Workload::NodeFault::Kind kind, Instant now);
  /// The node takes no more tasks, and is released and replaced once it has none. That is no fault.
  void retire(NodeId node);
  /// The node takes no tasks while it is set aside, but counts as working, and so is not replaced. It is the
  /// first to go when its pool shrinks, and the built-in scaler adds nodes for up to four such.
  void set_aside(NodeId node, bool aside);
  /// For each node of an attempt, after `Scheduler::report`, with the outcome that counted.
  void attempt_ended(NodeId node, Outcome outcome, Instant now);

  /// Call it whenever anything has happened, once all that can start has started. It is cheap.
  /// Returns whether nodes have changed. If not, there are no new orders and nothing new to place.
  bool update(Instant now);
  [[nodiscard]] std::optional<NodeOrder> next_order();
  /// `Instant::max()` if time alone will change nothing.
  [[nodiscard]] Instant next_deadline() const;
  /// Whether formulas only lead the pools round in a circle in which no task ends. Ask straight after
  /// `update`.
  [[nodiscard]] bool in_a_circle() const;
  /// That, or that the pools will stay as they are. A run is stuck if its Scheduler is, this holds, and no
  /// job or input is still to come.
  [[nodiscard]] bool exhausted() const;

  [[nodiscard]] const Census& census(PoolId pool) const;
  /// Those that work or drain.
  [[nodiscard]] std::vector<NodeId> usable_nodes(PoolId pool, Market market) const;

 private:
  class Core;
  std::unique_ptr<Core> core_;
};

}  // namespace drover::detail
