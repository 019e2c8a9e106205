// The work-stealing deque of Chase and Lev. One owner pushes and pops at the back; anyone takes from the
// front.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "dispatch/platform.hpp"
#include "dispatch/tuning.hpp"

namespace drover::detail {

template <class T>
class StealDeque {
 public:
  /// Owner only.
  void push_back(T item) {
    const std::int64_t back = back_.load(std::memory_order_relaxed);
    // Pairs with a thief's claim of the front, so that it has read a cell before the cell is used again.
    const std::int64_t front = front_.load(std::memory_order_acquire);
    if (back - front >= owned_->capacity()) [[unlikely]]
      grow(front, back);
    owned_->at(back).store(item, std::memory_order_relaxed);
    // Pairs with the load in `steal`: who sees the new back sees the item.
    back_.store(back + 1, std::memory_order_release);
  }

  /// Owner only.
  std::optional<T> pop_back() {
    const std::int64_t last = back_.load(std::memory_order_relaxed) - 1;
    if (last < front_.load(std::memory_order_relaxed)) return std::nullopt;
    // Both are seq_cst, as in `steal`. With less, owner and thief could each miss the other and take the same
    // item.
    back_.exchange(last);
    std::int64_t front = front_.load();
    std::optional<T> item = owned_->at(last).load(std::memory_order_relaxed);
    if (front < last) return item;
    if (front > last || !front_.compare_exchange_strong(front, front + 1)) item.reset();
    back_.store(last + 1, std::memory_order_release);
    return item;
  }

  /// Owner only. What `pop_back` would return, unless a thief is quicker.
  [[nodiscard]] std::optional<T> peek_back() const {
    const std::int64_t last = back_.load(std::memory_order_relaxed) - 1;
    if (last < front_.load(std::memory_order_relaxed)) return std::nullopt;
    return owned_->at(last).load(std::memory_order_relaxed);
  }

  /// Anyone, the owner too. Empty only if the deque was empty at some moment of the call.
  std::optional<T> steal() {
    for (std::int64_t front = front_.load(); front < back_.load();) {
      const T item = ring_.load(std::memory_order_acquire)->at(front).load(std::memory_order_relaxed);
      if (front_.compare_exchange_strong(front, front + 1)) return item;
    }
    return std::nullopt;
  }

  [[nodiscard]] std::int64_t size() const {
    const std::int64_t front = front_.load();
    return std::max<std::int64_t>(back_.load() - front, 0);
  }
  [[nodiscard]] bool empty() const { return size() == 0; }
  /// Changes whenever the front item goes.
  [[nodiscard]] std::int64_t front_position() const { return front_.load(std::memory_order_relaxed); }

 private:
  struct Ring {
    explicit Ring(std::size_t capacity) : cells(capacity) {}
    [[nodiscard]] std::int64_t capacity() const { return std::ssize(cells); }
    Atomic<T>& at(std::int64_t position) {
      return cells[static_cast<std::size_t>(position) & (cells.size() - 1)];
    }

    std::vector<Atomic<T>> cells;
    // A thief may still read the ring that this one replaced.
    std::unique_ptr<Ring> smaller;
  };

  [[gnu::noinline]] void grow(std::int64_t front, std::int64_t back) {
    auto larger = std::make_unique<Ring>(2 * owned_->cells.size());
    for (; front < back; ++front) {
      larger->at(front).store(owned_->at(front).load(std::memory_order_relaxed), std::memory_order_relaxed);
    }
    larger->smaller = std::move(owned_);
    owned_ = std::move(larger);
    ring_.store(owned_.get(), std::memory_order_release);
  }

  std::unique_ptr<Ring> owned_ = std::make_unique<Ring>(tuning::first_deque_capacity);
  Atomic<Ring*> ring_{owned_.get()};  // written by the owner
  Atomic<std::int64_t> front_{0};     // advanced by whoever takes the front item
  Atomic<std::int64_t> back_{0};      // written by the owner
};

}  // namespace drover::detail
