// What a run says when it ends.
#pragma once

#include <drover/run.hpp>

namespace drover::command {

/// One line of counts and where the record is, the first failures, the findings, and how to continue.
[[nodiscard]] std::string closing_summary(const RunResult& result, Duration elapsed);

}  // namespace drover::command
