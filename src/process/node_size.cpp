// Turns machines and requests into pools and node sizes.
#include "process/node_size.hpp"

#include <drover/dispatcher.hpp>

#include <algorithm>

#include "process/agent/node_survey.hpp"
#include "workload/plan.hpp"

namespace drover::detail {
namespace {

// A node that Slurm has granted is worth keeping over a short lull.
constexpr Duration time_to_keep_idle_node = std::chrono::seconds(10);
constexpr Duration time_between_resizes = std::chrono::seconds(1);

std::uint64_t gpus_among(const Workload::Resources& resources) {
  for (const auto& [name, amount] : resources) {
    if (name == gpu_resource) return amount;
  }
  return 0;
}

std::uint32_t divide_up(std::uint64_t amount, std::uint64_t parts) {
  return static_cast<std::uint32_t>((amount + parts - 1) / parts);
}

}  // namespace

std::uint64_t gpus_on_a_node(const Workload::Pool& pool) { return gpus_among(pool.resources); }

bool pins_tasks(const Workload& workload) {
  return std::ranges::any_of(workload.jobs, [](const Workload::Job& job) {
    return job.request.unit != Workload::Request::Unit::slots;
  });
}

Workload::Pool this_machine(std::optional<std::uint32_t> slots, const Topology& topology) {
  Workload::Pool pool{.name = default_pool_name};
  size_like(pool,
            {.cores = static_cast<std::uint32_t>(topology.cores.size()),
             .sockets = topology.sockets,
             .memory_bytes = physical_memory()},
            slots ? *slots : usable_cpus());
  return pool;
}

Workload::Pool least_pool(const Workload& workload, std::optional<std::uint32_t> slots, NodeRange nodes) {
  using Unit = Workload::Request::Unit;
  Workload::Pool pool{
      .name = default_pool_name, .nodes = nodes.min, .cores = slots.value_or(1), .slots = slots};
  if (nodes.min != nodes.max) {
    pool.autoscale = {
        .min = nodes.min, .max = nodes.max, .idle = time_to_keep_idle_node, .interval = time_between_resizes};
  }
  std::uint64_t memory = 0;
  std::uint64_t gpus = 0;
  for (const Workload::Job& job : workload.jobs) {
    const Workload::Request& request = job.request;
    const std::uint32_t on_a_node = request.span ? divide_up(request.min, nodes.max) : request.min;
    if (request.unit == Unit::cores || (request.unit == Unit::slots && !slots))
      pool.cores = std::max(pool.cores, on_a_node);
    if (request.unit == Unit::sockets) pool.sockets = std::max(pool.sockets, on_a_node);
    memory = std::max(memory, request.memory_bytes);
    gpus = std::max(gpus, gpus_among(request.resources));
  }
  pool.cores = divide_up(pool.cores, pool.sockets) * pool.sockets;
  // Room for a task in each slot that was asked for.
  const std::uint64_t tasks = std::max(slots.value_or(1), 1U);
  if (memory != 0) pool.memory_bytes = std::min(memory, UINT64_MAX / tasks) * tasks;
  if (gpus != 0) pool.resources.emplace_back(gpu_resource, gpus);
  return pool;
}

void size_like(Workload::Pool& pool, const protocol::Machine& machine, std::optional<std::uint32_t> slots) {
  pool.slots = slots;
  pool.cores = std::max(machine.cores, slots.value_or(1));
  const bool has_even_sockets =
      pool.cores == machine.cores && machine.sockets != 0 && pool.cores % machine.sockets == 0;
  pool.sockets = has_even_sockets ? machine.sockets : 1;
  pool.memory_bytes = machine.memory_bytes;
  pool.resources.clear();
  if (machine.gpus != 0) pool.resources.emplace_back(gpu_resource, machine.gpus);
}

NodeSize node_size(const Workload::Pool& pool) {
  return {.cores = pool.cores,
          .sockets = pool.sockets,
          .slots = pool.slots_per_node(),
          .memory = pool.memory_bytes.value_or(unlimited),
          .resources = {pool.resources.begin(), pool.resources.end()}};
}

NodeSize node_size_within(const Workload::Pool& pool, const protocol::Machine& machine) {
  NodeSize size = node_size(pool);
  size.cores = std::clamp(machine.cores, 1U, pool.cores);
  size.slots = divide_up(size.cores * pool.slots_per_node(), pool.cores);
  size.memory = std::min<std::uint64_t>(size.memory, machine.memory_bytes);
  for (auto& [name, amount] : size.resources) {
    if (name == gpu_resource) amount = std::min<std::uint64_t>(amount, machine.gpus);
  }
  return size;
}

}  // namespace drover::detail
