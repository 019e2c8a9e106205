#include "scheduler/shelf.hpp"

#include "scheduler/lanes.hpp"

namespace drover::detail {
namespace {

// Shapes that can be compared lie together, the smallest first.
bool shelved_before(const JobLane& a, const JobLane& b) {
  if (a.shape == b.shape) return std::tie(a.estimate, a.rank) < std::tie(b.estimate, b.rank);
  const auto key = [](const Shape& shape) { return std::tie(shape.pools, shape.ask.unit, shape.ask); };
  return key(*a.shape) < key(*b.shape);
}

bool nearer_the_root(const JobLane& a, const JobLane& b) {
  const auto scrambled = [](std::uint64_t turn) {
    turn *= 0x9e3779b97f4a7c15;
    return (turn ^ turn >> 29) * 0xbf58476d1ce4e5b9;
  };
  return scrambled(a.parked_turn) > scrambled(b.parked_turn);
}

// `later` is of lanes that lie after those of `all`.
void extend(BestCase& all, const BestCase& later) {
  if (later.best->before(*all.best)) all.best = later.best;
  all.shortest = std::min(all.shortest, later.shortest);
  if (all.least == nullptr || all.least == later.least) return;
  if (later.least == nullptr || !later.least->needs_at_least(*all.least)) all.least = nullptr;
}

JobLane* summed_up(JobLane& lane) {
  ShelfPlace& place = lane.on_shelf;
  place.below = place.left != nullptr ? place.left->on_shelf.below : case_of(lane);
  if (place.left != nullptr) extend(place.below, case_of(lane));
  if (place.right != nullptr) extend(place.below, place.right->on_shelf.below);
  return &lane;
}

// NOLINTBEGIN(misc-no-recursion): a treap's depth is logarithmic
std::pair<JobLane*, JobLane*> split_round(JobLane* root, const JobLane& middle) {
  if (root == nullptr) return {};
  ShelfPlace& place = root->on_shelf;
  JobLane* other = nullptr;
  if (shelved_before(*root, middle)) {
    std::tie(place.right, other) = split_round(place.right, middle);
    return {summed_up(*root), other};
  }
  std::tie(other, place.left) = split_round(place.left, middle);
  return {other, summed_up(*root)};
}

JobLane* joined(JobLane* left, JobLane* right) {
  if (left == nullptr || right == nullptr) return left != nullptr ? left : right;
  if (nearer_the_root(*left, *right)) {
    left->on_shelf.right = joined(left->on_shelf.right, right);
    return summed_up(*left);
  }
  right->on_shelf.left = joined(left, right->on_shelf.left);
  return summed_up(*right);
}

JobLane*& side_for(JobLane& root, const JobLane& lane) {
  return shelved_before(lane, root) ? root.on_shelf.left : root.on_shelf.right;
}

void insert_below(JobLane*& root, JobLane& lane) {
  if (root == nullptr || nearer_the_root(lane, *root)) {
    std::tie(lane.on_shelf.left, lane.on_shelf.right) = split_round(root, lane);
    root = &lane;
  } else {
    insert_below(side_for(*root, lane), lane);
  }
  summed_up(*root);
}

void erase_below(JobLane*& root, const JobLane& lane) {
  if (root == &lane) {
    root = joined(lane.on_shelf.left, lane.on_shelf.right);
    return;
  }
  erase_below(side_for(*root, lane), lane);
  summed_up(*root);
}

void search_below(JobLane* root, const Shelf::Test& may_start, JobLane*& found) {
  if (root == nullptr) return;
  const auto improves = [&](const JobLane& lane) { return found == nullptr || lane.before(*found); };
  const ShelfPlace& place = root->on_shelf;
  if (!improves(*place.below.best) || (place.below.least != nullptr && !may_start(place.below))) return;
  const bool right_first = place.right != nullptr && place.right->on_shelf.below.best == place.below.best;
  search_below(right_first ? place.right : place.left, may_start, found);
  if (improves(*root) && may_start(case_of(*root))) found = root;
  search_below(right_first ? place.left : place.right, may_start, found);
}
// NOLINTEND(misc-no-recursion)

}  // namespace

JobLane* Shelf::best() const { return root_->on_shelf.below.best; }

JobLane* Shelf::best_that(const Test& may_start) const {
  JobLane* found = nullptr;
  search_below(root_, may_start, found);
  return found;
}

void Shelf::insert(JobLane& lane) { insert_below(root_, lane); }

void Shelf::erase(JobLane& lane) { erase_below(root_, lane); }

}  // namespace drover::detail
