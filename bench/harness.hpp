// What benchmarks share. Name each GROUP/CONTENDER, such as "arrays/drover" and "arrays/onetbb"; the harness
// interleaves their repetitions and prints each group's medians with every contender's ratio to Drover.
#pragma once

#include <benchmark/benchmark.h>

#include <chrono>
#include <cstdint>
#include <string>
#include <vector>

namespace drover::bench {

/// Registers `run(benchmark::State&)` as GROUP/CONTENDER, timed by the wall clock. A group's name may hold
/// slashes. Its baseline is the contender called "drover", or else its first.
template <class Run>
benchmark::internal::Benchmark* compare(const std::string& group, const std::string& contender, Run run) {
  return benchmark::RegisterBenchmark((group + "/" + contender).c_str(), run)->UseRealTime();
}

/// Says that one iteration does `tasks` tasks, so that the table gives the time of one.
void set_tasks(benchmark::State& state, std::uint64_t tasks);

/// Collects latencies, and reports them as the counters p50, p99 and p99.9.
class Latencies {
 public:
  explicit Latencies(std::size_t expected = std::size_t{1} << 20) { samples_.reserve(expected); }
  void add(std::chrono::nanoseconds latency) { samples_.push_back(latency); }
  void report(benchmark::State& state);
  [[nodiscard]] double nanoseconds_at(double share);

 private:
  std::vector<std::chrono::nanoseconds> samples_;
};

}  // namespace drover::bench
