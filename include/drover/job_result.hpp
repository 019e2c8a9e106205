// How far a job has come, and how it ended.
#pragma once

#include <drover/values.hpp>

#include <exception>

namespace drover {

enum class JobState : std::uint8_t { waiting, running, paused, succeeded, failed, cancelled, skipped };

/// Tasks by state. They add up to `total`.
struct Progress {
  TaskCount total = 0;
  TaskCount waiting = 0;
  TaskCount running = 0;
  TaskCount succeeded = 0;
  TaskCount failed = 0;
  TaskCount cancelled = 0;
  TaskCount skipped = 0;

  [[nodiscard]] TaskCount done() const { return succeeded + failed + cancelled + skipped; }
};

/// What `JobResult::rethrow` throws when tasks were cancelled or skipped and none threw.
class Incomplete : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Tasks by final state.
struct JobResult {
  TaskCount succeeded = 0;
  TaskCount failed = 0;
  TaskCount cancelled = 0;
  TaskCount skipped = 0;
  /// What the first task to fail for good threw.
  std::exception_ptr error{};

  [[nodiscard]] TaskCount total() const { return succeeded + failed + cancelled + skipped; }
  [[nodiscard]] bool ok() const { return succeeded == total(); }
  /// Returns if every task succeeded. Otherwise throws `error`, or `Incomplete` if there is none.
  void rethrow() const;
};

}  // namespace drover
