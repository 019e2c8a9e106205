// Deadlines that do not overflow.
#pragma once

#include <drover/values.hpp>

namespace drover::detail {

/// `span` after `start`, or the end of time if that is out of range.
template <class TimePoint>
constexpr TimePoint deadline_after(TimePoint start, Duration span) {
  return start > TimePoint::max() - span ? TimePoint::max() : start + span;
}

}  // namespace drover::detail
