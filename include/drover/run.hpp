// Runs a workload's commands as real processes, and keeps a record from which the run can be resumed.
// Link drover::batch. A run installs no signal handler and starts no thread; the calling thread drives it.
#pragma once

#include <drover/run_record.hpp>
#include <drover/scheduler.hpp>
#include <drover/workload.hpp>

#include <stop_token>

namespace drover {

enum class OutputOrder : std::uint8_t {
  /// Each task's output in one piece, when it has succeeded or failed for good.
  grouped,
  /// Likewise, in the order of the jobs and their tasks.
  ordered,
  /// Line by line as it comes, from every attempt.
  live,
};

enum class NodeSource : std::uint8_t {
  /// All nodes lie on this machine.
  local,
  /// The hosts of the Slurm allocation that this process is in, or else a Slurm job for each node.
  slurm,
  /// Whatever `RunSettings::launcher` reaches.
  launcher,
};

/// If they differ, the built-in scaler moves between them.
struct NodeRange {
  std::uint32_t min = 1;
  std::uint32_t max = 1;
};

/// What the record keeps. On `resume`, a setting that is not given stays as it was.
struct RunSettings {
  /// On a node of the default pool. Default: the CPUs that Drover may use there.
  std::optional<std::uint32_t> slots{};
  /// Default: fair.
  std::optional<Policy> policy{};
  /// Once this many tasks have failed for good, no more start. Default, and 0: never.
  std::optional<std::uint64_t> halt_after{};
  /// From TERM to KILL. Default: one second.
  std::optional<Duration> kill_after{};
  /// Default: grouped.
  std::optional<OutputOrder> order{};

  /// Default: `launcher` if there is one, and otherwise local. The rest are for nodes on other machines.
  std::optional<NodeSource> on{};
  /// Of the default pool. Default: one for each host of the allocation or of `hosts`, and otherwise one.
  std::optional<NodeRange> nodes{};
  /// Each is one word, such as "--partition=short", or "POOL:--partition=gpu" for one pool. On `resume` they
  /// go after those that the run has.
  std::vector<std::string> srun_options{};
  /// A line of shell, such as "ssh {host}", that runs the words put after it and carries their input and
  /// output.
  std::optional<std::string> launcher{};
  /// What {host} stands for, as in "a,b,gpu[01-04]". Default: POOL-0, POOL-1 and so on.
  std::optional<std::string> hosts{};
  /// The program to run there in place of the first word of `RunOptions::agent`.
  std::optional<std::string> remote_drover{};
  /// A node that is silent for this long is lost, and one that hears nothing ends its tasks. Default: 30 s.
  std::optional<Duration> lost_after{};
};

/// A stream with one task on each line. It is read while tasks run.
struct TaskInput {
  int descriptor = 0;
  /// With '\n', empty lines are passed over, and CR LF and a byte order mark are understood.
  /// With '\0', every byte counts.
  char separator = '\n';
};

struct RunOptions {
  /// Default: a new one in `runs_folder()`.
  std::filesystem::path folder{};
  RunSettings settings{};
  /// For a workload of one job, whose `tasks` it replaces.
  std::optional<TaskInput> input{};
  /// Where tasks' output and errors are printed. The record keeps them in any case.
  std::optional<int> output = 1;
  std::optional<int> error = 2;
  /// It is drawn on `error`, if that is a terminal and `output` is not a pipe.
  bool progress_bar = false;
  /// A command that calls `serve_as_agent`.
  std::vector<std::string> agent{"drover", "agent"};
  /// A stop request ends all tasks, and the run as interrupted.
  std::stop_token stop{};
  /// So does this descriptor once it can be read, which a signal handler can bring about.
  std::optional<int> stop_descriptor{};
  /// Called with the folder once the record exists, and then with each change to it.
  std::function<void(const std::filesystem::path&, const Progress&)> on_progress{};
};

struct [[nodiscard]] RunResult {
  std::filesystem::path folder{};
  RunState state = RunState::finished;
  /// Over the run and all its resumes.
  Progress tasks{};
  /// The stream of inputs was not read to its end, so there may be tasks that the run never learned of.
  bool input_incomplete = false;
  /// Why Drover could not go on, or could not read on.
  std::string error{};

  [[nodiscard]] bool ok() const {
    return state == RunState::finished && tasks.succeeded == tasks.total && !input_incomplete;
  }
};

/// Returns when no process of the run is left. What is wrong before anything has run is thrown, bad input as
/// InvalidRequest. What goes wrong later is in the result.
RunResult run(const Workload& workload, const RunOptions& options = {});
/// For workload files, which the record keeps as they were written.
RunResult run(std::span<const WorkloadText> files, const RunOptions& options = {});

enum class Rerun : bool { unfinished, failed_too };

/// Continues the run in `options.folder` from its record alone. Throws DamagedRecord if that is not sound,
/// and InvalidRequest if another process drives the run.
RunResult resume(const RunOptions& options, Rerun rerun = Rerun::unfinished);

/// Refuses what `run` would, and otherwise hands `show` each task's argv, in the order of the jobs.
/// It starts and records nothing. For a persistent job it gives the worker's argv, once.
void dry_run(const Workload& workload, const RunOptions& options,
             const std::function<void(std::span<const std::string>)>& show);

/// Is `drover agent`: serves a run on standard input and output, and returns an exit status. It takes over
/// the process, which must have one thread.
[[nodiscard]] int serve_as_agent();

}  // namespace drover
