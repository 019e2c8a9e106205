// Spawns a command, and ends its tree in steps: TERM to its group, TERM to the rest, KILL until none is left.
#include "process/agent/process_tree.hpp"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include <csignal>
#include <cstring>

#include "process/agent/descendants.hpp"
#include "scheduler/deadline_after.hpp"

namespace drover::detail {
namespace {

using std::chrono::milliseconds;

// Lets a helper such as the gzip in `cmd > >(gzip)` finish after the command that fed it.
constexpr Duration time_to_linger = milliseconds(500);
// Most trees die with their group in this time, which saves reading all of /proc.
constexpr Duration time_for_group = milliseconds(20);
constexpr Duration time_between_kills = milliseconds(20);

Duration duration_of(timeval time) {
  return std::chrono::seconds(time.tv_sec) + std::chrono::microseconds(time.tv_usec);
}

iovec part_of_message(const char* text) {
  return {.iov_base = const_cast<char*>(text), .iov_len = std::strlen(text)};  // NOLINT(*-const-cast)
}

/// Runs in the parent's memory, so it makes system calls and nothing else.
void become_leader(ProcessTree::Streams streams, pid_t parent) {
  ::setpgid(0, 0);
  // The parent has one thread, so this fires only when the whole parent dies.
  ::prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (::getppid() != parent) ::_exit(1);
  ::dup2(streams.input, STDIN_FILENO);
  ::dup2(streams.output, STDOUT_FILENO);
  ::dup2(streams.error, STDERR_FILENO);
}

/// So does this.
[[noreturn]] void become_command(char* const* argv, ProcessTree::Streams streams, pid_t parent) {
  become_leader(streams, parent);
  sigset_t none;
  sigemptyset(&none);
  ::pthread_sigmask(SIG_SETMASK, &none, nullptr);
  ::execvp(argv[0], argv);

  const int cause = errno;
  const std::array message{part_of_message("drover: cannot run "), part_of_message(argv[0]),
                           part_of_message(": "), part_of_message(::strerrordesc_np(cause)),
                           part_of_message("\n")};
  [[maybe_unused]] const ssize_t written = ::writev(STDERR_FILENO, message.data(), message.size());
  ::_exit(cause == ENOENT ? 127 : 126);
}

}  // namespace

// posix_spawn can't ask for a parent-death signal, and makes some 130 more system calls to reset handlers
// that this process does not have.
[[gnu::noinline]] pid_t spawn_command(char* const* argv, char** environment,
                                      const ProcessTree::Streams& streams) {
  const pid_t parent = ::getpid();
  // The search for a program reads PATH from `environ`, also in execvpe.
  char** const own_environment = std::exchange(environ, environment);
  const pid_t child = ::vfork();                          // NOLINT(*vfork)
  if (child == 0) become_command(argv, streams, parent);  // NOLINT(*Vfork)
  environ = own_environment;
  return checked(child, "cannot start a process");
}

void ProcessTree::spawn(char* const* argv, char** environment, Streams streams) {
  *this = ProcessTree(grace_);
  leader_ = spawn_command(argv, environment, streams);
  alive_ = true;
}

void ProcessTree::fork(char** environment, Streams streams, int kept, const std::function<int()>& body) {
  *this = ProcessTree(grace_);
  const pid_t parent = ::getpid();
  leader_ = checked(::fork(), "cannot start a process");
  if (leader_ == 0) {
    become_leader(streams, parent);
    ::close_range(STDERR_FILENO + 1, static_cast<unsigned>(kept) - 1, 0);
    ::close_range(static_cast<unsigned>(kept) + 1, ~0U, 0);
    environ = environment;
    ::_exit(body());
  }
  // In both, so that the group is there whichever runs first.
  ::setpgid(leader_, leader_);
  alive_ = true;
}

void ProcessTree::reap(SteadyTime now) {
  int status = 0;
  rusage usage{};
  pid_t child = 0;
  while ((child = ::wait4(-1, &status, WNOHANG | __WALL, &usage)) > 0) {
    if (child == leader_ && !status_) status_ = status;
    cpu_ += duration_of(usage.ru_utime) + duration_of(usage.ru_stime);
    peak_bytes_ =
        std::max(peak_bytes_, static_cast<std::uint64_t>(usage.ru_maxrss) << 10);  // NOLINT(*-union-access)
  }
  alive_ = child == 0;
  if (alive_ && status_) end_at(now + time_to_linger);
}

std::uint32_t ending_signal_of(int status) {
  return static_cast<std::uint32_t>(WIFSIGNALED(status) ? WTERMSIG(status) : 0);
}

std::uint32_t exit_code_of(int status) {
  return WIFSIGNALED(status) ? 128 + ending_signal_of(status)
                             : static_cast<std::uint32_t>(WEXITSTATUS(status));
}

void ProcessTree::end_at(SteadyTime when) {
  if (next_step_ == Step::term_group) next_step_at_ = std::min(next_step_at_, when);
}

void ProcessTree::advance(SteadyTime now) {
  if (now < deadline()) return;
  // The group's id is certain to be ours only until its leader is reaped.
  const bool group_is_ours = !status_;
  switch (next_step_) {
    case Step::term_group:
      left_processes_ = !group_is_ours;
      if (group_is_ours) {
        ::kill(-leader_, SIGTERM);
        ::kill(-leader_, SIGCONT);
      }
      next_step_ = Step::term_others;
      next_step_at_ = group_is_ours ? now + time_for_group : now;
      break;
    case Step::term_others:
      signal_descendants(SIGTERM, {.group = left_processes_ ? 0 : leader_});
      next_step_ = Step::kill;
      next_step_at_ = deadline_after(now, grace_);
      break;
    case Step::kill:
      if (group_is_ours) ::kill(-leader_, SIGKILL);
      signal_descendants(SIGKILL);
      next_step_at_ = now + time_between_kills;
      break;
  }
}

}  // namespace drover::detail
