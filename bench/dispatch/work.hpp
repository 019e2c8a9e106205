// The work that every contender does, and the check that it was done.
#pragma once

#include <array>

#include <chrono>
#include <cstdint>
#include <span>
#include <string>
#include <thread>
#include <vector>

#include "harness.hpp"

namespace drover::bench {

using Clock = std::chrono::steady_clock;

inline constexpr unsigned slots = 2;
inline constexpr std::uint32_t jobs = 100;
inline constexpr std::uint32_t tasks_per_job = 1000;
inline constexpr std::uint32_t all_tasks = jobs * tasks_per_job;

inline constexpr std::uint32_t submitters = 8;
inline constexpr std::uint32_t quotas = 1000;
inline constexpr std::uint32_t crowd_tasks = quotas * tasks_per_job;

/// The body: a function of another file, which stores one value.
void store(std::uint64_t task, std::uint32_t round);

void check_stored(benchmark::State& state, std::uint64_t tasks, std::uint32_t round);
std::uint32_t next_round();
/// Times `run(round)`, which must call `store` once for each task, and checks the last round's values.
template <class Run>
void measure(benchmark::State& state, std::uint64_t tasks, Run run) {
  std::uint32_t round = 0;
  for (auto _ : state) run(round = next_round());
  check_stored(state, tasks, round);
  set_tasks(state, tasks);
}

/// Calls `submit(thread)` on that many threads at once.
template <class Submit>
void on_submitters(Submit submit) {
  std::vector<std::jthread> threads;
  for (std::uint32_t thread = 0; thread < submitters; ++thread) threads.emplace_back(submit, thread);
}

/// A fixed amount of arithmetic, so that a body that loses its CPU does not get shorter.
void burn(std::uint64_t steps);
std::uint64_t steps_for(std::chrono::nanoseconds time);

/// Jobs whose bodies take time.
struct Load {
  std::string name;
  std::uint32_t jobs;
  std::uint32_t tasks_per_job;
  std::chrono::nanoseconds mean;
  /// A twentieth of each job's tasks, side by side, have nine tenths of its work.
  bool skewed;

  [[nodiscard]] std::uint32_t tasks() const { return jobs * tasks_per_job; }
  [[nodiscard]] std::vector<std::uint64_t> steps() const;
};
std::vector<Load> loads();

/// A graph, as each node's predecessors.
struct Shape {
  std::string name;
  std::vector<std::uint32_t> first{0};
  std::vector<std::uint32_t> predecessors{};

  [[nodiscard]] std::uint32_t nodes() const { return static_cast<std::uint32_t>(first.size() - 1); }
  [[nodiscard]] std::span<const std::uint32_t> before(std::uint32_t node) const {
    return std::span(predecessors).subspan(first[node], first[node + 1] - first[node]);
  }
};
const std::vector<Shape>& shapes();

/// Halves a range down to single tasks: `fork(left, right)` runs the first elsewhere and the second here.
template <class Fork>
void split(std::uint32_t begin, std::uint32_t end, std::uint32_t round, const Fork& fork) {
  if (end - begin == 1) return store(begin, round);
  const std::uint32_t middle = begin + (end - begin) / 2;
  fork([=, &fork] { split(begin, middle, round, fork); }, [=, &fork] { split(middle, end, round, fork); });
}

}  // namespace drover::bench
