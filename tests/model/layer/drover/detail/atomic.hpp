// Takes the place of <drover/detail/atomic.hpp>: the same operations, on the model's memory.
#pragma once

#include <atomic>
#include <cstring>

#include "checker/model.hpp"

namespace drover::detail {

template <class T>
class Atomic {
  static_assert(sizeof(T) <= sizeof(std::uint64_t));
  using Order = std::memory_order;
  using Site = model::Site;
  static constexpr Order seq_cst = std::memory_order_seq_cst;

 public:
  Atomic(T value = {}) : word(bits(value)) {}

  T load(Order = seq_cst, Site site = Site::here()) const { return value_of(model::load(word, site)); }
  void store(T value, Order order = seq_cst, Site site = Site::here()) {
    if (order == seq_cst) {
      exchange(value, order, site);
    } else {
      model::store(word, bits(value), site);
    }
  }

  T exchange(T value, Order = seq_cst, Site site = Site::here()) {
    return change(site, [&](T) { return value; });
  }
  T fetch_add(T operand, Order = seq_cst, Site site = Site::here()) {
    return change(site, [&](T old) { return old + operand; });
  }
  T fetch_sub(T operand, Order = seq_cst, Site site = Site::here()) {
    return change(site, [&](T old) { return old - operand; });
  }
  T fetch_or(T operand, Order = seq_cst, Site site = Site::here()) {
    return change(site, [&](T old) { return old | operand; });
  }
  T fetch_and(T operand, Order = seq_cst, Site site = Site::here()) {
    return change(site, [&](T old) { return old & operand; });
  }

  bool compare_exchange_strong(T& expected, T desired, Order = seq_cst, Order = seq_cst,
                               Site site = Site::here()) {
    std::uint64_t found = bits(expected);
    const bool equal = model::compare_exchange(word, found, bits(desired), site);
    expected = value_of(found);
    return equal;
  }
  bool compare_exchange_weak(T& expected, T desired, Order = seq_cst, Order = seq_cst,
                             Site site = Site::here()) {
    return compare_exchange_strong(expected, desired, seq_cst, seq_cst, site);
  }

  model::Word word;

 private:
  static std::uint64_t bits(T value) {
    std::uint64_t result = 0;
    std::memcpy(&result, &value, sizeof value);
    return result;
  }
  static T value_of(std::uint64_t stored) {
    T result;
    std::memcpy(&result, &stored, sizeof result);
    return result;
  }
  template <class Change>
  T change(Site site, Change changed) {
    std::uint64_t& stored = model::update(word, site);
    const T old = value_of(stored);
    stored = bits(static_cast<T>(changed(old)));
    return old;
  }
};

/// It only holds back the compiler, and the model runs operations in the order that they are written.
inline void light_fence() {}

}  // namespace drover::detail
