// Builds the WaitReason of a job from its ledger and the quota tree. The Dispatcher needs no more than
// this; the Scheduler adds what only nodes can tell.
#pragma once

#include <drover/wait_reason.hpp>

#include <string>
#include <vector>

#include "scheduler/share_tree.hpp"
#include "scheduler/task_ledger.hpp"

namespace drover::detail {

/// What a job holds. Entries with the same name are added up.
struct Holding {
  std::string job;
  QuotaId quota = root_quota;
  Amount held{};
};

struct WaitFacts {
  QuotaId quota = root_quota;
  /// Tasks that really run. Those that the ledger has given out beyond this count as waiting.
  TaskCount running = 0;
  /// Names of the unfinished jobs in `after`, and in `after_each`.
  std::vector<std::string> after{};
  std::vector<std::string> after_each{};
  /// Of the held tasks, those that wait out a back-off. It may be left at 0 if `after_each` is empty.
  TaskCount backing_off = 0;
  std::uint64_t total_slots = 0;
  std::uint64_t free_slots = 0;
  /// Every job that holds anything, this one too.
  std::vector<Holding> holdings{};
  /// The quota of each thread slot that is lent out, but is on no job at the moment.
  std::vector<QuotaId> idle_grants{};
  /// What one task needs of its quotas.
  Amount need{.slots = 1};
};

/// The cause is `ready` if nothing that it knows of is in the way.
[[nodiscard]] WaitReason explain_wait(const ShareTree& tree, const TaskLedger& ledger,
                                      const WaitFacts& facts);

}  // namespace drover::detail
