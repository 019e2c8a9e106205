// Starts a program with vfork, since posix_spawn can't ask for a signal at the parent's death.
#include "system/subprocess.hpp"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <csignal>

#include "system/waiting.hpp"

namespace drover::detail {
namespace {

/// Runs in the parent's memory, so it makes system calls and nothing else.
[[noreturn]] void become_program(char* const* argv, const Inheritance& inheritance, pid_t parent,
                                 volatile int& cause) {
  ::setsid();
  // The host's handlers must not run here, and what it ignores must not be ignored there.
  const struct sigaction by_default {};
  for (int signal = 1; signal < NSIG; ++signal) ::sigaction(signal, &by_default, nullptr);
  ::prctl(PR_SET_PDEATHSIG, inheritance.parting_signal);
  if (::getppid() != parent) ::_exit(1);
  // Copies first, since any of the three may have the number of a standard stream that the host had closed.
  const int stream = ::fcntl(inheritance.stream, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  const int errors = ::fcntl(inheritance.errors, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
  const bool has_lock = inheritance.lock < 0 || ::fcntl(inheritance.lock, F_DUPFD, STDERR_FILENO + 1) >= 0;
  if (stream >= 0 && has_lock) {
    ::dup2(stream, STDIN_FILENO);
    ::dup2(stream, STDOUT_FILENO);
    if (errors >= 0) ::dup2(errors, STDERR_FILENO);
    sigset_t none;
    sigemptyset(&none);
    ::pthread_sigmask(SIG_SETMASK, &none, nullptr);
    ::execvp(argv[0], argv);
    cause = errno;
  } else {
    cause = EMFILE;
  }
  ::_exit(1);
}

[[gnu::noinline]] pid_t fork_program(char* const* argv, const Inheritance& inheritance, volatile int& cause) {
  const pid_t parent = ::getpid();
  const pid_t child = ::vfork();                                     // NOLINT(*vfork)
  if (child == 0) become_program(argv, inheritance, parent, cause);  // NOLINT(*Vfork)
  if (child < 0) cause = errno;
  return child;
}

}  // namespace

std::vector<char*> pointers_to(std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (std::string& text : texts) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

pid_t start_in_own_session(std::vector<std::string> command, const Inheritance& inheritance) {
  std::vector<char*> argv = pointers_to(command);

  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &before);
  volatile int cause = 0;
  const pid_t child = fork_program(argv.data(), inheritance, cause);
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (cause == 0) return child;
  if (child > 0) ::waitpid(child, nullptr, 0);
  throw std::system_error(cause, std::generic_category(), "cannot start " + command.front());
}

std::optional<std::string> output_of(const std::vector<std::string>& command) {
  auto [near, far] = connected_sockets("cannot start " + command.front());
  const Descriptor errors = memory_file("errors");
  pid_t child = 0;
  try {
    child = start_in_own_session(command, {.stream = far.get(), .errors = errors.get()});
  } catch (const std::system_error&) {
    return std::nullopt;
  }
  far.close();
  std::string output;
  std::array<char, 4096> buffer{};
  for (ssize_t size = 0; (size = TEMP_FAILURE_RETRY(::read(near.get(), buffer.data(), buffer.size()))) > 0;)
    output.append(buffer.data(), static_cast<std::size_t>(size));
  int status = -1;
  static_cast<void>(TEMP_FAILURE_RETRY(::waitpid(child, &status, 0)));
  return status == 0 ? std::optional(output) : std::nullopt;
}

Descriptor memory_file(const char* purpose) {
  return Descriptor(checked(::memfd_create(purpose, MFD_CLOEXEC), "cannot make a file in memory"));
}

}  // namespace drover::detail
