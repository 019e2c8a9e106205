// Moves a channel's buffers to and from its descriptors.
#include "process/agent/channel.hpp"

#include "text/wording.hpp"

namespace drover::detail {

Channel::Channel(int input, int output) : input_(input), output_(output) {
  make_nonblocking(input);
  make_nonblocking(output);
}

void Channel::send_greeting() {
  unsent_.append(protocol::greeting).append(std::to_string(protocol::version)) += '\n';
}

void Channel::flush() {
  if (unsent_.empty()) return;
  const ssize_t written = ::write(output_, unsent_.data(), unsent_.size());
  if (written >= 0) {
    unsent_.erase(0, static_cast<std::size_t>(written));
  } else if (errno != EAGAIN && errno != EINTR) {
    unsent_.clear();
  }
}

void Channel::drain(SteadyTime deadline) {
  for (flush(); has_unsent() && steady_now() < deadline; flush()) {
    std::array watched{writing()};
    wait_for_events(watched, deadline);
  }
}

bool Channel::receive() {
  received_.erase(0, std::exchange(consumed_, 0));
  std::array<char, std::size_t{128} << 10> buffer;  // NOLINT(*-member-init): read() fills it
  const ssize_t size = ::read(input_, buffer.data(), buffer.size());
  if (size > 0) received_.append(buffer.data(), static_cast<std::size_t>(size));
  return size > 0 || (size < 0 && (errno == EAGAIN || errno == EINTR));
}

bool Channel::accept_greeting() {
  const std::size_t begin = received_.find(protocol::greeting);
  const std::size_t end = received_.find('\n', begin);
  if (end == std::string::npos) {
    if (received_.size() > congested_bytes) throw protocol::Violation("the agent did not introduce itself");
    return false;
  }
  const std::size_t version_at = begin + protocol::greeting.size();
  const std::string theirs = received_.substr(version_at, end - version_at);
  const std::string ours = std::to_string(protocol::version);
  if (theirs == ours + '\r')
    throw protocol::Violation("a terminal alters the stream; launch the agent without one, as with ssh -T");
  if (theirs != ours) {
    throw protocol::OtherVersion("the agent speaks version " + printable(theirs) +
                                 " of the protocol and this drover version " + ours +
                                 "; use one release of drover at both ends");
  }
  consumed_ = end + 1;
  return true;
}

protocol::Frame Channel::next_frame() {
  const protocol::Frame frame = protocol::first_frame(std::string_view(received_).substr(consumed_));
  consumed_ += frame.bytes.size();
  return frame;
}

}  // namespace drover::detail
