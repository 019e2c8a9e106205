// The closures that one shard of threads has added to one open job: a chain of segments.
// Harvesting takes no lock, so a producer that loses its CPU in the middle of an `add` holds up no slot.
#pragma once

#include "dispatch/segment.hpp"
#include "dispatch/spin.hpp"

namespace drover::detail {

struct alignas(cache_line) ClosureStream {
  enum class State : std::uint32_t {
    /// The job has harvested everything.
    quiet,
    /// The job knows, or is about to be told, that there may be news.
    noticed,
    /// A producer has its turn.
    writing,
  };

  explicit ClosureStream(Segment& first) : writer(first) {}

  /// Returns the state before. If that is `writing`, the turn is still another's.
  [[nodiscard]] State try_turn() { return state.exchange(State::writing); }
  [[nodiscard]] State take_turn() {
    State before = try_turn();
    for (; before == State::writing; before = try_turn()) {
      back_off_until([this] { return state.load(std::memory_order_relaxed) != State::writing; });
    }
    return before;
  }
  /// With `noticed` after adding, and otherwise with the state before. Pairs with `try_quieten` and the next
  /// turn.
  void end_turn(State after) { state.store(after, std::memory_order_release); }

  /// Before a harvest. If true, whoever adds next will tell the job.
  [[nodiscard]] bool try_quieten() {
    State expected = State::noticed;
    return state.compare_exchange_strong(expected, State::quiet) || expected == State::quiet;
  }

  Atomic<State> state{State::quiet};
  // Guarded by the turn.
  bool sealed = false;
  SegmentWriter writer;
  /// Guarded by the job's lock: the page of the oldest segment that may have unharvested cells.
  std::uint32_t page = 0;
};

}  // namespace drover::detail
