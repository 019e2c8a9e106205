#include "dispatch/timers.hpp"

namespace drover::detail {

Timers::Key Timers::at(Instant deadline, std::function<void()> action) {
  std::unique_lock lock(mutex_);
  const Key key{deadline, ++count_};
  if (stopped_) return key;
  const auto added = due_.emplace(key, std::move(action)).first;
  if (added != due_.begin()) return key;
  changed_.store(1);
  lock.unlock();
  futex_wake(&changed_);
  return key;
}

void Timers::cancel(Key key) {
  decltype(due_)::node_type timer;
  const std::scoped_lock lock(mutex_);
  if (!stopped_) timer = due_.extract(key);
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
    const Instant deadline = due_.empty() ? Instant::max() : due_.begin()->first.first;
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
