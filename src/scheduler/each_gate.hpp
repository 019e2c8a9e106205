// The `after_each` rule: task i of a job is held until task i of every prerequisite has ended.
// It becomes ready if they all succeeded, and is skipped as soon as one did not.
#pragma once

#include <vector>

#include "scheduler/index_set.hpp"
#include "scheduler/task_ledger.hpp"

namespace drover::detail {

class EachGate {
 public:
  explicit EachGate(std::size_t prerequisites) : succeeded_(prerequisites) {}

  /// Tasks of one prerequisite have succeeded. Each index is reported at most once for each prerequisite.
  void pass(std::size_t prerequisite, IndexRange range, TaskLedger& ledger, Instant now = {});

  /// Tasks of a prerequisite ended otherwise. Returns those that this call skipped, for jobs further on.
  std::vector<IndexRange> block(IndexRange range, TaskLedger& ledger);

  /// A prerequisite has finished, so what it has not passed by now it never will. Returns as `block` does.
  std::vector<IndexRange> block_rest(std::size_t prerequisite, TaskCount tasks, TaskLedger& ledger);

  /// These tasks are not the gate's to release or skip, because an earlier run has dealt with them.
  void exclude(IndexRange range) { settled_.insert(range); }

  /// Those of a job's `tasks` that the gate still holds, in no particular order.
  [[nodiscard]] std::vector<IndexRange> held(TaskCount tasks) const;

 private:
  void release_common(std::size_t from, IndexRange range, TaskLedger& ledger, Instant now) const;

  std::vector<IndexSet> succeeded_;
  // Skipped or excluded.
  IndexSet settled_;
};

}  // namespace drover::detail
