// Takes the place of src/dispatch/platform.hpp: the model's threads, sleeps, fences and clock.
#pragma once

#include <drover/detail/atomic.hpp>

#include <mutex>
#include <optional>
#include <utility>

namespace drover::detail {

class Mutex {
 public:
  void lock(model::Site site = model::Site::here()) { model::lock(word_, site); }
  bool try_lock(model::Site site = model::Site::here()) { return model::try_lock(word_, site); }
  void unlock(model::Site site = model::Site::here()) { model::unlock(word_, site); }

 private:
  model::Word word_;
};

class Thread {
 public:
  Thread() = default;
  explicit Thread(std::function<void()> body) : id_(model::spawn(std::move(body))) {}
  void join() const { model::join(id_); }

 private:
  model::ThreadId id_ = 0;
};

using Futex = Atomic<std::uint32_t>;

/// Padding would only make states larger.
inline constexpr std::size_t cache_line = 16;

inline Instant clock_now() { return model::now(); }

inline void futex_wait(const Futex& futex, std::uint32_t expected, Instant deadline = Instant::max(),
                       model::Site site = model::Site::here()) {
  model::sleep_on(futex.word, expected, deadline, site);
}
inline void futex_wake(const Futex* futex, model::Site site = model::Site::here()) {
  model::wake_all(&futex->word, site);
}

inline void full_fence(model::Site site = model::Site::here()) { model::fence(site); }
inline bool enable_heavy_fence() { return true; }
inline void heavy_fence(model::Site site = model::Site::here()) { model::fence_all_threads(site); }

inline void yield_cpu(model::Site site = model::Site::here()) { model::yield(site); }
inline ThreadState& this_thread_state() { return model::thread_state(); }

}  // namespace drover::detail
