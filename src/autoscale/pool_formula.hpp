// One pool's formula at work: its samples, its schedule of evaluations, and when it may rest.
// A sample is taken only after something has happened; the periods in between repeat the last one.
#pragma once

#include <drover/demand.hpp>

#include "autoscale/roster.hpp"

namespace drover::detail {

/// What several evaluations have shown of how long a formula may take to change its mind.
void widen(FormulaOutlook& outlook, const FormulaOutlook& more);

class PoolFormula {
 public:
  PoolFormula(PoolId id, const Workload::Pool& pool, const Scheduler& scheduler, const SizerOptions& options);

  /// The metrics may have changed.
  void note_change(Instant now) { changed_since_ = std::min(changed_since_, now); }
  /// When `look` must next be called.
  [[nodiscard]] Instant deadline() const;
  /// Takes the samples that are due, and evaluates the formula if that is due.
  [[nodiscard]] std::optional<FormulaDecision> look(const Demand& demand, Roster& roster, Instant now);
  /// The tasks that were ready for the pool at the last look.
  [[nodiscard]] TaskCount waiting() const { return waiting_; }

 private:
  [[nodiscard]] double measure(Metric metric, const Demand& demand, Roster& roster) const;
  [[nodiscard]] double count_running(const RunningTasks& running, Roster& roster) const;
  void take_samples_before(Instant end);
  [[nodiscard]] FormulaDecision evaluate(const Census& census, Instant now);
  void wake(Instant now);

  PoolId id_;
  const Workload::Pool* pool_;
  const Scheduler* scheduler_;
  const SizerOptions* options_;
  Formula formula_;
  Duration interval_;
  FormulaInputs inputs_;
  /// Of `formula_.metrics()`, at the last look.
  std::vector<double> values_;
  Census census_;
  TaskCount waiting_ = 0;

  /// Both are set by the first look.
  Instant next_sample_ = Instant::max();
  Instant next_evaluation_ = Instant::min();
  Instant changed_since_ = Instant::max();
  /// Since when all that the formula sees has stood still, and what the evaluations since have shown.
  Instant steady_since_{};
  FormulaOutlook steady_outlook_;
  /// Further evaluations would only repeat the last, until something changes.
  bool resting_ = false;
};

}  // namespace drover::detail
