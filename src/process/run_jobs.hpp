// The jobs of a real run: it submits them when they are due, with what the record knows of their past, and
// keeps their rows in the record in step with the Scheduler.
#pragma once

#include "record/record_writer.hpp"
#include "workload/plan.hpp"

namespace drover::detail {

class RunJobs {
 public:
  enum class Input : std::uint8_t {
    none,
    /// The one job's tasks have inputs, and all that there will be are in the record.
    recorded,
    streaming,
  };

  RunJobs(Plan& plan, RecordWriter& record, Input input);

  [[nodiscard]] const Workload::Job& spec(JobPosition job) const { return plan_.workload().jobs[job]; }
  [[nodiscard]] Input input() const { return input_; }
  /// None while more may come.
  [[nodiscard]] std::optional<TaskCount> task_count(JobPosition job) const;

  /// Also cancels the groups whose time is up.
  void submit_due(Instant now);
  /// When `submit_due` next has something to do.
  [[nodiscard]] std::optional<Instant> next_arrival() const;
  void add_inputs(std::string_view lines, TaskCount count, Instant now);
  /// `complete`: the stream was read to its end.
  void end_input(bool complete, Instant now);

  void cancel(JobPosition job, std::string_view reason, Instant now);
  void cancel_all(std::string_view reason, Instant now);
  /// Throws InvalidRequest if there is none.
  [[nodiscard]] JobPosition find(std::string_view name) const {
    return plan_.graph().find(name, {.file = UINT32_MAX});
  }
  /// Empty for a job that has ended, since the record has the answer.
  [[nodiscard]] std::string why(JobPosition job, Instant now) const;
  [[nodiscard]] bool has_ended(JobPosition job) const { return states_[job].ended; }
  [[nodiscard]] bool all_ended() const { return ended_ == states_.size(); }

  void attempt_ends(JobPosition job, Outcome outcome, std::optional<int> exit_code) {
    plan_.attempt_ends(job, outcome, exit_code);
  }
  /// Its counts have changed.
  void touch(JobPosition job);
  /// For every kind but `stop`.
  void note(const SchedulerEvent& event);
  /// Of each job that has not ended.
  void record_wait_reasons(Instant now);
  [[nodiscard]] bool has_changes() const { return !touched_.empty(); }
  void record_changes();
  /// As of the last `record_changes`.
  [[nodiscard]] const Progress& totals() const { return totals_; }

 private:
  struct State {
    Progress recorded{};
    bool touched = false;
    bool ended = false;
  };

  JobId submit(JobPosition job, Instant now);
  [[nodiscard]] std::string skip_reason(JobPosition job) const;

  Plan& plan_;
  Scheduler& scheduler_;
  RecordWriter& record_;
  Input input_;
  TaskCount streamed_ = 0;
  std::vector<State> states_;
  std::vector<JobPosition> touched_;
  std::size_t ended_ = 0;
  std::span<const EndRules::Deadline> deadlines_;
  Instant now_{};
  Progress totals_{};
};

}  // namespace drover::detail
