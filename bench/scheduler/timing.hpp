// The two ways in which the Scheduler's benchmarks time a step: as a mean, and one by one for percentiles.
#pragma once

#include <utility>

#include "harness.hpp"

namespace drover::bench {

template <class Step>
void time_mean(benchmark::State& state, Step step) {
  for ([[maybe_unused]] auto iteration : state) step();
}

/// Each sample includes one reading of the clock.
template <class Step>
void time_each(benchmark::State& state, Step step) {
  Latencies latencies;
  auto before = std::chrono::steady_clock::now();
  for ([[maybe_unused]] auto iteration : state) {
    step();
    const auto after = std::chrono::steady_clock::now();
    latencies.add(after - std::exchange(before, after));
  }
  latencies.report(state);
}

}  // namespace drover::bench
