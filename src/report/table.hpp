// Rows of cells, laid out in columns for a terminal.
#pragma once

#include <string>
#include <vector>

namespace drover::detail {

/// The first row is the headings, and no row is longer. Cells are made safe for a terminal.
[[nodiscard]] std::string table_text(std::vector<std::vector<std::string>> rows);

}  // namespace drover::detail
