// The counters of a Dispatcher at about one moment.
#pragma once

#include <drover/job_result.hpp>

#include <optional>
#include <string>
#include <vector>

namespace drover {

/// From a task's submission to its start, to within 7%.
struct WaitPercentiles {
  Duration p50{};
  Duration p90{};
  Duration p99{};
  Duration p999{};
};

struct Counters {
  Progress tasks;
  /// Times that one slot took over work that another had on hand.
  std::uint64_t steals = 0;
  /// Needs `DispatcherOptions::measure_waits`, and a task that has run.
  std::optional<WaitPercentiles> waits;
};

struct JobSnapshot : Counters {
  std::string name;
  std::string quota;
  Priority priority = 0;
  JobState state = JobState::waiting;
};

/// The counters cover all jobs so far, of this quota and those below it.
struct QuotaSnapshot : Counters {
  std::string name;
  Count limit = unlimited;
  /// How long its slots were held, added up.
  std::chrono::duration<double> slot_time{};
};

struct Snapshot : Counters {
  std::uint64_t slots = 0;
  /// Times that the scheduler's mutex was taken: what would limit scaling first.
  std::uint64_t scheduler_entries = 0;
  std::vector<QuotaSnapshot> quotas;
  /// The unfinished jobs.
  std::vector<JobSnapshot> jobs;
};

}  // namespace drover
