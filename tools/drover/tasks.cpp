// drover tasks: a page of a run's tasks, each with its last attempt.
#include <fmt/format.h>

#include "looking.hpp"
#include "report/attempts_csv.hpp"
#include "report/tally.hpp"
#include "report/wording.hpp"

namespace drover::command {
namespace {

using detail::json_string;
using detail::to_seconds;

void print_tasks_as_table(const std::vector<RecordedTask>& tasks) {
  std::vector<TableRow> rows{
      {"JOB", "TASK", "STATE", "ATTEMPTS", "TIME", "CPU", "MEMORY", "RESULT", "INPUT"}};
  for (const RecordedTask& task : tasks) {
    const std::optional<RecordedAttempt>& last = task.last_attempt;
    const bool ended = last && last->outcome;
    rows.push_back({task.job, std::to_string(task.index), std::string(name_of(task.state)),
                    std::to_string(last ? last->attempt + 1 : 0),
                    last ? detail::readable_seconds(to_seconds(last->end - last->start)) : "",
                    ended ? detail::readable_seconds(to_seconds(last->cpu)) : "",
                    ended ? fmt::format("{:.1f} MiB", static_cast<double>(last->peak_bytes) / (1 << 20)) : "",
                    ended ? how_it_ended(*last) : "", task.input.value_or("")});
  }
  print_table(std::move(rows));
}

std::string attempt_as_json(const RecordedAttempt& attempt) {
  return fmt::format(
      R"({{"attempt": {}, "nodes": {}, "start_s": {}, "end_s": {}, "outcome": {}, "exit_code": {}, "signal": {}, )"
      R"("cpu_s": {}, "peak_memory_bytes": {}, "note": {}}})",
      attempt.attempt, json_string(attempt.nodes), to_seconds(attempt.start.time_since_epoch()),
      attempt.outcome ? fmt::to_string(to_seconds(attempt.end.time_since_epoch())) : "null",
      attempt.outcome ? json_string(detail::outcome_name(*attempt.outcome)) : "null",
      attempt.exit_code ? std::to_string(*attempt.exit_code) : "null", attempt.signal,
      to_seconds(attempt.cpu), attempt.peak_bytes, json_string(attempt.note));
}

void print_tasks_as_json(const std::vector<RecordedTask>& tasks) {
  std::vector<std::string> items;
  for (const RecordedTask& task : tasks) {
    items.push_back(fmt::format(
        R"({{"job": {}, "task": {}, "state": "{}", "input": {}, "last_attempt": {}}})", json_string(task.job),
        task.index, name_of(task.state), task.input ? json_string(*task.input) : "null",
        task.last_attempt ? attempt_as_json(*task.last_attempt) : "null"));
  }
  print_json_list(items);
}

}  // namespace

Action declare_tasks(Flags& flags) {
  struct Options {
    std::string run;
    TaskFilter filter;
    bool json = false;
  };
  const auto options = std::make_shared<Options>();
  TaskFilter& filter = options->filter;
  declare_run_argument(flags, options->run);
  flags.argument("JOB", filter.job, Flags::Presence::optional, "Default: every job");
  flags.choice(
      "--state", names_up_to(TaskState::skipped),
      [&filter](std::size_t state) {
        if (filter.state) throw InvalidRequest("tasks are listed by one state at a time");
        filter.state = static_cast<TaskState>(state);
      },
      "Only tasks in this state");
  declare_paging(flags, filter.offset, filter.limit);
  flags.flag("--json", options->json, "Print JSON");
  return [options] {
    const auto page = RunRecord(find_run(options->run)).tasks(options->filter);
    (options->json ? print_tasks_as_json : print_tasks_as_table)(page.rows);
    if (page.more) mention_next_page(options->filter.offset + page.rows.size());
    return ExitStatus::success;
  };
}

}  // namespace drover::command
