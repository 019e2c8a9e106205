// Keeps a driver from starting tasks while those of the run's last driver may still be running.
// Local tasks hold a lock. For remote ones the driver keeps a note of when their permits end, and of their
// name in Slurm, which can tell sooner that they are gone.
#pragma once

#include "record/run_folder.hpp"
#include "system/waiting.hpp"

namespace drover::detail {

class EarlierTasks {
 public:
  explicit EarlierTasks(const RunFolder& folder);

  /// Ask until it is true. It has Slurm cancel what does not leave by itself.
  [[nodiscard]] bool are_gone();
  /// Once they are gone: for a local agent to inherit.
  [[nodiscard]] const Descriptor& lock() const { return lock_; }

  /// For the next driver: none of this one's tasks runs for more than `longest` from now.
  void leave_note(Duration longest, const std::string& slurm_name);
  /// None of them runs any more.
  void remove_note();

 private:
  [[nodiscard]] bool have_left_slurm(SteadyTime now);

  const RunFolder& folder_;
  Descriptor lock_;
  Descriptor note_;
  SteadyTime gone_at_{};
  std::string slurm_name_;
  SteadyTime ask_at_{};
  SteadyTime cancel_at_{};
};

}  // namespace drover::detail
