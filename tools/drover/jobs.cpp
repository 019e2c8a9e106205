// drover jobs: a page of a run's jobs.
#include <fmt/format.h>

#include "looking.hpp"
#include "text/wording.hpp"

namespace drover::command {
namespace {

void print_jobs_as_table(const std::vector<RecordedJob>& jobs) {
  std::vector<TableRow> rows{{"JOB", "STATE", "TASKS", "WAITING", "RUNNING", "SUCCEEDED", "FAILED",
                              "CANCELLED", "SKIPPED", "PRIORITY", "QUOTA"}};
  for (const RecordedJob& job : jobs) {
    const Progress& tasks = job.progress;
    TableRow& row = rows.emplace_back(TableRow{job.name, std::string(name_of(job.state))});
    for (const TaskCount count : {tasks.total, tasks.waiting, tasks.running, tasks.succeeded, tasks.failed,
                                  tasks.cancelled, tasks.skipped}) {
      row.push_back(std::to_string(count));
    }
    row.insert(row.end(), {std::to_string(job.priority), job.quota});
  }
  print_table(std::move(rows));
}

void print_jobs_as_json(const std::vector<RecordedJob>& jobs) {
  std::vector<std::string> items;
  for (const RecordedJob& job : jobs) {
    items.push_back(fmt::format(R"({{"name": {}, "state": "{}", {}, "priority": {}, "quota": {}}})",
                                detail::json_string(job.name), name_of(job.state), json_counts(job.progress),
                                job.priority, detail::json_string(job.quota)));
  }
  print_json_list(items);
}

}  // namespace

Action declare_jobs(Flags& flags) {
  flags.footer("Example: drover jobs last --sort failed --reverse");
  struct Options {
    std::string run;
    JobQuery query;
    bool json = false;
  };
  const auto options = std::make_shared<Options>();
  JobQuery& query = options->query;
  declare_run_argument(flags, options->run);
  flags.choice(
      "--state", names_up_to(JobState::skipped),
      [&query](std::size_t state) { query.states.push_back(static_cast<JobState>(state)); },
      "Only jobs in this state; may be repeated");
  flags.text("--name", "PREFIX", query.name_prefix, "Only jobs whose name starts so");
  flags.text("--quota", "QUOTA", query.quota, "Only jobs in this quota or below it");
  flags.choice(
      "--sort", {"submitted", "name", "priority", "tasks", "waiting", "running", "failed"},
      [&query](std::size_t order) { query.order = static_cast<JobOrder>(order); }, "The order of the rows");
  flags.flag("--reverse", query.descending, "Largest first");
  declare_paging(flags, query.offset, query.limit);
  flags.flag("--json", options->json, "Print JSON");
  return [options] {
    const auto page = RunRecord(find_run(options->run)).jobs(options->query);
    (options->json ? print_jobs_as_json : print_jobs_as_table)(page.rows);
    if (page.more) mention_next_page(options->query.offset + page.rows.size());
    return ExitStatus::success;
  };
}

}  // namespace drover::command
