// drover cancel: stops a job of a live run, or all of it.
#include "looking.hpp"

namespace drover::command {

Action declare_cancel(Flags& flags) {
  flags.footer("Example: drover cancel last render");
  struct Options {
    std::string run;
    std::vector<std::string> jobs;
  };
  const auto options = std::make_shared<Options>();
  declare_run_argument(flags, options->run);
  flags.arguments("JOB", options->jobs, Flags::Presence::optional, "Default: the whole run");
  return [options] {
    const RunRecord record(find_run(options->run));
    // All names are checked first. An empty one, as from an unset variable, must not mean the whole run.
    for (const std::string& job : options->jobs) static_cast<void>(record.job(job));
    for (const std::string& job : options->jobs) {
      try {
        record.cancel(job);
      } catch (const InvalidRequest&) {
        // The run may have ended because the earlier jobs were its last.
        if (&job == &options->jobs.front() || record.job(job).state < JobState::succeeded) throw;
      }
    }
    if (options->jobs.empty()) record.cancel();
    return ExitStatus::success;
  };
}

}  // namespace drover::command
