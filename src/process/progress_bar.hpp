// The line that shows how far a run has come, and when it should end.
#pragma once

#include <drover/job_result.hpp>

#include <string>

namespace drover::detail {

struct BarState {
  Progress tasks{};
  /// Tasks that have run to their end since this driver began, and how long that has been.
  TaskCount ran = 0;
  Duration elapsed{};
  /// More tasks may come, so there is no share and no estimate.
  bool open_ended = false;
};

/// At most `width` characters.
[[nodiscard]] std::string progress_bar(const BarState& state, std::size_t width);

}  // namespace drover::detail
