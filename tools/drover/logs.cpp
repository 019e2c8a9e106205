// drover logs: what tasks wrote, each stream to the same stream of this process.
#include <unistd.h>

#include "looking.hpp"
#include "system/posix.hpp"
#include "text/units.hpp"

namespace drover::command {
namespace {

void print_logs(const RunRecord& record, const LogQuery& query) {
  constexpr std::size_t bytes_for_one_write = std::size_t{64} << 10;
  std::string text;
  Stream current = Stream::output;
  const auto flush = [&] {
    detail::write_all(current == Stream::output ? STDOUT_FILENO : STDERR_FILENO, text,
                      "cannot print the logs");
    text.clear();
  };
  record.read_logs(query, [&](Stream stream, std::string_view bytes) {
    if (stream != current || text.size() >= bytes_for_one_write) flush();
    current = stream;
    text += bytes;
  });
  flush();
}

/// In a run of one job, a lone number is a task.
void name_the_only_job(const RunRecord& record, std::string& job, std::string& task) {
  if (job.empty() || !task.empty() || job.find_first_not_of("0123456789") != std::string::npos) return;
  const auto jobs = record.jobs({.limit = 1});
  if (!jobs.more && !jobs.rows.empty() && jobs.rows.front().name != job)
    task = std::exchange(job, jobs.rows.front().name);
}

}  // namespace

Action declare_logs(Flags& flags) {
  flags.footer("Example: drover logs last render 17");
  struct Options {
    std::string run;
    std::string task;
    LogQuery query;
  };
  const auto options = std::make_shared<Options>();
  declare_run_argument(flags, options->run);
  flags.argument("JOB", options->query.job, Flags::Presence::optional, "Default: every job");
  flags.argument("TASK", options->task, Flags::Presence::optional,
                 "Its index. Default: every task, in order");
  flags.option(
      "--attempt", "N", options->query.attempt,
      [](const std::string& value) {
        return static_cast<std::uint32_t>(detail::parse_count(value, UINT32_MAX));
      },
      "This attempt, from 0 (default: the last)");
  flags.flag("--failed", options->query.only_failed, "Only tasks that failed");
  return [options] {
    const RunRecord record(find_run(options->run));
    name_the_only_job(record, options->query.job, options->task);
    if (!options->task.empty()) options->query.task = detail::parse_count(options->task, most_tasks_in_a_job);
    print_logs(record, options->query);
    return ExitStatus::success;
  };
}

}  // namespace drover::command
