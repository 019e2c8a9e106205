// Reads a node's size from Slurm's variables or from the system, and looks at its disks.
#include "process/agent/node_survey.hpp"

#include <drover/dispatcher.hpp>

#include <sys/statvfs.h>

#include <algorithm>
#include <array>
#include <climits>
#include <filesystem>

#include "process/agent/slurm_queries.hpp"
#include "system/environment.hpp"
#include "system/posix.hpp"

namespace drover::detail {
namespace {

// A write fails a little before the last block is gone.
constexpr std::uint64_t least_free_bytes = std::uint64_t{256} << 10;

bool is_full(const std::filesystem::path& folder) {
  struct statvfs disk {};
  // A file system that does not count its blocks or files reports 0 of them.
  if (::statvfs(folder.c_str(), &disk) != 0 || (disk.f_flag & ST_RDONLY) != 0) return false;
  return (disk.f_blocks != 0 && disk.f_bavail * disk.f_frsize < least_free_bytes) ||
         (disk.f_files != 0 && disk.f_favail == 0);
}

std::uint32_t visible_gpu_count() {
  const std::string_view ids = environment_value("CUDA_VISIBLE_DEVICES");
  if (ids.empty() || ids == "-1" || ids == "NoDevFiles") return 0;
  return static_cast<std::uint32_t>(std::ranges::count(ids, ',') + 1);
}

}  // namespace

protocol::Machine survey_machine(const Topology& topology) {
  std::array<char, HOST_NAME_MAX + 1> host{};
  checked(::gethostname(host.data(), host.size()), "cannot read the host's name");
  protocol::Machine machine{.host = host.data(),
                            .cores = usable_cpus(),
                            .sockets = std::max(topology.sockets, 1U),
                            .memory_bytes = physical_memory(),
                            .gpus = visible_gpu_count()};
  apply_slurm_grant(machine);
  return machine;
}

std::string full_disk() {
  std::error_code ignored;
  for (const auto& folder :
       {std::filesystem::current_path(ignored), std::filesystem::temp_directory_path(ignored)}) {
    if (is_full(folder)) return "the disk of " + folder.string() + " is full";
  }
  return "";
}

std::uint64_t physical_memory() {
  return static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE));
}

}  // namespace drover::detail
