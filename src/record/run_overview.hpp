// Reads a record as a whole: its nodes, its findings, its summary and its report. The caller holds a Snapshot
// where it needs one state.
#pragma once

#include "record/format.hpp"

namespace drover::detail {

[[nodiscard]] std::vector<RecordedNode> read_nodes(const Database& database);
[[nodiscard]] std::vector<Finding> read_findings(const Database& database);
[[nodiscard]] Summary read_summary(const Database& database, const RunStatus& run);
[[nodiscard]] RunReport read_report(const Database& database, const RunStatus& run, std::string title);

}  // namespace drover::detail
