#include "scheduler/index_set.hpp"

namespace drover::detail {

void IndexSet::insert_island(IndexRange range) {
  if (range.empty()) return;
  if (!islands_) islands_ = std::make_unique<std::map<TaskIndex, TaskIndex>>();

  auto below = islands_->extract(range.begin);
  if (below) range.begin = below.mapped();
  const auto above = islands_->upper_bound(range.end);
  const bool joins_above = above != islands_->end() && above->second == range.end;

  if (range.begin == prefix_end_) {
    prefix_end_ = joins_above ? above->first : range.end;
    if (joins_above) islands_->erase(above);
  } else if (joins_above) {
    above->second = range.begin;
  } else if (below) {
    below.key() = range.end;
    islands_->insert(above, std::move(below));
  } else {
    islands_->emplace_hint(above, range.end, range.begin);
  }
}

}  // namespace drover::detail
