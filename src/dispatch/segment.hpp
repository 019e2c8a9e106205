// Storage for closures, in place. Cells grow up from the start of a segment, so tasks can be claimed as
// ranges; closures too large for a cell grow down from its end.
#pragma once

#include <drover/detail/body.hpp>

#include <algorithm>
#include <cstring>
#include <memory_resource>
#include <vector>

#include "dispatch/prefetch.hpp"

namespace drover::detail {

struct alignas(cache_line) Segment {
  /// No segment has more cells.
  static constexpr std::size_t cell_bits = 10;

  /// Each is larger than the one before, up to a limit, and has at least `room` bytes.
  static Segment* create(std::pmr::memory_resource& memory, const Segment* before, std::size_t room);
  void destroy(std::pmr::memory_resource& memory);
  /// Runs the destructors of the closures that are left.
  void discard_closures();

  [[nodiscard]] Cell* cells() { return reinterpret_cast<Cell*>(this + 1); }

  std::size_t bytes = 0;
  // Written by the producer. Each release pairs with the acquire of whoever harvests the segment.
  Atomic<std::uint32_t> filled{0};
  Atomic<Segment*> next{nullptr};
  Atomic<bool> needs_destructors{false};
  /// When each cell was filled, if waits are measured.
  std::vector<Instant> filled_at;
};

/// Fills one segment. It starts out full.
class SegmentWriter {
 public:
  SegmentWriter() = default;
  explicit SegmentWriter(Segment& segment)
      : segment_(&segment),
        cell_(segment.cells()),
        end_(reinterpret_cast<std::byte*>(&segment) + segment.bytes) {
    prefetch_to_write(cell_, std::min(segment.bytes, cells_ahead * sizeof(Cell)));
  }

  static std::size_t room_for(const ClosureType& type) {
    return sizeof(Cell) + (type.fits_in_cell ? 0 : type.object.size + type.object.alignment - 1);
  }
  [[nodiscard]] bool fits(const ClosureType& type) const { return room() >= room_for(type); }
  [[nodiscard]] Segment* segment() const { return segment_; }

  /// Moves the closure in and publishes it. If the move throws, the cell stays free.
  Cell& write(const ClosureType& type, void* closure) {
    Cell& cell = *::new (cell_) Cell;
    void* place = cell.bytes.data();
    if (!type.fits_in_cell) {
      end_ -= type.object.size;
      end_ -= reinterpret_cast<std::uintptr_t>(end_) & (type.object.alignment - 1);
      ::new (place) void*(end_);
      place = end_;
    }
    type.object.move(closure, place);
    if (type.object.destroy != nullptr) segment_->needs_destructors.store(true, std::memory_order_relaxed);
    publish(type);
    return cell;
  }

  /// Nothing more fits.
  void close() { end_ = reinterpret_cast<std::byte*>(cell_); }

  [[nodiscard]] bool fits_words() const { return room() >= sizeof(Cell); }
  void write(const ClosureType& type, const Words& words) {
    std::byte* const bytes = (::new (cell_) Cell)->bytes.data();
    // One by one, so that they need not pass through the stack.
    for (std::size_t word = 0; word < words.size(); ++word) {
      std::memcpy(bytes + word * sizeof words[0], &words[word], sizeof words[0]);
    }
    publish(type);
  }

 private:
  // The memory was last read by another core, and each `add` waits for the stores of the one before.
  static constexpr std::size_t cells_ahead = 32;

  [[nodiscard]] std::size_t room() const {
    return static_cast<std::size_t>(end_ - reinterpret_cast<std::byte*>(cell_));
  }

  void publish(const ClosureType& type) {
    Cell* const cell = cell_;
    Segment* const segment = segment_;
    cell->type = &type;
    cell_ = cell + 1;
    if (room() > cells_ahead * sizeof(Cell)) prefetch_to_write(cell + cells_ahead);
    segment->filled.store(static_cast<std::uint32_t>(cell + 1 - segment->cells()), std::memory_order_release);
  }

  Segment* segment_ = nullptr;
  Cell* cell_ = nullptr;
  std::byte* end_ = nullptr;
};

}  // namespace drover::detail
