// Turns the Scheduler's nodes, cores and GPUs into this machine's.
#include "process/local_nodes.hpp"

#include <drover/dispatcher.hpp>

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>

namespace drover::detail {
namespace {

constexpr std::string_view gpu_resource = "gpu";

std::uint64_t gpus_on_a_node(const Workload::Pool& pool) {
  for (const auto& [name, amount] : pool.resources) {
    if (name == gpu_resource) return amount;
  }
  return 0;
}

}  // namespace

bool pins_tasks(const Workload& workload) {
  return std::ranges::any_of(workload.jobs, [](const Workload::Job& job) {
    return job.request.unit != Workload::Request::Unit::slots;
  });
}

Workload::Pool this_machine(std::optional<std::uint32_t> slots, const Topology& topology) {
  if (!slots) slots = usable_cpus();
  const std::uint32_t cores = std::max(static_cast<std::uint32_t>(topology.cores.size()), *slots);
  const bool has_even_sockets = cores == topology.cores.size() && cores % topology.sockets == 0;
  return {.name = "default",
          .cores = cores,
          .sockets = has_even_sockets ? topology.sockets : 1,
          .slots = slots,
          .memory_bytes = static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE))};
}

LocalNodes::LocalNodes(const Plan& plan) : plan_(plan), ends_(1) {
  for (const Workload::Pool& pool : plan.pools()) {
    const Counts before = ends_.back();
    ends_.push_back({.nodes = before.nodes + pool.nodes,
                     .cores = before.cores + std::uint64_t{pool.nodes} * pool.cores,
                     .gpus = before.gpus + pool.nodes * gpus_on_a_node(pool)});
  }
}

std::string LocalNodes::describe(const Placement& placement, protocol::Start& start) const {
  std::string nodes;
  std::uint64_t ranks = 0;
  for (const NodeAllocation& share : plan_.scheduler().allocation(placement.id)) {
    const NodeStatus node = plan_.scheduler().status(share.node);
    const Workload::Pool& pool = plan_.pools()[static_cast<std::size_t>(node.pool)];
    const Counts& before = ends_[static_cast<std::size_t>(node.pool)];
    const std::uint64_t number = static_cast<std::uint64_t>(share.node) - before.nodes;
    for (const std::uint32_t core : share.cores) {
      start.cores.push_back(static_cast<std::uint32_t>(before.cores + number * pool.cores + core));
    }
    if (const auto gpus = share.resources.find(gpu_resource); gpus != share.resources.end()) {
      for (const std::uint32_t gpu : gpus->second) {
        start.gpus.push_back(static_cast<std::uint32_t>(before.gpus + number * gpus_on_a_node(pool) + gpu));
      }
    }
    ranks += share.ranks;
    nodes += fmt::format("{}{}:{}", nodes.empty() ? "" : "+", node.name, share.slots);
  }
  start.limits_gpus = ends_.back().gpus != 0;
  start.hosts = fmt::format("localhost slots={}\n", ranks);
  start.environment.push_back(fmt::format("DROVER_RANKS={}", ranks));
  return nodes;
}

}  // namespace drover::detail
