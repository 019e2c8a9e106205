// Which failures a job's `retry_on` and `fail_on` leave to be retried. Every driver asks here.
#pragma once

#include <drover/scheduler.hpp>
#include <drover/workload.hpp>

namespace drover::detail {

[[nodiscard]] Retry retry_rule(const Workload::Job& job, Outcome outcome, std::optional<int> exit_code);

/// For a failure that is made up: a code that the job would retry, if it would retry any.
[[nodiscard]] int likely_exit_code(const Workload::Job& job);

}  // namespace drover::detail
