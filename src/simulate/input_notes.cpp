#include "simulate/input_notes.hpp"

#include <fmt/format.h>

#include <drover/dispatcher.hpp>

#include "autoscale/formula_typos.hpp"
#include "text/wording.hpp"
#include "workload/pool_rules.hpp"
#include "workload/step_rules.hpp"

namespace drover::detail {

std::vector<std::string> notes_on_input(const Workload& workload, const SimulationOptions& options) {
  std::vector<std::string> notes = workload.notes;
  std::ranges::copy(steps_left_out(workload), std::back_inserter(notes));
  for (const std::string& cause : workload.unsupported) notes.push_back("left out: " + cause);
  for (const Workload::Pool& pool : workload.pools) {
    if (!has_formula(pool)) continue;
    for (const std::string& typo : formula::likely_typos(pool.autoscale->formula))
      notes.push_back("the formula of pool " + in_quotes(pool.name) + ", " + typo);
  }
  if (workload.pools.empty() && !options.slots) {
    notes.push_back(fmt::format("no pool is given, so this is one node with this machine's {}; -j sets that",
                                counted(usable_cpus(), "CPU")));
  }
  if (!workload.pools.empty() && options.slots) notes.emplace_back("-j has no effect, since pools are given");
  const auto has_family_limit = [&](const Workload::Pool& pool) {
    return family_limit(pool, workload.core_limits).has_value();
  };
  if (!workload.core_limits.families.empty() && std::ranges::none_of(workload.pools, has_family_limit))
    notes.emplace_back(
        "the limits on families have no effect, since no pool has a 'family' or 'size' of theirs");
  return notes;
}

}  // namespace drover::detail
