// Launches an agent as a child process, and shakes hands with it.
#include "process/agent_link.hpp"

#include <spawn.h>
#include <sys/wait.h>

#include <csignal>

namespace drover::detail {
namespace {

constexpr std::string_view launch_failure = "cannot start the agent";

pid_t launch(std::vector<std::string> command, const Descriptor& stream, const Descriptor& lock) {
  std::vector<char*> argv;
  for (std::string& word : command) argv.push_back(word.data());
  argv.push_back(nullptr);
  const Descriptor passed_lock(
      checked(::fcntl(lock.get(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1), launch_failure));

  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_adddup2(&actions, stream.get(), STDIN_FILENO);
  ::posix_spawn_file_actions_adddup2(&actions, stream.get(), STDOUT_FILENO);
  ::posix_spawn_file_actions_adddup2(&actions, passed_lock.get(), passed_lock.get());
  posix_spawnattr_t attributes;
  ::posix_spawnattr_init(&attributes);
  sigset_t none;
  sigemptyset(&none);
  ::posix_spawnattr_setsigmask(&attributes, &none);
  ::posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK);

  pid_t process = 0;
  const int cause = ::posix_spawnp(&process, argv.front(), &actions, &attributes, argv.data(), environ);
  ::posix_spawnattr_destroy(&attributes);
  ::posix_spawn_file_actions_destroy(&actions);
  if (cause == 0) return process;
  throw std::system_error(cause, std::generic_category(),
                          std::string(launch_failure) + " " + command.front());
}

}  // namespace

AgentLink::AgentLink(const std::vector<std::string>& command, const Descriptor& lock,
                     const protocol::Setup& setup)
    : AgentLink(connected_sockets(launch_failure), command, lock) {
  channel_.send({}, setup);
  channel_.flush();
}

AgentLink::AgentLink(std::pair<Descriptor, Descriptor> ends, const std::vector<std::string>& command,
                     const Descriptor& lock)
    : socket_(std::move(ends.first)),
      channel_(socket_.get(), socket_.get()),
      process_(launch(command, ends.second, lock)) {}

AgentLink::~AgentLink() {
  // Unlike close, this also tells the agent if the host has forked and a copy of the socket lives on.
  ::shutdown(socket_.get(), SHUT_RDWR);
  static_cast<void>(TEMP_FAILURE_RETRY(::waitpid(process_, nullptr, 0)));
}

protocol::Frame AgentLink::next_frame(Instant now) {
  greeted_ = greeted_ || channel_.accept_greeting();
  if (!greeted_) return {};
  const protocol::Frame frame = channel_.next_frame();
  if (!frame || ready() || frame.kind == protocol::Kind::fault) return frame;
  if (frame.kind != protocol::Kind::ready) frame.refuse();
  clock_offset_ = now.time_since_epoch() - frame.as<protocol::Ready>().clock;
  return channel_.next_frame();
}

Instant AgentLink::run_time(Duration agent_time, Instant now) {
  // Every message took some time to come, so the smallest difference seen is the nearest to the truth.
  clock_offset_ = std::min(*clock_offset_, now.time_since_epoch() - agent_time);
  return Instant(agent_time + *clock_offset_);
}

}  // namespace drover::detail
