// Preloaded into agents, it makes a node's disks look full while the file full.NODE is in the working
// directory. NODE is the variable of that name, or else Slurm's name for the node.
#include <sys/statvfs.h>
#include <unistd.h>

#include <cstdlib>
#include <string>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int statvfs(const char* /*path*/, struct statvfs* disk) noexcept {
  const char* node = ::secure_getenv("NODE");
  if (node == nullptr) node = ::secure_getenv("SLURMD_NODENAME");
  const bool is_full = node != nullptr && ::access((std::string("full.") + node).c_str(), F_OK) == 0;
  *disk = {};
  disk->f_frsize = 4096;
  disk->f_blocks = 1'000'000;
  disk->f_bavail = is_full ? 0 : disk->f_blocks;
  return 0;
}
