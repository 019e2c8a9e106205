#include "work.hpp"

#include <algorithm>
#include <numeric>
#include <random>

namespace drover::bench {
namespace {

alignas(64) std::array<std::uint32_t, crowd_tasks> stored;

template <class Predecessors>
Shape shape_of(const char* name, std::uint32_t nodes, Predecessors add) {
  Shape shape{.name = std::string("graph/") + name};
  for (std::uint32_t node = 0; node < nodes; ++node) {
    add(node, shape.predecessors);
    shape.first.push_back(static_cast<std::uint32_t>(shape.predecessors.size()));
  }
  return shape;
}

// The floor for bodies that take time: the same work, split evenly beforehand between bare threads.
void ideal(benchmark::State& state, const Load& load) {
  const std::vector<std::uint64_t> steps = load.steps();
  measure(state, load.tasks(), [&](std::uint32_t round) {
    std::vector<std::jthread> threads;
    for (std::uint32_t slot = 0; slot < slots; ++slot) {
      threads.emplace_back([&, slot] {
        for (std::uint32_t task = slot * load.tasks() / slots; task < (slot + 1) * load.tasks() / slots;
             ++task) {
          burn(steps[task]);
          store(task, round);
        }
      });
    }
  });
}

const bool floors_registered = [] {
  for (const Load& load : loads()) compare(load.name, "ideal", [load](auto& state) { ideal(state, load); });
  compare("arrays/no_limits", "one_plain_loop", [](benchmark::State& state) {
    measure(state, all_tasks, [](std::uint32_t round) {
      for (std::uint32_t task = 0; task < all_tasks; ++task) store(task, round);
    });
  });
  return true;
}();

}  // namespace

[[gnu::noinline]] void store(std::uint64_t task, std::uint32_t round) {
  stored[task] = round;
  benchmark::ClobberMemory();
}

std::uint32_t next_round() {
  static std::uint32_t round = 0;
  return ++round;
}

void check_stored(benchmark::State& state, std::uint64_t tasks, std::uint32_t round) {
  const auto values = std::span(stored).first(tasks);
  if (std::ranges::count(values, round) != std::ssize(values)) state.SkipWithError("a task did not run");
}

[[gnu::noinline]] void burn(std::uint64_t steps) {
  for (std::uint64_t value = steps; steps != 0; --steps) {
    value *= value | 3;
    asm volatile("" : "+r"(value));
  }
}

std::uint64_t steps_for(std::chrono::nanoseconds time) {
  static const double steps_per_ns = [] {
    constexpr std::uint64_t steps = 1'000'000;
    Clock::duration best = Clock::duration::max();
    for (int trial = 0; trial < 10; ++trial) {
      const Clock::time_point start = Clock::now();
      burn(steps);
      best = std::min(best, Clock::now() - start);
    }
    return steps / static_cast<double>(best.count());
  }();
  return static_cast<std::uint64_t>(steps_per_ns * static_cast<double>(time.count()));
}

std::vector<std::uint64_t> Load::steps() const {
  std::vector<std::uint64_t> steps(tasks(), steps_for(mean));
  for (std::uint32_t task = 0; skewed && task < tasks(); ++task) {
    const bool heavy = task % tasks_per_job * 20 / tasks_per_job == task / tasks_per_job * 7 % 20;
    steps[task] = heavy ? steps[task] * 18 : steps[task] * 2 / 19;
  }
  return steps;
}

std::vector<Load> loads() {
  using namespace std::chrono_literals;
  std::vector<Load> all;
  for (const bool skewed : {false, true}) {
    const std::string kind = skewed ? "_skewed" : "_even";
    all.push_back({"bodies/1us" + kind, 100, 1000, 1us, skewed});
    all.push_back({"bodies/30us" + kind, 40, 100, 30us, skewed});
    all.push_back({"bodies/1ms" + kind, 10, 40, 1ms, skewed});
  }
  return all;
}

const std::vector<Shape>& shapes() {
  constexpr std::uint32_t side = 316;
  static const std::vector<Shape> all{
      shape_of("wavefront", side * side,
               [](std::uint32_t node, auto& before) {
                 if (node % side != 0) before.push_back(node - 1);
                 if (node >= side) before.push_back(node - side);
               }),
      shape_of("chain", all_tasks,
               [](std::uint32_t node, auto& before) {
                 if (node != 0) before.push_back(node - 1);
               }),
      shape_of("tree", all_tasks,
               [](std::uint32_t node, auto& before) {
                 if (node != 0) before.push_back((node - 1) / 2);
               }),
      shape_of("random", all_tasks, [random = std::mt19937(1)](std::uint32_t node, auto& before) mutable {
        // Up to three different nodes of the last thousand.
        for (std::uint32_t third = 0; third < 3; ++third) {
          const auto back = static_cast<std::uint32_t>(1 + third * 333 + random() % 333);
          if (back <= node && random() % 4 != 0) before.push_back(node - back);
        }
      })};
  return all;
}

}  // namespace drover::bench
