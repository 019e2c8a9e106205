// Watches a run, real or simulated, and says what cost it time. A driver tells it what happens; it gathers
// the Evidence, and has it worded at the end.
#pragma once

#include "report/idle_sampler.hpp"
#include "text/wording.hpp"

namespace drover::detail {

/// Attempts at neighbouring tasks that began and ended together.
struct EndedAttempts {
  JobPosition job = 0;
  IndexRange tasks{};
  std::uint32_t attempt = 0;
  std::uint32_t slots = 1;
  Instant start{};
  Instant end{};
  Outcome outcome = Outcome::succeeded;
  /// A formula stopped them, and the finding about that has their cost.
  bool evicted = false;
};

class Findings {
 public:
  Findings(const Plan& plan, Instant zero) : Findings(plan, zero, zero, {}) {}
  /// For a run that is resumed at `begin`.
  Findings(const Plan& plan, Instant zero, Instant begin, Evidence so_far);
  Findings(const Findings&) = delete;
  Findings& operator=(const Findings&) = delete;

  void job_submitted(JobPosition job) { sampler_.job_submitted(job); }
  void tasks_failed(JobPosition job, TaskCount count, Outcome cause);
  /// All that can start has started, tasks hold `held_slots`, and nothing changes before `until`.
  void observe(Instant until, std::uint64_t held_slots) {
    evidence_.peak_held_slots = std::max(evidence_.peak_held_slots, held_slots);
    sampler_.observe(until);
  }
  void attempts_ended(const EndedAttempts& ended) {
    const Duration run = ended.end - ended.start;
    const double task_s =
        to_seconds(run) * static_cast<double>(static_cast<std::int64_t>(ended.tasks.size()));
    evidence_.busy_slot_s += task_s * ended.slots;
    attempts_ += ended.tasks.size();
    attempt_s_ += task_s;
    last_ = {ended.job, ended.attempt, ended.tasks.begin, ended.start, run};
    if (ended.attempt != 0) evidence_.repeats += ended.tasks.size();
    if (ended.outcome != Outcome::succeeded) return note_waste(ended, task_s * ended.slots);
    if (paces_.empty()) return;
    Pace& pace = paces_[ended.job];
    pace.tasks += ended.tasks.size();
    pace.run_s += task_s;
    if (run >= pace.slowest.run) pace.slowest = {ended.tasks.begin, run, ended.end};
  }

  /// Up to date as of this call.
  [[nodiscard]] Evidence& evidence();
  /// In no order. `stuck_tasks` are those that can never start.
  [[nodiscard]] std::vector<Finding> list(double makespan_s, TaskCount stuck_tasks);
  /// Adds findings and notes to a summary that has its figures, and ranks them with those that it has.
  void add_to(Summary& summary);

 private:
  /// Of a job's tasks that succeeded.
  struct Pace {
    TaskCount tasks = 0;
    double run_s = 0;
    struct {
      TaskIndex task = 0;
      Duration run{};
      Instant end{};
    } slowest;
  };
  struct LastAttempt {
    JobPosition job;
    std::uint32_t attempt;
    TaskIndex task;
    Instant start;
    Duration run;
  };
  struct Failures {
    TaskCount tasks = 0;
    JobPosition first_job = 0;
  };
  struct WasteByJob {
    std::map<JobPosition, double> slot_s;
    double most_slot_s = 0;
  };

  void note_waste(const EndedAttempts& ended, double slot_s);
  [[nodiscard]] Evidence::Tail::Cause cause_of_tail(const LastAttempt& last) const;
  [[nodiscard]] Finding stuck(TaskCount tasks) const;
  void add_failures(Summary& summary) const;

  const Plan& plan_;
  Evidence evidence_;
  IdleSampler sampler_;
  /// By job. Empty if none has enough tasks to have stragglers.
  std::vector<Pace> paces_;
  std::optional<LastAttempt> last_;
  std::uint64_t attempts_ = 0;
  double attempt_s_ = 0;
  std::map<Outcome, WasteByJob> waste_;
  std::map<Outcome, Failures> failures_;
};

}  // namespace drover::detail
