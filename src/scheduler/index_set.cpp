#include "scheduler/index_set.hpp"

namespace drover::detail {

void IndexSet::insert_island(IndexRange range) {
  if (range.empty()) return;
  if (!islands_) islands_ = std::make_unique<Islands>();
  Intervals& intervals = islands_->intervals;

  auto above = intervals.lower_bound(range.begin);
  if (above != intervals.end() && above->first == range.begin) {
    range.begin = above->second;
    remove(above++);
  }
  const bool joins_above = above != intervals.end() && above->second == range.end;

  if (range.begin == prefix_end_) {
    prefix_end_ = joins_above ? above->first : range.end;
    if (joins_above) remove(above);
  } else if (joins_above) {
    above->second = range.begin;
  } else if (islands_->spare.empty()) {
    intervals.emplace_hint(above, range.end, range.begin);
  } else {
    Intervals::node_type node = std::move(islands_->spare.back());
    islands_->spare.pop_back();
    node.key() = range.end;
    node.mapped() = range.begin;
    intervals.insert(above, std::move(node));
  }
}

void IndexSet::remove(Intervals::iterator island) {
  islands_->spare.push_back(islands_->intervals.extract(island));
}

}  // namespace drover::detail
