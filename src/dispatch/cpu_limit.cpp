#include "dispatch/cpu_limit.hpp"

#include <sched.h>

#include <drover/dispatcher.hpp>

#include <algorithm>
#include <array>
#include <fstream>
#include <string>

namespace drover {
namespace detail {
namespace {

// No limit reads as "max" in v2 and as -1 in v1.
std::optional<unsigned> limit_of_group(const std::filesystem::path& group) {
  long long quota = 0;
  long long period = 0;
  if (!(std::ifstream(group / "cpu.max") >> quota >> period)) {
    std::ifstream(group / "cpu.cfs_quota_us") >> quota;
    std::ifstream(group / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<unsigned>(std::min<long long>((quota + period - 1) / period, most_slots));
}

}  // namespace

std::optional<unsigned> cgroup_cpu_limit(const std::filesystem::path& membership,
                                         const std::filesystem::path& root) {
  std::optional<unsigned> tightest;
  std::ifstream file(membership);
  for (std::string id, controllers, path;
       std::getline(file, id, ':') && std::getline(file, controllers, ':') && std::getline(file, path);) {
    if (!controllers.empty() && ("," + controllers + ",").find(",cpu,") == std::string::npos) continue;
    for (auto group = std::filesystem::path(path).relative_path();; group = group.parent_path()) {
      const std::optional<unsigned> limit = limit_of_group(root / controllers / group);
      if (limit) tightest = std::min(*limit, tightest.value_or(*limit));
      if (group.empty()) break;
    }
  }
  return tightest;
}

}  // namespace detail

unsigned usable_cpus() {
  std::array<cpu_set_t, most_slots / CPU_SETSIZE> mask{};
  sched_getaffinity(0, sizeof mask, mask.data());
  const auto allowed = static_cast<unsigned>(std::max(CPU_COUNT_S(sizeof mask, mask.data()), 1));
  return std::min(allowed, detail::cgroup_cpu_limit("/proc/self/cgroup", "/sys/fs/cgroup").value_or(allowed));
}

}  // namespace drover
