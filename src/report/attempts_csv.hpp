// Writes one CSV row for each attempt. Times are exact, and users' names stay text in a spreadsheet.
#pragma once

#include <drover/summary.hpp>

#include <filesystem>
#include <fstream>

namespace drover::detail {

inline constexpr std::string_view attempts_csv_header =
    "job,task,attempt,nodes,ready_s,start_s,end_s,outcome,exit_code\n";

[[nodiscard]] std::string_view outcome_name(Outcome outcome);
void append_csv_row(std::string& text, const AttemptRecord& attempt);

class AttemptsCsv {
 public:
  /// Creates or empties the file. Throws InvalidRequest if it can't.
  explicit AttemptsCsv(std::filesystem::path path);

  /// This and `close` throw std::system_error if the file can't be written.
  void write(const AttemptRecord& attempt);
  /// The file is whole only after this.
  void close();

 private:
  void flush();
  void check_written() const;

  std::filesystem::path path_;
  std::ofstream file_;
  std::string pending_{attempts_csv_header};
};

}  // namespace drover::detail
