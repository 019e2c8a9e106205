// Tells when formulas only lead their pools round in a circle: no attempt ends by itself, and for longer than
// any of them looks back or ahead, the pools and tasks have been in no state that they were not in before.
#pragma once

#include <algorithm>
#include <drover/demand.hpp>
#include <drover/formula.hpp>
#include <drover/workload.hpp>
#include <unordered_set>

#include "workload/census.hpp"

namespace drover::detail {

/// Differs, but for a chance in 2^64, whenever a count of nodes or of tasks does.
[[nodiscard]] std::uint64_t fingerprint(const Demand& demand, std::span<const Census> censuses);

[[nodiscard]] inline bool is_idle(const Demand& demand) {
  return std::ranges::all_of(demand.running, [](const RunningTasks& running) { return running.tasks == 0; });
}

class CircleWatch {
 public:
  CircleWatch(std::span<const Workload::Pool> pools, UtcTime zero);

  void note_progress() { progressed_ = true; }
  void note_decision(const Workload::Pool& pool, const FormulaDecision& decision);
  /// After formulas have been evaluated and obeyed. `evicted`: that stopped tasks.
  [[nodiscard]] bool in_a_circle(const Demand& demand, std::span<const Census> censuses, bool evicted,
                                 Instant now);

 private:
  std::span<const Workload::Pool> pools_;
  UtcTime zero_;
  bool progressed_ = true;
  // The rest is about the time since the last progress.
  std::unordered_set<std::uint64_t> seen_;
  Instant last_news_{};
  FormulaOutlook outlook_;
  Duration retention_{};
  std::uint32_t evictions_ = 0;
  Instant last_eviction_ = Instant::min();
  /// For each pool and market, when its nodes last ran nothing.
  std::vector<Instant> last_empty_;
};

}  // namespace drover::detail
