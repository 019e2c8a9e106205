// What follows from a workload's pools and core limits alone: what is refused, the defaults, and how many
// nodes the limits leave room for.
#pragma once

#include <drover/formula.hpp>
#include <drover/workload.hpp>

#include "workload/census.hpp"

namespace drover::detail {

/// Throws InvalidRequest with the cause. The caller adds the place.
void check_sizing(const Workload::Pool& pool);
void check_core_limits(const Workload::CoreLimits& limits);

[[nodiscard]] inline bool has_formula(const Workload::Pool& pool) {
  return pool.autoscale && !pool.autoscale->formula.empty();
}
[[nodiscard]] inline bool has_built_in_scaler(const Workload::Pool& pool) {
  return pool.autoscale && pool.autoscale->formula.empty();
}
/// The built-in scaler replaces them, whatever the pool says.
[[nodiscard]] inline bool keeps_unusable_nodes(const Workload::Pool& pool) {
  return pool.unusable == Workload::Pool::Unusable::keep && !has_built_in_scaler(pool);
}
[[nodiscard]] Duration evaluation_interval(const Workload::Autoscale& autoscale);
/// How long the built-in scaler keeps a node that is not needed.
[[nodiscard]] Duration idle_time(const Workload::Pool& pool, const Workload::Autoscale& autoscale);
[[nodiscard]] inline double price_of(const Workload::Pool& pool, Market market) {
  return market == Market::spot ? pool.spot_price.value_or(pool.price) : pool.price;
}
/// The most that it could ever have, were there no core limits.
[[nodiscard]] std::uint32_t most_nodes_of(const Workload::Pool& pool);
/// None if its family has none.
[[nodiscard]] std::optional<std::uint64_t> family_limit(const Workload::Pool& pool,
                                                        const Workload::CoreLimits& limits);

struct RoomForNodes {
  std::uint64_t nodes = unlimited;
  /// The one that leaves the least.
  CoreLimit limit = CoreLimit::none;
};

/// How many more nodes one of `pools` may get, while they hold `held`.
[[nodiscard]] RoomForNodes room_for_nodes(std::span<const Workload::Pool> pools, std::span<const Census> held,
                                          const Workload::CoreLimits& limits, std::size_t pool,
                                          Market market);

/// The `working` nodes that each pool starts with. Where limits bind, earlier pools go first.
[[nodiscard]] std::vector<Census> starting_nodes(std::span<const Workload::Pool> pools,
                                                 const Workload::CoreLimits& limits);

}  // namespace drover::detail
