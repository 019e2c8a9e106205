// A thread as the broker sees it: something that can hold one slot.
#pragma once

#include <functional>

#include "dispatch/mailbox.hpp"
#include "dispatch/seat.hpp"

namespace drover::detail {

/// Why the broker wants a slot back.
enum class Recall : std::uint8_t {
  none,
  /// A task of the same lane is ready to go on after a wait. Not worth suspending another task for.
  for_resumer,
  /// More urgent work waits, or a limit was lowered.
  now,
};

struct Holder {
  enum class Kind : std::uint8_t {
    /// One of the dispatcher's own threads.
    worker,
    /// Runs on whatever thread the host's executor lends it.
    hosted,
    /// A thread that helps while it waits.
    guest,
  };
  explicit Holder(Kind its_kind) : kind(its_kind) {}

  const Kind kind;

  // The grant. Written under the broker's mutex, and read by the owner once the broker or the mailbox says
  // so.
  Lane* lane = nullptr;
  Seat* seat = nullptr;
  Hold hold;
  std::size_t place_among_holders = 0;

  /// Of a hosted holder: what the executor is given in place of a wake-up.
  std::function<void()> launch;

  /// Set by the broker, which then raises `attention`. Cleared with each grant.
  Atomic<Recall> recall{Recall::none};
  /// Interrupts the batch between two tasks: see `Cursor`.
  Atomic<bool> attention{false};
  /// For `why`. Written by the owner, before the job can finish.
  Atomic<JobCore*> current_job{nullptr};
  Mailbox mailbox;
};

/// A task that has waited, and needs a slot of its lane to go on.
struct Resumer {
  Holder& holder;
  Mailbox mailbox{};
  Resumer* next = nullptr;
};

}  // namespace drover::detail
