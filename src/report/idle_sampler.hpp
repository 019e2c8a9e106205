// Asks the Scheduler, at instants spread over a run, why slots are idle. It decides nothing itself.
// There are a few thousand such instants at most, so the cost does not grow with the tasks.
#pragma once

#include "report/evidence.hpp"
#include "workload/plan.hpp"

namespace drover::detail {

class IdleSampler {
 public:
  /// Adds to `evidence`, which covers the time from `zero` to `begin`.
  IdleSampler(const Plan& plan, Evidence& evidence, Instant zero, Instant begin);

  void job_submitted(JobPosition job) {
    unstarted_.push_back(job);
    work_has_come_ = true;
  }
  /// All that can start has started, and the Scheduler's state is that of the time just before `until`.
  void observe(Instant until) {
    ++credit_;
    if (until > observed_until_) sample(until);
  }
  /// The cost of the time in this span when slots were idle and no task was ready.
  [[nodiscard]] double slack_s(Instant from, Instant to) const;

 private:
  struct Room {
    std::uint64_t held = 0;
    std::uint64_t free = 0;
    /// What the built-in scaler could add.
    std::uint64_t to_grow = 0;
    /// Whether it has added nodes.
    bool has_grown = false;
  };
  struct Verdict {
    Evidence::Culprit culprit;
    std::uint64_t idle = 0;
    std::string resource{};
    std::uint64_t limit = 0;
    std::uint64_t needed = 0;
  };
  struct Slack {
    Instant until;
    double so_far_s;
  };

  void sample(Instant until);
  void follow_tail(const Room& all, bool tasks_may_wait, double seconds);
  void pick_waiting_jobs();
  [[nodiscard]] bool waits(JobPosition job) const;
  /// In the pools that could take the request.
  [[nodiscard]] Room room_for(const Workload::Request& request) const;
  /// Those that the request could use but for its pool and labels.
  [[nodiscard]] std::uint64_t free_slots_elsewhere(const Workload::Request& request) const;
  /// None if the job's tasks wait only for slots.
  [[nodiscard]] std::optional<Verdict> judge(JobPosition position, const Room& room);

  const Plan& plan_;
  Evidence& evidence_;
  Instant zero_;
  Instant observed_until_;
  std::int64_t credit_;
  /// From `oldest_` on, the jobs that may have tasks to start, in the order of their submission.
  std::vector<JobPosition> unstarted_;
  std::size_t oldest_ = 0;
  std::size_t samples_ = 0;
  TaskCount streamed_ = 0;
  /// Since the last sample.
  bool work_has_come_ = false;
  std::vector<JobPosition> picked_;
  std::vector<Slack> slack_;
};

}  // namespace drover::detail
