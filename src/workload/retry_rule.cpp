// Matches the end of an attempt against a job's lists of exit codes.
#include "workload/retry_rule.hpp"

#include <algorithm>

namespace drover::detail {
namespace {

// What timeout(1) exits with, and so a second name for a timeout.
constexpr int timeout_exit_code = 124;

bool is_listed(std::span<const int> codes, Outcome outcome, std::optional<int> exit_code) {
  return std::ranges::any_of(codes, [&](int code) {
    switch (outcome) {
      case Outcome::timeout:
        return code == NoExitCode::timeout || code == timeout_exit_code;
      case Outcome::preempted:
        return code == NoExitCode::preempted;
      case Outcome::lost:
        return code == NoExitCode::lost;
      default:
        return code == exit_code;
    }
  });
}

}  // namespace

Retry retry_rule(const Workload::Job& job, Outcome outcome, std::optional<int> exit_code) {
  const bool is_free = job.free_reruns && (outcome == Outcome::preempted || outcome == Outcome::lost);
  if (is_free || outcome == Outcome::succeeded || outcome == Outcome::cancelled) return Retry::if_any_left;
  const bool wanted = job.retry_on.empty() || is_listed(job.retry_on, outcome, exit_code);
  return wanted && !is_listed(job.fail_on, outcome, exit_code) ? Retry::if_any_left : Retry::never;
}

int likely_exit_code(const Workload::Job& job) {
  for (int code = 1; code <= UINT8_MAX; ++code) {
    if (retry_rule(job, Outcome::failed, code) == Retry::if_any_left) return code;
  }
  return 1;
}

}  // namespace drover::detail
