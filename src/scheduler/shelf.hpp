// Parked lanes of one quota, indexed so that the best which could start is found without a look at each.
// It is a treap in order of what lanes ask for. A subtree knows its best lane, its shortest estimate and,
// if it has one, a shape that needs no more than any other: if that could not start, nothing below could.
#pragma once

#include <drover/values.hpp>

#include <functional>

namespace drover::detail {

struct JobLane;
struct SharedShape;

/// What the lanes of a subtree offer at best.
struct BestCase {
  JobLane* best = nullptr;
  /// Null if none needs least in every respect.
  SharedShape* least = nullptr;
  Duration shortest{};
};

struct ShelfPlace {
  JobLane* left = nullptr;
  JobLane* right = nullptr;
  BestCase below;
};

class Shelf {
 public:
  /// Whether lanes with such a best case may be able to start.
  using Test = std::function<bool(const BestCase&)>;

  [[nodiscard]] bool empty() const { return root_ == nullptr; }
  /// By rank, and then the one that was parked first.
  [[nodiscard]] JobLane* best() const;
  /// Null if none passes.
  [[nodiscard]] JobLane* best_that(const Test& may_start) const;
  void insert(JobLane& lane);
  void erase(JobLane& lane);

 private:
  JobLane* root_ = nullptr;
};

}  // namespace drover::detail
