#include "dispatch/segment.hpp"

#include <algorithm>
#include <span>

namespace drover::detail {

Segment* Segment::create(std::pmr::memory_resource& memory, const Segment* before, std::size_t room) {
  // Small at first, since a job may get one closure from each of many threads.
  constexpr std::size_t smallest = 256;
  constexpr std::size_t largest = sizeof(Cell) << cell_bits;
  constexpr std::size_t growth = 8;
  const std::size_t usual = before != nullptr ? std::min(before->bytes * growth, largest) : smallest;
  const std::size_t bytes = std::max(usual, sizeof(Segment) + room);
  return ::new (memory.allocate(bytes, alignof(Segment))) Segment{.bytes = bytes, .filled_at = {}};
}

void Segment::destroy(std::pmr::memory_resource& memory) {
  const std::size_t size = bytes;
  this->~Segment();
  memory.deallocate(this, size, alignof(Segment));
}

void Segment::discard_closures() {
  if (!needs_destructors.load(std::memory_order_relaxed)) return;
  for (Cell& cell : std::span(cells(), filled.load(std::memory_order_relaxed))) cell.discard();
}

}  // namespace drover::detail
