// Reads a record as a whole: its nodes, its findings and its summary. The caller holds a Snapshot where it
// needs one state.
#pragma once

#include "record/format.hpp"

namespace drover::detail {

[[nodiscard]] std::vector<RecordedNode> read_nodes(const Database& database);
[[nodiscard]] std::vector<Finding> read_findings(const Database& database);
[[nodiscard]] Summary read_summary(const Database& database, const RunStatus& run);

}  // namespace drover::detail
