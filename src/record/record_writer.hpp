// The driver's side of the record. Writes gather in one transaction until `commit`, and output reaches its
// file before the rows that name it, so whenever the driver dies the record is a state that the run was in.
#pragma once

#include <drover/scheduler.hpp>

#include "record/output_log.hpp"
#include "record/stored_workload.hpp"

namespace drover::detail {

struct NewRun {
  std::span<const WorkloadText> documents;
  const Workload* workload = nullptr;
  /// Whether the first job takes its tasks from a stream.
  bool streamed = false;
  std::filesystem::path directory;
  StoredSettings settings;
};

/// The record appears whole or not at all.
void create_record(const RunFolder& folder, const NewRun& run);

struct AttemptRow {
  std::uint64_t job = 0;
  TaskIndex task = 0;
  RecordedAttempt attempt{};
  Standing standing = Standing::counts;
  ChunkId output = ChunkId::none;
};

class RecordWriter {
 public:
  /// Begins a session. What an earlier one left running is lost, and what it cancelled or skipped waits
  /// again. The caller holds the driver's lock.
  RecordWriter(const RunFolder& folder, const StoredSettings& settings, bool forgive_failures);

  /// Where the run's clock stands.
  [[nodiscard]] Instant session_begin() const { return session_begin_; }
  [[nodiscard]] std::vector<TaskHistory> history(std::uint64_t job);
  /// Of a task of the job that has failed for good. None if there is none that exited by itself.
  [[nodiscard]] std::optional<int> failure_exit_code(std::uint64_t job) const;

  /// `lines` are each followed by a NUL.
  void add_inputs(std::uint64_t job, TaskIndex first_task, std::string_view lines);
  void complete_input(std::uint64_t job);
  [[nodiscard]] std::string_view input(std::uint64_t job, TaskIndex task) { return inputs_.input(job, task); }

  void write_attempt(const AttemptRow& row);
  void write_job(std::uint64_t job, JobState state, const Progress& progress);
  void write_reason(std::uint64_t job, std::string_view reason);
  void write_skip(std::uint64_t job, IndexRange tasks);
  /// Nodes that have not left do so with the session. One that has is not changed by further events.
  void write_node_event(const NodeEvent& event);
  /// What `write_findings` was last given, in any session. Empty if nothing.
  [[nodiscard]] std::string evidence() const;
  void write_findings(std::span<const Finding> findings, std::string_view evidence);
  /// `write_attempt` calls it for each attempt that has ended.
  void on_attempt_ended(std::function<void(const AttemptRow&)> listener) {
    on_attempt_ended_ = std::move(listener);
  }
  [[nodiscard]] OutputLogWriter& log() { return log_; }

  struct Settled {
    TaskIndex task;
    /// None if it was settled in an earlier session.
    ChunkId output;
  };
  /// The first `most` tasks from `first` on that have succeeded or failed for good.
  [[nodiscard]] std::vector<Settled> settled_tasks(std::uint64_t job, TaskIndex first, std::size_t most);

  void commit(Instant now, RunState state = RunState::running);
  /// Drops what is not committed, and marks the session as aborted if that can still be written.
  void abort() noexcept;

 private:
  void begin();

  Database database_;
  OutputLogWriter log_;
  InputReader inputs_;
  Statement write_attempt_;
  Statement write_job_;
  Statement write_skip_;
  Statement write_inputs_;
  Statement write_node_;
  Statement write_session_;
  Statement write_output_bytes_;
  Statement read_history_;
  Statement read_settled_;
  std::function<void(const AttemptRow&)> on_attempt_ended_;
  bool in_transaction_ = false;
  std::uint64_t session_ = 0;
  Instant session_begin_{};
};

}  // namespace drover::detail
