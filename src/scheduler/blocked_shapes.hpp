// The shapes that are known not to fit. One that needs at least as much as another is filed under that one,
// so that when room comes free only the smallest are tried again, however many there are.
#pragma once

#include <vector>

#include "scheduler/lanes.hpp"
#include "scheduler/reservations.hpp"

namespace drover::detail {

class BlockedShapes {
 public:
  BlockedShapes(const Cluster& cluster, Lanes& lanes, Reservations& reservations)
      : cluster_(cluster), lanes_(lanes), reservations_(reservations) {}

  [[nodiscard]] bool empty() const { return smallest_.empty() && borrowers_.empty(); }
  /// Blocked shapes that would fit in withheld room, each up to its `window`.
  [[nodiscard]] const std::vector<SharedShape*>& borrowers() const { return borrowers_; }

  void block(SharedShape& shape, Instant now);
  /// Unblocks the shapes that fit now that there is more room in `pools`, and wakes their lanes.
  void retry(PoolSet pools, Instant now);
  void unblock_all();

 private:
  void unblock(SharedShape& shape);
  [[nodiscard]] bool can_borrow(SharedShape& shape, Instant now);
  void file(SharedShape& shape);
  void try_larger_next(SharedShape& shape);

  const Cluster& cluster_;
  Lanes& lanes_;
  Reservations& reservations_;
  std::vector<SharedShape*> smallest_;
  std::vector<SharedShape*> borrowers_;
  std::vector<SharedShape*> to_try_;
};

}  // namespace drover::detail
