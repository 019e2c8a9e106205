// A workload to ask "what if" about: workload files, or a real run with the durations that it measured.
// Any key of the workload file can be changed by its path.
#pragma once

#include <drover/simulation.hpp>
#include <drover/workload.hpp>

#include <memory>
#include <span>
#include <string>
#include <vector>

namespace drover {

class RunRecord;

/// One change. The key is `policy`, `slots`, `seed`, `start_time`, `copies`, `duration`, or a path such as
/// `pools.general.nodes`, `jobs.*.parallelism` or `limits.cores`. The value is spelled as in a workload file,
/// and `none` takes the key away.
struct Setting {
  std::string key;
  std::string value;
};

/// What `simulate` takes.
struct Trial {
  std::shared_ptr<const Workload> workload;
  SimulationOptions options;
};

/// A cheap, copyable handle, which any number of threads may use. All its calls throw InvalidRequest.
class Scenario {
 public:
  /// Of anything that `parse_workload` reads.
  explicit Scenario(std::vector<WorkloadText> files);
  explicit Scenario(Workload workload);
  /// Of a run that has ended. Each attempt takes as long and ends as it really did, under the run's policy.
  /// The pools of `changes` replace the run's. Their quotas and limits replace those of the same name, and
  /// their jobs and faults are added.
  explicit Scenario(const RunRecord& run, std::vector<WorkloadText> changes = {});

  /// Of two settings of one key, the later holds.
  [[nodiscard]] Trial with(std::span<const Setting> settings = {}) const;

 private:
  struct Source;
  std::shared_ptr<const Source> source_;
};

}  // namespace drover
