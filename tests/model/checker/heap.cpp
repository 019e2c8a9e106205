// Sends what the code under check allocates to the machine's heap, so that it is saved with the state.
// It replaces malloc rather than operator new, since exceptions must go there too.
#include <cstddef>

#include "checker/machine.hpp"

using drover::model::Machine;

extern "C" {

void* __libc_malloc(std::size_t size);
void* __libc_memalign(std::size_t alignment, std::size_t size);
void __libc_free(void* block);

void* malloc(std::size_t size) noexcept {
  Machine* const machine = Machine::active();
  return machine != nullptr ? machine->allocate(size, alignof(std::max_align_t)) : __libc_malloc(size);
}

void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  Machine* const machine = Machine::active();
  return machine != nullptr ? machine->allocate(size, alignment) : __libc_memalign(alignment, size);
}

void free(void* block) noexcept {
  Machine* const machine = Machine::active();
  if (machine != nullptr && machine->owns(block)) return machine->release(block);
  __libc_free(block);
}
}
