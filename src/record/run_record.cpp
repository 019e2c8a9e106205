// Answers questions about a run from its record, and passes to its driver those that only the driver can
// answer.
#include <drover/run_record.hpp>

#include <fmt/format.h>

#include <limits>

#include "record/control.hpp"
#include "record/run_overview.hpp"
#include "record/task_walk.hpp"
#include "report/attempts_csv.hpp"
#include "text/wording.hpp"

namespace drover {
namespace {

using detail::Statement;

constexpr std::uint64_t largest_sql_number = std::numeric_limits<std::int64_t>::max();

std::string job_condition(const JobQuery& query, bool live) {
  std::string condition =
      "(?1 = '' OR instr(name, ?1) = 1) AND (?2 = '' OR instr(quota || '/', ?2 || '/') = 1)";
  if (query.states.empty()) return condition;
  std::vector<std::string_view> states;
  for (const JobState state : query.states) states.push_back(name_of(state));
  return fmt::format("{} AND {} IN ('{}')", condition,
                     live ? "state" : "replace(state, 'running', 'waiting')", fmt::join(states, "', '"));
}

std::string_view job_order_column(JobOrder order) {
  constexpr std::array columns{
      "id",      "name",  "priority", "tasks", "tasks - running - succeeded - failed - cancelled - skipped",
      "running", "failed"};
  return columns.at(static_cast<std::size_t>(order));
}

}  // namespace

std::string how_it_ended(const RecordedAttempt& attempt) {
  if (!attempt.outcome) return "is running";
  if (attempt.outcome == Outcome::timeout) return "timed out";
  std::string text = attempt.signal != 0 ? fmt::format("was killed by signal {}", attempt.signal)
                     : attempt.exit_code ? fmt::format("exited with {}", *attempt.exit_code)
                                         : "failed";
  if (attempt.outcome > Outcome::timeout)
    text = fmt::format("was {}", detail::outcome_name(*attempt.outcome));
  return attempt.note.empty() ? text : text + ": " + attempt.note;
}

struct RunRecord::Reader {
  detail::RunFolder folder;
  detail::Database database = detail::open_record(folder);

  void require_job(std::string_view name) const {
    if (!name.empty() && !database.prepare("SELECT 1 FROM jobs WHERE name = ?").with(name).step())
      refuse_job(name);
  }
  [[noreturn]] static void refuse_job(std::string_view name) {
    throw InvalidRequest("the run has no job '" + detail::printable(name) + "'");
  }

  [[nodiscard]] std::string stored_reason(const RecordedJob& job) const {
    return std::string(database.one_row("SELECT reason FROM jobs WHERE id = ?", job.position).bytes(0));
  }
};

RunRecord::RunRecord(const std::filesystem::path& folder)
    : reader_(new Reader{detail::RunFolder::open(folder)}) {}
RunRecord::RunRecord(RunRecord&& other) noexcept = default;
RunRecord& RunRecord::operator=(RunRecord&& other) noexcept = default;
RunRecord::~RunRecord() = default;

RunStatus RunRecord::status() const {
  // Before the snapshot, so that a driver which ends in between is not taken for killed.
  const bool live = reader_->folder.has_driver();
  const detail::Database& database = reader_->database;
  const detail::Snapshot snapshot(database);
  RunStatus status{.state = live ? RunState::running : RunState::killed,
                   .directory = database.one_row("SELECT directory FROM run").bytes(0)};

  Statement sessions = database.prepare(
      "SELECT started_unix_ms, (end_ns - begin_ns) / 1000000, state FROM sessions ORDER BY id");
  // A driver that died before its first commit has left no session.
  status.created = status.last_active = std::chrono::time_point_cast<std::chrono::system_clock::duration>(
      std::chrono::file_clock::to_sys(last_write_time(reader_->folder.record())));
  for (bool first = true; sessions.step(); first = false) {
    const std::chrono::system_clock::time_point started(sessions.number<std::chrono::milliseconds>(0));
    if (first) status.created = started;
    status.last_active = started + sessions.number<std::chrono::milliseconds>(1);
    const RunState stored = detail::stored_value(database, sessions.bytes(2), RunState::killed, name_of);
    if (!live) status.state = stored == RunState::running ? RunState::killed : stored;
  }

  const Statement totals = database.one_row(
      "SELECT count(*), sum(tasks), sum(running), sum(succeeded), sum(failed), sum(cancelled), sum(skipped), "
      "max(input IS ?) FROM jobs",
      detail::input_open);
  status.jobs = totals.number(0);
  status.tasks = {.total = totals.number(1),
                  .running = live ? totals.number(2) : 0,
                  .succeeded = totals.number(3),
                  .failed = totals.number(4),
                  .cancelled = totals.number(5),
                  .skipped = totals.number(6)};
  status.tasks.waiting = status.tasks.total - status.tasks.running - status.tasks.done();
  status.input_incomplete = totals.number<bool>(7);
  Statement command = database.prepare("SELECT shell, words FROM commands WHERE job = 0");
  if (command.step()) status.command = detail::stored_command(command);
  return status;
}

Workload RunRecord::workload() const {
  const detail::Snapshot snapshot(reader_->database);
  return detail::read_stored_workload(reader_->database);
}

std::optional<std::string> RunRecord::setting(std::string_view name) const {
  Statement row = reader_->database.prepare("SELECT value FROM settings WHERE name = ?");
  return row.with(name).step() ? std::optional<std::string>(row.bytes(0)) : std::nullopt;
}

RecordPage<RecordedJob> RunRecord::jobs(const JobQuery& query) const {
  const bool live = reader_->folder.has_driver();
  Statement row = reader_->database.prepare(fmt::format(
      "SELECT {} FROM jobs WHERE {} ORDER BY {} {}, id LIMIT ?3 OFFSET ?4", detail::job_columns,
      job_condition(query, live), job_order_column(query.order), query.descending ? "DESC" : "ASC"));
  row.with(query.name_prefix, query.quota, std::min<std::uint64_t>(query.limit, largest_sql_number - 1) + 1,
           std::min<std::uint64_t>(query.offset, largest_sql_number));
  RecordPage<RecordedJob> page;
  while (row.step()) {
    page.more = page.rows.size() == query.limit;
    if (!page.more) page.rows.push_back(detail::read_job(reader_->database, row, live));
  }
  return page;
}

RecordedJob RunRecord::job(std::string_view name) const {
  const bool live = reader_->folder.has_driver();
  Statement row =
      reader_->database.prepare(fmt::format("SELECT {} FROM jobs WHERE name = ?", detail::job_columns));
  if (!row.with(name).step()) Reader::refuse_job(name);
  return detail::read_job(reader_->database, row, live);
}

RecordPage<RecordedTask> RunRecord::tasks(const TaskFilter& filter) const {
  const bool live = reader_->folder.has_driver();
  const detail::Snapshot snapshot(reader_->database);
  reader_->require_job(filter.job);
  return detail::page_of_tasks(reader_->database, filter, live);
}

void RunRecord::for_each_attempt(const AttemptVisitor& visit) const {
  const bool live = reader_->folder.has_driver();
  Statement row = reader_->database.prepare(fmt::format(
      "SELECT {}, task, name FROM jobs CROSS JOIN attempts ON job = id ORDER BY id, task, attempt",
      detail::attempt_columns));
  RecordedAttempt attempt;
  while (row.step()) {
    detail::read_attempt(reader_->database, row, live, attempt);
    if (!attempt.outcome) continue;
    visit(row.bytes(detail::attempt_column_count + 1), row.number(detail::attempt_column_count), attempt);
  }
}

void RunRecord::read_logs(const LogQuery& query,
                          const std::function<void(Stream, std::string_view)>& take) const {
  reader_->require_job(query.job);
  if (query.task && !query.job.empty() && *query.task >= job(query.job).progress.total) {
    throw InvalidRequest(fmt::format("job '{}' has no task {}", detail::printable(query.job), *query.task));
  }
  std::string condition = query.job.empty() ? "(job, task) > (?1, ?2)" : "job = ?1 AND task > ?2";
  if (query.task) condition += fmt::format(" AND task = {}", *query.task);
  if (query.attempt) condition += fmt::format(" AND attempt = {}", *query.attempt);
  // Beside max(), SQLite gives the other columns of the row that has it.
  Statement rows =
      reader_->database.prepare("SELECT output, standing, max(attempt), job, task FROM attempts WHERE " +
                                condition + " GROUP BY job, task ORDER BY job, task LIMIT 1000");
  detail::OutputLogReader log(reader_->folder.output_log());
  std::uint64_t last_job = query.job.empty() ? 0 : job(query.job).position;
  std::int64_t last_task = -1;
  std::vector<detail::ChunkId> outputs;
  std::vector<detail::ChunkId> chunks;
  // In batches, so that a slow `take`, such as a pager, holds no transaction open under a live run.
  for (bool more = true; std::exchange(more, false); outputs.clear()) {
    for (rows.with(last_job, last_task); rows.step(); more = true) {
      if (!query.only_failed || rows.number<detail::Standing>(1) == detail::Standing::last_failure) {
        outputs.push_back(rows.number<detail::ChunkId>(0));
      }
      last_job = rows.number(3);
      last_task = rows.number<std::int64_t>(4);
    }
    for (const detail::ChunkId output : outputs) {
      for (log.stack_chain(output, chunks); !chunks.empty(); chunks.pop_back()) {
        const auto chunk = log.read(chunks.back());
        take(chunk.stream, chunk.bytes);
      }
    }
  }
}

std::vector<RecordedNode> RunRecord::nodes() const { return detail::read_nodes(reader_->database); }

std::vector<Finding> RunRecord::findings() const { return detail::read_findings(reader_->database); }

Summary RunRecord::summary() const {
  const detail::Snapshot snapshot(reader_->database);
  return detail::read_summary(reader_->database, status());
}

RunReport RunRecord::report() const {
  const detail::Snapshot snapshot(reader_->database);
  return detail::read_report(reader_->database, status(), canonical(reader_->folder.path()).filename());
}

std::string RunRecord::why(std::string_view job_name) const {
  std::optional<std::string> live_answer = ask_driver(reader_->folder, detail::ControlVerb::why, job_name);
  if (live_answer && !live_answer->empty()) return std::move(*live_answer);

  const RecordedJob job = this->job(job_name);
  const Progress& tasks = job.progress;
  std::vector<std::string> parts;
  const auto add = [&](TaskCount count, std::string_view state) {
    if (count != 0) parts.push_back(fmt::format("{} {}", detail::counted(count, "task"), state));
  };
  add(tasks.succeeded, "succeeded");
  add(tasks.failed, "failed");
  for (const RecordedTask& first :
       this->tasks({.job = job.name, .state = TaskState::failed, .limit = 1}).rows) {
    parts.back() += fmt::format(" (task {} {})", first.index, how_it_ended(*first.last_attempt));
  }
  add(tasks.cancelled, "cancelled");
  add(tasks.skipped, "skipped");
  add(tasks.waiting, "not run");
  std::string reason = reader_->stored_reason(job);
  if (reason.empty() && tasks.waiting != 0)
    reason = "its driver stopped before the end; 'drover resume' continues";
  if (parts.empty()) parts.emplace_back("it has no tasks");
  return fmt::format("{}{}{}", fmt::join(parts, ", "), reason.empty() ? "" : ": ", reason);
}

void RunRecord::cancel(std::string_view job) const {
  if (!ask_driver(reader_->folder, detail::ControlVerb::cancel, job)) {
    throw InvalidRequest("the run in " + reader_->folder.path().string() + " is not running");
  }
}

}  // namespace drover
