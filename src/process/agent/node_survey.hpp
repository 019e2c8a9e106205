// What a remote agent finds out about its own node.
#pragma once

#include "process/agent/protocol.hpp"
#include "process/agent/topology.hpp"

namespace drover::detail {

/// What Slurm granted, if it started this process, and otherwise what the machine has. `topology` may be
/// empty.
[[nodiscard]] protocol::Machine survey_machine(const Topology& topology);

/// Says which is full, of the disks that hold the working directory and temporary files. Empty: neither.
[[nodiscard]] std::string full_disk();

[[nodiscard]] std::uint64_t physical_memory();

}  // namespace drover::detail
