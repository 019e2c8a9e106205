#include "scheduler/each_gate.hpp"

namespace drover::detail {

void EachGate::pass(std::size_t prerequisite, IndexRange range, TaskLedger& ledger) {
  succeeded_[prerequisite].insert(range);
  release_common(0, range, ledger);
}

// Releases the parts of `range` that every prerequisite from `from` on has passed.
void EachGate::release_common(std::size_t from, IndexRange range, TaskLedger& ledger) const {
  for (; from < succeeded_.size(); ++from) {
    bool whole = false;
    succeeded_[from].partition(range, [&](IndexRange part, bool passed) {
      whole = passed && part == range;
      if (passed && !whole) release_common(from + 1, part, ledger);
    });
    if (!whole) return;
  }
  ledger.release({.range = range});
}

std::vector<IndexRange> EachGate::block(IndexRange range, TaskLedger& ledger) {
  std::vector<IndexRange> fresh;
  skipped_.partition(range, [&](IndexRange part, bool skipped) {
    if (!skipped) fresh.push_back(part);
  });
  for (const IndexRange part : fresh) {
    skipped_.insert(part);
    ledger.skip(part.size());
  }
  return fresh;
}

std::vector<IndexRange> EachGate::block_rest(std::size_t prerequisite, TaskCount tasks, TaskLedger& ledger) {
  std::vector<IndexRange> fresh;
  succeeded_[prerequisite].partition({0, tasks}, [&](IndexRange part, bool passed) {
    if (passed) return;
    const std::vector<IndexRange> skipped = block(part, ledger);
    fresh.insert(fresh.end(), skipped.begin(), skipped.end());
  });
  return fresh;
}

}  // namespace drover::detail
