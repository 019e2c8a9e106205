// The node agent: it starts a keeper for each slot in use, and passes frames between the keepers and the
// driver.
//
// Each of the three cleans up after the others. If the driver dies, the agent's input ends and it dismisses
// the keepers. If the agent dies, the keepers' input ends. If a keeper dies, its orphans come to the agent.
// Keepers hold the agent's output open, so the driver sees its end only when no task is left on the node.
#include <drover/run.hpp>

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <map>
#include <thread>

#include "process/channel.hpp"
#include "process/descendants.hpp"
#include "process/slot_keeper.hpp"
#include "scheduler/job_rules.hpp"

namespace drover::detail {
namespace {

class Agent {
 public:
  Agent() {
    // Tasks start with every signal at its default, and with no descriptor but their three streams.
    for (int signal = 1; signal < NSIG; ++signal) static_cast<void>(std::signal(signal, SIG_DFL));
    ::close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC);
    become_subreaper();
    // The agent needs a descriptor for each slot. Tasks get the limit that it was given.
    checked(::getrlimit(RLIMIT_NOFILE, &task_file_limit_), "cannot read the limit on open files");
    const rlimit raised{.rlim_cur = task_file_limit_.rlim_max, .rlim_max = task_file_limit_.rlim_max};
    ::setrlimit(RLIMIT_NOFILE, &raised);
  }

  bool serve() {
    driver_.send_greeting();
    bool sound = true;
    try {
      while (!dismissed_ && !(finishing_ && keepers_.empty())) relay();
    } catch (const std::exception& error) {
      driver_.send({}, protocol::Fault{.text = error.what()});
      sound = false;
    }
    dismiss_keepers();
    driver_.drain();
    return sound;
  }

 private:
  struct Keeper {
    pid_t process;
    Descriptor socket;
    Channel channel;
    protocol::Address address;
  };

  void relay() {
    driver_.flush();
    watched_ = {signals_.reading(), driver_.reading(), driver_.writing()};
    constexpr std::size_t own_watches = 3;
    for (auto& [slot, keeper] : keepers_) {
      keeper.channel.flush();
      pollfd watch = keeper.channel.reading(!driver_.congested() || keeper.channel.has_unsent());
      watch.events = static_cast<short>((driver_.congested() ? 0 : POLLIN) |
                                        (keeper.channel.has_unsent() ? POLLOUT : 0));
      watched_.push_back(watch);
    }
    wait_for_events(watched_, no_deadline);

    auto watch = watched_.begin() + own_watches;
    for (auto keeper = keepers_.begin(); keeper != keepers_.end(); ++watch) {
      const bool readable = (watch->revents & ~POLLOUT) != 0;
      keeper = !readable || read_keeper(keeper->second) ? std::next(keeper) : bury(keeper);
    }
    if (watched_[0].revents != 0 && signals_.take_termination()) dismissed_ = true;
    if (watched_[1].revents != 0) read_driver();
  }

  bool read_keeper(Keeper& keeper) {
    const bool open = keeper.channel.receive();
    while (const protocol::Frame frame = keeper.channel.next_frame()) driver_.forward(frame);
    return open;
  }

  void read_driver() {
    if (!driver_.receive()) dismissed_ = true;
    while (const protocol::Frame frame = driver_.next_frame()) {
      if (is_set_up_ == (frame.kind == protocol::Kind::setup)) frame.refuse();
      if (frame.kind == protocol::Kind::setup) {
        set_up(frame.as<protocol::Setup>());
      } else if (frame.kind == protocol::Kind::finish) {
        finishing_ = true;
        for (auto& [slot, keeper] : keepers_) keeper.channel.forward(frame);
      } else {
        route(frame);
      }
    }
  }

  void route(const protocol::Frame& frame) {
    auto found = keepers_.find(frame.address.slot);
    if (frame.kind == protocol::Kind::start) {
      if (found == keepers_.end()) found = start_keeper(frame.address.slot);
      found->second.address = frame.address;
    }
    if (found != keepers_.end() && found->second.address.lease == frame.address.lease) {
      found->second.channel.forward(frame);
    }
  }

  void set_up(const protocol::Setup& setup) {
    if (setup.driver_version != protocol::version)
      throw protocol::Violation("the driver has another version");
    checked(::chdir(setup.directory.c_str()), "cannot run tasks in " + setup.directory);
    ::setenv("PWD", setup.directory.c_str(), 1);  // NOLINT(concurrency-mt-unsafe): the agent has one thread
    grace_ = setup.grace;
    if (setup.pins) topology_ = read_topology();
    is_set_up_ = true;
    driver_.send({}, protocol::Ready{.clock = steady_now().time_since_epoch()});
  }

  using Keepers = std::map<std::uint32_t, Keeper>;

  Keepers::iterator start_keeper(std::uint32_t slot) {
    const std::string failure = "cannot open slot " + std::to_string(slot + 1);
    auto [near, far] = connected_sockets(failure);
    const pid_t process = checked(::fork(), failure);
    if (process == 0) {
      near.close();
      become_keeper(slot, far.get());
    }
    const Channel channel(near.get(), near.get());
    return keepers_.emplace(slot, Keeper{process, std::move(near), channel, {}}).first;
  }

  [[noreturn]] void become_keeper(std::uint32_t slot, int socket) noexcept {
    for (auto& [other_slot, other] : keepers_) other.socket.close();
    // With a group and a name of its own, it outlives a KILL that is aimed at the agent's, and cleans up.
    ::setpgid(0, 0);
    ::prctl(PR_SET_NAME, "slot-keeper");
    ::setrlimit(RLIMIT_NOFILE, &task_file_limit_);
    keep_slot(
        {.slot = slot, .socket = socket, .grace = grace_, .topology = &topology_, .signals = &signals_});
    ::_exit(0);
  }

  Keepers::iterator bury(Keepers::iterator keeper) {
    const protocol::Address address = keeper->second.address;
    const bool orderly = exited_in_order(keeper->second);
    const auto next = keepers_.erase(keeper);
    if (!orderly) end_orphans();
    if (!finishing_) driver_.send(address, protocol::Lost{});
    return next;
  }

  static bool exited_in_order(const Keeper& keeper) {
    int status = 0;
    // If it has been reaped already, that was among orphans.
    return ::waitpid(keeper.process, &status, 0) > 0 && status == 0;
  }

  void dismiss_keepers() {
    for (auto& [slot, keeper] : keepers_) keeper.socket.close();
    bool orderly = true;
    for (const auto& [slot, keeper] : keepers_) orderly = exited_in_order(keeper) && orderly;
    keepers_.clear();
    if (!orderly) end_orphans();
  }

  /// Ends what dead keepers have left. It holds up the other slots' reports, but not their tasks or timeouts.
  void end_orphans() const {
    std::vector<pid_t> living;
    for (const auto& [slot, keeper] : keepers_) living.push_back(keeper.process);
    const SteadyTime kill_at = deadline_after(steady_now(), grace_);
    for (int signal = SIGTERM; signal_descendants(signal, {.children = living}) != 0;) {
      std::this_thread::sleep_for(std::chrono::milliseconds(10));
      for (pid_t child = 0; (child = ::waitpid(-1, nullptr, WNOHANG | __WALL)) > 0;)
        std::erase(living, child);
      signal = steady_now() < kill_at ? 0 : SIGKILL;
    }
  }

  SignalQueue signals_;
  Channel driver_{STDIN_FILENO, STDOUT_FILENO};
  rlimit task_file_limit_{};
  Duration grace_{};
  Topology topology_;
  Keepers keepers_;
  std::vector<pollfd> watched_;
  bool is_set_up_ = false;
  bool finishing_ = false;
  bool dismissed_ = false;
};

}  // namespace
}  // namespace drover::detail

int drover::serve_as_agent() { return detail::Agent().serve() ? 0 : 1; }
