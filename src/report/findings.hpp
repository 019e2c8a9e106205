// Watches a run and says what cost it time. It asks the Scheduler why tasks wait, and decides nothing itself.
// It looks at a few thousand instants at most, spread over the run, so its cost does not grow with the tasks.
#pragma once

#include <drover/summary.hpp>
#include <map>

#include "workload/plan.hpp"

namespace drover::detail {

class Findings {
 public:
  Findings(const Plan& plan, Instant zero);

  void job_submitted(JobPosition job);
  void job_finished(JobPosition job) { finished_[job] = true; }
  [[nodiscard]] bool has_finished(JobPosition job) const { return finished_[job]; }
  void tasks_failed(JobPosition job, TaskCount count, Outcome cause);
  void node_broke(PoolId pool, Instant now);
  /// All that can start has started, tasks hold `held_slots`, and nothing changes before `until`.
  void observe(Instant until, std::uint64_t held_slots) {
    peak_slots_ = std::max(peak_slots_, held_slots);
    if (until > observed_until_) sample(until);
  }

  /// Adds findings and notes to a summary that has its figures.
  void add_to(Summary& summary) const;

 private:
  /// Time for which one limit kept tasks from slots that were idle.
  struct Bound {
    double seconds = 0;
    double idle_slot_s = 0;
    WaitReason reason{};
  };
  /// By the name of the quota, or of the job.
  using Bounds = std::map<std::string, Bound>;
  struct Failures {
    TaskCount tasks = 0;
    JobPosition first_job = 0;
  };

  void sample(Instant until);
  [[nodiscard]] std::uint64_t free_slots_for(const Workload::Job& job) const;
  void add_stuck(Summary& summary) const;
  void add_unusable_nodes(Summary& summary) const;
  void add_bounds(Summary& summary) const;
  void add_too_few_tasks(Summary& summary) const;
  void add_failures(Summary& summary) const;

  const Plan& plan_;
  Instant zero_;
  Instant observed_until_;
  std::uint64_t total_slots_ = 0;
  std::uint64_t peak_slots_ = 0;
  std::vector<bool> finished_;
  /// Jobs with a quota or a parallelism. Samples go round them, and drop those that have finished.
  std::vector<JobPosition> limited_jobs_;
  std::size_t next_limited_ = 0;
  Bounds quota_bounds_;
  Bounds parallelism_bounds_;
  std::map<PoolId, std::vector<Instant>> breakages_;
  std::map<Outcome, Failures> failures_;
};

}  // namespace drover::detail
