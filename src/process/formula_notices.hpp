// Pool findings for a real run, in which someone is waiting: it also says at once when a formula fails, or
// leaves waiting tasks without a node. A simulation can keep both for its end.
#pragma once

#include "process/console.hpp"
#include "report/pool_findings.hpp"

namespace drover::detail {

class FormulaNotices final : public PoolFindings {
 public:
  FormulaNotices(std::span<const Workload::Pool> pools, const Workload::CoreLimits& limits, Instant zero,
                 Console& console)
      : PoolFindings(pools, limits, zero), specs_(pools), console_(console), holdups_(pools.size()) {}

  void formula_evaluated(PoolId pool, const FormulaDecision& decision, TaskCount waiting,
                         Instant now) override;
  /// The first formula whose last evaluation left its pool without nodes, as a line for the user. Or empty.
  [[nodiscard]] std::string awaited() const;

 private:
  std::span<const Workload::Pool> specs_;
  Console& console_;
  /// By PoolId.
  std::vector<std::string> holdups_;
};

}  // namespace drover::detail
