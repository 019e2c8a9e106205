// The shipped values, but with sizes so small that a scenario of a few tasks outgrows them.
#pragma once

#define tuning shipped_tuning
#include "../../../../src/dispatch/tuning.hpp"
#undef tuning

namespace drover::detail::tuning {

using namespace shipped_tuning;

inline constexpr std::size_t largest_refill = 2;
inline constexpr std::size_t first_deque_capacity = 2;
inline constexpr std::size_t shards = 2;
inline constexpr std::size_t spare_threads = 0;
/// Two quick tasks are enough for a nap.
inline constexpr Duration linger_per_task = patience;

}  // namespace drover::detail::tuning
