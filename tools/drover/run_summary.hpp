// What a run says when it ends.
#pragma once

#include <drover/run.hpp>

namespace drover::command {

/// One line of counts, the first failures, where the record is, and the command that continues the run.
[[nodiscard]] std::string closing_summary(const RunResult& result, Duration elapsed);

}  // namespace drover::command
