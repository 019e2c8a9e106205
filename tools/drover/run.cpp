// drover run and drover resume: real processes, from workload files, a count, or lines of standard input.
#include <drover/run.hpp>

#include <csignal>

#include "command_flags.hpp"
#include "interrupts.hpp"
#include "looking.hpp"
#include "node_flags.hpp"
#include "output_files.hpp"
#include "reading_flags.hpp"
#include "report/attempts_csv.hpp"
#include "run_summary.hpp"
#include "text/shell_words.hpp"
#include "text/wording.hpp"
#include "workload_flags.hpp"

namespace drover::command {
namespace {

/// The flags that `run` and `resume` share, and what both do round the run.
struct DrivingFlags {
  WorkloadFlags shared;
  RunSettings settings;
  bool keep_order = false;
  bool live = false;
  bool grouped = false;
  bool quiet = false;

  void declare(Flags& flags) {
    shared.declare(flags);
    flags.count("--halt", settings.halt_after, "Start no more tasks once N have failed");
    flags.option("--kill-after", "TIME", settings.kill_after, detail::parse_duration,
                 "From TERM to KILL. Default: 1s");
    declare_node_flags(flags, settings);
    flags.flag("--group", grouped, "Print each task's output when it ends. This is the default");
    flags.flag("-k,--keep-order", keep_order, "Print output in the order of the tasks");
    flags.flag("--live", live, "Print output line by line as it comes");
    flags.flag("-q,--quiet", quiet, "No progress bar, and no summary if all went well");
  }

  [[nodiscard]] RunOptions options() const {
    if (int{grouped} + int{keep_order} + int{live} > 1)
      throw InvalidRequest("give one of --group, --keep-order and --live");
    RunOptions options{.settings = settings,
                       .progress_bar = !quiet,
                       .agent = {std::filesystem::read_symlink("/proc/self/exe"), "agent"}};
    options.settings.slots = shared.slots;
    if (shared.policy_given) options.settings.policy = shared.policy;
    if (grouped) options.settings.order = OutputOrder::grouped;
    if (keep_order) options.settings.order = OutputOrder::ordered;
    if (live) options.settings.order = OutputOrder::live;
    if (shared.json) options.output.reset();
    return options;
  }

  ExitStatus conduct(RunOptions options, const std::function<RunResult(const RunOptions&)>& drive) const {
    options.stop_descriptor = watch_for_interrupts();
    const auto start = std::chrono::steady_clock::now();
    const RunResult result = drive(options);

    static_cast<void>(std::signal(SIGPIPE, SIG_IGN));
    static_cast<void>(std::signal(SIGXFSZ, SIG_IGN));
    if (!quiet || !result.ok()) {
      std::fputs(closing_summary(result, std::chrono::steady_clock::now() - start).c_str(), stderr);
    }
    if (!shared.attempts_file.empty()) write_attempts(result);
    if (!shared.report_file.empty())
      write_report_file(shared.report_file, RunRecord(result.folder).report().html);
    if (shared.json) print(to_json(RunRecord(result.folder).summary()));
    if (result.state == RunState::interrupted) return ExitStatus::interrupted;
    const bool first_line_was_bad =
        result.state == RunState::finished && !result.error.empty() && result.tasks.total == 0;
    return result.ok()          ? ExitStatus::success
           : first_line_was_bad ? ExitStatus::bad_input
                                : ExitStatus::failure;
  }

  void write_attempts(const RunResult& result) const {
    detail::AttemptsCsv csv(shared.attempts_file);
    RunRecord(result.folder)
        .for_each_attempt([&](std::string_view job, TaskIndex task, const RecordedAttempt& row) {
          csv.write({job, task, row.attempt, row.nodes, row.ready, row.start, row.end, *row.outcome,
                     row.exit_code});
        });
    csv.close();
  }
};

struct RunFlags {
  DrivingFlags driving;
  CommandFlags command;
  ReadingFlags reading;
  std::vector<std::string> files;
  std::string folder;
  bool dry_run = false;

  [[nodiscard]] std::vector<WorkloadText> read_files() const {
    for (const std::string& file : files) {
      if (std::error_code cause; !std::filesystem::exists(file, cause) && !cause) {
        throw InvalidRequest("there is no workload file " + detail::in_quotes(file) +
                             "; a command goes after --");
      }
    }
    command.require_none();
    return reading.texts(files);
  }

  [[nodiscard]] ExitStatus run() const {
    if (files.empty() == command.words.empty()) {
      throw InvalidRequest("give workload files, or else a command after --; see 'drover run --help'");
    }
    if (files.empty() && reading.options.copies)
      throw InvalidRequest("--copies is for files; for a command, give --tasks");
    RunOptions options = driving.options();
    options.folder = folder;
    const std::vector<std::string> inputs = files.empty() ? std::vector<std::string>{"/dev/stdin"} : files;
    check_output_files(driving.shared.outputs(), inputs, folder);
    const std::vector<WorkloadText> texts = files.empty() ? std::vector<WorkloadText>() : read_files();
    const Workload of_command = files.empty() ? command.workload(options) : Workload();
    if (options.input && ::isatty(STDIN_FILENO) != 0) {
      std::fputs("drover: reading one task from each line that you type; end with Ctrl-D, or use --tasks N\n",
                 stderr);
      options.progress_bar = false;
    }
    if (dry_run) {
      drover::dry_run(files.empty() ? of_command : parse_workload(texts), options,
                      [](std::span<const std::string> argv) { print(detail::shell_line(argv) + '\n'); });
      return ExitStatus::success;
    }
    return driving.conduct(options, [&](const RunOptions& complete) {
      return files.empty() ? drover::run(of_command, complete) : drover::run(texts, complete);
    });
  }
};

}  // namespace

Action declare_run(Flags& flags) {
  const auto run = std::make_shared<RunFlags>();
  flags.arguments("FILE", run->files, Flags::Presence::optional, "Workload files; or put a command after --");
  flags.text("--dir", "RUN", run->folder,
             "The run's folder. Default: a new one in ~/.local/state/drover/runs");
  run->driving.declare(flags);
  run->command.declare(flags);
  run->reading.declare(flags);
  flags.flag("-n,--dry-run", run->dry_run, "Print the commands, and run nothing");
  flags.footer(
      R"(In COMMAND, {} is the input; {.} drops its extension, {/} its folder, {/.} both; {//} is its folder.
{index} counts tasks from 0, {#} from 1; {%} is the slot. With none of these, the input is the last argument.

  find . -name '*.log' -print0 | drover run -0 -- gzip
  drover run --tasks 1000 --retries 2 -- ./render --frame {index}
  drover run jobs.yaml
  drover run --on slurm --nodes 0-20 --partition short --time 4:00:00 -- ./fit < samples.txt)");
  return [run] { return run->run(); };
}

Action declare_resume(Flags& flags) {
  struct ResumeFlags {
    DrivingFlags driving;
    std::string run;
    bool failed = false;
  };
  const auto resume = std::make_shared<ResumeFlags>();
  declare_run_argument(flags, resume->run);
  flags.flag("--failed", resume->failed, "Also rerun the tasks that failed");
  resume->driving.declare(flags);
  flags.footer(
      "Slots, nodes, policy, --halt, --kill-after and the order of output stay as they were, unless "
      "given.\n\n"
      "Example: drover resume last --failed");
  return [resume] {
    RunOptions options = resume->driving.options();
    options.folder = find_run(resume->run);
    check_output_files(resume->driving.shared.outputs(), {}, options.folder);
    return resume->driving.conduct(options, [&](const RunOptions& complete) {
      return drover::resume(complete, resume->failed ? Rerun::failed_too : Rerun::unfinished);
    });
  };
}

}  // namespace drover::command
