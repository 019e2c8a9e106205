#include "workload/pool_rules.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <drover/placement.hpp>
#include <set>

#include "text/letter_case.hpp"
#include "text/wording.hpp"

namespace drover::detail {
namespace {

[[noreturn]] void refuse_sizing(const Workload::Pool& pool, std::string_view cause) {
  throw InvalidRequest(fmt::format("pool {}: {}", in_quotes(pool.name), cause));
}

void check_formula(const Workload::Pool& pool, const Workload::Autoscale& autoscale) {
  try {
    static_cast<void>(Formula(autoscale.formula));
  } catch (const InvalidFormula& refusal) {
    refuse_sizing(
        pool, fmt::format("in {}, {}",
                          autoscale.formula_file.empty() ? "its formula" : printable(autoscale.formula_file),
                          refusal.what()));
  }
}

}  // namespace

void check_sizing(const Workload::Pool& pool) {
  using namespace std::chrono_literals;
  const std::uint64_t at_start = std::uint64_t{pool.nodes} + pool.spot_nodes;
  if (at_start > most_nodes) refuse_sizing(pool, "there may be 2^24 nodes in all");
  if (!pool.autoscale) return;

  const Workload::Autoscale& autoscale = *pool.autoscale;
  const Duration interval = evaluation_interval(autoscale);
  if (interval < 1s || interval > 168h) refuse_sizing(pool, "autoscale's interval must be from 1s to 168h");
  for (const Duration time : {idle_time(pool, autoscale), autoscale.retention}) {
    if (time < 0s || time > std::chrono::years(1))
      refuse_sizing(pool, "autoscale's idle and retention must be from 0 to a year");
  }
  if (std::max<std::uint64_t>(at_start, autoscale.max) > most_nodes_in_a_scaled_pool) {
    refuse_sizing(pool, "a pool with autoscale has at most " + counted(most_nodes_in_a_scaled_pool, "node"));
  }
  if (has_formula(pool)) return check_formula(pool, autoscale);
  if (autoscale.min > autoscale.max) refuse_sizing(pool, "autoscale's min is above its max");
  if (at_start > autoscale.max) {
    refuse_sizing(pool, fmt::format("it starts with {}, which is above autoscale's max of {}",
                                    counted(at_start, "node"), readable_count(autoscale.max)));
  }
}

void check_core_limits(const Workload::CoreLimits& limits) {
  std::set<std::string> seen;
  for (const auto& [family, cores] : limits.families) {
    if (!seen.insert(lower_case(family)).second)
      throw InvalidRequest("limits: the family " + in_quotes(family) + " is given twice");
  }
}

Duration evaluation_interval(const Workload::Autoscale& autoscale) {
  return autoscale.interval.value_or(autoscale.formula.empty() ? sample_period : std::chrono::minutes(15));
}

// To wait for as long as a boot takes never costs more than twice the best choice. But most batches end for
// good, and every node then pays the wait in full.
Duration idle_time(const Workload::Pool& pool, const Workload::Autoscale& autoscale) {
  return autoscale.idle.value_or(std::clamp<Duration>(pool.boot, {}, std::chrono::minutes(2)));
}

std::uint32_t most_nodes_of(const Workload::Pool& pool) {
  if (!pool.autoscale) return pool.nodes + pool.spot_nodes;
  return has_formula(pool) ? most_nodes_in_a_scaled_pool : pool.autoscale->max;
}

std::optional<std::uint64_t> family_limit(const Workload::Pool& pool, const Workload::CoreLimits& limits) {
  for (const auto& [family, cores] : limits.families) {
    if (same_but_for_case(family, pool.family)) return cores;
  }
  return std::nullopt;
}

RoomForNodes room_for_nodes(std::span<const Workload::Pool> pools, std::span<const Census> held,
                            const Workload::CoreLimits& limits, std::size_t pool, Market market) {
  RoomForNodes room;
  const auto apply = [&](CoreLimit limit, std::uint64_t most_cores) {
    if (most_cores == unlimited) return;
    std::uint64_t cores = 0;
    for (std::size_t other = 0; other < pools.size(); ++other) {
      if (limit != CoreLimit::family || same_but_for_case(pools[other].family, pools[pool].family))
        cores += std::uint64_t{held[other][market].held()} * pools[other].cores;
    }
    const std::uint64_t nodes = (most_cores - std::min(cores, most_cores)) / std::max(pools[pool].cores, 1U);
    if (nodes < room.nodes) room = {nodes, limit};
  };
  if (market == Market::spot) {
    apply(CoreLimit::spot_cores, limits.spot_cores);
  } else {
    apply(CoreLimit::cores, limits.cores);
    apply(CoreLimit::family, family_limit(pools[pool], limits).value_or(unlimited));
  }
  return room;
}

std::vector<Census> starting_nodes(std::span<const Workload::Pool> pools,
                                   const Workload::CoreLimits& limits) {
  std::vector<Census> held(pools.size());
  for (std::size_t pool = 0; pool < pools.size(); ++pool) {
    for (const Market market : markets) {
      const std::uint32_t wanted = market == Market::spot ? pools[pool].spot_nodes : pools[pool].nodes;
      held[pool][market].working = at_most(wanted, room_for_nodes(pools, held, limits, pool, market).nodes);
    }
  }
  return held;
}

}  // namespace drover::detail
