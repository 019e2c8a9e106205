// The report's time axis, cut into a few hundred intervals, and the mean of a level in each of them.
// Adding a span to a series takes constant time, however many intervals it covers.
#pragma once

#include <drover/values.hpp>

#include <algorithm>
#include <vector>

namespace drover::detail {

class TimeAxis {
 public:
  static constexpr std::size_t most_intervals = 400;

  /// An instant, as an interval and the share of a whole interval that lies before it there.
  struct Point {
    std::size_t interval;
    double fraction;
  };

  /// The intervals have a round length, but for the last, which may be shorter.
  TimeAxis(Instant begin, Instant end);

  [[nodiscard]] Instant begin() const { return begin_; }
  [[nodiscard]] Instant end() const { return end_; }
  [[nodiscard]] Duration step() const { return step_; }
  [[nodiscard]] std::size_t intervals() const { return intervals_; }
  /// An instant beyond either end counts as that end. One on a boundary belongs to the interval before it.
  [[nodiscard]] Point locate(Instant time) const {
    const std::int64_t offset = (std::clamp(time, begin_, end_) - begin_).count();
    const std::int64_t interval = (offset - 1) / step_.count();
    return {static_cast<std::size_t>(interval),
            static_cast<double>(offset - interval * step_.count()) / static_cast<double>(step_.count())};
  }

 private:
  Instant begin_;
  Instant end_;
  Duration step_;
  std::size_t intervals_;
};

class Series {
 public:
  explicit Series(const TimeAxis& axis)
      : last_length_(axis.locate(axis.end()).fraction), changes_(axis.intervals()) {}

  /// From `at` on, the level is higher by `amount`.
  void raise(TimeAxis::Point at, double amount) {
    changes_[at.interval].level += amount;
    changes_[at.interval].missed += amount * at.fraction;
  }
  void add(TimeAxis::Point from, TimeAxis::Point to, double amount) {
    raise(from, amount);
    raise(to, -amount);
  }

  [[nodiscard]] std::vector<double> means() const;
  /// The level at the end of each interval.
  [[nodiscard]] std::vector<double> levels() const;

 private:
  struct Change {
    double level = 0;
    /// What the interval's area lacks, because the change came after its beginning.
    double missed = 0;
  };

  double last_length_;
  std::vector<Change> changes_;
};

}  // namespace drover::detail
