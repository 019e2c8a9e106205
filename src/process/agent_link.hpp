// The driver's end of one agent: the process that was launched to carry it, the channel to it, and its clock.
#pragma once

#include <sys/types.h>

#include <optional>

#include "process/agent/channel.hpp"

namespace drover::detail {

/// No number is used twice.
enum class AgentId : std::uint32_t {};

struct Launch {
  std::vector<std::string> command{};
  /// Input for the command itself, which comes before the agent's.
  std::string opening{};
  /// For a local agent to inherit.
  int lock = -1;
  /// The launch has failed if the agent has not answered by then.
  Instant answer_by = Instant::max();
};

class AgentLink {
 public:
  /// A local agent inherits the driver's standard error. What a remote one's launcher writes there
  /// is kept, and the launcher is interrupted if the driver dies, which withdraws a request that still
  /// queues.
  AgentLink(AgentId id, const Launch& launch, const protocol::Setup& setup);
  AgentLink(const AgentLink&) = delete;
  AgentLink& operator=(const AgentLink&) = delete;
  /// Ends the agent's input, and waits for the process.
  ~AgentLink();

  [[nodiscard]] AgentId id() const { return id_; }
  [[nodiscard]] bool is_remote() const { return static_cast<bool>(errors_); }
  /// Until `close`.
  [[nodiscard]] Channel& channel() { return channel_; }
  [[nodiscard]] bool is_open() const { return static_cast<bool>(socket_); }
  [[nodiscard]] pollfd writing() const { return channel_.writing(); }
  /// Passes over what comes before the greeting, and takes note of Ready and of heartbeats.
  [[nodiscard]] protocol::Frame next_frame(Instant now);
  /// None until the agent has answered.
  [[nodiscard]] const std::optional<protocol::Ready>& ready() const { return ready_; }

  /// A past time of the agent's on the run's clock.
  [[nodiscard]] Instant run_time(Duration agent_time, Instant now);
  /// What the agent's clock shows at `time`, or a little less.
  [[nodiscard]] Duration agent_time(Instant time) const { return time.time_since_epoch() - clock_offset_; }

  /// Tells the agent to end its tasks and leave. Its reports can still be read.
  void end_input();
  void close();
  /// To the launcher and all that it has started on this machine.
  void signal(int number) const;
  /// Collects the process if it has exited.
  [[nodiscard]] bool has_exited();
  /// A descriptor that can be read once the process has exited.
  [[nodiscard]] int exit_event();
  /// The last lines that the launcher wrote to standard error, as one.
  [[nodiscard]] std::string last_words() const;
  /// Once it has exited, as in "exited with 255".
  [[nodiscard]] std::string ending() const;
  [[nodiscard]] bool has_succeeded() const { return status_ == 0; }

 private:
  AgentLink(AgentId id, std::pair<Descriptor, Descriptor> ends, const Launch& launch, bool is_remote);

  AgentId id_;
  Descriptor socket_;
  Descriptor errors_;
  Descriptor exit_event_;
  Channel channel_;
  pid_t process_;
  std::optional<int> status_;
  bool greeted_ = false;
  std::optional<protocol::Setup> unsent_setup_;
  std::optional<protocol::Ready> ready_;
  Duration clock_offset_{};
  Instant last_beat_{};
};

}  // namespace drover::detail
