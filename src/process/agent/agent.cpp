// The node agent: it starts a keeper for each slot in use, and passes frames between the keepers and the
// driver.
//
// Each of the three cleans up after the others. If the driver dies, the agent's input ends and it dismisses
// the keepers. If the agent dies, the keepers' input ends. If a keeper dies, its orphans come to the agent.
// Keepers hold the agent's output open, so the driver sees its end only when no task is left on the node.
// Over a network that proves nothing, so a remote agent says when its tasks are gone, and holds a Permit.
#include <drover/run.hpp>

#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <map>
#include <thread>

#include "process/agent/channel.hpp"
#include "process/agent/descendants.hpp"
#include "process/agent/node_survey.hpp"
#include "process/agent/remote_shell.hpp"
#include "process/agent/slot_keeper.hpp"
#include "scheduler/deadline_after.hpp"
#include "system/subprocess.hpp"

namespace drover::detail {
namespace {

class Agent {
 public:
  Agent() {
    // Tasks start with every signal at its default, and with no descriptor but their three streams.
    restore_default_signals();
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
      driver_.send({}, protocol::Unusable{.text = error.what()});
      sound = false;
    }
    driver_.flush();
    dismiss_keepers();
    if (permit_) driver_.send({}, protocol::Vacated{});
    driver_.drain(permit_ ? deadline_after(steady_now(), setup_.patience) : no_deadline);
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
    wait_for_events(watched_, permit_ ? std::min(beat_at_, permit_->until()) : no_deadline);

    // These come first, so that the driver gives the node nothing new when it hears of a keeper's end.
    if (watched_[0].revents != 0 && signals_.take_termination()) leave("its agent was told to end");
    if (permit_) keep_in_touch();
    auto watch = watched_.begin() + own_watches;
    for (auto keeper = keepers_.begin(); keeper != keepers_.end(); ++watch) {
      const bool readable = (watch->revents & ~POLLOUT) != 0;
      keeper = !readable || read_keeper(keeper->second) ? std::next(keeper) : bury(keeper);
    }
    if (watched_[1].revents != 0 && !dismissed_) read_driver();
  }

  void leave(std::string cause) {
    if (!std::exchange(dismissed_, true)) driver_.send({}, protocol::Leaving{.text = std::move(cause)});
  }

  void keep_in_touch() {
    const SteadyTime now = steady_now();
    if (now >= permit_->until()) return leave("it lost touch with the driver");
    if (now < beat_at_) return;
    beat_at_ = now + setup_.heartbeat();
    if (!driver_.congested()) driver_.send({}, protocol::Heartbeat{.clock = now.time_since_epoch()});
    if (std::string cause = full_disk(); !cause.empty())
      driver_.send({}, protocol::Unusable{.text = std::move(cause)});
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
      } else if (frame.kind == protocol::Kind::permit && permit_) {
        permit_->extend(SteadyTime(frame.as<protocol::Permit>().until));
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
    setup_ = setup;
    is_set_up_ = true;
    if (setup.pins) topology_ = read_topology();
    protocol::Ready ready;
    if (::chdir(setup.directory.c_str()) != 0)
      ready.problem =
          "cannot run tasks in " + setup.directory + ": " + std::generic_category().message(errno);
    ::setenv("PWD", setup.directory.c_str(), 1);  // NOLINT(concurrency-mt-unsafe): the agent has one thread
    if (setup.is_remote()) set_up_remote(ready);
    ready.clock = steady_now().time_since_epoch();
    driver_.send({}, ready);
  }

  void set_up_remote(protocol::Ready& ready) {
    if (ready.problem.empty()) ready.problem = full_disk();
    ready.machine = survey_machine(topology_);
    // Opened again for reading, since a file that is open for writing can't be run.
    const Descriptor script = memory_file("remote-shell");
    write_all(script.get(), remote_shell_script(), "cannot write a script");
    remote_shell_ = Descriptor(
        checked(::open(path_of(script).c_str(), O_RDONLY | O_CLOEXEC), "cannot open a script in /proc"));
    ready.remote_shell = path_of(remote_shell_);
    // The driver counts from when it hears this, which is later.
    permit_.emplace(deadline_after(steady_now(), setup_.patience));
    beat_at_ = steady_now() + setup_.heartbeat();
  }

  static std::string path_of(const Descriptor& file) {
    return fmt::format("/proc/{}/fd/{}", ::getpid(), file.get());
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
    keep_slot({.slot = slot,
               .socket = socket,
               .grace = setup_.grace,
               .topology = &topology_,
               .signals = &signals_,
               .permit = permit_ ? &*permit_ : nullptr});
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
    const SteadyTime kill_at = deadline_after(steady_now(), setup_.grace);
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
  protocol::Setup setup_;
  // Of a remote agent.
  std::optional<Permit> permit_;
  SteadyTime beat_at_{};
  Descriptor remote_shell_;
  Topology topology_;
  Keepers keepers_;
  std::vector<pollfd> watched_;
  bool is_set_up_ = false;
  bool finishing_ = false;
  bool dismissed_ = false;
};

}  // namespace
}  // namespace drover::detail

int drover::serve_as_agent() {
  if (const std::optional<int> status = detail::serve_remote_shell()) return *status;
  return detail::Agent().serve() ? 0 : 1;
}
