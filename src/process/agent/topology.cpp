// Asks hwloc for the layout of the machine.
#include "process/agent/topology.hpp"

#include <hwloc.h>
#include <sched.h>

#include <algorithm>
#include <memory>

#include "system/posix.hpp"

namespace drover::detail {

Topology read_topology() {
  constexpr std::string_view failure = "cannot read the CPU topology";
  hwloc_topology_t handle = nullptr;
  checked(hwloc_topology_init(&handle), failure);
  const std::unique_ptr<hwloc_topology, void (*)(hwloc_topology_t)> owner(handle, hwloc_topology_destroy);
  checked(hwloc_topology_set_flags(
              handle, HWLOC_TOPOLOGY_FLAG_IS_THISSYSTEM | HWLOC_TOPOLOGY_FLAG_RESTRICT_TO_CPUBINDING),
          failure);
  checked(hwloc_topology_load(handle), failure);

  Topology topology;
  topology.sockets =
      static_cast<std::uint32_t>(std::max(1, hwloc_get_nbobjs_by_type(handle, HWLOC_OBJ_PACKAGE)));
  hwloc_obj_t core = nullptr;
  while ((core = hwloc_get_next_obj_by_type(handle, HWLOC_OBJ_PU, core)) != nullptr) {
    topology.cores.push_back(core->os_index);
  }
  return topology;
}

void pin_to(const Topology& topology, std::span<const std::uint32_t> positions) {
  std::vector<cpu_set_t> mask(std::ranges::max(topology.cores) / CPU_SETSIZE + 1);
  const std::size_t size = mask.size() * sizeof(cpu_set_t);
  const auto allow = [&](unsigned core) { CPU_SET_S(core, size, mask.data()); };
  if (positions.empty()) std::ranges::for_each(topology.cores, allow);
  for (const std::uint32_t position : positions) allow(topology.cores[position % topology.cores.size()]);
  checked(::sched_setaffinity(0, size, mask.data()), "cannot pin a task to its cores");
}

}  // namespace drover::detail
