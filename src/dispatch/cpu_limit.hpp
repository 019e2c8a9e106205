// The CPU quota of a process's control group, which an affinity mask does not show.
#pragma once

#include <filesystem>
#include <optional>

namespace drover::detail {

/// In whole CPUs, rounded up: the tightest of the group and those above it, under cgroup v2 or v1.
/// `membership` is a file like /proc/self/cgroup, and `root` a folder like /sys/fs/cgroup.
[[nodiscard]] std::optional<unsigned> cgroup_cpu_limit(const std::filesystem::path& membership,
                                                       const std::filesystem::path& root);

}  // namespace drover::detail
