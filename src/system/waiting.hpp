// What the event loops of the driver, the agent and the slot keepers share: the clock, and ways to wait.
#pragma once

#include <drover/values.hpp>

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <span>

#include "system/posix.hpp"

namespace drover::detail {

using SteadyTime = std::chrono::steady_clock::time_point;
inline constexpr SteadyTime no_deadline = SteadyTime::max();

inline SteadyTime steady_now() { return std::chrono::steady_clock::now(); }

/// Sleeps until one of `watched` has an event, a signal is handled, or `deadline` comes.
inline void wait_for_events(std::span<pollfd> watched, SteadyTime deadline) {
  timespec limit{};
  if (deadline != no_deadline) {
    const auto now = steady_now();
    const Duration left = std::max(deadline, now) - now;
    limit = {.tv_sec = left / std::chrono::seconds(1), .tv_nsec = (left % std::chrono::seconds(1)).count()};
  }
  if (::ppoll(watched.data(), watched.size(), deadline == no_deadline ? nullptr : &limit, nullptr) < 0 &&
      errno != EINTR) {
    throw_errno("cannot wait for events");
  }
}

inline pollfd watch_reading(int descriptor, bool wanted = true) {
  return {.fd = wanted ? descriptor : -1, .events = POLLIN, .revents = 0};
}
inline pollfd watch_writing(int descriptor, bool wanted) {
  return {.fd = wanted ? descriptor : -1, .events = POLLOUT, .revents = 0};
}

inline void make_nonblocking(int descriptor) {
  checked(::fcntl(descriptor, F_SETFL, O_NONBLOCK), "cannot make a descriptor non-blocking");
}

inline std::pair<Descriptor, Descriptor> connected_sockets(std::string_view failure) {
  std::array<int, 2> ends{};
  checked(::socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()), failure);
  return {Descriptor(ends[0]), Descriptor(ends[1])};
}

}  // namespace drover::detail
