// Simulates a scenario under every combination of some settings, in parallel, and marks the best trade-offs.
// The result does not depend on the number of threads.
#pragma once

#include <drover/scenario.hpp>

namespace drover {

/// A Setting's key, and the values to try.
struct Variation {
  std::string key;
  std::vector<std::string> values;
};

/// Reads "KEY=A,B,C". A comma inside brackets or quotes is part of its value. Throws InvalidRequest.
[[nodiscard]] Variation parse_variation(std::string_view text);

struct SweepOptions {
  static constexpr std::uint64_t most_rows = 10'000;
  static constexpr std::uint64_t most_runs = 100'000;

  std::vector<Variation> vary{};
  /// Runs of each combination. Their seeds count up from the setting `seed`, alike in every row.
  std::uint32_t repeat = 1;
  /// Settings for every row.
  std::vector<Setting> settings{};
  /// The most to use. Default: `usable_cpus()`.
  std::optional<std::uint32_t> threads{};
};

struct SweepRow {
  /// One figure over the runs of a row.
  struct Figure {
    double mean = 0;
    /// 0 for a single run.
    double stddev = 0;
    double min = 0;
    double max = 0;
  };

  /// One for each variation.
  std::vector<std::string> values{};
  /// Why this combination can't be simulated. It then has no runs.
  std::string refusal{};
  /// By seed.
  std::vector<Summary> runs{};
  Figure makespan_s{};
  Figure mean_wait_s{};
  Figure node_hours{};
  Figure cost{};
  /// The share of tasks, from 0 to 1.
  double succeeded = 0;
  /// It gets the work done, and no row that does is better in makespan, wait or cost without being worse in
  /// another. Node-hours stand for cost if nothing has a price.
  bool best = false;
};

struct Sweep {
  /// Of the variations.
  std::vector<std::string> keys{};
  /// The last variation changes fastest.
  std::vector<SweepRow> rows{};
  std::vector<std::string> notes{};

  /// Whether every task of every row succeeded.
  [[nodiscard]] bool ok() const;
};

/// Throws InvalidRequest for a wrong key or value, and if no combination can be simulated.
[[nodiscard]] Sweep sweep(const Scenario& scenario, const SweepOptions& options);

/// For people: a table.
[[nodiscard]] std::string to_text(const Sweep& sweep);
/// For programs: one JSON object.
[[nodiscard]] std::string to_json(const Sweep& sweep);

}  // namespace drover
