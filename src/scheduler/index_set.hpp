// A set of task indexes, kept as intervals. A set that is filled from zero upwards never allocates,
// and any other only when it has more intervals than ever before.
#pragma once

#include <drover/values.hpp>

#include <algorithm>
#include <map>
#include <memory>
#include <vector>

namespace drover::detail {

class IndexSet {
 public:
  /// `range` must not overlap the set.
  void insert(IndexRange range) {
    if (range.begin == prefix_end_ && (!islands_ || islands_->intervals.empty())) {
      prefix_end_ = range.end;
    } else {
      insert_island(range);
    }
  }

  /// Visits, in order, each part of `window` as `visit(IndexRange, bool in_set)`.
  template <class Visit>
  void partition(IndexRange window, Visit visit) const {
    TaskIndex at = window.begin;
    const auto advance_to = [&](TaskIndex end, bool in_set) {
      end = std::min(end, window.end);
      if (end <= at) return;
      visit(IndexRange{at, end}, in_set);
      at = end;
    };
    advance_to(prefix_end_, true);
    if (islands_) {
      const Intervals& intervals = islands_->intervals;
      for (auto island = intervals.upper_bound(at); island != intervals.end() && at < window.end; ++island) {
        advance_to(island->second, false);
        advance_to(island->first, true);
      }
    }
    advance_to(window.end, false);
  }

 private:
  // End -> begin of the intervals past the prefix. No two touch.
  using Intervals = std::map<TaskIndex, TaskIndex>;
  struct Islands {
    Intervals intervals;
    std::vector<Intervals::node_type> spare;
  };

  void insert_island(IndexRange range);
  void remove(Intervals::iterator island);

  TaskIndex prefix_end_ = 0;
  std::unique_ptr<Islands> islands_;
};

}  // namespace drover::detail
