// Times one shape of work at three sizes. The time for each unit should not grow with the size.
#pragma once

#include <functional>

#include "harness.hpp"

namespace drover::bench {

/// `run(size)` does that many units, and returns whether the result is right. `prepare(size)` is not timed.
inline void grow(const std::string& shape, std::uint64_t usual, const std::function<bool(std::uint64_t)>& run,
                 const std::function<void(std::uint64_t)>& prepare = {}) {
  for (const std::uint64_t size : {usual / 10, usual, usual * 10}) {
    compare(shape, std::to_string(size),
            [=](benchmark::State& state) {
              if (prepare) prepare(size);
              for ([[maybe_unused]] auto iteration : state) {
                if (!run(size)) state.SkipWithError("the result is wrong");
              }
              set_tasks(state, size);
            })
        ->Repetitions(3)
        ->MinTime(0.02);
  }
}

}  // namespace drover::bench
