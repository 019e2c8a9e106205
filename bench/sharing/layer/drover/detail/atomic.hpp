// Takes the place of <drover/detail/atomic.hpp>: real atomics of the same size, which report each access.
#pragma once

#include <atomic>

#include "cache_lines.hpp"

namespace drover::detail {

template <class T>
class Atomic {
  using Order = std::memory_order;
  static constexpr Order seq_cst = std::memory_order_seq_cst;

 public:
  Atomic(T value = {}) : value_(value) {}

  T load(Order order = seq_cst) const {
    bench::CacheLines::read(this);
    return value_.load(order);
  }
  void store(T value, Order order = seq_cst) { written().store(value, order); }
  T exchange(T value, Order order = seq_cst) { return written().exchange(value, order); }
  T fetch_add(T operand, Order order = seq_cst) { return written().fetch_add(operand, order); }
  T fetch_sub(T operand, Order order = seq_cst) { return written().fetch_sub(operand, order); }
  T fetch_or(T operand, Order order = seq_cst) { return written().fetch_or(operand, order); }
  T fetch_and(T operand, Order order = seq_cst) { return written().fetch_and(operand, order); }
  // One that fails takes the line all the same.
  bool compare_exchange_strong(T& expected, T desired, auto... orders) {
    return written().compare_exchange_strong(expected, desired, orders...);
  }
  bool compare_exchange_weak(T& expected, T desired, auto... orders) {
    return written().compare_exchange_weak(expected, desired, orders...);
  }

 private:
  std::atomic<T>& written() {
    bench::CacheLines::write(this);
    return value_;
  }

  std::atomic<T> value_;
};

inline void light_fence() { std::atomic_signal_fence(std::memory_order_seq_cst); }

}  // namespace drover::detail
