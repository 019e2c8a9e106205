// Words the end of a run.
#include "run_summary.hpp"

#include <fmt/format.h>

#include "text/shell_words.hpp"
#include "text/wording.hpp"

namespace drover::command {
namespace {

constexpr TaskCount most_failures_named = 10;
constexpr std::size_t most_input_bytes_shown = 200;

std::string counts_in_words(const Progress& tasks) {
  if (tasks.succeeded == tasks.total) return detail::counted(tasks.total, "task") + " succeeded";
  std::string text = fmt::format("{} of {} succeeded", detail::readable_count(tasks.succeeded),
                                 detail::counted(tasks.total, "task"));
  for (const auto& [count, state] : {std::pair{tasks.failed, "failed"},
                                     {tasks.cancelled, "cancelled"},
                                     {tasks.skipped, "skipped"},
                                     {tasks.waiting + tasks.running, "not run"}}) {
    if (count != 0) text += fmt::format(", {} {}", detail::readable_count(count), state);
  }
  return text;
}

std::string first_failures(const RunResult& result) {
  const RunRecord record(result.folder);
  const bool names_jobs = record.jobs({.limit = 1}).more;
  std::string text;
  for (const RecordedTask& task :
       record.tasks({.state = TaskState::failed, .limit = most_failures_named}).rows) {
    text += "  " +
            detail::printable(
                fmt::format("{}task {}{} {}", names_jobs ? task.job + ' ' : "", task.index,
                            task.input ? " (" + task.input->substr(0, most_input_bytes_shown) + ")" : "",
                            how_it_ended(*task.last_attempt))) +
            '\n';
  }
  if (result.tasks.failed > most_failures_named) {
    text += fmt::format("  and {} more: drover tasks {} --state failed\n",
                        detail::readable_count(result.tasks.failed - most_failures_named),
                        detail::shell_word(result.folder.native()));
  }
  return text;
}

}  // namespace

std::string closing_summary(const RunResult& result, Duration elapsed) {
  const Progress& tasks = result.tasks;
  const std::string folder = detail::shell_word(result.folder.native());
  std::string text = result.error.empty() ? "" : "drover: " + result.error + '\n';
  text += fmt::format("drover: {}{} in {}; the record is in {}\n",
                      result.state == RunState::finished ? "" : std::string(name_of(result.state)) + ": ",
                      counts_in_words(tasks), detail::readable_seconds(detail::to_seconds(elapsed)), folder);
  // After an abort the record may be the very thing that can't be read.
  if (tasks.failed != 0 && result.state != RunState::aborted) text += first_failures(result);
  if (result.state == RunState::finished) {
    for (const Finding& finding : RunRecord(result.folder).findings())
      text += fmt::format("{}: {}\n", finding.code, detail::printable(finding.message));
  }
  if (result.input_incomplete) {
    text += fmt::format(
        "drover: standard input was cut short after {}; what came later is not part of this run\n",
        detail::counted(tasks.total, "line"));
  }
  const bool has_unrun = tasks.cancelled + tasks.waiting + tasks.running != 0;
  if (has_unrun) text += fmt::format("to continue: drover resume {}\n", folder);
  if (tasks.failed != 0) {
    text +=
        fmt::format("to rerun what failed{}: drover resume {} --failed\n", has_unrun ? " too" : "", folder);
  }
  return text;
}

}  // namespace drover::command
