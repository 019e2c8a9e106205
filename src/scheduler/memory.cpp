#include "scheduler/memory.hpp"

#include <sys/mman.h>

#include <memory>
#include <utility>

namespace drover::detail {
namespace {

constexpr std::size_t huge_page_bytes = std::size_t{2} << 20;

class TableMemory final : public std::pmr::memory_resource {
  struct Layout {
    std::size_t bytes;
    std::align_val_t alignment;
  };

  static Layout layout_for(std::size_t bytes, std::size_t alignment) {
    if (bytes < huge_page_bytes / 4) return {bytes, std::align_val_t{alignment}};
    return {(bytes + huge_page_bytes - 1) / huge_page_bytes * huge_page_bytes,
            std::align_val_t{huge_page_bytes}};
  }

  void* do_allocate(std::size_t bytes, std::size_t alignment) override {
    const Layout layout = layout_for(bytes, alignment);
    void* const block = ::operator new(layout.bytes, layout.alignment);
    prefer_huge_pages(block, layout.bytes);
    return block;
  }
  void do_deallocate(void* block, std::size_t bytes, std::size_t alignment) override {
    ::operator delete(block, layout_for(bytes, alignment).alignment);
  }
  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override {
    return this == &other;
  }
};

}  // namespace

void prefer_huge_pages(void* block, std::size_t bytes) {
  // Only advice: if the kernel refuses, the pages stay small.
  if (std::align(huge_page_bytes, huge_page_bytes, block, bytes) != nullptr)
    madvise(block, bytes / huge_page_bytes * huge_page_bytes, MADV_HUGEPAGE);
}

std::pmr::memory_resource* table_memory() {
  // Never destroyed, since a Scheduler may be static too.
  alignas(TableMemory) static std::array<std::byte, sizeof(TableMemory)> room;
  static auto* const memory = new (room.data()) TableMemory;
  return memory;
}

void* Recycler::do_allocate(std::size_t bytes, std::size_t /*alignment*/) {
  const std::size_t steps = (bytes + step - 1) / step;
  if (steps >= spares_.size()) return ::operator new(bytes);
  Spare*& first = spares_[steps];
  return first != nullptr ? std::exchange(first, first->next) : fresh_.allocate(steps * step, step);
}

void Recycler::do_deallocate(void* block, std::size_t bytes, std::size_t /*alignment*/) {
  const std::size_t steps = (bytes + step - 1) / step;
  if (steps >= spares_.size()) return ::operator delete(block);
  spares_[steps] = new (block) Spare{spares_[steps]};
}

}  // namespace drover::detail
