// Creates the record's tables, and recognises a record.
#include "record/format.hpp"

#include <fmt/format.h>
#include <zlib.h>

#include <array>

namespace drover {
namespace detail {
namespace {

// "Drov".
constexpr int application_id = 0x44726F76;

// SQLite keeps the comments, so `.schema` explains a record to whoever opens it.
constexpr const char* schema = R"sql(
CREATE TABLE run (
  directory BLOB NOT NULL,          -- where tasks run
  output_bytes INTEGER NOT NULL     -- how much of output.log the record refers to
);
CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE sessions (             -- the run, and each resume
  id INTEGER PRIMARY KEY,
  version TEXT NOT NULL,            -- of Drover
  started_unix_ms INTEGER NOT NULL,
  begin_ns INTEGER NOT NULL,        -- on the run's clock, which stands still between sessions
  end_ns INTEGER NOT NULL,          -- the last commit
  state TEXT NOT NULL               -- running, finished, interrupted, halted, aborted or killed
);
CREATE TABLE documents (            -- the workload, as workload files
  id INTEGER PRIMARY KEY,
  name BLOB NOT NULL,
  content BLOB NOT NULL,
  checksum INTEGER NOT NULL         -- CRC-32 of content
);
CREATE TABLE jobs (
  id INTEGER PRIMARY KEY,           -- its place in the workload, from 0
  name TEXT NOT NULL UNIQUE,
  quota TEXT NOT NULL,
  priority INTEGER NOT NULL,
  input TEXT,                       -- if its tasks come from a stream: open or complete
  state TEXT NOT NULL,              -- waiting, running, paused, succeeded, failed, cancelled or skipped
  tasks INTEGER NOT NULL,
  running INTEGER NOT NULL DEFAULT 0,
  succeeded INTEGER NOT NULL DEFAULT 0,
  failed INTEGER NOT NULL DEFAULT 0,
  cancelled INTEGER NOT NULL DEFAULT 0,
  skipped INTEGER NOT NULL DEFAULT 0,
  reason TEXT                       -- why it was stopped, or could not go on
);
CREATE TABLE commands (             -- exact bytes, which take the place of those in the documents
  job INTEGER PRIMARY KEY,
  shell INTEGER NOT NULL,           -- 1: words is one script
  words BLOB NOT NULL,              -- each followed by a NUL
  environment BLOB NOT NULL,        -- name, value, name, value, likewise
  checksum INTEGER NOT NULL         -- CRC-32 of words and then environment
);
CREATE TABLE inputs (
  job INTEGER NOT NULL,
  first_task INTEGER NOT NULL,
  checksum INTEGER NOT NULL,        -- CRC-32 of lines
  lines BLOB NOT NULL,              -- one for each task, each followed by a NUL
  UNIQUE (job, first_task)
);
CREATE TABLE attempts (
  job INTEGER NOT NULL,
  task INTEGER NOT NULL,
  attempt INTEGER NOT NULL,
  session INTEGER NOT NULL,
  nodes TEXT NOT NULL,              -- name:slots, joined by +
  slots INTEGER NOT NULL,
  ready_ns INTEGER NOT NULL,
  start_ns INTEGER NOT NULL,
  end_ns INTEGER NOT NULL,
  outcome TEXT,                     -- succeeded, failed, timeout, cancelled, preempted or lost; NULL: running
  standing INTEGER NOT NULL,        -- 0: counts; 1: the task failed for good; 2: forgiven
  exit_code INTEGER,                -- 128 + signal after a signal; NULL if it did not exit by itself
  signal INTEGER NOT NULL,
  cpu_ns INTEGER NOT NULL,
  peak_bytes INTEGER NOT NULL,
  output INTEGER NOT NULL,          -- 1 + the offset of its last chunk in output.log; 0: none
  note TEXT NOT NULL,
  PRIMARY KEY (job, task, attempt)
) WITHOUT ROWID;
CREATE INDEX running_or_failed ON attempts (job, task) WHERE outcome IS NULL OR standing = 1;
CREATE TABLE skips (                -- tasks that come after one that did not succeed
  job INTEGER NOT NULL,
  end_task INTEGER NOT NULL,        -- one past the last
  first_task INTEGER NOT NULL,
  PRIMARY KEY (job, end_task)
) WITHOUT ROWID;
CREATE TABLE nodes (                -- one row for each stay of a node in its pool
  name TEXT NOT NULL,               -- as in attempts
  pool TEXT NOT NULL,
  host TEXT NOT NULL,               -- empty for the driver's own machine
  slots INTEGER NOT NULL,
  price REAL NOT NULL,              -- for one hour
  joined_ns INTEGER NOT NULL,
  broke_ns INTEGER,                 -- when it became unusable
  left_ns INTEGER,                  -- NULL: it stayed until the end of the last session
  cause TEXT NOT NULL               -- why it broke, or else why it left
);
CREATE INDEX present_nodes ON nodes (name) WHERE left_ns IS NULL;
CREATE TABLE pending_nodes (        -- how many nodes of a pool boot or queue from that time on
  at_ns INTEGER NOT NULL,
  pool TEXT NOT NULL,
  nodes INTEGER NOT NULL
);
CREATE TABLE findings (             -- what has cost the run time, the most costly first
  code TEXT NOT NULL,
  message TEXT NOT NULL,
  cost_s REAL NOT NULL
);
CREATE TABLE evidence (             -- at most one row: what the findings rest on, for a resume to add to
  json TEXT NOT NULL
);
)sql";

}  // namespace

void create_tables(const Database& database) {
  database.execute(
      fmt::format("PRAGMA application_id = {}; PRAGMA user_version = {};", application_id, record_format)
          .c_str());
  database.execute(schema);
}

Database open_record(const RunFolder& folder) {
  // SQLite would take an empty file for a new database, and delete the log beside it.
  if (std::filesystem::is_empty(folder.record())) throw_damaged(folder.record(), "it is empty");
  Database database(folder.record(), Database::Access::read);
  if (database.one_row("PRAGMA application_id").number<int>(0) != application_id) {
    database.damaged("it is not a record of Drover's");
  }
  if (const int format = database.one_row("PRAGMA user_version").number<int>(0); format > record_format) {
    throw InvalidRequest(
        fmt::format("the run in {} has record format {}, and this drover reads up to {}; use a newer one",
                    folder.path().string(), format, record_format));
  }
  return database;
}

std::uint32_t checksum(std::string_view bytes, std::uint32_t so_far) {
  if (bytes.empty()) return so_far;
  return static_cast<std::uint32_t>(
      ::crc32_z(so_far, reinterpret_cast<const Bytef*>(bytes.data()), bytes.size()));
}

std::string pack_strings(std::span<const std::string> strings) {
  std::string packed;
  for (const std::string& string : strings) packed.append(string) += '\0';
  return packed;
}

std::vector<std::string> unpack_strings(std::string_view packed) {
  std::vector<std::string> strings;
  for (std::size_t end = 0; (end = packed.find('\0')) != std::string_view::npos;
       packed.remove_prefix(end + 1)) {
    strings.emplace_back(packed.substr(0, end));
  }
  return strings;
}

}  // namespace detail

std::string_view name_of(RunState state) {
  constexpr std::array names{"running", "finished", "interrupted", "halted", "aborted", "killed"};
  return names.at(static_cast<std::size_t>(state));
}

std::string_view name_of(JobState state) {
  constexpr std::array names{"waiting", "running", "paused", "succeeded", "failed", "cancelled", "skipped"};
  return names.at(static_cast<std::size_t>(state));
}

std::string_view name_of(TaskState state) {
  constexpr std::array names{"waiting", "running", "succeeded", "failed", "cancelled", "skipped"};
  return names.at(static_cast<std::size_t>(state));
}

}  // namespace drover
