// A Workload made ready for a driver: checked whole, so that nothing is refused once tasks have started,
// with a Scheduler that has its pools and quotas, and its jobs lined up to be submitted when they are due.
#pragma once

#include <drover/scheduler.hpp>
#include <drover/workload.hpp>

#include "workload/end_rules.hpp"
#include "workload/job_graph.hpp"

namespace drover::detail {

/// Of the pool of a workload that gives none.
inline constexpr const char* default_pool_name = "default";

class Plan {
 public:
  /// Which nodes the Scheduler has at first. With `none` they all join later, and may have deadlines.
  enum class Nodes : std::uint8_t { starting, none };

  /// `default_pool` is used if the workload has none. Throws InvalidRequest with the place and the cause.
  /// `workload` must outlive the plan.
  Plan(const Workload& workload, const Workload::Pool& default_pool, Policy policy,
       Nodes nodes = Nodes::starting);

  [[nodiscard]] const Workload& workload() const { return workload_; }
  [[nodiscard]] const JobGraph& graph() const { return graph_; }
  [[nodiscard]] EndRules& end_rules() { return end_rules_; }
  [[nodiscard]] Scheduler& scheduler() { return scheduler_; }
  [[nodiscard]] const Scheduler& scheduler() const { return scheduler_; }
  /// By PoolId. The nodes that they start with have consecutive ids, pool after pool.
  [[nodiscard]] std::span<const Workload::Pool> pools() const { return pools_; }
  /// Refuses an unknown name, as written at `place`.
  [[nodiscard]] PoolId find_pool(std::string_view name, Workload::Place place) const;

  /// The job that is next to be submitted, at `graph().arrival(job)`. None once all have been.
  [[nodiscard]] std::optional<JobPosition> next_job() const {
    if (next_ == graph_.order().size()) return std::nullopt;
    return graph_.order()[next_];
  }
  /// Fills in the request, estimate, preemptible and free_reruns of `options`. A job may be submitted ahead
  /// of its turn only to cancel it: it does not wait for prerequisites that are not submitted yet.
  JobId submit(JobPosition job, Instant now, JobOptions options = {});

  /// Call it before the report, so that the job's `on_exit` applies.
  void attempt_ends(JobPosition job, Outcome outcome, std::optional<int> exit_code);

  /// The driver has no more use for this finished job. The Scheduler forgets it once its dependents are
  /// retired too, so that a long run keeps only its live jobs.
  void retire(JobPosition job);
  [[nodiscard]] bool is_retired(JobPosition job) const { return retired_[job]; }
  [[nodiscard]] bool has_finished(JobPosition job) const {
    return retired_[job] || (ids_[job] && scheduler_.state(*ids_[job]) >= JobState::succeeded);
  }

  /// None until the job is submitted. The Scheduler may no longer know the id of a job that is retired.
  [[nodiscard]] std::optional<JobId> id_of(JobPosition job) const { return ids_[job]; }
  [[nodiscard]] JobPosition position_of(JobId job) const { return positions_[static_cast<std::size_t>(job)]; }

 private:
  void add_pools_and_quotas(Scheduler& probe, Nodes nodes);
  void check_jobs(Scheduler& probe) const;
  void check_fits_at_largest(const Workload::Job& job, Scheduler& probe) const;
  [[nodiscard]] std::vector<JobId> ids_of(std::span<const JobPosition> jobs) const;

  const Workload& workload_;
  JobGraph graph_;
  EndRules end_rules_;
  std::vector<Workload::Pool> pools_;
  Scheduler scheduler_;
  std::size_t next_ = 0;
  std::vector<std::optional<JobId>> ids_;
  std::vector<JobPosition> positions_;
  std::vector<bool> retired_;
  /// By job: its dependents that are not retired.
  std::vector<std::uint32_t> live_dependents_;
};

}  // namespace drover::detail
