// Seeded random draws that are the same with every standard library.
#pragma once

#include <algorithm>
#include <cmath>
#include <drover/workload.hpp>
#include <numbers>

namespace drover::detail {

/// SplitMix64. `branch` names a stream of its own, so one draw does not depend on how many came before it.
class Chance {
 public:
  explicit Chance(std::uint64_t seed) : state_(seed) {}

  [[nodiscard]] Chance branch(std::uint64_t name) const { return Chance(mix(mix(state_ + step) ^ name)); }

  std::uint64_t bits() { return mix(state_ += step); }
  /// Above 0 and below 1.
  double fraction() { return (static_cast<double>(static_cast<std::int64_t>(bits() >> 12)) + 0.5) * 0x1p-52; }
  bool happens(double probability) { return fraction() < probability; }
  std::uint64_t below(std::uint64_t bound) { return bits() % bound; }

  /// Never negative, and at most 100 years.
  Duration draw(const Workload::RunTime& time) {
    constexpr auto longest = static_cast<double>(Duration(std::chrono::years(100)).count());
    if (time.distribution == Workload::RunTime::Distribution::constant || time.mean == Duration::zero()) {
      return time.mean;
    }
    return Duration(static_cast<std::int64_t>(std::clamp(draw_nanoseconds(time), 0.0, longest)));
  }

 private:
  static constexpr std::uint64_t step = 0x9e3779b97f4a7c15;

  static std::uint64_t mix(std::uint64_t word) {
    word = (word ^ (word >> 30)) * 0xbf58476d1ce4e5b9;
    word = (word ^ (word >> 27)) * 0x94d049bb133111eb;
    return word ^ (word >> 31);
  }

  // Box and Muller's transform.
  double standard_normal() {
    const double radius = std::sqrt(-2 * std::log(fraction()));
    return radius * std::cos(2 * std::numbers::pi * fraction());
  }

  double draw_nanoseconds(const Workload::RunTime& time) {
    using Distribution = Workload::RunTime::Distribution;
    const auto mean = static_cast<double>(time.mean.count());
    const auto spread = static_cast<double>(time.spread.count());
    if (time.distribution == Distribution::exponential) return -mean * std::log(fraction());
    if (time.distribution == Distribution::uniform) return mean + spread * (2 * fraction() - 1);
    if (time.distribution == Distribution::normal) return mean + spread * standard_normal();
    const double log_variance = std::log1p((spread / mean) * (spread / mean));
    return mean * std::exp(std::sqrt(log_variance) * standard_normal() - log_variance / 2);
  }

  std::uint64_t state_;
};

}  // namespace drover::detail
