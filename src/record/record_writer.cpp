// Creates a record, and writes a session's rows to it.
#include "record/record_writer.hpp"

#include <fcntl.h>

#include "report/attempts_csv.hpp"

namespace drover::detail {
namespace {

void insert_jobs(const Database& database, const NewRun& run) {
  Statement insert_job = database.prepare(
      "INSERT INTO jobs (id, name, quota, priority, input, state, tasks) VALUES (?, ?, ?, ?, ?, 'waiting', "
      "?)");
  Statement insert_command = database.prepare("INSERT INTO commands VALUES (?, ?, ?, ?, ?)");
  std::uint64_t id = 0;
  for (const Workload::Job& job : run.workload->jobs) {
    const auto input = run.streamed && id == 0 ? std::optional(input_open) : std::nullopt;
    insert_job.run(id, job.name, job.quota, job.priority, input, std::uint64_t{job.tasks});

    const auto* script = std::get_if<ShellLine>(&job.command);
    const auto* argv = std::get_if<Argv>(&job.command);
    const std::string words = script != nullptr ? script->text + '\0'
                              : argv != nullptr ? pack_strings(*argv)
                                                : "";
    std::string environment;
    for (const auto& [name, value] : job.environment) environment += pack_strings(std::array{name, value});
    insert_command.run(id++, script != nullptr, Blob{words}, Blob{environment},
                       checksum(environment, checksum(words)));
  }
}

void write_settings(const Database& database, const StoredSettings& settings) {
  Statement write = database.prepare("REPLACE INTO settings VALUES (?, ?)");
  for (const auto& [name, value] : settings) write.run(name, value);
}

void write_draft(const std::filesystem::path& file, const NewRun& run) {
  // SQLite gives the files that it adds the permissions of this one.
  open_run_file(file, O_WRONLY | O_CREAT | O_TRUNC).close();
  const Database database(file, Database::Access::write);
  database.execute("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF; BEGIN");
  create_tables(database);
  database.prepare("INSERT INTO run VALUES (?, 0)").run(Blob{run.directory.native()});
  Statement insert_document =
      database.prepare("INSERT INTO documents (name, content, checksum) VALUES (?, ?, ?)");
  for (const WorkloadText& document : run.documents) {
    insert_document.run(Blob{document.name}, Blob{document.text}, checksum(document.text));
  }
  insert_jobs(database, run);
  write_settings(database, run.settings);
  database.execute("COMMIT; PRAGMA journal_mode = WAL");
}

Database open_for_session(const RunFolder& folder) {
  Database database(folder.record(), Database::Access::write);
  // A commit survives the death of the process at once, and a power cut from the next checkpoint on.
  // A checkpoint waits for the disk, so they are few: one for each 16 MiB.
  database.execute("PRAGMA synchronous = NORMAL; PRAGMA wal_autocheckpoint = 4096");
  return database;
}

constexpr const char* close_earlier_sessions = R"sql(
  UPDATE attempts INDEXED BY running_or_failed
    SET outcome = 'lost', standing = 2, end_ns = max(end_ns, (SELECT max(end_ns) FROM sessions))
    WHERE (outcome IS NULL OR standing = 1) AND outcome IS NULL;
  UPDATE sessions SET state = 'killed' WHERE state = 'running';
  UPDATE jobs SET state = 'waiting', running = 0, cancelled = 0, skipped = 0, reason = NULL WHERE state <> 'succeeded';
  DELETE FROM skips;
  UPDATE nodes SET left_ns = (SELECT max(end_ns) FROM sessions) WHERE left_ns IS NULL;
  INSERT INTO pending_nodes SELECT DISTINCT (SELECT max(end_ns) FROM sessions), pool, 0 FROM pending_nodes;
  DELETE FROM findings WHERE code = 'stuck';
)sql";

constexpr const char* forgive_failed_tasks = R"sql(
  UPDATE attempts SET standing = 2 WHERE (job, task) IN (SELECT job, task FROM attempts WHERE standing = 1);
  UPDATE jobs SET failed = 0 WHERE failed <> 0;
)sql";

bool has_same_past(const TaskHistory& a, const TaskHistory& b) {
  return std::tie(a.state, a.attempts, a.failures, a.losses) ==
         std::tie(b.state, b.attempts, b.failures, b.losses);
}

}  // namespace

void create_record(const RunFolder& folder, const NewRun& run) {
  folder.require_no_run();
  write_draft(folder.draft_record(), run);
  checked(::fdatasync(open_run_file(folder.draft_record(), O_WRONLY).get()), "cannot write the run record");
  std::filesystem::rename(folder.draft_record(), folder.record());
}

RecordWriter::RecordWriter(const RunFolder& folder, const StoredSettings& settings, bool forgive_failures)
    : database_(open_for_session(folder)),
      log_(folder.output_log(), database_.one_row("SELECT output_bytes FROM run").number(0)),
      inputs_(database_),
      write_attempt_(database_.prepare(
          "REPLACE INTO attempts VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")),
      write_job_(
          database_.prepare("UPDATE jobs SET state = ?, tasks = ?, running = ?, succeeded = ?, failed = ?, "
                            "cancelled = ?, skipped = ? WHERE id = ?")),
      write_skip_(database_.prepare("REPLACE INTO skips VALUES (?, ?, ?)")),
      write_inputs_(database_.prepare("INSERT INTO inputs VALUES (?, ?, ?, ?)")),
      write_node_(database_.prepare("INSERT INTO nodes VALUES (?, ?, ?, ?, ?, ?, NULL, NULL, '')")),
      write_session_(database_.prepare("UPDATE sessions SET end_ns = ?, state = ? WHERE id = ?")),
      write_output_bytes_(database_.prepare("UPDATE run SET output_bytes = ?1 WHERE output_bytes <> ?1")),
      read_history_(database_.prepare(
          "SELECT task, max(attempt) + 1, max(outcome = 'succeeded'), max(standing = 1), "
          "sum(standing <> 2 AND outcome IN ('failed', 'timeout')), sum(standing <> 2 AND outcome = 'lost') "
          "FROM attempts WHERE job = ? GROUP BY task ORDER BY task")),
      read_settled_(
          database_.prepare("SELECT task, output * (session = ?) FROM attempts WHERE job = ? AND task >= ? "
                            "AND (outcome = 'succeeded' OR standing = 1) ORDER BY task LIMIT ?")) {
  begin();
  database_.execute(close_earlier_sessions);
  if (forgive_failures) database_.execute(forgive_failed_tasks);
  {
    const Statement last = database_.one_row("SELECT count(*), coalesce(max(end_ns), 0) FROM sessions");
    session_ = last.number(0);
    session_begin_ = last.instant(1);
  }
  database_.prepare("INSERT INTO sessions VALUES (?1, ?2, ?3, ?4, ?4, 'running')")
      .run(session_, std::string_view(DROVER_VERSION), unix_ms_now(), session_begin_);
  write_settings(database_, settings);
}

void RecordWriter::begin() {
  if (!std::exchange(in_transaction_, true)) database_.execute("BEGIN IMMEDIATE");
}

std::vector<TaskHistory> RecordWriter::history(std::uint64_t job) {
  std::vector<TaskHistory> history;
  if (session_ == 0) return history;
  for (read_history_.with(job); read_history_.step();) {
    const TaskIndex task = read_history_.number(0);
    TaskHistory past{.tasks = {task, task + 1}, .state = TaskState::waiting};
    if (read_history_.number<bool>(2)) {
      past.state = TaskState::succeeded;
    } else if (read_history_.number<bool>(3)) {
      past.state = TaskState::failed;
    } else {
      past.attempts = read_history_.number<std::uint32_t>(1);
      past.failures = read_history_.number<std::uint32_t>(4);
      past.losses = read_history_.number<std::uint32_t>(5);
    }
    if (!history.empty() && history.back().tasks.end == task && has_same_past(history.back(), past)) {
      ++history.back().tasks.end;
    } else {
      history.push_back(past);
    }
  }
  return history;
}

std::optional<int> RecordWriter::failure_exit_code(std::uint64_t job) const {
  Statement row = database_.prepare(
      "SELECT exit_code FROM attempts WHERE job = ? AND standing = 1 AND exit_code IS NOT NULL");
  return row.with(job).step() ? std::optional(row.number<int>(0)) : std::nullopt;
}

void RecordWriter::add_inputs(std::uint64_t job, TaskIndex first_task, std::string_view lines) {
  begin();
  write_inputs_.run(job, first_task, checksum(lines), Blob{lines});
}

void RecordWriter::complete_input(std::uint64_t job) {
  begin();
  database_.prepare("UPDATE jobs SET input = ? WHERE id = ?").run(input_complete, job);
}

void RecordWriter::write_attempt(const AttemptRow& row) {
  begin();
  const RecordedAttempt& attempt = row.attempt;
  const auto outcome = attempt.outcome ? std::optional(outcome_name(*attempt.outcome)) : std::nullopt;
  write_attempt_.run(row.job, row.task, attempt.attempt, session_, attempt.nodes, attempt.slots,
                     attempt.ready, attempt.start, attempt.end, outcome, row.standing, attempt.exit_code,
                     attempt.signal, attempt.cpu, attempt.peak_bytes, row.output, attempt.note);
  if (attempt.outcome && on_attempt_ended_) on_attempt_ended_(row);
}

void RecordWriter::write_job(std::uint64_t job, JobState state, const Progress& progress) {
  begin();
  write_job_.run(name_of(state), progress.total, progress.running, progress.succeeded, progress.failed,
                 progress.cancelled, progress.skipped, job);
}

void RecordWriter::write_reason(std::uint64_t job, std::string_view reason) {
  begin();
  database_.prepare("UPDATE jobs SET reason = ? WHERE id = ?").run(reason, job);
}

void RecordWriter::write_skip(std::uint64_t job, IndexRange tasks) {
  begin();
  write_skip_.run(job, tasks.end, tasks.begin);
}

void RecordWriter::write_node_event(const NodeEvent& event) {
  begin();
  switch (event.kind) {
    case NodeEvent::Kind::joined:
      return write_node_.run(event.name, event.pool, event.host, event.slots, event.price, event.at);
    case NodeEvent::Kind::broke:
      return database_
          .prepare(
              "UPDATE nodes SET broke_ns = ?, cause = ? WHERE name = ? AND left_ns IS NULL AND broke_ns IS "
              "NULL")
          .run(event.at, event.cause, event.name);
    case NodeEvent::Kind::left:
      return database_
          .prepare(
              "UPDATE nodes SET left_ns = ?, cause = iif(cause = '', ?, cause) WHERE name = ? AND left_ns IS "
              "NULL")
          .run(event.at, event.cause, event.name);
    case NodeEvent::Kind::pending:
      return database_.prepare("INSERT INTO pending_nodes VALUES (?, ?, ?)")
          .run(event.at, event.pool, event.pending);
  }
}

std::string RecordWriter::evidence() const {
  return std::string(database_.one_row("SELECT (SELECT json FROM evidence)").bytes(0));
}

void RecordWriter::write_findings(std::span<const Finding> findings, std::string_view evidence) {
  begin();
  database_.execute("DELETE FROM findings; DELETE FROM evidence");
  Statement insert = database_.prepare("INSERT INTO findings VALUES (?, ?, ?)");
  for (const Finding& finding : findings) insert.run(finding.code, finding.message, finding.cost_s);
  database_.prepare("INSERT INTO evidence VALUES (?)").run(evidence);
}

std::vector<RecordWriter::Settled> RecordWriter::settled_tasks(std::uint64_t job, TaskIndex first,
                                                               std::size_t most) {
  std::vector<Settled> settled;
  for (read_settled_.with(session_, job, first, most); read_settled_.step();) {
    settled.push_back({read_settled_.number(0), read_settled_.number<ChunkId>(1)});
  }
  return settled;
}

void RecordWriter::commit(Instant now, RunState state) {
  begin();
  log_.flush();
  write_output_bytes_.run(log_.size());
  write_session_.run(now, name_of(state), session_);
  database_.execute("COMMIT");
  in_transaction_ = false;
}

void RecordWriter::abort() noexcept {
  try {
    // This closes the transaction, whether or not SQLite has done so itself.
    database_.execute("SAVEPOINT any; ROLLBACK");
    database_.prepare("UPDATE sessions SET state = ? WHERE id = ?").run(name_of(RunState::aborted), session_);
  } catch (const std::exception&) {
    // The caller is already reporting the cause, and readers will take the run for killed.
  }
}

}  // namespace drover::detail
