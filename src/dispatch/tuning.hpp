// The dispatcher's times and sizes. None of them bears on correctness; the model checker shrinks them all.
#pragma once

#include <drover/values.hpp>

namespace drover::detail::tuning {

using namespace std::chrono_literals;

/// How long a slot stays with a lane or a job while others wait: some 5,000 times the cost of a change.
inline constexpr Duration turn = 1ms;
/// How often slots are made to look at the clock while work waits, in case a batch has turned slow.
inline constexpr Duration watchdog = 10ms;

/// A batch aims at the longer time, and shrinks towards the shorter as its job runs out.
inline constexpr Duration longest_batch = 500us;
inline constexpr Duration shortest_batch = 2us;
inline constexpr TaskCount batch_growth = 64;

/// A thief waits as long as a forced steal would cost before it pays for one.
inline constexpr Duration patience = 5us;
/// An idle slot looks for work for about twice as long as it takes to wake it.
inline constexpr Duration search = 50us;
/// Work that takes less than this is taken for part of a producer's stream.
inline constexpr Duration brief = 32us;
/// A slot that keeps up with a producer lets work gather, so that the two do not fight for each cache line.
inline constexpr Duration linger_per_task = 500ns;
inline constexpr Duration longest_linger = 24us;
/// A slot that would only take the producer's CPU sleeps this long, once, and needs no waking meanwhile.
inline constexpr Duration nap = 200us;
/// A spinning thread offers its CPU this often.
inline constexpr Duration spin_between_yields = 8us;

/// The most tickets that a slot takes from its lane at once.
inline constexpr std::size_t largest_refill = 32;
inline constexpr std::size_t first_deque_capacity = 64;
/// Submitting threads are spread over this many queues, registries and closure streams.
inline constexpr std::size_t shards = 16;

/// Idle threads that are kept beyond one a slot, for tasks that wait.
inline constexpr std::size_t spare_threads = 8;
/// With this many tasks waiting, their slots get no further threads while any thread is at work.
inline constexpr std::size_t many_waiting_tasks = 256;

}  // namespace drover::detail::tuning
