// Counts latencies in constant memory, each to within 1.6%: 64 buckets for every power of two.
#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <drover/values.hpp>

namespace drover::detail {

class LatencyHistogram {
 public:
  void add(Duration latency) {
    latency = std::max(latency, Duration::zero());
    const auto ticks = static_cast<std::uint64_t>(latency.count());
    const auto shift = static_cast<std::size_t>(63 - std::countl_zero(ticks | per_octave)) - octave_bits;
    ++counts_[shift * per_octave + (ticks >> shift)];
    longest_ = std::max(longest_, latency);
  }

  void merge(const LatencyHistogram& other) {
    for (std::size_t i = 0; i < counts_.size(); ++i) counts_[i] += other.counts_[i];
    longest_ = std::max(longest_, other.longest_);
  }

  /// The latency that `percent` of `population` stayed within, rounded up. Those of the population that were
  /// never added count as waiting `forever`, so that work which was left undone can't flatter a percentile.
  [[nodiscard]] Duration percentile(double percent, std::uint64_t population) const {
    const auto rank = static_cast<std::uint64_t>(std::ceil(static_cast<double>(population) * percent / 100));
    std::uint64_t seen = 0;
    for (std::size_t i = 0; i < counts_.size(); ++i) {
      seen += counts_[i];
      if (seen < rank) continue;
      const std::size_t shift = std::max<std::size_t>(i / per_octave, 1) - 1;
      return std::min(longest_, Duration(((i - shift * per_octave + 1) << shift) - 1));
    }
    return forever;
  }

 private:
  static constexpr std::size_t octave_bits = 6;
  static constexpr std::size_t per_octave = std::size_t{1} << octave_bits;

  std::array<std::uint64_t, (64 - octave_bits) * per_octave> counts_{};
  Duration longest_{};
};

}  // namespace drover::detail
