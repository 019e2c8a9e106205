// Makes the default pool, and compares the pools with the machines.
#include "process/run_plan.hpp"

#include <fmt/format.h>

#include "process/node_size.hpp"
#include "process/steps/machine_fit.hpp"
#include "text/wording.hpp"
#include "workload/step_rules.hpp"

namespace drover::detail {

RunPlan::RunPlan(Workload& workload, const RunSettings& settings)
    : notices_(workload.notes),
      launcher_(make_launcher(settings, workload)),
      plan_(workload, launcher_ ? lay_out_remotely(workload, settings) : lay_out_locally(workload, settings),
            settings.policy.value_or(Policy::fair), launcher_ ? Plan::Nodes::none : Plan::Nodes::starting) {
  // The size of a remote default pool is known only once its machines have joined.
  if (!launcher_ || !workload.pools.empty()) check_barriers_fit(plan_);
}

Workload::Pool RunPlan::lay_out_locally(Workload& workload, const RunSettings& settings) {
  fit_to_machine(workload, settings.slots);
  const Topology topology = pins_tasks(workload) ? read_topology() : Topology();
  Workload::Pool own = this_machine(settings.slots, topology);
  std::uint64_t cores = workload.pools.empty() ? own.cores : 0;
  for (const Workload::Pool& pool : workload.pools) {
    cores += std::uint64_t{std::max(pool.nodes + pool.spot_nodes, pool.autoscale ? pool.autoscale->max : 0)} *
             pool.cores;
  }
  if (!topology.cores.empty() && cores > topology.cores.size()) {
    notices_.push_back(fmt::format("the pools have {} and this machine {}, so pinned tasks may share cores",
                                   counted(cores, "core"), topology.cores.size()));
  }
  return own;
}

Workload::Pool RunPlan::lay_out_remotely(Workload& workload, const RunSettings& settings) {
  const auto hosts = static_cast<std::uint32_t>(launcher_->hosts().size());
  const NodeRange all{.min = std::max(hosts, 1U), .max = std::max(hosts, 1U)};
  Workload::Pool least = least_pool(workload, settings.slots, settings.nodes.value_or(all));
  if (hosts == 0) return least;
  if (workload.pools.size() <= 1) {
    fit_to_hosts(workload.pools.empty() ? least : workload.pools.front());
    return least;
  }
  std::uint64_t nodes = 0;
  for (const Workload::Pool& pool : workload.pools) nodes += pool.nodes + pool.spot_nodes;
  if (nodes > hosts) {
    throw InvalidRequest(fmt::format("the pools start with {}, and the run has {}", counted(nodes, "node"),
                                     counted(hosts, "host")));
  }
  return least;
}

void RunPlan::fit_to_hosts(Workload::Pool& pool) {
  const auto hosts = static_cast<std::uint32_t>(launcher_->hosts().size());
  const std::uint32_t nodes = pool.nodes + pool.spot_nodes;
  if (nodes > hosts || (nodes < hosts && !pool.autoscale)) {
    notices_.push_back(fmt::format("pool {} has {}, and the run has {}, so it uses {}", pool.name,
                                   counted(nodes, "node"), counted(hosts, "host"), std::min(nodes, hosts)));
  }
  pool.nodes = std::min(pool.nodes, hosts);
  pool.spot_nodes = std::min(pool.spot_nodes, hosts - pool.nodes);
  if (!pool.autoscale) return;
  pool.autoscale->min = std::min(pool.autoscale->min, hosts);
  pool.autoscale->max = std::min(pool.autoscale->max, hosts);
}

}  // namespace drover::detail
