#include "scheduler/blocked_shapes.hpp"

namespace drover::detail {

void BlockedShapes::block(SharedShape& shape, Instant now) {
  lanes_.set_blocked(shape, true);
  if (can_borrow(shape, now)) {
    borrowers_.push_back(&shape);
  } else {
    file(shape);
  }
}

bool BlockedShapes::can_borrow(SharedShape& shape, Instant now) {
  shape.window = reservations_.empty() ? now : reservations_.window(shape, now);
  return shape.window > now;
}

void BlockedShapes::file(SharedShape& shape) {
  for (SharedShape* const other : smallest_) {
    if (!shape.needs_at_least(*other)) continue;
    other->larger.push_back(&shape);
    return;
  }
  std::erase_if(smallest_, [&](SharedShape* other) {
    if (!other->needs_at_least(shape)) return false;
    shape.larger.push_back(other);
    return true;
  });
  smallest_.push_back(&shape);
}

void BlockedShapes::try_larger_next(SharedShape& shape) {
  to_try_.insert(to_try_.end(), shape.larger.begin(), shape.larger.end());
  shape.larger.clear();
}

void BlockedShapes::unblock(SharedShape& shape) {
  lanes_.set_blocked(shape, false);
  lanes_.wake_all(shape.parked);
  try_larger_next(shape);
}

void BlockedShapes::retry(PoolSet pools, Instant now) {
  const auto finds_room = [&](SharedShape* shape) {
    if (shape->contenders.empty() || has_room(cluster_, *shape)) {
      unblock(*shape);
    } else if (can_borrow(*shape, now)) {
      borrowers_.push_back(shape);
      try_larger_next(*shape);
    } else {
      return false;
    }
    return true;
  };
  std::swap(to_try_, borrowers_);
  std::erase_if(smallest_,
                [&](SharedShape* shape) { return (shape->pools & pools) != 0 && finds_room(shape); });
  while (!to_try_.empty()) {
    SharedShape* const shape = to_try_.back();
    to_try_.pop_back();
    if (!finds_room(shape)) file(*shape);
  }
}

void BlockedShapes::unblock_all() {
  std::swap(to_try_, borrowers_);
  to_try_.insert(to_try_.end(), smallest_.begin(), smallest_.end());
  smallest_.clear();
  while (!to_try_.empty()) {
    SharedShape& shape = *to_try_.back();
    to_try_.pop_back();
    unblock(shape);
  }
}

}  // namespace drover::detail
