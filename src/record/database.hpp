// SQLite, as far as the record needs it. Every failure throws, and says which file and why.
#pragma once

#include <drover/values.hpp>

#include <filesystem>
#include <memory>
#include <optional>
#include <string_view>

struct sqlite3;
struct sqlite3_stmt;

namespace drover::detail {

/// Bytes that need not be UTF-8.
struct Blob {
  std::string_view bytes;
};

[[noreturn]] void throw_damaged(const std::filesystem::path& file, std::string_view symptom);

class Statement {
 public:
  Statement(sqlite3* connection, std::string_view sql);

  /// Starts the statement afresh with these parameters. Strings must outlive the stepping.
  template <class... Values>
  Statement& with(const Values&... values) {
    reset();
    [[maybe_unused]] int position = 0;
    (bind(++position, values), ...);
    return *this;
  }
  template <class... Values>
  void run(const Values&... values) {
    with(values...).step();
    reset();
  }
  /// Moves to the next row. False if there is none.
  bool step();
  /// Lets go of the rows that are left.
  void reset();

  template <class Number = std::uint64_t>
  [[nodiscard]] Number number(int column) const {
    return static_cast<Number>(integer(column));
  }
  [[nodiscard]] Instant instant(int column) const { return Instant(number<Duration>(column)); }
  [[nodiscard]] double real(int column) const;
  /// Valid until the next step.
  [[nodiscard]] std::string_view bytes(int column) const;
  [[nodiscard]] bool is_null(int column) const;

 private:
  struct Finalize {
    void operator()(sqlite3_stmt* statement) const;
  };

  [[nodiscard]] std::int64_t integer(int column) const;
  void bind_integer(int position, std::int64_t value);
  void bind(int position, std::nullopt_t null);
  void bind(int position, double value);
  void bind(int position, std::string_view text);
  void bind(int position, Blob blob);
  void bind(int position, Duration span) { bind_integer(position, span.count()); }
  void bind(int position, Instant time) { bind(position, time.time_since_epoch()); }
  template <class Number>
  requires std::integral<Number> || std::is_enum_v<Number>
  void bind(int position, Number value) { bind_integer(position, static_cast<std::int64_t>(value)); }
  template <class Value>
  void bind(int position, const std::optional<Value>& value) {
    value ? bind(position, *value) : bind(position, std::nullopt);
  }
  void check(int result) const;

  std::unique_ptr<sqlite3_stmt, Finalize> statement_;
};

class Database {
 public:
  enum class Access : std::uint8_t { read, write };
  /// The file must exist, though it may be empty.
  Database(std::filesystem::path file, Access access);

  void execute(const char* sql) const;
  [[nodiscard]] Statement prepare(std::string_view sql) const { return {connection_.get(), sql}; }
  /// The statement, at its first row, which must exist.
  template <class... Values>
  [[nodiscard]] Statement one_row(std::string_view sql, const Values&... values) const {
    Statement statement = prepare(sql);
    if (!statement.with(values...).step()) damaged("a row is missing");
    return statement;
  }
  [[noreturn]] void damaged(std::string_view symptom) const { throw_damaged(file_, symptom); }

 private:
  struct Close {
    void operator()(sqlite3* connection) const;
  };

  std::filesystem::path file_;
  std::unique_ptr<sqlite3, Close> connection_;
};

/// While it lives, reads see one state of the database.
class Snapshot {
 public:
  explicit Snapshot(const Database& database) : pin_(database.one_row("SELECT 1 FROM sqlite_schema")) {}

 private:
  // A statement that is under way keeps the read transaction open.
  Statement pin_;
};

}  // namespace drover::detail
