// drover run and drover resume: real processes, from workload files, a count, or lines of standard input.
#include <drover/run.hpp>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/eventfd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <sstream>

#include "looking.hpp"
#include "node_flags.hpp"
#include "reading_flags.hpp"
#include "record/posix.hpp"
#include "report/attempts_csv.hpp"
#include "report/wording.hpp"
#include "report_file.hpp"
#include "run_summary.hpp"
#include "workload_flags.hpp"

namespace drover::command {
namespace {

volatile std::sig_atomic_t interrupt_event = -1;

// timeout(1), for one, signals its child and then its whole group. That is one request, not two.
bool is_second_ctrl_c() {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds time_for_echo{250};
  static constinit std::atomic<Clock::rep> first_at = 0;
  const Clock::duration now = Clock::now().time_since_epoch();
  Clock::rep first = 0;
  return !first_at.compare_exchange_strong(first, now.count()) &&
         now - Clock::duration(first) > time_for_echo;
}

void note_interrupt(int signal) {
  const int saved = errno;
  if (signal == SIGINT && is_second_ctrl_c()) {
    static_cast<void>(std::signal(SIGINT, SIG_DFL));
    static_cast<void>(std::raise(SIGINT));
  }
  ::eventfd_write(interrupt_event, 1);
  errno = saved;
}

/// Returns a descriptor that can be read once a signal has asked the run to stop. A second Ctrl-C kills
/// this process, and leaves it to the agent to end the tasks.
int watch_for_interrupts() {
  // Above 2, or it could pass for a standard stream that is closed.
  const detail::Descriptor event(detail::checked(::eventfd(0, EFD_CLOEXEC), "cannot watch for signals"));
  interrupt_event =
      detail::checked(::fcntl(event.get(), F_DUPFD_CLOEXEC, STDERR_FILENO + 1), "cannot watch for signals");
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    struct sigaction action {};
    ::sigaction(signal, nullptr, &action);
    if (signal == SIGHUP && action.sa_handler == SIG_IGN) continue;  // Under nohup.
    action.sa_handler = note_interrupt;
    action.sa_flags = SA_RESTART;
    ::sigaction(signal, &action, nullptr);
  }
  return interrupt_event;
}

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
    flags.option(
        "--halt", "N", settings.halt_after,
        [](const std::string& value) { return detail::parse_count(value); },
        "Start no more tasks once N have failed");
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
    // Opened first, so that a bad path is refused before anything runs, but emptied only once something has.
    if (!shared.attempts_file.empty() && !std::ofstream(shared.attempts_file, std::ios::app)) {
      throw InvalidRequest("cannot write " + shared.attempts_file + ": " +
                           std::generic_category().message(errno));
    }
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

/// The one job of `drover run -- COMMAND`.
struct CommandFlags {
  std::vector<std::string> words;
  Workload::Job job;
  bool has_count = false;
  bool nul_separated = false;
  bool shell = false;
  /// The last option that was given and makes no sense with a workload file.
  std::string given;

  void declare(Flags& flags) {
    flags.command(words);
    job.name = "main";
    const auto option = [&](const std::string& name, const std::string& value_name, const Flags::Reader& read,
                            const std::string& help) {
      const auto note_and_read = [this, name, read](const std::string& value) {
        given = name;
        read(value);
      };
      flags.option(name, value_name, note_and_read, help);
    };
    using Text = const std::string&;
    option(
        "--tasks", "N", [this](Text value) { set_count(value); }, "Run N tasks, and read no input");
    option(
        "--name", "NAME", [this](Text value) { job.name = value; }, "The job's name. Default: main");
    option(
        "--retries", "N", [this](Text value) { job.retries = detail::parse_count(value, UINT32_MAX); },
        "Further attempts for a task that fails");
    option(
        "--retry-on", "CODE,...", [this](Text value) { add_retry_codes(value); },
        "Retry only these exit codes; 124 also means a timeout");
    option(
        "--backoff", "TIME", [this](Text value) { job.backoff.initial = detail::parse_duration(value); },
        "The pause before the first retry; it doubles each time");
    option(
        "--timeout", "TIME", [this](Text value) { job.timeout = detail::parse_duration(value); },
        "End an attempt after this long, such as 30s");
    option(
        "--cores", "N", [this](Text value) { set_cores(value); }, "Pin each task to N cores of its own");
    option(
        "--memory", "SIZE", [this](Text value) { job.request.memory_bytes = detail::parse_bytes(value); },
        "Run only as many tasks as fit, if each takes this much");
    flags.flag("-0,--null", nul_separated, "Inputs end with NUL, not newline");
    flags.flag("--shell", shell, "COMMAND is a script for /bin/sh; inputs in it stay text");
    flags.flag("--persistent", job.persistent,
               "Start COMMAND once for each slot; it answers each line with a line");
  }

  void set_count(const std::string& value) {
    job.tasks = detail::parse_count(value, most_tasks_in_a_job);
    has_count = true;
  }
  void set_cores(const std::string& value) {
    job.request.unit = Workload::Request::Unit::cores;
    job.request.min = job.request.max =
        static_cast<std::uint32_t>(detail::parse_count(value, most_slots_on_a_node));
  }
  void add_retry_codes(const std::string& list) {
    std::istringstream codes(list + ',');
    for (std::string code; std::getline(codes, code, ',');) {
      job.retry_on.push_back(static_cast<int>(detail::parse_count(code, UINT8_MAX)));
    }
  }

  void require_none() const {
    const std::string flag = nul_separated    ? "-0"
                             : shell          ? "--shell"
                             : job.persistent ? "--persistent"
                                              : given;
    if (!flag.empty())
      throw InvalidRequest(flag + " is for a command after --; a workload file has its own keys");
  }

  [[nodiscard]] Workload workload(RunOptions& options) const {
    if (has_count && nul_separated) throw InvalidRequest("with --tasks no input is read, so -0 has no use");
    if (!job.retry_on.empty() && job.retries == 0U) throw InvalidRequest("--retry-on needs --retries");
    if (std::ranges::count(words, ":::") != 0 && !has_count) {
      throw InvalidRequest(
          "inputs come from standard input, not after :::, as in: printf '%s\\n' a b | drover run -- echo");
    }
    if (!has_count) options.input = {.descriptor = STDIN_FILENO, .separator = nul_separated ? '\0' : '\n'};
    Workload workload;
    Workload::Command& command = workload.jobs.emplace_back(job).command;
    command = words;
    if (shell) command = Workload::ShellLine{fmt::to_string(fmt::join(words, " "))};
    return workload;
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
    check_report_file(driving.shared.report_file, files, driving.shared.attempts_file, folder);
    const std::vector<WorkloadText> texts = files.empty() ? std::vector<WorkloadText>() : read_files();
    const Workload of_command = files.empty() ? command.workload(options) : Workload();
    if (options.input && ::isatty(STDIN_FILENO) != 0) {
      std::fputs("drover: reading one task from each line that you type; end with Ctrl-D, or use --tasks N\n",
                 stderr);
      options.progress_bar = false;
    }
    if (dry_run) {
      drover::dry_run(files.empty() ? of_command : parse_workload(texts), options,
                      [](std::span<const std::string> argv) { print(shell_line(argv) + '\n'); });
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
    const WorkloadFlags& shared = resume->driving.shared;
    check_report_file(shared.report_file, {}, shared.attempts_file, options.folder);
    return resume->driving.conduct(options, [&](const RunOptions& complete) {
      return drover::resume(complete, resume->failed ? Rerun::failed_too : Rerun::unfinished);
    });
  };
}

}  // namespace drover::command
