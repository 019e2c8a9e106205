// Runs a sweep on oneTBB. Each run writes only its own slot of the result, and everything that looks across
// runs comes afterwards, in order, so threads leave no trace in it.
#include <fmt/format.h>
#include <oneapi/tbb/info.h>
#include <oneapi/tbb/parallel_for.h>
#include <oneapi/tbb/task_arena.h>

#include <algorithm>
#include <cmath>
#include <drover/dispatcher.hpp>
#include <drover/sweep.hpp>
#include <set>

#include "scenario/trade_offs.hpp"
#include "text/wording.hpp"

namespace drover {
namespace {

std::string_view without_blanks(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  return text.substr(0, text.find_last_not_of(' ') + 1);
}

/// How far the first value of a list reaches.
std::size_t first_value_length(std::string_view list) {
  int depth = 0;
  char quote = 0;
  for (std::size_t at = 0; at < list.size(); ++at) {
    const char c = list[at];
    if (quote != 0) {
      if (c == quote) quote = 0;
    } else if (c == '"' || c == '\'') {
      quote = c;
    } else if (c == '{' || c == '[' || c == '(') {
      ++depth;
    } else if (c == '}' || c == ']' || c == ')') {
      --depth;
    } else if (c == ',' && depth <= 0) {
      return at;
    }
  }
  return list.size();
}

std::size_t count_rows(const SweepOptions& options) {
  std::set<std::string_view> keys;
  std::uint64_t rows = 1;
  for (const Variation& variation : options.vary) {
    const std::string key = detail::in_quotes(variation.key);
    if (!keys.insert(variation.key).second) throw InvalidRequest(key + " is varied twice");
    if (variation.values.empty()) throw InvalidRequest(key + " has no values");
    if ((rows *= variation.values.size()) > SweepOptions::most_rows) {
      throw InvalidRequest("a sweep has at most " + detail::counted(SweepOptions::most_rows, "combination"));
    }
  }
  if (options.repeat == 0) throw InvalidRequest("each combination needs at least 1 run");
  if (rows * options.repeat > SweepOptions::most_runs) {
    throw InvalidRequest("a sweep has at most " + detail::counted(SweepOptions::most_runs, "run"));
  }
  if (options.threads == 0U) throw InvalidRequest("at least 1 thread is needed");
  return rows;
}

/// Calls `body` for each index, in parallel. Returns the refusal of the lowest index that had one.
template <class Body>
std::optional<std::string> first_refusal(std::size_t count, Body body) {
  std::vector<std::optional<std::string>> refusals(count);
  // One simulation can take a thousand times as long as the next, so each is a task of its own.
  tbb::parallel_for(
      std::size_t{0}, count,
      [&](std::size_t index) {
        try {
          body(index);
        } catch (const InvalidRequest& refusal) {
          refusals[index] = refusal.what();
        } catch (const std::overflow_error& endless) {
          refusals[index] = endless.what();
        }
      },
      tbb::simple_partitioner());
  const auto first = std::ranges::find_if(refusals, [](const auto& refusal) { return refusal.has_value(); });
  return first == refusals.end() ? std::nullopt : *first;
}

class Sweeper {
 public:
  Sweeper(const Scenario& scenario, const SweepOptions& options, std::span<SweepRow> rows)
      : scenario_(scenario), options_(options), rows_(rows), prepared_(rows.size()) {
    for (std::size_t index = 0; index < rows.size(); ++index) rows[index].values = values_of(index);
  }

  /// Tries every value once, so that a slip in the last is not found at the end of a long sweep.
  void check_values() {
    // A few of the trials are kept for their rows. All of them might not fit in memory.
    constexpr std::size_t most_kept = 8;
    std::size_t most_values = 1;
    for (const Variation& variation : options_.vary)
      most_values = std::max(most_values, variation.values.size());
    const auto refusal = first_refusal(most_values, [&](std::size_t value) {
      std::size_t row = 0;
      for (const Variation& variation : options_.vary) {
        row = row * variation.values.size() + std::min(value, variation.values.size() - 1);
      }
      Trial trial = trial_of(rows_[row].values);
      check_slots_matter(trial);
      if (value < most_kept) prepared_[row] = std::move(trial);
    });
    if (refusal) throw InvalidRequest(*refusal);
  }

  void run_row(std::size_t index) {
    SweepRow& row = rows_[index];
    try {
      const Trial trial = prepared_[index].workload ? std::move(prepared_[index]) : trial_of(row.values);
      row.runs.resize(options_.repeat);
      row.refusal = first_refusal(options_.repeat, [&](std::size_t repeat) {
                      SimulationOptions seeded = trial.options;
                      seeded.seed += repeat;
                      row.runs[repeat] = simulate(*trial.workload, seeded);
                    }).value_or("");
    } catch (const InvalidRequest& refusal) {
      row.refusal = refusal.what();
    }
    if (!row.refusal.empty()) row.runs.clear();
  }

 private:
  [[nodiscard]] std::vector<std::string> values_of(std::size_t row) const {
    std::vector<std::string> chosen(options_.vary.size());
    for (std::size_t column = chosen.size(); column-- > 0;) {
      const std::vector<std::string>& values = options_.vary[column].values;
      chosen[column] = values[row % values.size()];
      row /= values.size();
    }
    return chosen;
  }

  [[nodiscard]] Trial trial_of(const std::vector<std::string>& values) const {
    std::vector<Setting> settings = options_.settings;
    for (std::size_t column = 0; column < values.size(); ++column) {
      settings.push_back({options_.vary[column].key, values[column]});
    }
    return scenario_.with(settings);
  }

  void check_slots_matter(const Trial& trial) const {
    if (!trial.options.slots || trial.workload->pools.empty() ||
        std::ranges::count(options_.vary, "slots", &Variation::key) == 0) {
      return;
    }
    throw InvalidRequest(fmt::format("'slots' is for a workload without pools; vary pools.{}.slots",
                                     detail::printable(trial.workload->pools.front().name)));
  }

  const Scenario& scenario_;
  const SweepOptions& options_;
  std::span<SweepRow> rows_;
  /// By row. Most are without a workload.
  std::vector<Trial> prepared_;
};

/// Whether the rows that differ only in one variation all came out alike. Such rows are `stride` apart.
bool makes_no_difference(std::span<const SweepRow> rows, std::size_t stride, std::size_t values) {
  const auto outcome = [](const SweepRow& row) {
    return std::tie(row.makespan_s.mean, row.mean_wait_s.mean, row.node_hours.mean, row.cost.mean,
                    row.succeeded);
  };
  for (std::size_t row = 0; row < rows.size(); ++row) {
    if (row / stride % values != 0 && outcome(rows[row]) != outcome(rows[row - stride])) return false;
  }
  return values > 1;
}

void gather_notes(const SweepOptions& options, Sweep& sweep) {
  std::set<std::string_view> seen;
  for (const SweepRow& row : sweep.rows) {
    if (row.runs.empty()) continue;
    for (const std::string& note : row.runs.front().notes) {
      if (seen.insert(note).second) sweep.notes.push_back(note);
    }
  }
  std::size_t stride = sweep.rows.size();
  for (const Variation& variation : options.vary) {
    stride /= variation.values.size();
    if (makes_no_difference(sweep.rows, stride, variation.values.size())) {
      sweep.notes.push_back(detail::printable(variation.key) + " made no difference");
    }
  }
}

}  // namespace

Variation parse_variation(std::string_view text) {
  const std::size_t equals = text.find('=');
  if (equals == std::string_view::npos || equals == 0) {
    throw InvalidRequest(detail::in_quotes(text) + " is not KEY=A,B,C");
  }
  Variation variation{.key = std::string(without_blanks(text.substr(0, equals))), .values = {}};
  // Each round begins at the sign before its value.
  for (std::string_view rest = text.substr(equals); !rest.empty();) {
    rest.remove_prefix(1);
    const std::size_t length = first_value_length(rest);
    variation.values.emplace_back(without_blanks(rest.substr(0, length)));
    if (variation.values.back().empty()) {
      throw InvalidRequest(detail::in_quotes(text) + " has an empty value; 'none' takes a key away");
    }
    rest.remove_prefix(length);
  }
  return variation;
}

bool Sweep::ok() const {
  return std::ranges::all_of(rows, [](const SweepRow& row) {
    return row.refusal.empty() && std::ranges::all_of(row.runs, &Summary::ok);
  });
}

Sweep sweep(const Scenario& scenario, const SweepOptions& options) {
  Sweep result;
  result.rows.resize(count_rows(options));
  for (const Variation& variation : options.vary) result.keys.push_back(variation.key);

  // oneTBB would warn on standard error if it were asked for more threads than it has.
  tbb::task_arena arena(
      static_cast<int>(std::min(options.threads.value_or(usable_cpus()),
                                static_cast<std::uint32_t>(tbb::info::default_concurrency()))));
  arena.execute([&] {
    Sweeper sweeper(scenario, options, result.rows);
    sweeper.check_values();
    tbb::parallel_for(
        std::size_t{0}, result.rows.size(), [&](std::size_t row) { sweeper.run_row(row); },
        tbb::simple_partitioner());
  });
  if (std::ranges::all_of(result.rows, [](const SweepRow& row) { return row.runs.empty(); })) {
    throw InvalidRequest(result.rows.front().refusal);
  }
  for (SweepRow& row : result.rows) detail::work_out_figures(row);
  detail::mark_best(result.rows);
  gather_notes(options, result);
  return result;
}

}  // namespace drover
