// Future events by time, for a clock that never goes back: a radix heap with 64 buckets a level.
// An event moves a few times, always in sequence, where a binary heap of a million would miss the cache at
// each level. Events of one instant come out in the order in which they went in.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <drover/values.hpp>
#include <span>
#include <utility>
#include <vector>

namespace drover::detail {

/// `Event` has a member `Instant at`, which is never before the last instant taken, nor negative.
template <class Event>
class Calendar {
 public:
  void add(const Event& event) {
    // The level is the highest digit in which the time differs from the last one taken.
    const std::uint64_t time = ticks(event.at);
    const auto level = static_cast<unsigned>(63 - std::countl_zero((time ^ taken_) | 1)) / digit_bits;
    const std::uint64_t digit = (time >> (level * digit_bits)) % digits;
    Bucket& bucket = buckets_[level][digit];
    bucket.events.push_back(event);
    // There are too many buckets for the processor to follow them all.
    __builtin_prefetch(bucket.events.data() + std::min(bucket.events.size() + 4, bucket.events.capacity()),
                       1);
    bucket.earliest = std::min(bucket.earliest, event.at);
    used_digits_[level] |= std::uint64_t{1} << digit;
    used_levels_ |= 1U << level;
  }

  /// `Instant::max()` if there is no event.
  [[nodiscard]] Instant next() const {
    if (used_levels_ == 0) return Instant::max();
    const auto [level, digit] = first_bucket();
    return buckets_[level][digit].earliest;
  }

  /// A few hundred at most of the events that come next, in no order, so that the caller can warm its cache
  /// for them. It is empty until those that it last gave have been taken. Needs `next()` to have an event.
  [[nodiscard]] std::span<const Event> foresee() {
    const auto [level, digit] = first_bucket();
    const Bucket& bucket = buckets_[level][digit];
    if (ticks(bucket.earliest) <= foreseen_until_ || bucket.events.size() > most_foreseen) return {};
    foreseen_until_ = ticks(bucket.earliest) | ((std::uint64_t{1} << (level * digit_bits)) - 1);
    return bucket.events;
  }

  /// Takes out the events of `next()`, and visits them. `visit` must not add any.
  template <class Visit>
  void take_next(Visit visit) {
    const auto [level, digit] = first_bucket();
    used_digits_[level] &= used_digits_[level] - 1;
    if (used_digits_[level] == 0) used_levels_ &= used_levels_ - 1;

    Bucket& bucket = buckets_[level][digit];
    const Instant now = std::exchange(bucket.earliest, Instant::max());
    taken_ = ticks(now);
    for (const Event& event : bucket.events) {
      if (event.at == now) {
        visit(event);
      } else {
        add(event);  // Always to a lower level.
      }
    }
    bucket.events.clear();
    // Every bucket has its turn at being large. If each kept its peak, memory would follow the run's length.
    if (bucket.events.capacity() > most_kept_events) bucket.events.shrink_to_fit();
  }

 private:
  static constexpr unsigned digit_bits = 6;
  static constexpr unsigned digits = 1U << digit_bits;
  static constexpr unsigned levels = (64 + digit_bits - 1) / digit_bits;
  static constexpr std::size_t most_kept_events = 2048;
  static constexpr std::size_t most_foreseen = 512;

  struct Bucket {
    std::vector<Event> events;
    Instant earliest = Instant::max();
  };

  static std::uint64_t ticks(Instant time) {
    return static_cast<std::uint64_t>(time.time_since_epoch().count());
  }

  [[nodiscard]] std::pair<unsigned, unsigned> first_bucket() const {
    const auto level = static_cast<unsigned>(std::countr_zero(used_levels_));
    return {level, static_cast<unsigned>(std::countr_zero(used_digits_[level]))};
  }

  std::uint64_t taken_ = 0;
  std::uint64_t foreseen_until_ = 0;
  unsigned used_levels_ = 0;
  std::array<std::uint64_t, levels> used_digits_{};
  std::array<std::array<Bucket, digits>, levels> buckets_;
};

}  // namespace drover::detail
