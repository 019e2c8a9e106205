// Calls SQLite, and turns its result codes into errors that a user can act on.
#include "record/database.hpp"

#include <drover/run_record.hpp>

#include <fmt/format.h>
#include <sqlite3.h>

#include <cerrno>
#include <system_error>

namespace drover::detail {
namespace {

constexpr int busy_timeout_ms = 10'000;

[[noreturn]] void throw_sqlite_error(sqlite3* connection, int result) {
  const int last_errno = errno;
  const char* known_file = sqlite3_db_filename(connection, "main");
  const std::string file = known_file != nullptr ? known_file : "";
  // The statements are fixed, so a plain error means that the tables are not as they were made.
  if (result == SQLITE_CORRUPT || result == SQLITE_NOTADB || result == SQLITE_ERROR) {
    throw_damaged(file, sqlite3_errmsg(connection));
  }
  const std::string failure =
      file.empty() ? "cannot open the run record" : "cannot use the run record " + file;
  if (result == SQLITE_FULL) throw std::system_error(ENOSPC, std::generic_category(), failure);
  const int cause = sqlite3_system_errno(connection) != 0 ? sqlite3_system_errno(connection) : last_errno;
  if ((result == SQLITE_IOERR || result == SQLITE_CANTOPEN) && cause != 0) {
    throw std::system_error(cause, std::generic_category(), failure);
  }
  throw std::runtime_error(failure + ": " + sqlite3_errmsg(connection));
}

// SQLite takes a null pointer for NULL, which an empty view may hold.
const char* data_of(std::string_view bytes) { return bytes.empty() ? "" : bytes.data(); }

}  // namespace

void throw_damaged(const std::filesystem::path& file, std::string_view symptom) {
  throw DamagedRecord(fmt::format("the run record is damaged: {}: {}", file.string(), symptom));
}

void Statement::Finalize::operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }

Statement::Statement(sqlite3* connection, std::string_view sql) {
  sqlite3_stmt* statement = nullptr;
  const int result =
      sqlite3_prepare_v2(connection, sql.data(), static_cast<int>(sql.size()), &statement, nullptr);
  if (result != SQLITE_OK) throw_sqlite_error(connection, result);
  statement_.reset(statement);
}

void Statement::check(int result) const {
  if (result != SQLITE_OK) throw_sqlite_error(sqlite3_db_handle(statement_.get()), result);
}

bool Statement::step() {
  const int result = sqlite3_step(statement_.get());
  if (result != SQLITE_ROW && result != SQLITE_DONE) check(result);
  return result == SQLITE_ROW;
}

void Statement::reset() { sqlite3_reset(statement_.get()); }

std::int64_t Statement::integer(int column) const { return sqlite3_column_int64(statement_.get(), column); }

double Statement::real(int column) const { return sqlite3_column_double(statement_.get(), column); }

std::string_view Statement::bytes(int column) const {
  const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_.get(), column));
  return {data, static_cast<std::size_t>(sqlite3_column_bytes(statement_.get(), column))};
}

bool Statement::is_null(int column) const {
  return sqlite3_column_type(statement_.get(), column) == SQLITE_NULL;
}

void Statement::bind_integer(int position, std::int64_t value) {
  check(sqlite3_bind_int64(statement_.get(), position, value));
}

void Statement::bind(int position, std::nullopt_t /*null*/) {
  check(sqlite3_bind_null(statement_.get(), position));
}

void Statement::bind(int position, double value) {
  check(sqlite3_bind_double(statement_.get(), position, value));
}

void Statement::bind(int position, std::string_view text) {
  check(sqlite3_bind_text64(statement_.get(), position, data_of(text), text.size(), SQLITE_STATIC,
                            SQLITE_UTF8));
}

void Statement::bind(int position, Blob blob) {
  check(
      sqlite3_bind_blob64(statement_.get(), position, data_of(blob.bytes), blob.bytes.size(), SQLITE_STATIC));
}

void Database::Close::operator()(sqlite3* connection) const { sqlite3_close_v2(connection); }

Database::Database(std::filesystem::path file, Access access) : file_(std::move(file)) {
  sqlite3* connection = nullptr;
  const int flags =
      (access == Access::read ? SQLITE_OPEN_READONLY : SQLITE_OPEN_READWRITE) | SQLITE_OPEN_NOMUTEX;
  const int result = sqlite3_open_v2(file_.c_str(), &connection, flags, nullptr);
  connection_.reset(connection);
  if (result != SQLITE_OK) throw_sqlite_error(connection, result);
  sqlite3_busy_timeout(connection, busy_timeout_ms);
}

void Database::execute(const char* sql) const {
  const int result = sqlite3_exec(connection_.get(), sql, nullptr, nullptr, nullptr);
  if (result != SQLITE_OK) throw_sqlite_error(connection_.get(), result);
}

}  // namespace drover::detail
