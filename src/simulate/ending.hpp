// The event that a simulation is mostly made of.
#pragma once

#include <drover/placement.hpp>

namespace drover::detail {

/// Neighbouring tasks of a placement end by themselves, unless they have been stopped by then.
struct Ending {
  Instant at;
  PlacementId placement;
  std::uint8_t first;
  std::uint8_t count;
  /// `lost` if the task breaks its node.
  Outcome outcome;
};

}  // namespace drover::detail
