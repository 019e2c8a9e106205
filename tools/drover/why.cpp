// drover why: what holds a job's tasks back, or what kept them from succeeding.
#include <fmt/format.h>

#include "looking.hpp"
#include "text/wording.hpp"

namespace drover::command {
namespace {

void explain_job(const RunRecord& record, const std::string& job) {
  print(detail::printable(job + ": " + record.why(job)) + '\n');
}

void explain_run(const RunRecord& record) {
  using enum JobState;
  const auto page = record.jobs({.states = {waiting, running, paused, failed, cancelled, skipped}});
  for (const RecordedJob& job : page.rows) explain_job(record, job.name);
  if (page.more) print("... and more; name a job, or see 'drover jobs'\n");
  if (page.rows.empty()) print("nothing waits: every task succeeded\n");
}

}  // namespace

Action declare_why(Flags& flags) {
  flags.footer("Example: drover why last render");
  struct Options {
    std::string run;
    std::string job;
  };
  const auto options = std::make_shared<Options>();
  declare_run_argument(flags, options->run);
  flags.argument("JOB", options->job, Flags::Presence::optional, "Default: every job that has not succeeded");
  return [options] {
    const RunRecord record(find_run(options->run));
    options->job.empty() ? explain_run(record) : explain_job(record, options->job);
    return ExitStatus::success;
  };
}

}  // namespace drover::command
