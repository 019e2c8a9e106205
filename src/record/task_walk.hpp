// Goes through the tasks of a record in order. Only attempts have rows, so the tasks between them are
// inferred, and whole jobs are passed over by their counts. A page costs about the same wherever it starts.
#pragma once

#include "record/output_log.hpp"
#include "record/stored_workload.hpp"

namespace drover::detail {

/// What `read_job` takes.
inline constexpr std::string_view job_columns =
    "id, name, quota, priority, state, tasks, running, succeeded, failed, cancelled, skipped, input";
/// Nothing runs in a run that is not `live`, whatever its driver last wrote.
[[nodiscard]] RecordedJob read_job(const Database& database, const Statement& row, bool live);

/// What `read_attempt` takes.
inline constexpr std::string_view attempt_columns =
    "attempt, nodes, slots, ready_ns, start_ns, end_ns, outcome, exit_code, signal, cpu_ns, peak_bytes, note";
inline constexpr int attempt_column_count = 12;
void read_attempt(const Database& database, const Statement& row, bool live, RecordedAttempt& attempt);

/// Where the clock of a live run stands now.
[[nodiscard]] Instant live_clock(const Database& database);

[[nodiscard]] RecordPage<RecordedTask> page_of_tasks(const Database& database, const TaskFilter& filter,
                                                     bool live);

}  // namespace drover::detail
