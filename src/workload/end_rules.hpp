// How one job's end bears on others: its `on_exit` rules, and the timeout of its group. Every driver asks
// here, and does the cancelling itself.
#pragma once

#include <drover/scheduler.hpp>
#include <unordered_map>

#include "workload/job_graph.hpp"

namespace drover::detail {

class EndRules {
 public:
  struct Deadline {
    Instant at;
    /// The group's jobs, with dependents first, so that they count as cancelled and not as skipped.
    std::span<const JobPosition> jobs;
  };

  /// Refuses rules that could not apply. Both arguments must outlive this.
  EndRules(const Workload& workload, const JobGraph& graph);

  [[nodiscard]] bool has_rules(JobPosition job) const {
    return !verdicts_.empty() && verdicts_.contains(job);
  }
  /// For a job that has rules: tell it of each attempt, and the Scheduler the answer, before the report.
  [[nodiscard]] Dependents attempt_ended(JobPosition job, Outcome outcome, std::optional<int> exit_code);
  /// The jobs to cancel now that this one has finished, in order.
  [[nodiscard]] std::span<const JobPosition> job_finished(JobPosition job, const Scheduler& scheduler,
                                                          JobId id);
  /// The earliest first.
  [[nodiscard]] std::span<const Deadline> deadlines() const { return deadlines_; }

 private:
  struct Members {
    std::vector<JobPosition> jobs;
    bool cancelled = false;
  };

  const Workload& workload_;
  /// Only of the groups that may be cancelled.
  std::unordered_map<std::string_view, Members> groups_;
  /// For each job that has rules: whether its last attempt would cancel its group.
  std::unordered_map<JobPosition, bool> verdicts_;
  std::vector<Deadline> deadlines_;
};

}  // namespace drover::detail
