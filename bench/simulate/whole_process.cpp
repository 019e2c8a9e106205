// Times `drover simulate` as a user would, from the start of the process to its exit, and notes its peak
// memory. The traces run only if DROVER_TEST_DATA names their folder.
#include <fmt/format.h>
#include <sys/mman.h>

#include <cstdlib>

#include "command.hpp"
#include "harness.hpp"

namespace drover::bench {
namespace {

// Exit status 0 says that every task succeeded.
void time_command(benchmark::State& state, std::vector<std::string> words, std::uint64_t tasks) {
  words.insert(words.begin(), {DROVER_COMMAND, "simulate"});
  while (state.KeepRunning()) {
    const Exit exit = execute(words, "/dev/null");
    if (!exit.ok()) state.SkipWithError("drover simulate failed");
    state.counters["peak_MiB"] = exit.peak_mib;
  }
  set_tasks(state, tasks);
}

void add_files(const std::string& name, const std::vector<std::string>& words, std::uint64_t tasks) {
  compare(name, "drover", [=](benchmark::State& state) { time_command(state, words, tasks); });
}

void add_random_durations(std::uint64_t jobs, std::uint64_t tasks_each, int nodes, int cores) {
  // A file in memory, which the command inherits.
  const int file = memfd_create("workload", 0);
  dprintf(
      file, "%s",
      fmt::format(
          "pools: [{{nodes: {}, cores: {}}}]\n"
          "jobs: [{{name: j, copies: {}, tasks: {}, duration: {{mean: 30s, distribution: exponential}}}}]",
          nodes, cores, jobs, tasks_each)
          .c_str());
  add_files(fmt::format("{} x {} random durations on {} nodes of {} cores", jobs, tasks_each, nodes, cores),
            {fmt::format("/proc/self/fd/{}", file)}, jobs * tasks_each);
}

const bool simulations_registered = [] {
  add_files("100 x 1000 on 1000 nodes of 100 cores", {DROVER_SOURCE_DIR "/examples/hundred_jobs.yaml"},
            100'000);
  add_random_durations(100, 1000, 1000, 100);
  add_random_durations(100, 10'000, 1000, 8);
  add_random_durations(1000, 10'000, 10'000, 8);
  add_random_durations(1000, 10'000, 10'000, 64);
  if (const char* const data = std::getenv("DROVER_TEST_DATA")) {
    const std::string trace = std::string(data) + "/traces/CTC-SP2-1996-3.1-cln.swf.gz";
    for (const std::string policy : {"easy", "fcfs", "fair"})
      add_files("CTC trace under " + policy, {"--policy", policy, trace}, 77'199);
  }
  return true;
}();

}  // namespace
}  // namespace drover::bench
