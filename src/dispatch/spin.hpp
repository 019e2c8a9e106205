// Short waits for another thread, without the kernel.
#pragma once

#include "dispatch/platform.hpp"
#include "dispatch/tuning.hpp"

namespace drover::detail {

/// Spins until `done()`, or returns false after `limit`. The other thread may need this CPU, so it is
/// offered now and then.
template <class Done>
bool spin_until(Duration limit, Done done, Duration between_yields = tuning::spin_between_yields) {
  if (done()) return true;
  const Instant start = clock_now();
  for (Instant yielded = start;;) {
    relax();
    if (done()) return true;
    const Instant now = clock_now();
    if (now - start >= limit) return false;
    if (now - yielded >= between_yields) {
      yield_cpu();
      yielded = now;
    }
  }
}

/// Waits for a thread that holds something for a few instructions, unless it has lost its CPU.
template <class Done>
[[gnu::noinline]] void back_off_until(Done done) {
  // That thread may have a lower priority, and then only sleeping lets it on.
  while (!spin_until(tuning::search, done)) futex_wait(Futex{0}, 0, clock_now() + tuning::search);
}

/// For a few dozen instructions that seldom meet. Unlocking is one store, after which the lock may be freed.
class SpinLock {
 public:
  void lock() {
    while (locked_.exchange(true, std::memory_order_acquire)) [[unlikely]] {
        back_off_until([this] { return !locked_.load(std::memory_order_relaxed); });
      }
  }
  void unlock() { locked_.store(false, std::memory_order_release); }

 private:
  Atomic<bool> locked_{false};
};

}  // namespace drover::detail
