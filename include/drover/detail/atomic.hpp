// The atomics that the dispatcher is written in. The model checker puts its own file in place of this one.
#pragma once

#include <atomic>

namespace drover::detail {

template <class T>
using Atomic = std::atomic<T>;

/// Costs nothing at run time, yet acts as a full fence towards a thread that calls `heavy_fence`.
inline void light_fence() { std::atomic_signal_fence(std::memory_order_seq_cst); }

}  // namespace drover::detail
