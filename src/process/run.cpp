// The public ways into a real run. All that can be refused is refused here, before a folder is made or a task
// starts; then the driver takes over.
#include <drover/run.hpp>

#include <fmt/format.h>

#include <csignal>

#include "process/command_checks.hpp"
#include "process/input_lines.hpp"
#include "process/run_driver.hpp"
#include "process/run_settings.hpp"
#include "process/steps/step_commands.hpp"
#include "system/waiting.hpp"
#include "text/wording.hpp"
#include "workload/step_rules.hpp"

namespace drover {
namespace detail {
namespace {

/// While it lives, a write to a closed pipe or past the limit on file size fails, and does not kill the host.
class WritesFailQuietly {
 public:
  WritesFailQuietly() {
    sigemptyset(&blocked_);
    sigaddset(&blocked_, SIGPIPE);
    sigaddset(&blocked_, SIGXFSZ);
    ::pthread_sigmask(SIG_BLOCK, &blocked_, &before_);
  }
  WritesFailQuietly(const WritesFailQuietly&) = delete;
  WritesFailQuietly& operator=(const WritesFailQuietly&) = delete;
  ~WritesFailQuietly() {
    const timespec at_once{};
    while (::sigtimedwait(&blocked_, nullptr, &at_once) > 0) {
    }
    ::pthread_sigmask(SIG_SETMASK, &before_, nullptr);
  }

 private:
  sigset_t blocked_{};
  sigset_t before_{};
};

/// The number of a closed descriptor would be given to a file of the record, and output written into that.
void check_descriptors(const RunOptions& options) {
  const auto require_open = [](std::optional<int> descriptor, std::string_view name) {
    if (descriptor && ::fcntl(*descriptor, F_GETFD) < 0)
      throw InvalidRequest(fmt::format("standard {} is closed", name));
  };
  require_open(options.input ? std::optional(options.input->descriptor) : std::nullopt, "input");
  require_open(options.output, "output");
  require_open(options.error, "error");
  if (options.agent.empty()) throw InvalidRequest("there is no command to start the agent");
}

RunResult start_run(Workload workload, std::span<const WorkloadText> documents, const RunOptions& options) {
  check_descriptors(options);
  RunSettings settings = options.settings;
  check_settings(settings, options.settings, workload);
  check_commands(workload, options.input.has_value(), settings);
  if (options.input) workload.jobs.front().tasks = 0;
  RunPlan plan(workload, settings);
  const std::filesystem::path directory = std::filesystem::current_path();

  const WritesFailQuietly quiet;
  const RunFolder folder = RunFolder::create(options.folder);
  const Descriptor lock = folder.lock_as_driver();
  create_record(folder, {.documents = documents,
                         .workload = &workload,
                         .streamed = options.input.has_value(),
                         .directory = directory,
                         .settings = to_stored(settings)});
  RecordWriter record(folder, {}, false);
  return drive({.folder = folder,
                .plan = plan,
                .record = record,
                .options = options,
                .settings = settings,
                .directory = directory,
                .input = options.input ? RunJobs::Input::streaming : RunJobs::Input::none});
}

void show_streamed_tasks(TaskInput stream, const std::function<void(TaskIndex, std::string_view)>& show) {
  InputLines input(stream);
  for (TaskIndex task = 0; !input.ended();) {
    std::array watched{watch_reading(stream.descriptor)};
    wait_for_events(watched, no_deadline);
    for (const std::string& line : unpack_strings(input.read().lines)) show(task++, line);
  }
  if (!input.error().empty()) throw InvalidRequest(input.error());
}

}  // namespace
}  // namespace detail

RunResult run(std::span<const WorkloadText> files, const RunOptions& options) {
  Workload workload = parse_workload(files);
  const auto reads_a_file = [](const Workload::Pool& pool) {
    return pool.autoscale && !pool.autoscale->formula_file.empty();
  };
  if (std::ranges::none_of(workload.pools, reads_a_file))
    return detail::start_run(std::move(workload), files, options);
  // A resume must not depend on the formula's file.
  const WorkloadText whole{.name = "workload", .text = to_text(workload)};
  return detail::start_run(std::move(workload), {&whole, 1}, options);
}

RunResult run(const Workload& workload, const RunOptions& options) {
  Workload named = workload;
  for (std::size_t job = 0; job < named.jobs.size(); ++job) {
    if (named.jobs[job].name.empty()) named.jobs[job].name = "job" + std::to_string(job);
    // A workload file holds only UTF-8, so the record keeps the exact bytes of these apart.
    named.jobs[job].command = {};
    named.jobs[job].environment.clear();
  }
  // What runs is what a resume would read back, so that the two can't differ.
  const WorkloadText document{.name = "workload", .text = to_text(named)};
  Workload stored = parse_workload({&document, 1});
  stored.files = named.files;
  for (std::size_t job = 0; job < named.jobs.size(); ++job) {
    stored.jobs[job].command = workload.jobs[job].command;
    stored.jobs[job].environment = workload.jobs[job].environment;
    stored.jobs[job].place = named.jobs[job].place;
  }
  return detail::start_run(std::move(stored), {&document, 1}, options);
}

RunResult resume(const RunOptions& options, Rerun rerun) {
  using namespace detail;
  check_descriptors(options);
  if (options.input) throw InvalidRequest("a resumed run takes its inputs from its record");
  const WritesFailQuietly quiet;
  const RunFolder folder = RunFolder::open(options.folder);
  const Descriptor lock = folder.lock_as_driver();
  check_for_damage(folder);

  StoredRun stored = read_stored_run(open_record(folder));
  if (!std::filesystem::is_directory(stored.directory)) {
    throw InvalidRequest("the run's tasks work in " + stored.directory.string() + ", which is gone");
  }
  RunSettings settings = merge_settings(options.settings, stored.settings);
  check_settings(settings, options.settings, stored.workload);
  RunPlan plan(stored.workload, settings);
  RecordWriter record(folder, to_stored(settings), rerun == Rerun::failed_too);
  return drive({.folder = folder,
                .plan = plan,
                .record = record,
                .options = options,
                .settings = settings,
                .directory = stored.directory,
                .input = stored.input.empty() ? RunJobs::Input::none : RunJobs::Input::recorded,
                .input_incomplete = stored.input == input_open});
}

void dry_run(const Workload& workload, const RunOptions& options,
             const std::function<void(std::span<const std::string>)>& show) {
  using namespace detail;
  check_descriptors(options);
  RunSettings settings = options.settings;
  check_settings(settings, options.settings, workload);
  check_commands(workload, options.input.has_value(), settings);
  Workload laid_out = workload;
  RunPlan plan(laid_out, settings);
  std::vector<std::string> argv;
  for (const JobPosition position : plan.plan().graph().order()) {
    const Workload::Job& job = workload.jobs[position];
    if (is_join(job, options.input.has_value())) continue;
    if (needs_staging(job)) {
      for (TaskIndex task = 0; task < job.tasks; ++task) show_staged_task(job, task, show);
      continue;
    }
    const CommandTemplate command = template_of(workload, job, options.input.has_value());
    const auto show_task = [&](TaskIndex task, std::string_view input) {
      command.expand({.index = task, .input = input}, argv);
      show(argv);
    };
    if (options.input && !job.persistent) {
      show_streamed_tasks(*options.input, show_task);
    } else {
      for (TaskIndex task = 0; task < (job.persistent ? 1 : +job.tasks); ++task) show_task(task, "");
    }
  }
}

}  // namespace drover
