// Judges a run, real or simulated, from its workload and its attempts alone.
// It shares no code with the scheduler, and is written to be plain and not to be fast.
#pragma once

#include <drover/summary.hpp>
#include <drover/workload.hpp>
#include <set>

#include "support/attempt_rows.hpp"

namespace drover::test {

/// An instant at which the scheduler had started all that it would.
struct Moment {
  Duration at{};
  /// The nodes that worked, less those that a reservation held.
  std::set<std::string> open_nodes{};
  std::set<std::string> reserved_quotas{};
};

/// Returns one line for each rule that the run broke: a request misread, a capacity, quota or parallelism
/// passed, a dependency broken, a task that did not end exactly once, or totals that do not add up.
/// At each of `moments` it also looks for a runnable task beside idle slots that could take it.
/// The workload must list its pools, the default one too.
[[nodiscard]] std::vector<std::string> check_attempts(const Workload& workload,
                                                      const std::vector<AttemptRow>& rows,
                                                      const Summary::Tasks& totals,
                                                      const std::vector<Moment>& moments = {});

}  // namespace drover::test
