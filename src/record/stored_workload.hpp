// Reads back what a run was asked to do: its workload, and the inputs of its tasks.
#pragma once

#include "record/format.hpp"

namespace drover::detail {

[[nodiscard]] Workload read_stored_workload(const Database& database);
/// From a row whose columns 0 and 1 are `shell` and `words`.
[[nodiscard]] Command stored_command(const Statement& row);

struct StoredRun {
  Workload workload;
  StoredSettings settings{};
  std::filesystem::path directory{};
  /// Of the first job: `input_open`, `input_complete`, or empty if it has no inputs.
  std::string input{};
};
[[nodiscard]] StoredRun read_stored_run(const Database& database);

/// It keeps one block of inputs in memory.
class InputReader {
 public:
  explicit InputReader(const Database& database);

  /// Valid until the next call. The job must have inputs.
  [[nodiscard]] std::string_view input(std::uint64_t job, TaskIndex task);

 private:
  const Database* database_;
  Statement find_block_;
  std::uint64_t job_ = 0;
  TaskIndex first_task_ = 0;
  std::vector<std::string> lines_;
};

}  // namespace drover::detail
