#include "process/formula_notices.hpp"

#include <fmt/format.h>

#include "text/wording.hpp"
#include "workload/pool_rules.hpp"

namespace drover::detail {

void FormulaNotices::formula_evaluated(PoolId pool, const FormulaDecision& decision, TaskCount waiting,
                                       Instant now) {
  PoolFindings::formula_evaluated(pool, decision, waiting, now);
  const Workload::Pool& spec = specs_[static_cast<std::size_t>(pool)];
  const std::optional<FormulaError>& error = decision.error;
  const std::string result =
      error ? "failed: " + printable(error->text() + (error->hint.empty() ? "" : "; " + error->hint))
            : "asked for no nodes";
  const bool leaves_none = decision.target_dedicated_nodes == 0 && decision.target_low_priority_nodes == 0;

  std::string& holdup = holdups_[static_cast<std::size_t>(pool)];
  holdup =
      leaves_none
          ? fmt::format("waiting for the formula of pool {}, which is evaluated every {}; it last {}",
                        spec.name, readable_seconds(to_seconds(evaluation_interval(*spec.autoscale))), result)
          : "";
  if (leaves_none && waiting != 0) {
    console_.notify(holdup);
  } else if (error && error->kind != FormulaError::Kind::insufficient_samples) {
    console_.notify(fmt::format("the formula of pool {} {}", spec.name, result));
  }
}

std::string FormulaNotices::awaited() const {
  const auto found = std::ranges::find_if_not(holdups_, &std::string::empty);
  return found == holdups_.end() ? "" : *found;
}

}  // namespace drover::detail
