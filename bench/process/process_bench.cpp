// Whole `drover` commands beside xargs, GNU parallel and a bare posix_spawn loop, on 2 slots with the record
// on. Also the memory that a million inputs take, and what a page of a large record costs.
#include <drover/run_record.hpp>

#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <fstream>
#include <thread>

#include "harness.hpp"

namespace drover::bench {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

constexpr TaskCount spawned_tasks = 2000;
constexpr TaskCount persistent_tasks = 100'000;
constexpr TaskCount million = 1'000'000;

const fs::path& scratch() {
  struct Folder {
    fs::path path = fs::temp_directory_path() / ("drover-bench-" + std::to_string(::getpid()));
    Folder() { fs::create_directory(path); }
    ~Folder() { fs::remove_all(path); }
  };
  static const Folder folder;
  return folder.path;
}

fs::path inputs(TaskCount count) {
  fs::path file = scratch() / ("inputs-" + std::to_string(count));
  if (fs::exists(file)) return file;
  std::ofstream lines(file);
  for (TaskCount line = 0; line < count; ++line) lines << "data/samples/part-" << line << ".csv\n";
  return file;
}

struct Exit {
  bool ok = false;
  /// Of the largest process.
  double peak_mib = 0;
};

Exit execute(Words words, const posix_spawn_file_actions_t* actions = nullptr) {
  std::vector<char*> argv;
  for (std::string& word : words) argv.push_back(word.data());
  argv.push_back(nullptr);
  pid_t child = 0;
  if (::posix_spawnp(&child, argv.front(), actions, nullptr, argv.data(), environ) != 0) return {};
  int status = 0;
  rusage usage{};
  ::wait4(child, &status, 0, &usage);
  return {.ok = status == 0, .peak_mib = static_cast<double>(usage.ru_maxrss) / 1024};
}

Exit execute_on(const Words& words, const fs::path& input) {
  posix_spawn_file_actions_t actions;
  ::posix_spawn_file_actions_init(&actions);
  ::posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, input.c_str(), O_RDONLY, 0);
  ::posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  const Exit exit = execute(words, &actions);
  ::posix_spawn_file_actions_destroy(&actions);
  return exit;
}

auto peer(Words words) {
  return [words = std::move(words)](benchmark::State& state) {
    const fs::path input = inputs(spawned_tasks);
    for (auto _ : state) {
      if (!execute_on(words, input).ok) state.SkipWithError("the peer failed, or is not installed");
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
      const Exit exit = execute_on(words, input);
      state.PauseTiming();
      const bool all_recorded = exit.ok && RunRecord(folder).status().tasks.succeeded == tasks;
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
      if (!execute({"/bin/true", std::to_string(task)}).ok) ok = false;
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
  execute_on({DROVER_COMMAND, "run", "--quiet", "--policy", "fcfs", "--dir", folder, file}, "/dev/null");
  return folder;
}

/// The last ten jobs, or the last hundred tasks, which are the furthest from where a scan would start.
auto last_page(const std::string& subcommand, int jobs) {
  return [=](benchmark::State& state) {
    const int rows = subcommand == "jobs" ? 10 : 100;
    const int offset = (subcommand == "jobs" ? jobs : jobs * 100) - rows;
    const Words words{DROVER_COMMAND, subcommand, finished_run(jobs), "--offset", std::to_string(offset)};
    for (auto _ : state) {
      if (!execute_on(words, "/dev/null").ok) state.SkipWithError("the listing failed");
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
