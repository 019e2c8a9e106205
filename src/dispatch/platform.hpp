// All that the dispatcher asks of the machine: threads, sleeping, fences, the clock and a queue.
// The model checker puts its own file in place of this one, so nothing else here may use them directly.
#pragma once

#include <drover/detail/atomic.hpp>
#include <drover/values.hpp>

#include <mutex>
#include <thread>

#include "dispatch/thread_state.hpp"

namespace drover::detail {

using Mutex = std::mutex;
using Thread = std::thread;
using Futex = Atomic<std::uint32_t>;

inline constexpr std::size_t cache_line = 64;

inline Instant clock_now() { return Instant(std::chrono::steady_clock::now().time_since_epoch()); }

/// Sleeps while `word` holds `expected`, until `deadline` at most. May return for no reason.
void futex_wait(const Futex& word, std::uint32_t expected, Instant deadline = Instant::max());
/// Wakes all who sleep on `word`. Only its address is used, so the word may be gone by now.
void futex_wake(const Futex* word);

inline void full_fence() {
#if defined(__SANITIZE_THREAD__)
  // g++ refuses stand-alone fences under ThreadSanitizer. No data is published through this one.
  Atomic<int> local{0};
  local.exchange(0);
#else
  std::atomic_thread_fence(std::memory_order_seq_cst);
#endif
}

/// False if the kernel has no `heavy_fence` for this process.
[[nodiscard]] bool enable_heavy_fence();
/// Makes every `light_fence` in the process act as a full fence towards this thread. Takes microseconds.
void heavy_fence();

/// One turn of a loop that waits for another thread.
inline void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}
inline void yield_cpu() { std::this_thread::yield(); }

inline ThreadState& this_thread_state() {
  static constinit thread_local ThreadState state;
  return state;
}

}  // namespace drover::detail
