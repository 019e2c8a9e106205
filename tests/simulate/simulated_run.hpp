// One simulation with all that it gave out, as the tests of this folder look at it.
#pragma once

#include <drover/simulation.hpp>

#include "report/attempts_csv.hpp"
#include "support/attempt_checker.hpp"
#include "support/workload_text.hpp"

namespace drover::test {

struct SimulatedRun {
  explicit SimulatedRun(const std::string& text, const SimulationOptions& options = {})
      : SimulatedRun(workload_of(text), options) {}

  explicit SimulatedRun(Workload given, SimulationOptions options = {}) : workload(std::move(given)) {
    options.on_attempt = [this](const AttemptRecord& attempt) { detail::append_csv_row(csv, attempt); };
    summary = simulate(workload, options);
    rows = parse_attempt_rows(csv);
  }

  [[nodiscard]] std::vector<std::string> finding_codes() const {
    std::vector<std::string> codes;
    for (const Finding& finding : summary.findings) codes.push_back(finding.code);
    return codes;
  }

  [[nodiscard]] std::vector<std::string> outcomes() const {
    std::vector<std::string> all;
    for (const AttemptRow& row : rows) all.push_back(row.outcome);
    return all;
  }

  /// Of the job's first attempt to end.
  [[nodiscard]] Duration start_of(std::string_view job) const {
    const auto row = std::ranges::find(rows, job, &AttemptRow::job);
    return row == rows.end() ? forever : row->start;
  }

  Workload workload;
  std::string csv{detail::attempts_csv_header};
  Summary summary;
  std::vector<AttemptRow> rows;
};

}  // namespace drover::test
