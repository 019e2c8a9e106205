// The cores that this process may use, in hwloc's order: neighbours in the list share caches and a socket.
// A core is what the system schedules on, so a hardware thread counts as one.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace drover::detail {

struct Topology {
  /// The system's number for each core.
  std::vector<unsigned> cores;
  std::uint32_t sockets = 0;
};

[[nodiscard]] Topology read_topology();

/// Confines this process, and those it starts from now on, to the given positions in `topology.cores`.
/// Positions past the end wrap round. None: all cores.
void pin_to(const Topology& topology, std::span<const std::uint32_t> positions);

}  // namespace drover::detail
