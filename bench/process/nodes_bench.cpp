// Runs on many nodes: short tasks on Slurm beside a job array and a local run, and what each task and each
// node costs the driver. The Slurm groups are there only under scripts/with-slurm.
#include <drover/run_record.hpp>

#include <fmt/format.h>
#include <sys/wait.h>

#include <fstream>
#include <thread>

#include "command.hpp"
#include "harness.hpp"
#include "system/environment.hpp"

namespace drover::bench {
namespace {

namespace fs = std::filesystem;

constexpr TaskCount short_tasks = 6000;
constexpr TaskCount array_tasks = 200;
constexpr int many_agents = 200;

/// The number after `label` in a file of /proc, or its first if the label is empty. 0 if the process is gone.
double read_proc(pid_t process, const std::string& file, const std::string& label) {
  std::ifstream words(fmt::format("/proc/{}/{}", process, file));
  for (std::string word; !label.empty() && words >> word && word != label;) {
  }
  double number = 0;
  words >> number;
  return number;
}

struct Usage {
  bool ok = false;
  /// Of the process alone.
  double cpu_us = 0;
  double peak_kib = 0;
  /// The most that its children had at once, with shared pages divided among their users.
  double children_kib = 0;
};

double memory_of_children(pid_t process) {
  std::ifstream children(fmt::format("/proc/{0}/task/{0}/children", process));
  double total = 0;
  for (pid_t child = 0; children >> child;) total += read_proc(child, "smaps_rollup", "Pss:");
  return total;
}

enum class Sampling : std::uint8_t { none, memory, children_too };

Usage run_script(std::string script, Sampling sampling = Sampling::none) {
  const pid_t child = spawn({"sh", "-c", std::move(script)});
  Usage usage;
  const auto has_exited = [&] {
    siginfo_t exit{};
    ::waitid(P_PID, static_cast<id_t>(child), &exit,
             WEXITED | WNOWAIT | (sampling == Sampling::none ? 0 : WNOHANG));
    return exit.si_signo != 0;
  };
  for (; !has_exited(); std::this_thread::sleep_for(std::chrono::milliseconds(100))) {
    usage.peak_kib = std::max(usage.peak_kib, read_proc(child, "status", "VmHWM:"));
    if (sampling == Sampling::children_too)
      usage.children_kib = std::max(usage.children_kib, memory_of_children(child));
  }
  usage.cpu_us = read_proc(child, "schedstat", "") / 1000;
  usage.ok = reap(child).ok();
  return usage;
}

/// Times `drover run ARGUMENTS`, from before its first srun until after its last.
Usage run_drover(benchmark::State& state, TaskCount tasks, const std::string& arguments, Sampling sampling,
                 const std::string& prefix = "") {
  const fs::path folder = scratch() / "run";
  const Usage usage = run_script(fmt::format("exec {} '{}' run --quiet --dir '{}' --tasks {} {} >/dev/null",
                                             prefix, DROVER_COMMAND, folder.string(), tasks, arguments),
                                 sampling);
  state.PauseTiming();
  const bool all_recorded = usage.ok && RunRecord(folder).status().tasks.succeeded == tasks;
  fs::remove_all(folder);
  state.ResumeTiming();
  if (!all_recorded) state.SkipWithError("not every task is recorded as a success");
  return usage;
}

void await_idle_cluster(benchmark::State& state) {
  state.PauseTiming();
  static_cast<void>(run_script("while [ -n \"$(squeue -h)\" ]; do sleep 0.05; done"));
  state.ResumeTiming();
}

auto short_tasks_with(const std::string& options, const std::string& prefix = "") {
  return [=](benchmark::State& state) {
    for (auto _ : state) {
      await_idle_cluster(state);
      run_drover(state, short_tasks, options + " -- /bin/true", Sampling::none, prefix);
    }
    set_tasks(state, short_tasks);
  };
}

// `sbatch --wait` looks only every few seconds.
void job_array(benchmark::State& state) {
  const std::string script = fmt::format(R"sh(
job=$(sbatch --parsable --array=1-{0} --output=/dev/null --wrap 'exec /bin/true') || exit
while [ -n "$(squeue -h -j $job)" ]; do sleep 0.1; done
[ $(squeue -h -r -j $job -t COMPLETED | wc -l) = {0} ])sh",
                                         array_tasks);
  for (auto _ : state) {
    await_idle_cluster(state);
    if (!run_script(script).ok) state.SkipWithError("not every task of the array completed");
  }
  set_tasks(state, array_tasks);
}

auto driver_cost(int agents, TaskCount tasks, const std::string& arguments) {
  return [=](benchmark::State& state) {
    for (auto _ : state) {
      const Usage usage = run_drover(
          state, tasks, fmt::format("--launcher exec --nodes {} {}", agents, arguments), Sampling::memory);
      state.counters["driver us/task"] = usage.cpu_us / static_cast<double>(tasks);
      state.counters["driver KiB"] = usage.peak_kib;
    }
    set_tasks(state, tasks);
  };
}

auto srun_memory(int nodes) {
  return [=](benchmark::State& state) {
    for (auto _ : state) {
      await_idle_cluster(state);
      const auto tasks = static_cast<TaskCount>(nodes);
      const std::string arguments = fmt::format("--on slurm --nodes {} -j1 -- sleep 1", nodes);
      state.counters["srun KiB"] = run_drover(state, tasks, arguments, Sampling::children_too).children_kib;
    }
  };
}

const bool registered = [] {
  for (const int agents : {1, many_agents}) {
    const std::string name = fmt::format("{}-agents", agents);
    const auto count = static_cast<TaskCount>(agents);
    compare("driver/persistent", name, driver_cost(agents, 200'000, "-j2 --persistent -- cat"))
        ->Iterations(1);
    compare("driver/sleeping", name, driver_cost(agents, 12 * count, "-j4 -- sleep 1"))->Iterations(1);
  }
  if (detail::environment_value("DROVER_TEST_CLUSTER").empty()) return true;
  compare("slurm", "drover", short_tasks_with("--on slurm --nodes 3"))->Iterations(1);
  compare("slurm", "in-allocation", short_tasks_with("--on slurm", "salloc --quiet -N3 --exclusive"))
      ->Iterations(1);
  compare("slurm", "local", short_tasks_with("-j6"))->Iterations(1);
  compare("slurm", "job-array", job_array)->Iterations(1);
  for (const int nodes : {1, 6})
    compare("srun", fmt::format("{}-nodes", nodes), srun_memory(nodes))->Iterations(1);
  return true;
}();

}  // namespace
}  // namespace drover::bench
