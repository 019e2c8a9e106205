// The signals that the agent and its keepers act on, read from a descriptor so that they need no handler.
#pragma once

#include <sys/signalfd.h>

#include <csignal>

#include "system/waiting.hpp"

namespace drover::detail {

/// What this process was started ignoring would be ignored by all that it starts.
inline void restore_default_signals() {
  for (int signal = 1; signal < NSIG; ++signal) static_cast<void>(std::signal(signal, SIG_DFL));
}

class SignalQueue {
 public:
  SignalQueue() {
    sigset_t blocked;
    sigemptyset(&blocked);
    for (const int signal : {SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGQUIT}) sigaddset(&blocked, signal);
    descriptor_ =
        Descriptor(checked(::signalfd(-1, &blocked, SFD_NONBLOCK | SFD_CLOEXEC), "cannot watch signals"));
    sigaddset(&blocked, SIGPIPE);
    ::pthread_sigmask(SIG_BLOCK, &blocked, nullptr);
  }

  [[nodiscard]] pollfd reading() const { return watch_reading(descriptor_.get()); }

  /// Empties the queue. True if it held a request to terminate, and not just news of a child.
  [[nodiscard]] bool take_termination() const {
    std::array<signalfd_siginfo, 5> signals{};
    if (::read(descriptor_.get(), signals.data(), sizeof signals) <= 0) return false;
    return std::ranges::any_of(signals, [](const signalfd_siginfo& signal) {
      return signal.ssi_signo != 0 && signal.ssi_signo != SIGCHLD;
    });
  }

 private:
  Descriptor descriptor_;
};

}  // namespace drover::detail
