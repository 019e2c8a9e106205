// Asks for cache lines that this thread is about to write, and that another core may have.
#pragma once

#include <cstddef>

#include "dispatch/platform.hpp"

namespace drover::detail {

/// It never faults, so `skip` may lead past the object.
inline void prefetch_to_write(const void* address, std::size_t bytes = 1, std::size_t skip = 0) {
  for (std::size_t offset = skip; offset < skip + bytes; offset += cache_line) {
#if defined(__x86_64__)
    // Without -mprfchw the built-in would only fetch the line to read it, and the write would miss again.
    asm volatile("prefetchw (%0,%1)" : : "r"(address), "r"(offset));
#else
    __builtin_prefetch(static_cast<const std::byte*>(address) + offset, 1);
#endif
  }
}

}  // namespace drover::detail
