// The timestamps and intervals of formulas, which count in steps of 100 ns, and their written forms.
#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

namespace drover::detail::formula {

using Interval = std::chrono::duration<std::int64_t, std::ratio<1, 10'000'000>>;
using Timestamp = std::chrono::sys_time<Interval>;

// No value leaves these bounds, so the sum of any two fits in 64 bits.
inline constexpr Timestamp earliest_timestamp = std::chrono::sys_days(std::chrono::year(1) / 1 / 1);
inline constexpr Timestamp end_of_timestamps = std::chrono::sys_days(std::chrono::year(10'000) / 1 / 1);
inline constexpr Interval longest_interval = end_of_timestamps - earliest_timestamp;

/// Reads W3C-DTF or RFC 1123. Throws InvalidRequest with the cause.
[[nodiscard]] Timestamp parse_timestamp(std::string_view text);
/// "2016-10-13T19:18:47.805Z"
[[nodiscard]] std::string timestamp_text(Timestamp time);
/// ISO 8601: "PT5M", "-P1DT0.5S".
[[nodiscard]] std::string interval_text(Interval interval);

}  // namespace drover::detail::formula
