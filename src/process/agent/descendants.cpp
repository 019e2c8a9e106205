// Reads the process tree from /proc.
#include "process/agent/descendants.hpp"

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <csignal>
#include <filesystem>
#include <map>
#include <optional>
#include <sstream>
#include <vector>

#include "system/posix.hpp"

namespace drover::detail {
namespace {

struct ProcessStatus {
  pid_t id = 0;
  pid_t parent = 0;
  pid_t group = 0;
  /// With the id, this tells a process from any that has the id later.
  std::uint64_t start_tick = 0;
};

/// The folder stays that of one process even if its id is reused, and serves as a pidfd.
Descriptor open_process(pid_t id) {
  return Descriptor(::open(("/proc/" + std::to_string(id)).c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

std::optional<ProcessStatus> read_status(const Descriptor& process, pid_t id) {
  const Descriptor file(::openat(process.get(), "stat", O_RDONLY | O_CLOEXEC));
  std::array<char, 1024> buffer{};
  if (::read(file.get(), buffer.data(), buffer.size() - 1) <= 0) return std::nullopt;
  // The fields follow the program's name, which is in parentheses and may hold any character.
  const std::string_view line(buffer.data());
  std::istringstream fields{std::string(line.substr(line.rfind(')') + 1))};
  ProcessStatus status{.id = id};
  std::string unused;
  fields >> unused >> status.parent >> status.group;
  constexpr int fields_before_start = 16;
  for (int field = 0; field < fields_before_start; ++field) fields >> unused;
  fields >> status.start_tick;
  return fields ? std::optional(status) : std::nullopt;
}

std::multimap<pid_t, ProcessStatus> processes_by_parent() {
  std::multimap<pid_t, ProcessStatus> processes;
  for (const auto& entry : std::filesystem::directory_iterator("/proc")) {
    const std::string name = entry.path().filename();
    pid_t id = 0;
    if (std::from_chars(name.data(), name.data() + name.size(), id).ec != std::errc{}) continue;
    if (const auto status = read_status(open_process(id), id)) processes.emplace(status->parent, *status);
  }
  return processes;
}

bool signal_same_process(const ProcessStatus& seen, int signal) {
  const Descriptor process = open_process(seen.id);
  const auto status = read_status(process, seen.id);
  if (!status || status->start_tick != seen.start_tick) return false;
  const auto send = [&](int number) {
    return ::syscall(SYS_pidfd_send_signal, process.get(), number, nullptr, 0);
  };
  if (send(signal) != 0) return false;
  send(SIGCONT);
  return true;
}

}  // namespace

void become_subreaper() { checked(::prctl(PR_SET_CHILD_SUBREAPER, 1), "cannot adopt orphaned processes"); }

std::size_t signal_descendants(int signal, Spared spared) {
  auto processes = processes_by_parent();
  std::size_t found = 0;
  std::vector<pid_t> parents{::getpid()};
  while (!parents.empty()) {
    const pid_t parent = parents.back();
    parents.pop_back();
    while (const auto node = processes.extract(parent)) {
      const ProcessStatus& child = node.mapped();
      if (std::ranges::count(spared.children, child.id) != 0) continue;
      parents.push_back(child.id);
      if ((spared.group != 0 && child.group == spared.group) || signal_same_process(child, signal)) ++found;
    }
  }
  return found;
}

}  // namespace drover::detail
