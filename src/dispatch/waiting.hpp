// Waiting for jobs. A waiter first runs what it waits for, if there is a slot for that, and then sleeps.
// A task that sleeps lends out its slot and quota, and gets them back before it goes on.
#pragma once

#include <vector>

#include "dispatch/job_core.hpp"
#include "scheduler/deadline_after.hpp"
#include "scheduler/job_rules.hpp"

namespace drover::detail {

class Runner;

inline constexpr Instant no_deadline = Instant::max();
/// A timed wait stays one, however long.
inline constexpr Instant latest_deadline = no_deadline - Duration(1);

inline Instant deadline_in(Duration limit) {
  return std::min(deadline_after(clock_now(), std::max(limit, Duration::zero())), latest_deadline);
}

/// Returns whether the job's result is final.
bool wait_for_job(JobCore& job, Instant deadline);
/// For a job that points into the caller's stack: returns only once it has finished, by cancelling it if
/// the wait is refused.
void wait_or_cancel(const Job& job) noexcept;
/// Returns whether, at some moment, no job was unfinished.
bool wait_for_all_jobs(Engine& engine, Instant deadline);

/// Lets other lanes have the slot of a task that is running what it waits for, and takes one again.
/// False if there is no thread to stand in.
bool give_way_within_task(Runner& runner) noexcept;

/// While it lives, another thread stands in for this one, which is about to sleep.
class StandIn {
 public:
  /// Throws if that thread can't be started. `runner` is null if this thread holds no slot.
  StandIn(Engine& engine, const Runner* runner);
  StandIn(const StandIn&) = delete;
  StandIn& operator=(const StandIn&) = delete;
  ~StandIn();

 private:
  Engine& engine_;
  bool for_worker_;
  bool for_host_;
};

}  // namespace drover::detail
