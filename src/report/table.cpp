// Pads each cell to the widest of its column, counting characters and not bytes.
#include "report/table.hpp"

#include <algorithm>

#include "text/wording.hpp"

namespace drover::detail {
namespace {

std::size_t cell_width(std::string_view cell) {
  return static_cast<std::size_t>(std::ranges::count_if(
      cell, [](char byte) { return (static_cast<unsigned char>(byte) & 0xc0) != 0x80; }));
}

}  // namespace

std::string table_text(std::vector<std::vector<std::string>> rows) {
  std::vector<std::size_t> widths(rows.front().size());
  for (std::vector<std::string>& row : rows) {
    for (std::size_t column = 0; column < row.size(); ++column) {
      row[column] = printable(row[column]);
      widths[column] = std::max(widths[column], cell_width(row[column]));
    }
  }
  std::string text;
  for (std::vector<std::string>& row : rows) {
    while (row.size() > 1 && row.back().empty()) row.pop_back();
    for (std::size_t column = 0; column + 1 < row.size(); ++column) {
      text.append(row[column]).append(widths[column] - cell_width(row[column]) + 2, ' ');
    }
    text.append(row.back()) += '\n';
  }
  return text;
}

}  // namespace drover::detail
