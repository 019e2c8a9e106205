// Whole `drover` commands beside xargs, GNU parallel and a bare posix_spawn loop, on 2 slots with the record
// on. Also the memory that a million inputs take, and what a page of a large record costs.
#include <drover/run_record.hpp>

#include <atomic>
#include <fstream>
#include <thread>

#include "command.hpp"
#include "harness.hpp"

namespace drover::bench {
namespace {

namespace fs = std::filesystem;

constexpr TaskCount spawned_tasks = 2000;
constexpr TaskCount persistent_tasks = 100'000;
constexpr TaskCount million = 1'000'000;

fs::path inputs(TaskCount count) {
  fs::path file = scratch() / ("inputs-" + std::to_string(count));
  if (fs::exists(file)) return file;
  std::ofstream lines(file);
  for (TaskCount line = 0; line < count; ++line) lines << "data/samples/part-" << line << ".csv\n";
  return file;
}

auto peer(Words words) {
  return [words = std::move(words)](benchmark::State& state) {
    const fs::path input = inputs(spawned_tasks);
    for (auto _ : state) {
      if (!execute(words, input).ok()) state.SkipWithError("the peer failed");
    }
    set_tasks(state, spawned_tasks);
  };
}

auto drover_run(TaskCount tasks, Words rest) {
  return [tasks, rest = std::move(rest)](benchmark::State& state) {
    const fs::path input = inputs(tasks);
    const fs::path folder = scratch() / "run";
    Words words{DROVER_COMMAND, "run", "--quiet", "-j2", "--dir", folder};
    words.insert(words.end(), rest.begin(), rest.end());
    for (auto _ : state) {
      const Exit exit = execute(words, input);
      state.PauseTiming();
      const bool all_recorded = exit.ok() && RunRecord(folder).status().tasks.succeeded == tasks;
      fs::remove_all(folder);
      state.counters["peak MiB"] = exit.peak_mib;
      state.ResumeTiming();
      if (!all_recorded) state.SkipWithError("not every task is recorded as a success");
    }
    set_tasks(state, tasks);
  };
}

void spawn_loop(benchmark::State& state) {
  std::atomic<bool> ok = true;
  const auto half = [&] {
    for (TaskCount task = 0; task < spawned_tasks / 2; ++task) {
      if (!execute({"/bin/true", std::to_string(task)}).ok()) ok = false;
    }
  };
  for (auto _ : state) {
    const std::jthread other(half);
    half();
  }
  if (!ok) state.SkipWithError("/bin/true failed");
  set_tasks(state, spawned_tasks);
}

/// A finished run of `jobs` jobs of 100 tasks.
fs::path finished_run(int jobs) {
  fs::path folder = scratch() / ("record-" + std::to_string(jobs));
  if (fs::exists(folder)) return folder;
  const fs::path file = scratch() / "jobs.yaml";
  std::ofstream(file) << "jobs: [{name: j, copies: " << jobs
                      << ", tasks: 100, persistent: true, command: [cat]}]";
  execute({DROVER_COMMAND, "run", "--quiet", "--policy", "fcfs", "--dir", folder, file}, "/dev/null");
  return folder;
}

/// The last ten jobs, or the last hundred tasks, which are the furthest from where a scan would start.
auto last_page(const std::string& subcommand, int jobs) {
  return [=](benchmark::State& state) {
    const int rows = subcommand == "jobs" ? 10 : 100;
    const int offset = (subcommand == "jobs" ? jobs : jobs * 100) - rows;
    const Words words{DROVER_COMMAND, subcommand, finished_run(jobs), "--offset", std::to_string(offset)};
    for (auto _ : state) {
      if (!execute(words, "/dev/null").ok()) state.SkipWithError("the listing failed");
    }
  };
}

const bool registered = [] {
  const Words xargs{"xargs", "-P2", "-n1", "/bin/true"};
  const Words worker{"--persistent", "--", "cat"};
  compare("processes", "drover", drover_run(spawned_tasks, {"--", "/bin/true"}));
  compare("processes", "xargs", peer(xargs));
  compare("processes", "gnu-parallel", peer({"parallel", "-j2", "/bin/true"}));
  compare("processes", "posix_spawn", spawn_loop);
  compare("persistent", "drover", drover_run(persistent_tasks, worker));
  compare("persistent", "xargs", peer(xargs));
  compare("million-inputs", "drover", drover_run(million, worker));
  for (const std::string subcommand : {"jobs", "tasks"}) {
    compare("page-of-" + subcommand, "10-jobs", last_page(subcommand, 10));
    compare("page-of-" + subcommand, "10000-jobs", last_page(subcommand, 10'000));
  }
  return true;
}();

}  // namespace
}  // namespace drover::bench
