// The driver's end of one agent: the process that was launched to carry it, and the channel to it.
#pragma once

#include <sys/types.h>

#include <optional>

#include "process/channel.hpp"

namespace drover::detail {

class AgentLink {
 public:
  /// Starts `command` in a session of its own, where the terminal's signals and a KILL of the driver's group
  /// do not reach it. It inherits `lock`.
  AgentLink(const std::vector<std::string>& command, const Descriptor& lock, const protocol::Setup& setup);
  AgentLink(const AgentLink&) = delete;
  AgentLink& operator=(const AgentLink&) = delete;
  /// Ends the agent's input, and waits until it has ended its tasks.
  ~AgentLink();

  [[nodiscard]] Channel& channel() { return channel_; }
  /// The next frame that is not part of the handshake.
  [[nodiscard]] protocol::Frame next_frame(Instant now);
  [[nodiscard]] bool ready() const { return clock_offset_.has_value(); }
  /// A past time of the agent's on the run's clock.
  [[nodiscard]] Instant run_time(Duration agent_time, Instant now);

 private:
  AgentLink(std::pair<Descriptor, Descriptor> ends, const std::vector<std::string>& command,
            const Descriptor& lock);

  Descriptor socket_;
  Channel channel_;
  pid_t process_;
  bool greeted_ = false;
  std::optional<Duration> clock_offset_;
};

}  // namespace drover::detail
