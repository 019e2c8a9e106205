// Means and spreads, and the Pareto front of makespan, wait and cost.
#include "scenario/trade_offs.hpp"

#include <algorithm>
#include <cmath>

namespace drover::detail {
namespace {

SweepRow::Figure figure_of(std::span<const Summary> runs, double Summary::*field) {
  SweepRow::Figure figure{.min = runs.front().*field, .max = runs.front().*field};
  // Welford's method, under which equal runs have exactly their own value as the mean, and no spread.
  double count = 0;
  double squares = 0;
  for (const Summary& run : runs) {
    const double value = run.*field;
    const double step = value - figure.mean;
    figure.mean += step / ++count;
    squares += step * (value - figure.mean);
    figure.min = std::min(figure.min, value);
    figure.max = std::max(figure.max, value);
  }
  if (runs.size() > 1) figure.stddev = std::sqrt(squares / (count - 1));
  return figure;
}

/// A row that gives up early is fast and cheap, so only those that get the work done compete. Where tasks
/// fail in every row, those are the rows that come close to the most successful.
std::vector<SweepRow*> contenders_among(std::span<SweepRow> rows) {
  constexpr double close = 0.99;
  double most = 0;
  for (const SweepRow& row : rows) most = std::max(most, row.succeeded);
  std::vector<SweepRow*> contenders;
  for (SweepRow& row : rows) {
    const bool stuck = std::ranges::any_of(row.runs, [](const Summary& run) { return run.tasks.stuck != 0; });
    if (!stuck && most > 0 && row.succeeded >= (most == 1 ? 1 : close * most)) contenders.push_back(&row);
  }
  return contenders;
}

}  // namespace

void work_out_figures(SweepRow& row) {
  if (row.runs.empty()) return;
  row.makespan_s = figure_of(row.runs, &Summary::makespan_s);
  row.mean_wait_s = figure_of(row.runs, &Summary::mean_wait_s);
  row.node_hours = figure_of(row.runs, &Summary::node_hours);
  row.cost = figure_of(row.runs, &Summary::cost);
  double succeeded = 0;
  double total = 0;
  for (const Summary& run : row.runs) {
    succeeded += static_cast<double>(run.tasks.succeeded);
    total += static_cast<double>(run.tasks.total);
  }
  row.succeeded = total == 0 ? 1 : succeeded / total;
}

SweepRow::Figure SweepRow::*expense_of(std::span<const SweepRow> rows) {
  const bool priced = std::ranges::any_of(rows, [](const SweepRow& row) { return row.cost.mean > 0; });
  return priced ? &SweepRow::cost : &SweepRow::node_hours;
}

bool is_clearly_less(double figure, double other) { return figure < other * (1 - 1e-9); }

void mark_best(std::span<SweepRow> rows) {
  const std::array criteria{&SweepRow::makespan_s, &SweepRow::mean_wait_s, expense_of(rows)};
  const auto better_in_some = [&](const SweepRow* row, const SweepRow* other) {
    return std::ranges::any_of(criteria, [&](auto criterion) {
      return is_clearly_less((row->*criterion).mean, (other->*criterion).mean);
    });
  };
  const std::vector<SweepRow*> contenders = contenders_among(rows);
  for (SweepRow* row : contenders) {
    row->best = std::ranges::none_of(contenders, [&](const SweepRow* other) {
      return better_in_some(other, row) && !better_in_some(row, other);
    });
  }
}

}  // namespace drover::detail
