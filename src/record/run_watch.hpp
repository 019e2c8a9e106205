// Keeps the findings of a real run in its record, by the logic that serves simulations. They are saved while
// the run goes on, so a live or killed run has them too, and a resume adds to their evidence.
#pragma once

#include "record/record_writer.hpp"
#include "report/findings.hpp"

namespace drover::detail {

class RunWatch {
 public:
  /// It learns of attempts from `record`. `slots_were_chosen`: by pools or `-j`, not by the machine's size.
  RunWatch(const Plan& plan, RecordWriter& record, bool slots_were_chosen = true);
  RunWatch(const RunWatch&) = delete;
  RunWatch& operator=(const RunWatch&) = delete;
  ~RunWatch() { record_.on_attempt_ended({}); }

  /// Call on waking, while the Scheduler is as it was during the wait.
  void observe(Instant now);
  /// The real CPUs under all nodes, from now on. 0: unknown.
  void set_cpus(std::uint64_t cpus) { cpus_ = cpus; }
  /// They take the place of earlier ones with the same code, from any session.
  void set_pool_findings(const std::vector<Finding>& findings);

  /// Call before each commit, with its state. It writes only if `save_at` has come or the run is over.
  void save(Instant now, RunState state);
  [[nodiscard]] Instant save_at() const { return save_at_; }

 private:
  const Plan& plan_;
  RecordWriter& record_;
  Findings findings_;
  std::size_t submitted_ = 0;
  std::uint64_t cpus_ = 0;
  Evidence::Cpu cpu_;
  Instant observed_at_;
  Instant save_at_;
};

}  // namespace drover::detail
