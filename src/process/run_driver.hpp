// The event loop of a real run, on one thread: input in, tasks out to the agents, reports into the record.
// It waits only in `poll`, so nothing that a task or a reader does can keep results from being committed.
#pragma once

#include <drover/run.hpp>

#include "process/run_jobs.hpp"
#include "process/run_plan.hpp"

namespace drover::detail {

struct RunSession {
  const RunFolder& folder;
  RunPlan& plan;
  RecordWriter& record;
  const RunOptions& options;
  /// Those of `options`, over those of the record.
  RunSettings settings;
  /// Where tasks run.
  std::filesystem::path directory;
  RunJobs::Input input = RunJobs::Input::none;
  /// An earlier session did not read its stream to the end.
  bool input_incomplete = false;
};

/// The caller holds the driver's lock, and blocks SIGPIPE and SIGXFSZ.
[[nodiscard]] RunResult drive(const RunSession& session);

}  // namespace drover::detail
