// The jobs of a workload with their names resolved: who comes after whom, and the order of submission.
// A job is known here by its position in Workload::jobs.
#pragma once

#include <drover/workload.hpp>
#include <span>

#include "text/wording.hpp"

namespace drover::detail {

using JobPosition = std::uint32_t;

/// Throws InvalidRequest with the cause, after the file and line if the workload knows them.
[[noreturn]] void refuse_at(const Workload& workload, Workload::Place place, std::string_view cause);

/// Adds the place to what `step` refuses.
template <class Step>
auto with_place(const Workload& workload, Workload::Place place, Step step) {
  try {
    return step();
  } catch (const InvalidRequest& refusal) {
    refuse_at(workload, place, refusal.what());
  }
}

/// Also adds what it is about, such as "job 'fetch'".
template <class Step>
auto with_place(const Workload& workload, Workload::Place place, std::string_view kind, std::string_view name,
                Step step) {
  try {
    return step();
  } catch (const InvalidRequest& refusal) {
    refuse_at(workload, place, std::string(kind) + ' ' + in_quotes(name) + ": " + refusal.what());
  }
}

class JobGraph {
 public:
  /// Refuses duplicate names, unknown names and cycles. `workload` must outlive the graph.
  explicit JobGraph(const Workload& workload);

  /// Refuses an unknown name, as written at `place`.
  [[nodiscard]] JobPosition find(std::string_view name, Workload::Place place) const;
  /// Those in the job's `after`, then those in its `after_each`.
  [[nodiscard]] std::span<const JobPosition> prerequisites(JobPosition job) const {
    return std::span(edges_).subspan(first_edge_[job], first_edge_[job + 1] - first_edge_[job]);
  }
  /// The job's own submit time, or that of its latest prerequisite.
  [[nodiscard]] Instant arrival(JobPosition job) const { return arrivals_[job]; }
  /// By arrival. Ties keep the order of the files, except that a prerequisite moves ahead of its dependent.
  [[nodiscard]] std::span<const JobPosition> order() const { return order_; }

 private:
  static constexpr JobPosition no_job = std::numeric_limits<JobPosition>::max();

  /// The cell of `by_name_` that holds the name, or the empty one where it would go.
  [[nodiscard]] std::size_t cell_of(std::string_view name) const;
  void resolve_names();
  void put_in_order();
  [[noreturn]] void refuse_cycle(std::span<const JobPosition> cycle) const;

  const Workload& workload_;
  std::vector<std::string_view> names_;
  /// A hash table with open addressing. For a trace, a map's allocations cost as much as parsing.
  std::vector<JobPosition> by_name_;
  std::vector<JobPosition> edges_;
  std::vector<std::size_t> first_edge_;
  std::vector<Instant> arrivals_;
  std::vector<JobPosition> order_;
};

}  // namespace drover::detail
