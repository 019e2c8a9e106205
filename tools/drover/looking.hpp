// What the subcommands that look at a run share: naming a run, paging, and tables.
#pragma once

#include <drover/run_record.hpp>

#include "flags.hpp"

namespace drover::command {

void declare_run_argument(Flags& flags, std::string& run);
/// A folder, the name of one in the default place, or "last" for the newest there.
[[nodiscard]] std::filesystem::path find_run(const std::string& run);
/// Whether an argument is a folder, or a name that `find_run` would look up, and so no file.
[[nodiscard]] bool stands_for_a_run(const std::string& argument);

void declare_paging(Flags& flags, Count& offset, Count& limit);
/// On standard error, so that a script sees only rows.
void mention_next_page(std::uint64_t next_offset);

/// The names of an enumeration's values, from its first to `last`.
template <class Enum>
std::vector<std::string> names_up_to(Enum last) {
  std::vector<std::string> names;
  for (int value = 0; value <= static_cast<int>(last); ++value)
    names.emplace_back(name_of(static_cast<Enum>(value)));
  return names;
}

using TableRow = std::vector<std::string>;
/// The first row is the headings. Cells are made safe for a terminal.
void print_table(std::vector<TableRow> rows);
/// One item on each line.
void print_json_list(const std::vector<std::string>& items);
/// The members "tasks", "waiting", "running" and so on.
[[nodiscard]] std::string json_counts(const Progress& progress);

}  // namespace drover::command
