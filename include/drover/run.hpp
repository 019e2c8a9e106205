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

/// What the record keeps. On `resume`, a setting that is not given stays as it was.
struct RunSettings {
  /// Of the default pool. Default: the CPUs that this process may use.
  std::optional<std::uint32_t> slots{};
  /// Default: fair.
  std::optional<Policy> policy{};
  /// Once this many tasks have failed for good, no more start. Default, and 0: never.
  std::optional<std::uint64_t> halt_after{};
  /// From TERM to KILL. Default: one second.
  std::optional<Duration> kill_after{};
  /// Default: grouped.
  std::optional<OutputOrder> order{};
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
