#include "scheduler/each_gate.hpp"

#include <utility>

namespace drover::detail {

void EachGate::pass(std::size_t prerequisite, IndexRange range, TaskLedger& ledger, Instant now) {
  succeeded_[prerequisite].insert(range);
  release_common(0, range, ledger, now);
}

// Releases the parts of `range` that every prerequisite from `from` on has passed.
void EachGate::release_common(std::size_t from, IndexRange range, TaskLedger& ledger, Instant now) const {
  for (; from < succeeded_.size(); ++from) {
    bool whole = false;
    succeeded_[from].partition(range, [&](IndexRange part, bool passed) {
      whole = passed && part == range;
      if (passed && !whole) release_common(from + 1, part, ledger, now);
    });
    if (!whole) return;
  }
  settled_.partition(range, [&](IndexRange part, bool settled) {
    if (!settled) ledger.release({.range = part, .ready = now});
  });
}

std::vector<IndexRange> EachGate::block(IndexRange range, TaskLedger& ledger) {
  std::vector<IndexRange> fresh;
  settled_.partition(range, [&](IndexRange part, bool settled) {
    if (!settled) fresh.push_back(part);
  });
  for (const IndexRange part : fresh) {
    settled_.insert(part);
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

std::vector<IndexRange> EachGate::held(TaskCount tasks) const {
  std::vector<IndexRange> held;
  std::vector<IndexRange> passed_so_far;
  settled_.partition({0, tasks}, [&](IndexRange part, bool settled) {
    if (!settled) passed_so_far.push_back(part);
  });
  for (const IndexSet& prerequisite : succeeded_) {
    for (const IndexRange range : std::exchange(passed_so_far, {})) {
      prerequisite.partition(
          range, [&](IndexRange part, bool passed) { (passed ? passed_so_far : held).push_back(part); });
    }
  }
  return held;
}

}  // namespace drover::detail
