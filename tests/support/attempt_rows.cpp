#include "support/attempt_rows.hpp"

#include <sstream>

namespace drover::test {
namespace {

std::vector<std::string> take_cells(std::string_view& csv) {
  std::vector<std::string> cells(1);
  for (bool quoted = false; !csv.empty();) {
    const char byte = csv.front();
    csv.remove_prefix(1);
    if (quoted && byte == '"' && csv.starts_with('"')) {
      cells.back() += '"';
      csv.remove_prefix(1);
    } else if (byte == '"') {
      quoted = !quoted;
    } else if (!quoted && byte == ',') {
      cells.emplace_back();
    } else if (!quoted && byte == '\n') {
      return cells;
    } else {
      cells.back() += byte;
    }
  }
  throw std::runtime_error("the last row of the attempts is cut short");
}

Duration exact_seconds(const std::string& cell) {
  const std::size_t point = cell.find('.');
  std::string fraction = point == std::string::npos ? "" : cell.substr(point + 1);
  fraction.resize(9, '0');
  return std::chrono::seconds(std::stoll(cell)) + Duration(std::stoll(fraction));
}

std::vector<AttemptRow::Share> shares(const std::string& cell) {
  std::vector<AttemptRow::Share> all;
  std::istringstream text(cell);
  for (std::string share; std::getline(text, share, '+');) {
    const std::size_t colon = share.rfind(':');
    all.push_back({share.substr(0, colon), std::stoull(share.substr(colon + 1))});
  }
  return all;
}

}  // namespace

std::vector<AttemptRow> parse_attempt_rows(std::string_view csv) {
  const std::vector<std::string> header{"job",     "task",  "attempt", "nodes",    "ready_s",
                                        "start_s", "end_s", "outcome", "exit_code"};
  if (take_cells(csv) != header) throw std::runtime_error("the attempts have the wrong header");
  std::vector<AttemptRow> rows;
  while (!csv.empty()) {
    const std::vector<std::string> cells = take_cells(csv);
    if (cells.size() != header.size()) throw std::runtime_error("a row of the attempts has the wrong width");
    rows.push_back({cells[0], std::stoull(cells[1]), std::stoull(cells[2]), shares(cells[3]),
                    exact_seconds(cells[4]), exact_seconds(cells[5]), exact_seconds(cells[6]), cells[7],
                    cells[8]});
  }
  return rows;
}

}  // namespace drover::test
