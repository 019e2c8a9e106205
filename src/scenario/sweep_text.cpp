// A sweep as a table, and as JSON.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <drover/sweep.hpp>

#include "report/table.hpp"
#include "scenario/trade_offs.hpp"
#include "text/wording.hpp"

namespace drover {
namespace {

using Cells = std::vector<std::string>;

std::string with_spread(std::string mean, const SweepRow::Figure& figure) {
  if (figure.stddev == 0) return mean;
  const double percent = 100 * figure.stddev / figure.mean;
  return fmt::format("{} ±{:.{}f}%", mean, percent, percent < 10 ? 1 : 0);
}

/// The least of the best rows in one figure.
double least_among_best(const Sweep& sweep, SweepRow::Figure SweepRow::*figure) {
  double least = std::numeric_limits<double>::infinity();
  for (const SweepRow& row : sweep.rows) {
    if (row.best) least = std::min(least, (row.*figure).mean);
  }
  return least;
}

/// What went wrong, and the code of the first run's most costly finding.
std::string remark_on(const SweepRow& row) {
  if (row.runs.empty()) return row.refusal;
  Cells remarks;
  const auto troubled = std::ranges::find_if_not(row.runs, &Summary::ok);
  if (troubled != row.runs.end()) {
    // Rounded down, so that a single failure never shows as 100%.
    remarks.push_back(fmt::format("{}{:g}% succeeded", troubled->tasks.stuck != 0 ? "stuck, " : "",
                                  std::floor(1000 * row.succeeded) / 10));
  }
  const Summary& run = troubled != row.runs.end() ? *troubled : row.runs.front();
  if (!run.findings.empty()) remarks.push_back(run.findings.front().code);
  return fmt::to_string(fmt::join(remarks, ", "));
}

std::string figure_json(const SweepRow::Figure& figure) {
  return fmt::format(R"({{"stddev": {}, "min": {}, "max": {}}})", figure.stddev, figure.min, figure.max);
}

std::string row_json(const Sweep& sweep, const SweepRow& row) {
  Cells settings;
  for (std::size_t column = 0; column < sweep.keys.size(); ++column) {
    settings.push_back(detail::json_string(sweep.keys[column]) + ": " +
                       detail::json_string(row.values[column]));
  }
  std::string json =
      fmt::format(R"({{"settings": {{{}}}, "best": {}, )", fmt::join(settings, ", "), row.best);
  if (row.runs.empty()) return json + R"("refusal": )" + detail::json_string(row.refusal) + '}';

  Cells spreads;
  for (const auto& [name, figure] : {std::pair{"makespan_s", row.makespan_s},
                                     {"mean_wait_s", row.mean_wait_s},
                                     {"node_hours", row.node_hours},
                                     {"cost", row.cost}}) {
    json += fmt::format(R"("{}": {}, )", name, figure.mean);
    spreads.push_back(fmt::format(R"("{}": {})", name, figure_json(figure)));
  }
  Cells runs;
  for (const Summary& run : row.runs) {
    runs.push_back(to_json(run));
    std::erase(runs.back(), '\n');
  }
  return json + fmt::format(R"("succeeded": {}, "spread": {{{}}}, "runs": [{}]}})", row.succeeded,
                            fmt::join(spreads, ", "), fmt::join(runs, ", "));
}

}  // namespace

std::string to_text(const Sweep& sweep) {
  const auto expense = detail::expense_of(sweep.rows);
  const bool priced = expense == &SweepRow::cost;
  const double fastest = least_among_best(sweep, &SweepRow::makespan_s);
  const double cheapest = least_among_best(sweep, expense);
  const auto verdict = [&](const SweepRow& row) -> std::string {
    if (!row.best || sweep.rows.size() == 1) return "";
    const bool is_fastest = !detail::is_clearly_less(fastest, row.makespan_s.mean);
    if (detail::is_clearly_less(cheapest, (row.*expense).mean)) return is_fastest ? "* fastest" : "*";
    return is_fastest ? "* fastest, cheapest" : "* cheapest";
  };

  std::vector<Cells> table{sweep.keys};
  table[0].insert(table[0].end(),
                  {"makespan", "mean wait", priced ? "cost" : "node-hours", "best", "findings"});
  std::size_t repeats = 0;
  for (const SweepRow& row : sweep.rows) {
    Cells& cells = table.emplace_back(row.values);
    repeats = std::max(repeats, row.runs.size());
    if (row.runs.empty()) {
      cells.insert(cells.end(), 3, "-");
    } else {
      const double amount = (row.*expense).mean;
      cells.push_back(with_spread(detail::readable_seconds(row.makespan_s.mean), row.makespan_s));
      cells.push_back(with_spread(detail::readable_seconds(row.mean_wait_s.mean), row.mean_wait_s));
      cells.push_back(with_spread(amount < 1 ? fmt::format("{:.3g}", amount) : fmt::format("{:.2f}", amount),
                                  row.*expense));
    }
    cells.insert(cells.end(), {verdict(row), remark_on(row)});
  }

  std::string text = detail::table_text(std::move(table));
  if (sweep.rows.size() > 1 && std::ranges::any_of(sweep.rows, &SweepRow::best)) {
    text +=
        fmt::format("\n* No other row is better in makespan, wait or {} without being worse in another.\n",
                    priced ? "cost" : "node-hours");
  }
  if (repeats > 1)
    text += fmt::format("Means of {}; ± is their standard deviation.\n", detail::counted(repeats, "run"));
  for (const std::string& note : sweep.notes) text += fmt::format("Note: {}\n", detail::printable(note));
  return text;
}

std::string to_json(const Sweep& sweep) {
  Cells keys;
  Cells rows;
  Cells notes;
  for (const std::string& key : sweep.keys) keys.push_back(detail::json_string(key));
  for (const SweepRow& row : sweep.rows) rows.push_back(row_json(sweep, row));
  for (const std::string& note : sweep.notes) notes.push_back(detail::json_string(note));
  return fmt::format("{{\n  \"keys\": [{}],\n  \"rows\": [\n    {}\n  ],\n  \"notes\": [{}]\n}}\n",
                     fmt::join(keys, ", "), fmt::join(rows, ",\n    "), fmt::join(notes, ", "));
}

}  // namespace drover
