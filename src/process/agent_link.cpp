// Launches an agent as a child process, shakes hands with it, and follows its clock.
#include "process/agent_link.hpp"

#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <csignal>
#include <deque>
#include <sstream>

#include "system/subprocess.hpp"
#include "text/wording.hpp"

namespace drover::detail {
namespace {

// Two clocks part by less than this share of the time that passes.
constexpr Duration::rep inverse_of_drift = 1000;
constexpr std::size_t most_bytes_of_last_words = 1024;
constexpr std::size_t most_lines_of_last_words = 3;

}  // namespace

AgentLink::AgentLink(AgentId id, const Launch& launch, const protocol::Setup& setup)
    : AgentLink(id, connected_sockets("cannot start an agent"), launch, setup.is_remote()) {
  if (launch.opening.empty()) {
    channel_.send({}, setup);
  } else {
    // A shell reads ahead, and would take the set-up with its own line.
    channel_.send_text(launch.opening);
    unsent_setup_ = setup;
  }
  channel_.flush();
}

AgentLink::AgentLink(AgentId id, std::pair<Descriptor, Descriptor> ends, const Launch& launch, bool is_remote)
    : id_(id),
      socket_(std::move(ends.first)),
      errors_(is_remote ? memory_file("launcher") : Descriptor()),
      channel_(socket_.get(), socket_.get()),
      // INT, because an srun whose step runs passes over one, and leaves it to the agent to end the tasks in
      // order.
      process_(start_in_own_session(launch.command, {.stream = ends.second.get(),
                                                     .errors = errors_.get(),
                                                     .lock = launch.lock,
                                                     .parting_signal = is_remote ? SIGINT : 0})) {}

AgentLink::~AgentLink() {
  close();
  if (!status_) static_cast<void>(TEMP_FAILURE_RETRY(::waitpid(process_, nullptr, 0)));
}

protocol::Frame AgentLink::next_frame(Instant now) {
  greeted_ = greeted_ || channel_.accept_greeting();
  if (!greeted_) return {};
  if (unsent_setup_) {
    channel_.send({}, *unsent_setup_);
    unsent_setup_.reset();
    channel_.flush();
  }
  const protocol::Frame frame = channel_.next_frame();
  if (!frame) return frame;
  if (frame.kind == protocol::Kind::ready) {
    if (ready_) frame.refuse();
    ready_ = frame.as<protocol::Ready>();
    clock_offset_ = now.time_since_epoch() - ready_->clock;
    last_beat_ = now;
  } else if (!ready_ && frame.kind != protocol::Kind::unusable) {
    frame.refuse();
  } else if (frame.kind == protocol::Kind::heartbeat) {
    clock_offset_ += (now - std::exchange(last_beat_, now)) / inverse_of_drift;
    static_cast<void>(run_time(frame.as<protocol::Heartbeat>().clock, now));
  }
  return frame;
}

Instant AgentLink::run_time(Duration agent_time, Instant now) {
  // Every message took some time to come, so the smallest difference seen is the nearest to the truth.
  clock_offset_ = std::min(clock_offset_, now.time_since_epoch() - agent_time);
  return Instant(agent_time + clock_offset_);
}

void AgentLink::end_input() { ::shutdown(socket_.get(), SHUT_WR); }

void AgentLink::close() {
  // Unlike close, this also tells the agent if the host has forked and a copy of the socket lives on.
  if (socket_) ::shutdown(socket_.get(), SHUT_RDWR);
  socket_.close();
}

void AgentLink::signal(int number) const {
  if (status_) return;
  ::kill(-process_, number);
  ::kill(-process_, SIGCONT);
}

bool AgentLink::has_exited() {
  // The wait fails if the host has had the process collected already.
  if (int status = 0; !status_ && ::waitpid(process_, &status, WNOHANG) != 0) status_ = status;
  return status_.has_value();
}

int AgentLink::exit_event() {
  if (!exit_event_) {
    exit_event_ = Descriptor(
        static_cast<int>(checked(::syscall(SYS_pidfd_open, process_, 0), "cannot watch an agent")));
  }
  return exit_event_.get();
}

std::string AgentLink::last_words() const {
  struct stat file {};
  if (::fstat(errors_.get(), &file) != 0) return "";
  std::string tail(std::min(static_cast<std::size_t>(file.st_size), most_bytes_of_last_words), '\0');
  if (::pread(errors_.get(), tail.data(), tail.size(), file.st_size - std::ssize(tail)) < 0) return "";
  std::erase(tail, '\r');
  std::deque<std::string> lines;
  std::istringstream stream(tail);
  for (std::string line; std::getline(stream, line);) {
    if (!line.empty()) lines.push_back(printable(line));
    if (lines.size() > most_lines_of_last_words) lines.pop_front();
  }
  std::string words;
  for (const std::string& line : lines) words += (words.empty() ? "" : "; ") + line;
  return words;
}

std::string AgentLink::ending() const {
  const int status = status_.value_or(0);
  return WIFSIGNALED(status) ? "was killed by signal " + std::to_string(WTERMSIG(status))
                             : "exited with " + std::to_string(WEXITSTATUS(status));
}

}  // namespace drover::detail
