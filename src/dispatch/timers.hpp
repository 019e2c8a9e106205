// One thread that calls functions at their deadlines, and otherwise sleeps.
#pragma once

#include <functional>
#include <map>

#include "dispatch/platform.hpp"

namespace drover::detail {

class Timers {
 public:
  using Key = std::pair<Instant, std::uint64_t>;

  Timers() = default;
  Timers(const Timers&) = delete;
  Timers& operator=(const Timers&) = delete;
  ~Timers() { stop(); }

  /// `action` must be brief. It is called, and destroyed, under no lock.
  Key at(Instant deadline, std::function<void()> action);
  /// Does nothing if it is too late for that.
  void cancel(Key key);
  /// Drops what is not yet due, and ends the thread.
  void stop();

 private:
  void run();

  Mutex mutex_;
  std::map<Key, std::function<void()>> due_;
  std::uint64_t count_ = 0;
  bool stopped_ = false;
  Futex changed_{0};  // set under the mutex by others; cleared under it by the thread
  Thread thread_{[this] { run(); }};
};

}  // namespace drover::detail
