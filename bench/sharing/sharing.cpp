// Counts what would limit scaling on many cores, for each task of one large array: scheduler entries, and
// atomic writes to shared cache lines. The times that it prints include the counting, and mean little.
#include <drover/dispatcher.hpp>

#include <algorithm>

#include "cache_lines.hpp"
#include "harness.hpp"

namespace drover::bench {
namespace {

using namespace std::chrono_literals;

void spin(Duration time) {
  for (const auto end = std::chrono::steady_clock::now() + time; std::chrono::steady_clock::now() < end;) {
  }
}

void count_sharing(benchmark::State& state, unsigned slots, TaskCount tasks, Duration body) {
  std::vector<std::uint8_t> runs(tasks);
  std::uint64_t entries = 0;
  for (auto _ : state) {
    CacheLines::reset();
    Dispatcher dispatcher({.slots = slots});
    const Job job = dispatcher.submit({.tasks = tasks}, [&](Task task) {
      if (body != 0ns) spin(body);
      ++runs[task.index()];
    });
    job.wait().rethrow();
    entries = dispatcher.snapshot().scheduler_entries;
  }
  if (std::ranges::count(runs, 1) != std::ssize(runs)) state.SkipWithError("a task did not run once");

  const auto per_task = [&](std::uint64_t count) {
    return static_cast<double>(count) / static_cast<double>(tasks);
  };
  state.counters["entries"] = per_task(entries);
  state.counters["transfers"] = per_task(CacheLines::transfers);
  state.counters["shared_writes"] = per_task(CacheLines::shared_writes);
  set_tasks(state, tasks);
}

void add_array(const std::string& name, TaskCount tasks, Duration body) {
  for (const unsigned slots : {2U, 16U, 64U}) {
    compare(name, std::to_string(slots) + " slots", [=](benchmark::State& state) {
      count_sharing(state, slots, tasks, body);
    })->Iterations(1);
  }
}

const bool registered = [] {
  add_array("sharing/10^8 small tasks", 100'000'000, 0ns);
  add_array("sharing/10^6 tasks of 1 us", 1'000'000, 1us);
  return true;
}();

}  // namespace
}  // namespace drover::bench
