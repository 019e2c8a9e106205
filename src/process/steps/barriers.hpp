// The driver's part in barriers: that none waits for ever. A task at a barrier holds its slot, so two jobs
// that each had some of their tasks running could starve each other. One job at a time gathers its tasks,
// ahead of all other work, and its barriers are broken as soon as one of its tasks can no longer come.
#pragma once

#include "process/steps/conventions.hpp"
#include "workload/plan.hpp"

namespace drover::detail {

class Barriers {
 public:
  /// `folder` is for this session alone, since the tasks of a resumed job must meet afresh.
  Barriers(Plan& plan, std::filesystem::path folder);

  /// Chooses the job that may gather, and breaks the barriers of those that have lost a task. Returns whether
  /// the Scheduler may now place more.
  bool review();
  /// Whether a job with a barrier is under way.
  [[nodiscard]] bool any() const { return !gatherings_.empty(); }
  /// For when no task can start before a running one has ended. If all of those are waiting for the rest of
  /// their job, or soon will be, their barriers are broken.
  void break_if_deadlocked(TaskCount running_tasks);

  [[nodiscard]] std::string meeting_place(JobPosition job, std::size_t step) const;
  /// For a task that has been placed, of a job with a barrier.
  void stage(JobPosition job, StepProgram& program);

 private:
  struct Gathering {
    JobPosition job;
    JobId id;
    /// Those that an earlier session saw succeed count as having come.
    TaskCount tasks;
    bool is_paused = false;
    bool is_urgent = false;
    bool is_broken = false;
  };

  void take_in_submitted();
  [[nodiscard]] bool could_start(const Gathering& gathering) const;
  void break_barriers(Gathering& gathering, std::string cause);
  [[nodiscard]] std::filesystem::path broken_file(JobPosition job) const;

  Plan& plan_;
  Scheduler& scheduler_;
  std::filesystem::path folder_;
  // The jobs with barriers that have not been submitted, last first.
  std::vector<JobPosition> coming_;
  // In the order of submission.
  std::vector<Gathering> gatherings_;
};

}  // namespace drover::detail
