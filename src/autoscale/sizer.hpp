// Decides which nodes every pool has: it takes samples, evaluates formulas and the built-in scaler, applies
// the core limits, replaces what breaks, and drains what is to go. It has no clock, thread or I/O.
// It makes every change to the Scheduler's nodes itself. A driver only gets machines and gives them back.
#pragma once

#include <drover/formula.hpp>
#include <drover/scheduler.hpp>
#include <drover/workload.hpp>

#include <functional>
#include <memory>

#include "autoscale/census.hpp"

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
  /// For `release`.
  NodeId node{};
};

/// What a sizer tells whoever keeps the figures of a run.
class SizerObserver {
 public:
  SizerObserver() = default;
  SizerObserver(const SizerObserver&) = delete;
  SizerObserver& operator=(const SizerObserver&) = delete;
  virtual ~SizerObserver() = default;

  /// From `update`, for each pool whose census is not what it last was. At first all counts are 0.
  virtual void pool_changed(PoolId pool, const Census& census, Instant now) = 0;
  virtual void node_broke(PoolId pool, Instant now) = 0;
  /// The pool's formula was evaluated, while `waiting` tasks were ready for it.
  virtual void formula_evaluated(PoolId pool, const FormulaDecision& decision, TaskCount waiting,
                                 Instant now) = 0;
  /// The formula's choice of `requeue` or `terminate` stopped the tasks of this many nodes.
  virtual void nodes_evicted(PoolId pool, std::uint32_t nodes, Deallocation option, Instant now) = 0;
};

struct SizerOptions {
  /// The date and time of `Instant{}`.
  UtcTime zero{};
  /// For `rand()`.
  std::uint64_t seed = 0;
  /// A pool's `$CPUPercent`, from 0 to 1. Default: the share of its slots that tasks hold.
  std::function<double(PoolId)> cpu_use{};
};

/// A driver's loop: tell the sizer what has happened to attempts and machines; place tasks until none fits;
/// `update`; carry out each `next_order`, and the Scheduler's events; place again if there were any; and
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

  /// Adds the machine to the Scheduler. The id may be that of a node which was released earlier.
  /// None if the request has been dropped: give the machine back.
  std::optional<NodeId> joined(Ticket ticket, Instant now);
  /// Has the node's attempts stopped, and then releases and replaces it, unless its pool keeps it.
  /// Nothing happens to a node that has already broken or left.
  void node_failed(NodeId node, Workload::NodeFault::Kind kind, Instant now);
  /// For each node of an attempt, after `Scheduler::report`, with the outcome that counted.
  void attempt_ended(NodeId node, Outcome outcome, Instant now);

  /// Call it whenever anything has happened, once all that can start has started. It is cheap.
  void update(Instant now);
  [[nodiscard]] std::optional<NodeOrder> next_order();
  /// `Instant::max()` if time alone will change nothing.
  [[nodiscard]] Instant next_deadline() const;
  /// Whether waiting for the pools is in vain: no request is pending, and they will either stay as they are
  /// or go round in a circle in which no task ends. Ask after `update`. The run is stuck if this holds, the
  /// Scheduler has no deadline, and no job or input is still to come. Tasks may be running only in the
  /// first case, and then it is not stuck yet.
  [[nodiscard]] bool exhausted() const;

  [[nodiscard]] const Census& census(PoolId pool) const;

 private:
  class Core;
  std::unique_ptr<Core> core_;
};

}  // namespace drover::detail
