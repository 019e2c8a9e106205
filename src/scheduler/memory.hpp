// Memory for large tables and for small records that come and go.
// A table that is read at random misses the TLB at nearly every step, unless it lies in huge pages.
#pragma once

#include <array>
#include <cstddef>
#include <memory_resource>

namespace drover::detail {

/// Brings a line into the cache with a load that nothing waits for. A burst of prefetch instructions would be
/// dropped in part.
inline void touch(const void* address) {
  [[maybe_unused]] const char byte = *static_cast<const volatile char*>(address);
}

/// Asks for huge pages under a block that is yet to be written. It does nothing for a small one.
void prefer_huge_pages(void* block, std::size_t bytes);

/// As `reserve`, for a vector or a string that will be filled.
template <class Table>
void reserve_in_huge_pages(Table& table, std::size_t count) {
  table.reserve(count);
  prefer_huge_pages(table.data(), table.capacity() * sizeof(typename Table::value_type));
}

/// The heap, with large blocks in whole huge pages.
[[nodiscard]] std::pmr::memory_resource* table_memory();

/// Keeps what is freed for the next request of that size. It is much cheaper than a standard
/// pool resource. Nothing may need more than the usual alignment.
class Recycler final : public std::pmr::memory_resource {
 private:
  struct Spare {
    Spare* next;
  };

  void* do_allocate(std::size_t bytes, std::size_t alignment) override;
  void do_deallocate(void* block, std::size_t bytes, std::size_t alignment) override;
  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override {
    return this == &other;
  }

  static constexpr std::size_t step = alignof(std::max_align_t);
  // By size, in steps. Larger blocks go back to the heap.
  std::array<Spare*, 32> spares_{};
  std::pmr::monotonic_buffer_resource fresh_;
};

}  // namespace drover::detail
