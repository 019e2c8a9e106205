#include "interrupts.hpp"

#include <fcntl.h>
#include <sys/eventfd.h>

#include <atomic>
#include <chrono>
#include <csignal>

#include "system/posix.hpp"

namespace drover::command {
namespace {

volatile std::sig_atomic_t interrupt_event = -1;

// timeout(1), for one, signals its child and then its whole group. That is one request, not two.
bool is_second_ctrl_c() {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds time_for_echo{250};
  static constinit std::atomic<Clock::rep> first_at = 0;
  const Clock::duration now = Clock::now().time_since_epoch();
  Clock::rep first = 0;
  return !first_at.compare_exchange_strong(first, now.count()) &&
         now - Clock::duration(first) > time_for_echo;
}

void note_interrupt(int signal) {
  const int saved = errno;
  if (signal == SIGINT && is_second_ctrl_c()) {
    static_cast<void>(std::signal(SIGINT, SIG_DFL));
    static_cast<void>(std::raise(SIGINT));
  }
  ::eventfd_write(interrupt_event, 1);
  errno = saved;
}

}  // namespace

int watch_for_interrupts() {
  // Above 2, or it could pass for a standard stream that is closed.
  const detail::Descriptor event(detail::checked(::eventfd(0, EFD_CLOEXEC), "cannot watch for signals"));
  interrupt_event =
      detail::checked(::fcntl(event.get(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1), "cannot watch for signals");
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action {};
    ::sigaction(signal, nullptr, &action);
    if (signal == SIGHUP && action.sa_handler == SIG_IGN) continue;  // Under nohup.
    action.sa_handler = note_interrupt;
    action.sa_flags = SA_RESTART;
    ::sigaction(signal, &action, nullptr);
  }
  return interrupt_event;
}

}  // namespace drover::command
