// Where a thread without work sleeps until the broker hands it a grant.
// The state is a few flags in one word, with no epoch that could wrap. A grant that has been posted but not
// yet taken is dormant, and the broker may take it back.
#pragma once

#include "dispatch/platform.hpp"

namespace drover::detail {

class Mailbox {
 public:
  /// Broker. Returns whether the owner must be woken.
  [[nodiscard]] bool post() {
    std::uint32_t state = state_.load(std::memory_order_relaxed);
    while (!state_.compare_exchange_weak(state, (state | posted) & ~asleep)) {
    }
    return (state & asleep) != 0;
  }
  /// Broker. True if the grant was dormant, and is now the caller's.
  [[nodiscard]] bool revoke() {
    return (state_.load() & posted) != 0 && (state_.fetch_and(~posted) & posted) != 0;
  }
  /// Broker. Cuts a nap short. Returns whether the owner must be woken.
  [[nodiscard]] bool end_nap() {
    std::uint32_t napping = posted | asleep;
    return state_.load() == napping && state_.compare_exchange_strong(napping, posted);
  }
  void close() {
    state_.fetch_or(closed);
    futex_wake(&state_);
  }
  [[nodiscard]] const Futex* word() const { return &state_; }

  /// Owner. Takes the grant if there is one. If not, the next `post` will ask for a wake-up.
  [[nodiscard]] bool take_or_doze() {
    std::uint32_t state = state_.load(std::memory_order_relaxed);
    while (!state_.compare_exchange_weak(state, (state & posted) != 0 ? state & closed : state | asleep)) {
    }
    return (state & posted) != 0;
  }
  /// Owner. Sleeps until it has taken a grant, or returns false once closed.
  [[nodiscard]] bool wait() {
    while (!take_or_doze()) {
      if ((state_.load() & closed) != 0) return false;
      futex_wait(state_, asleep);
    }
    return true;
  }
  /// Owner. Leaves its own grant dormant and sleeps until `deadline`, unless it is `needed()`. Then `wait`
  /// follows.
  template <class Needed>
  void nap(Instant deadline, Needed needed) {
    // The broker states its need and then calls `end_nap`, so one of the two sees the other.
    state_.fetch_or(posted | asleep);
    if (!needed()) futex_wait(state_, posted | asleep, deadline);
  }

 private:
  static constexpr std::uint32_t posted = 1;
  static constexpr std::uint32_t asleep = 2;
  static constexpr std::uint32_t closed = 4;

  Futex state_{0};
};

}  // namespace drover::detail
