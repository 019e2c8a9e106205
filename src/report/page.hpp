// Puts the report's page together, for a simulation or for a real run.
#pragma once

#include "report/history.hpp"

namespace drover::detail {

struct PageHeading {
  std::string title;
  /// "simulated", or the state of a real run.
  std::string state;
  /// When a real run began.
  std::optional<std::chrono::system_clock::time_point> created{};
  /// When it was resumed, on its own clock.
  std::vector<Instant> resumes{};
  /// The charts go on to this at least.
  Instant present{};
};

[[nodiscard]] std::string page_html(const History& history, const Summary& summary,
                                    const PageHeading& heading);

}  // namespace drover::detail
