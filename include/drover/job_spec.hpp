// What a job asks for. The Dispatcher and the Scheduler take the same fields.
#pragma once

#include <drover/values.hpp>

#include <string>
#include <vector>

namespace drover {

/// The pause before a retry: `initial`, then `factor` times longer after each further failure, up to `most`.
struct Backoff {
  Duration initial{};
  double factor = 2;
  Duration most = std::chrono::hours(1);
};

/// What becomes of the jobs that are `after` a job, once it has finished.
enum class Dependents : std::uint8_t {
  /// They run if all its tasks succeeded.
  by_outcome,
  /// They run though tasks failed, but not if any was cancelled or skipped.
  run,
  skip,
};

inline constexpr TaskCount most_tasks_in_a_job = TaskCount{1} << 48;

/// `JobRef` is how the receiver names a job: a handle for the Dispatcher, an id for the Scheduler.
template <class JobRef>
struct BasicJobSpec {
  std::string name{};
  Count tasks = 1;
  /// A quota that exists. Empty: under no quota.
  std::string quota{};
  /// Higher goes first.
  Priority priority = 0;
  /// The most tasks of this job that run at once.
  Count parallelism = unlimited;
  /// Further attempts that a task gets after it fails or times out.
  Count retries = 0;
  /// For each attempt, counted from its start.
  Duration timeout = forever;
  /// Jobs that must succeed first. If one does not, this job's tasks are skipped.
  std::vector<JobRef> after{};
  /// Arrays of the same size. Task i waits for task i of each, and is skipped if one does not succeed.
  std::vector<JobRef> after_each{};
  Backoff backoff{};
};

}  // namespace drover
