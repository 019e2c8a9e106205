#include "report/attempts_csv.hpp"

#include <fmt/compile.h>
#include <fmt/format.h>

#include <array>
#include <cerrno>
#include <system_error>

namespace drover::detail {
namespace {

// A spreadsheet runs a cell that starts like a formula, quoted or not. A leading apostrophe makes it text.
void append_text_cell(std::string& row, std::string_view text) {
  const std::size_t first = text.find_first_not_of(' ');
  const bool formula = first != std::string_view::npos &&
                       std::string_view("=+-@\t\r\n").find(text[first]) != std::string_view::npos;
  const bool quoted = text.find_first_of(",;\"\t\r\n") != std::string_view::npos;
  if (quoted) row += '"';
  if (formula) row += '\'';
  for (const char byte : text) {
    if (byte == '"') row += '"';
    row += byte;
  }
  if (quoted) row += '"';
}

char* write_seconds_cell(char* out, Instant time) {
  constexpr std::int64_t per_second = 1'000'000'000;
  const std::int64_t nanoseconds = time.time_since_epoch().count();
  out = fmt::format_to(out, FMT_COMPILE(",{}"), nanoseconds / per_second);
  if (nanoseconds % per_second == 0) return out;
  out = fmt::format_to(out, FMT_COMPILE(".{:09}"), nanoseconds % per_second);
  while (out[-1] == '0') --out;
  return out;
}

}  // namespace

std::string_view outcome_name(Outcome outcome) {
  constexpr std::array<std::string_view, 6> names{"succeeded", "failed",    "timeout",
                                                  "cancelled", "preempted", "lost"};
  return names.at(static_cast<std::size_t>(outcome));
}

void append_csv_row(std::string& text, const AttemptRecord& attempt) {
  std::array<char, 128> cells{};
  append_text_cell(text, attempt.job);
  text.append(cells.data(),
              fmt::format_to(cells.data(), FMT_COMPILE(",{},{},"), attempt.task, attempt.attempt));
  append_text_cell(text, attempt.nodes);

  char* out = cells.data();
  for (const Instant time : {attempt.ready, attempt.start, attempt.end}) out = write_seconds_cell(out, time);
  out = fmt::format_to(out, FMT_COMPILE(",{},"), outcome_name(attempt.outcome));
  if (attempt.exit_code) out = fmt::format_to(out, FMT_COMPILE("{}"), *attempt.exit_code);
  *out++ = '\n';
  text.append(cells.data(), out);
}

AttemptsCsv::AttemptsCsv(std::filesystem::path path)
    : path_(std::move(path)), file_(path_, std::ios::binary) {
  if (!file_) {
    throw InvalidRequest("cannot write " + path_.string() + ": " + std::generic_category().message(errno));
  }
}

void AttemptsCsv::write(const AttemptRecord& attempt) {
  constexpr std::size_t flush_at_bytes = std::size_t{64} * 1024;
  append_csv_row(pending_, attempt);
  if (pending_.size() >= flush_at_bytes) flush();
}

void AttemptsCsv::close() {
  flush();
  file_.close();
  check_written();
}

void AttemptsCsv::flush() {
  file_ << pending_;
  pending_.clear();
  check_written();
}

void AttemptsCsv::check_written() const {
  if (!file_) throw std::system_error(errno, std::generic_category(), "cannot write " + path_.string());
}

}  // namespace drover::detail
