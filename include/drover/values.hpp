// The small values that every part of Drover speaks in, and the errors that it throws.
#pragma once

#include <chrono>
#include <concepts>
#include <cstdint>
#include <limits>
#include <stdexcept>

namespace drover {

using TaskIndex = std::uint64_t;
using TaskCount = std::uint64_t;
using Priority = int;
using Duration = std::chrono::nanoseconds;

/// A time on the clock of whoever drives a scheduler, counted from a zero of that driver's choosing.
struct DriverClock {
  using duration = Duration;
};
using Instant = std::chrono::time_point<DriverClock>;

inline constexpr Duration forever = Duration::max();

/// A request that Drover refuses, with the reason. Nothing has changed when it is thrown.
class InvalidRequest : public std::invalid_argument {
 public:
  using std::invalid_argument::invalid_argument;
};

/// A call that the state of its object does not allow, such as adding to a closed job.
class Misuse : public std::logic_error {
 public:
  using std::logic_error::logic_error;
};

namespace detail {
[[noreturn]] void refuse_negative_count(std::int64_t value);
}

/// A number of things. It takes any integer type, and refuses a negative value where a cast would wrap it.
class Count {
 public:
  constexpr Count() = default;
  template <std::integral Integer>
  constexpr Count(Integer value) : value_(static_cast<std::uint64_t>(value)) {
    if constexpr (std::signed_integral<Integer>) {
      if (value < 0) detail::refuse_negative_count(value);
    }
  }
  constexpr operator std::uint64_t() const { return value_; }

 private:
  std::uint64_t value_ = 0;
};

inline constexpr Count unlimited = std::numeric_limits<std::uint64_t>::max();

/// How an attempt ended.
enum class Outcome : std::uint8_t { succeeded, failed, timeout, cancelled, preempted, lost };

/// The indexes from `begin` up to but not including `end`.
struct IndexRange {
  TaskIndex begin = 0;
  TaskIndex end = 0;

  [[nodiscard]] constexpr TaskCount size() const { return end - begin; }
  [[nodiscard]] constexpr bool empty() const { return begin == end; }
  friend constexpr bool operator==(const IndexRange&, const IndexRange&) = default;
};

}  // namespace drover
