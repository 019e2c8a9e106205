// Back-pressure: counts queued work against `max_queued`, and makes submitters wait for room.
#pragma once

#include <drover/job.hpp>

#include "dispatch/platform.hpp"

namespace drover::detail {

class Backlog {
 public:
  /// Room for one piece of work, given up again unless that work is accepted.
  class Place {
   public:
    /// A wait also ends, past the bound, once `is_awaited()`: the queued work can't go on without this.
    template <class IsAwaited>
    Place(Backlog& backlog, WhenFull when_full, IsAwaited is_awaited)
        : backlog_(backlog),
          granted_(!backlog.bounded() || backlog.try_enter() ||
                   backlog.enter_when_full(when_full, is_awaited)),
          held_(granted_ && backlog.bounded()) {}
    Place(Backlog& backlog, WhenFull when_full) : Place(backlog, when_full, [] { return false; }) {}
    Place(const Place&) = delete;
    Place& operator=(const Place&) = delete;
    ~Place() {
      if (held_) backlog_.leave(1);
    }
    explicit operator bool() const { return granted_; }
    void keep() { held_ = false; }

   private:
    Backlog& backlog_;
    bool granted_;
    bool held_;
  };

  /// Is given the wait for room, to call when it has made ready for this thread to sleep.
  using Sleeper = std::function<void(const std::function<void()>&)>;

  explicit Backlog(
      std::uint64_t limit, Sleeper sleeper = [](const auto& wait) { wait(); })
      : limit_(limit), sleeper_(std::move(sleeper)) {}

  /// Without a bound nothing is counted, and `leave` must not be called.
  [[nodiscard]] bool bounded() const { return limit_ != unlimited; }

  void leave(std::uint64_t count) {
    if (count == 0) return;
    queued_.fetch_sub(count);
    wake_sleepers();
  }
  void wake_sleepers() {
    std::uint32_t round = round_.load();
    if ((round & 1) != 0 && round_.compare_exchange_strong(round, round + 1)) futex_wake(&round_);
  }

 private:
  [[nodiscard]] bool enter_when_full(WhenFull when_full, const std::function<bool()>& is_awaited) {
    if (when_full == WhenFull::refuse) return false;
    if (const ThreadState& thread = this_thread_state();
        thread.runner != nullptr || thread.ending != nullptr) {
      // Room may only come when this very task ends, so it goes past the bound rather than wait.
      queued_.fetch_add(1);
      return true;
    }
    sleeper_([&] { wait_and_enter(is_awaited); });
    return true;
  }

  void wait_and_enter(const std::function<bool()>& is_awaited) {
    for (;;) {
      // Announce, recheck, sleep. `leave` writes the count and then reads the announcement.
      const std::uint32_t round = round_.fetch_or(1) | 1;
      if (try_enter()) return;
      if (is_awaited()) return void(queued_.fetch_add(1));
      futex_wait(round_, round);
    }
  }

  bool try_enter() {
    for (std::uint64_t queued = queued_.load(); queued < limit_;) {
      if (queued_.compare_exchange_weak(queued, queued + 1)) return true;
    }
    return false;
  }

  const std::uint64_t limit_;
  const Sleeper sleeper_;
  alignas(cache_line) Atomic<std::uint64_t> queued_{0};
  // Odd while someone may sleep. It starts close to wrapping, so that ordinary use wraps it.
  Futex round_{std::uint32_t{0} - 10};
};

}  // namespace drover::detail
