// Checks of Drover's own bookkeeping. They stay in release builds.
#pragma once

namespace drover::detail {

[[noreturn]] void abort_on_broken_invariant(const char* claim);

inline void invariant(bool holds, const char* claim) {
  if (!holds) [[unlikely]]
    abort_on_broken_invariant(claim);
}

}  // namespace drover::detail
