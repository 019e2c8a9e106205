// One offline HTML page about a run: its findings, nodes and tasks over time, a timeline by node, quota use
// and waits. Link drover::batch. For a real run, use `RunRecord::report`.
#pragma once

#include <drover/simulation.hpp>

#include <memory>

namespace drover {

namespace detail {
class History;
}

/// It keeps about 50 bytes an attempt.
class Report {
 public:
  /// `workload` must outlive the report.
  explicit Report(const Workload& workload);
  Report(Report&& other) noexcept;
  Report& operator=(Report&& other) noexcept;
  ~Report();

  /// Has a simulation with these options add to the report, which must outlive it. Their callbacks stay.
  void follow(SimulationOptions& options);
  /// In any order. Throws InvalidRequest if the workload has no job at `job_position`.
  void add(const AttemptRecord& attempt);
  /// In the order of time, and before the node's attempts.
  void add(const NodeEvent& event);

  /// Under 2 MB, whatever was added. Without a title, the workload's files are named.
  [[nodiscard]] std::string html(const Summary& summary, std::string_view title = {}) const;

 private:
  std::unique_ptr<detail::History> history_;
};

}  // namespace drover
