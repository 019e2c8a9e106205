#include "dispatch/timers.hpp"

namespace drover::detail {

void Timers::at(Instant deadline, std::function<void()> action) {
  {
    const std::scoped_lock lock(mutex_);
    if (stopped_) return;
    const auto added = due_.emplace(deadline, std::move(action));
    if (added != due_.begin()) return;
    changed_.store(1);
  }
  futex_wake(&changed_);
}

void Timers::stop() {
  {
    const std::scoped_lock lock(mutex_);
    if (stopped_) return;
    stopped_ = true;
    changed_.store(1);
  }
  futex_wake(&changed_);
  thread_.join();
  due_.clear();
}

void Timers::run() {
  for (;;) {
    std::unique_lock lock(mutex_);
    if (stopped_) return;
    const Instant deadline = due_.empty() ? Instant::max() : due_.begin()->first;
    if (deadline <= clock_now()) {
      const auto timer = due_.extract(due_.begin());
      lock.unlock();
      timer.mapped()();
    } else {
      changed_.store(0);
      lock.unlock();
      futex_wait(changed_, 0, deadline);
    }
  }
}

}  // namespace drover::detail
