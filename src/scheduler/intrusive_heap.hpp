// A binary heap of items that know their place in it, so that any of them can be moved or taken out.
// An item has `std::uint32_t position` and `bool before(const Item&) const`.
#pragma once

#include <cstdint>
#include <limits>
#include <vector>

namespace drover::detail {

inline constexpr std::uint32_t not_in_heap = std::numeric_limits<std::uint32_t>::max();

template <class Item>
class IntrusiveHeap {
 public:
  [[nodiscard]] bool empty() const { return items_.empty(); }
  [[nodiscard]] std::size_t size() const { return items_.size(); }
  [[nodiscard]] Item& top() const { return *items_.front(); }
  /// The top comes first, and the next best is one of the two after it.
  [[nodiscard]] const std::vector<Item*>& items() const { return items_; }
  /// So that pushing up to `count` items does not allocate.
  void reserve(std::size_t count) {
    if (items_.capacity() < count) items_.reserve(2 * count);
  }

  void push(Item& item) {
    item.position = static_cast<std::uint32_t>(items_.size());
    items_.push_back(&item);
    update(item);
  }
  void erase(Item& item) {
    Item& last = *items_.back();
    items_.pop_back();
    if (&last != &item) {
      last.position = item.position;
      sift(last);
    }
    item.position = not_in_heap;
  }
  /// The item's key has changed.
  void update(Item& item) {
    if (items_.size() > 1) sift(item);
  }

  [[nodiscard]] bool in_order() const {
    for (std::size_t position = 0; position < items_.size(); ++position) {
      if (items_[position]->position != position) return false;
      if (position != 0 && items_[position]->before(*items_[(position - 1) / 2])) return false;
    }
    return true;
  }

 private:
  void sift(Item& item) {
    Item** const items = items_.data();
    const std::size_t count = items_.size();
    const std::size_t from = item.position;
    std::size_t hole = from;
    const auto fill_from = [&](std::size_t other) {
      items[hole] = items[other];
      items[hole]->position = static_cast<std::uint32_t>(hole);
      hole = other;
    };
    while (hole != 0 && item.before(*items[(hole - 1) / 2])) fill_from((hole - 1) / 2);
    if (hole == from) {
      for (std::size_t below = 2 * hole + 1; below < count; below = 2 * hole + 1) {
        if (below + 1 < count && items[below + 1]->before(*items[below])) ++below;
        if (!items[below]->before(item)) break;
        fill_from(below);
      }
    }
    items[hole] = &item;
    item.position = static_cast<std::uint32_t>(hole);
  }

  std::vector<Item*> items_;
};

}  // namespace drover::detail
