// drover tasks: a page of a run's tasks, each with its last attempt.
#include <fmt/format.h>

#include <map>

#include "looking.hpp"
#include "report/attempts_csv.hpp"
#include "scheduler/amount.hpp"
#include "text/wording.hpp"

namespace drover::command {
namespace {

using detail::json_string;
using detail::to_seconds;

/// The machines behind the names of nodes. A name may stand for another machine after a resume.
class Hosts {
 public:
  explicit Hosts(const RunRecord& record) {
    for (const RecordedNode& node : record.nodes()) {
      if (!node.host.empty()) from_joining_[{node.name, node.joined}] = node.host;
    }
  }

  [[nodiscard]] bool empty() const { return from_joining_.empty(); }
  /// Of the attempt's first node, which ran its command. Empty for the machine that drove the run.
  [[nodiscard]] std::string of(const RecordedAttempt& attempt) const {
    for (std::size_t colon = 0; (colon = attempt.nodes.find(':', colon + 1)) != std::string::npos;) {
      const std::string name = attempt.nodes.substr(0, colon);
      auto stay = from_joining_.upper_bound({name, attempt.start});
      if (stay != from_joining_.begin() && (--stay)->first.first == name) return stay->second;
    }
    return "";
  }

 private:
  std::map<std::pair<std::string, Instant>, std::string> from_joining_;
};

void print_tasks_as_table(const std::vector<RecordedTask>& tasks, const Hosts& hosts) {
  std::vector<TableRow> rows{
      {"JOB", "TASK", "STATE", "ATTEMPTS", "TIME", "CPU", "MEMORY", "RESULT", "INPUT"}};
  constexpr std::ptrdiff_t host_column = 4;
  if (!hosts.empty()) rows.back().insert(rows.back().begin() + host_column, "HOST");
  for (const RecordedTask& task : tasks) {
    const std::optional<RecordedAttempt>& last = task.last_attempt;
    const bool ended = last && last->outcome;
    rows.push_back({task.job, std::to_string(task.index), std::string(name_of(task.state)),
                    std::to_string(last ? last->attempt + 1 : 0),
                    last ? detail::readable_seconds(to_seconds(last->end - last->start)) : "",
                    ended ? detail::readable_seconds(to_seconds(last->cpu)) : "",
                    ended ? detail::bytes_text(last->peak_bytes) : "", ended ? how_it_ended(*last) : "",
                    task.input.value_or("")});
    if (!hosts.empty()) rows.back().insert(rows.back().begin() + host_column, last ? hosts.of(*last) : "");
  }
  print_table(std::move(rows));
}

std::string attempt_as_json(const RecordedAttempt& attempt, const Hosts& hosts) {
  return fmt::format(
      R"({{"attempt": {}, "nodes": {}, "host": {}, "start_s": {}, "end_s": {}, )"
      R"("outcome": {}, "exit_code": {}, "signal": {}, "cpu_s": {}, "peak_memory_bytes": {}, "note": {}}})",
      attempt.attempt, json_string(attempt.nodes), json_string(hosts.of(attempt)),
      to_seconds(attempt.start.time_since_epoch()),
      attempt.outcome ? fmt::to_string(to_seconds(attempt.end.time_since_epoch())) : "null",
      attempt.outcome ? json_string(detail::outcome_name(*attempt.outcome)) : "null",
      attempt.exit_code ? std::to_string(*attempt.exit_code) : "null", attempt.signal,
      to_seconds(attempt.cpu), attempt.peak_bytes, json_string(attempt.note));
}

void print_tasks_as_json(const std::vector<RecordedTask>& tasks, const Hosts& hosts) {
  std::vector<std::string> items;
  for (const RecordedTask& task : tasks) {
    items.push_back(fmt::format(
        R"({{"job": {}, "task": {}, "state": "{}", "input": {}, "last_attempt": {}}})", json_string(task.job),
        task.index, name_of(task.state), task.input ? json_string(*task.input) : "null",
        task.last_attempt ? attempt_as_json(*task.last_attempt, hosts) : "null"));
  }
  print_json_list(items);
}

}  // namespace

Action declare_tasks(Flags& flags) {
  flags.footer("Example: drover tasks last render --state failed");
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
    const RunRecord record(find_run(options->run));
    const auto page = record.tasks(options->filter);
    (options->json ? print_tasks_as_json : print_tasks_as_table)(page.rows, Hosts(record));
    if (page.more) mention_next_page(options->filter.offset + page.rows.size());
    return ExitStatus::success;
  };
}

}  // namespace drover::command
