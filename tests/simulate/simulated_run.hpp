// One simulation with all that it gave out, as the tests of this folder look at it.
#pragma once

#include <gmock/gmock.h>

#include <drover/simulation.hpp>

#include "report/attempts_csv.hpp"
#include "support/attempt_checker.hpp"
#include "support/node_checker.hpp"
#include "support/workload_text.hpp"

namespace drover::test {

struct SimulatedRun {
  explicit SimulatedRun(const std::string& text, const SimulationOptions& options = {})
      : SimulatedRun(workload_of(text), options) {}

  explicit SimulatedRun(Workload given, SimulationOptions options = {}) : workload(std::move(given)) {
    options.on_attempt = [this](const AttemptRecord& attempt) { detail::append_csv_row(csv, attempt); };
    options.on_node = [this](const NodeEvent& event) { node_rows.emplace_back(event); };
    summary = simulate(workload, options);
    rows = parse_attempt_rows(csv);
  }

  [[nodiscard]] std::vector<std::string> finding_codes() const {
    std::vector<std::string> codes;
    for (const Finding& finding : summary.findings) codes.push_back(finding.code);
    return codes;
  }

  [[nodiscard]] std::string message_of(std::string_view code) const {
    const auto finding = std::ranges::find(summary.findings, code, &Finding::code);
    return finding == summary.findings.end() ? "there is no such finding" : finding->message;
  }

  /// Those that have joined and not left, once all that happens at `time` has.
  [[nodiscard]] int nodes_at(Duration time) const {
    int nodes = 0;
    for (const NodeRow& row : node_rows) {
      if (row.at <= time && row.kind == NodeEvent::Kind::joined) ++nodes;
      if (row.at <= time && row.kind == NodeEvent::Kind::left) --nodes;
    }
    return nodes;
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
  std::vector<NodeRow> node_rows;
};

/// A run that must pass both checkers. Its workload lists its pools.
inline SimulatedRun checked(const std::string& text, const SimulationOptions& options = {}) {
  SimulatedRun run(text, options);
  EXPECT_THAT(check_attempts(run.workload, run.rows, run.summary.tasks), testing::IsEmpty());
  EXPECT_THAT(check_nodes(run.workload, run.rows, run.node_rows, run.summary), testing::IsEmpty());
  return run;
}

}  // namespace drover::test
