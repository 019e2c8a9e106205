// The sizes of real nodes: the pool of a workload that names none, and what a machine is worth to its pool.
#pragma once

#include <drover/run.hpp>

#include "process/agent/protocol.hpp"
#include "process/agent/topology.hpp"

namespace drover::detail {

inline constexpr std::string_view gpu_resource = "gpu";

[[nodiscard]] std::uint64_t gpus_on_a_node(const Workload::Pool& pool);
[[nodiscard]] bool pins_tasks(const Workload& workload);

/// This machine as one node. `topology` is empty if no task is pinned.
[[nodiscard]] Workload::Pool this_machine(std::optional<std::uint32_t> slots, const Topology& topology);

/// Stands for remote nodes until the first has come: the least that holds any one task of the workload.
[[nodiscard]] Workload::Pool least_pool(const Workload& workload, std::optional<std::uint32_t> slots,
                                        NodeRange nodes);

/// Gives the pool's nodes the size of `machine`. `slots`: as the user chose them.
void size_like(Workload::Pool& pool, const protocol::Machine& machine, std::optional<std::uint32_t> slots);

[[nodiscard]] NodeSize node_size(const Workload::Pool& pool);
/// No more of anything than `machine` has.
[[nodiscard]] NodeSize node_size_within(const Workload::Pool& pool, const protocol::Machine& machine);

}  // namespace drover::detail
