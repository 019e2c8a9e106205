// The scaler of `autoscale: {min, max}`. A pool needs the nodes that its tasks run on, and those that the
// tasks which could start would fill. It keeps a node that it needed within the last `idle`.
#pragma once

#include <deque>

#include "autoscale/node_packer.hpp"
#include "autoscale/roster.hpp"

namespace drover::detail {

/// One serves all such pools, since a task that several could take must be counted for only one.
class BuiltInScaler {
 public:
  struct Decision {
    /// By Market.
    std::array<std::uint32_t, 2> targets{};
    /// The nodes of the widest task that the core limits leave no room for. None are requested for it.
    std::uint32_t out_of_reach = 0;
    bool tasks_wait = false;
    /// When a node that is kept only for having been needed may go.
    Instant review = Instant::max();
  };

  BuiltInScaler(std::span<const Workload::Pool> pools, const Workload::CoreLimits& limits, Roster& roster);

  /// Shares the waiting tasks out among the pools.
  void assess(const Demand& demand);
  /// Follows `assess` of the same demand.
  [[nodiscard]] Decision decide(PoolId id, const Demand& demand, Instant now);

 private:
  struct PastNeed {
    Instant until;
    std::uint32_t nodes;
  };
  struct Pool {
    NodePacker packer;
    /// By Market: the nodes that run tasks, and will go on taking more.
    std::array<std::uint32_t, 2> busy{};
    /// The most nodes that it could have now, within its `max` and the core limits.
    std::uint32_t reach = 0;
    /// The nodes of the widest task that did not fit beside the others.
    std::uint32_t widest = 0;
    std::uint32_t out_of_reach = 0;
    bool tasks_wait = false;
    /// The fewest slots that the tasks of its present spell of work can use of a node.
    std::uint64_t usable_slots = unlimited;
    std::uint32_t last_need = 0;
    /// Later ones are smaller.
    std::deque<PastNeed> past_needs{};
  };

  void survey(PoolId id, const RunningTasks& running);
  void share_out(const WaitingTasks& waiting);
  [[nodiscard]] std::uint32_t need_of(PoolId id, const RunningTasks& running) const;

  std::span<const Workload::Pool> specs_;
  const Workload::CoreLimits& limits_;
  Roster& roster_;
  std::vector<Pool> pools_;
  std::vector<const WaitingTasks*> largest_first_;
};

[[nodiscard]] inline Market market_to_grow(const Workload::Autoscale& autoscale) {
  return autoscale.spot ? Market::spot : Market::dedicated;
}

}  // namespace drover::detail
