// Finds runs by name, and lays out what is shown of them.
#include "looking.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "report/table.hpp"
#include "text/units.hpp"
#include "text/wording.hpp"

namespace drover::command {

void declare_run_argument(Flags& flags, std::string& run) {
  flags.argument("RUN", run, Flags::Presence::required,
                 "The run's folder, its name in 'drover runs', or 'last'");
}

std::filesystem::path find_run(const std::string& run) {
  std::error_code unreadable;
  if (run.find('/') != std::string::npos || std::filesystem::exists(run, unreadable)) return run;
  const auto runs = list_runs(runs_folder());
  if (run == "last") {
    if (runs.empty()) {
      throw InvalidRequest("'last': there are no runs yet in " + detail::printable(runs_folder().string()) +
                           "; name a run made with --dir by its folder");
    }
    // A run made with --dir is not among these, so this may not be the one that the user has in mind.
    std::fputs(("drover: 'last' is " + detail::printable(runs.back().string()) + '\n').c_str(), stderr);
    return runs.back();
  }
  const auto named = std::ranges::find(runs, runs_folder() / run);
  return named != runs.end() ? *named : std::filesystem::path(run);
}

bool stands_for_a_run(const std::string& argument) {
  std::error_code unreadable;
  if (std::filesystem::exists(argument, unreadable))
    return std::filesystem::is_directory(argument, unreadable);
  return argument == "last" || std::filesystem::is_directory(find_run(argument), unreadable);
}

void declare_paging(Flags& flags, Count& offset, Count& limit) {
  flags.option(
      "--limit", "N", limit,
      [](const std::string& value) { return value == "all" ? unlimited : Count(detail::parse_count(value)); },
      "Show at most N rows, or 'all' (default: 100)");
  flags.count("--offset", offset, "Pass over the first N rows");
}

void mention_next_page(std::uint64_t next_offset) {
  fmt::print(stderr, "drover: there are more; use --offset {}, or --limit all\n", next_offset);
}

void print_table(std::vector<TableRow> rows) { print(detail::table_text(std::move(rows))); }

void print_json_list(const std::vector<std::string>& items) {
  print(items.empty() ? "[]\n" : fmt::format("[\n  {}\n]\n", fmt::join(items, ",\n  ")));
}

std::string json_counts(const Progress& progress) {
  return fmt::format(
      R"("tasks": {}, "waiting": {}, "running": {}, "succeeded": {}, "failed": {}, "cancelled": {}, "skipped": {})",
      progress.total, progress.waiting, progress.running, progress.succeeded, progress.failed,
      progress.cancelled, progress.skipped);
}

}  // namespace drover::command
