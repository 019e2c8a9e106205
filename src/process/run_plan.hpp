// A checked workload, laid out on the machines that a run may use.
#pragma once

#include "process/launcher.hpp"
#include "workload/plan.hpp"

namespace drover::detail {

class RunPlan {
 public:
  /// Throws InvalidRequest. It cuts a pool of `workload`, which must outlive it, down to the hosts that there
  /// are.
  RunPlan(Workload& workload, const RunSettings& settings);

  [[nodiscard]] Plan& plan() { return plan_; }
  /// Null for a local run.
  [[nodiscard]] const Launcher* launcher() const { return launcher_.get(); }
  /// For the user to see first.
  [[nodiscard]] const std::vector<std::string>& notices() const { return notices_; }

 private:
  [[nodiscard]] Workload::Pool lay_out_locally(Workload& workload, const RunSettings& settings);
  [[nodiscard]] Workload::Pool lay_out_remotely(Workload& workload, const RunSettings& settings);
  void fit_to_hosts(Workload::Pool& pool);

  std::vector<std::string> notices_;
  std::unique_ptr<Launcher> launcher_;
  Plan plan_;
};

}  // namespace drover::detail
