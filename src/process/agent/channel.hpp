// One end of a stream of protocol frames, buffered both ways. It never blocks, so two ends that both write
// can't deadlock; whoever fills it stops doing so while it is `congested`.
#pragma once

#include "process/agent/protocol.hpp"
#include "system/waiting.hpp"

namespace drover::detail {

class Channel {
 public:
  /// The descriptors stay the caller's, and may be the same. The caller blocks SIGPIPE.
  Channel(int input, int output);

  template <class Message>
  void send(protocol::Address address, const Message& message) {
    protocol::encode(unsent_, address, message);
  }
  void forward(const protocol::Frame& frame) { unsent_ += frame.bytes; }
  void send_text(std::string_view text) { unsent_ += text; }
  void send_greeting();
  /// Writes what the other end will take now. If that end is gone the bytes are dropped; `receive` tells.
  void flush();
  /// Waits until all is written, the other end is gone, or `deadline` comes.
  void drain(SteadyTime deadline = no_deadline);
  [[nodiscard]] bool has_unsent() const { return !unsent_.empty(); }
  [[nodiscard]] bool congested() const { return unsent_.size() >= congested_bytes; }

  /// Reads what has arrived, which ends the life of earlier frames. False at the end of input.
  bool receive();
  /// Passes over anything before the agent's greeting, such as a log-in banner. False until it has arrived.
  bool accept_greeting();
  /// Empty when no whole frame is left.
  protocol::Frame next_frame();

  [[nodiscard]] pollfd reading(bool wanted = true) const { return watch_reading(input_, wanted); }
  [[nodiscard]] pollfd writing() const { return watch_writing(output_, has_unsent()); }

 private:
  static constexpr std::size_t congested_bytes = std::size_t{128} << 10;

  int input_;
  int output_;
  std::string unsent_;
  std::string received_;
  std::size_t consumed_ = 0;
};

}  // namespace drover::detail
