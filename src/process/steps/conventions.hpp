// The variables and folders that Google Batch and Azure Batch give their tasks.
#pragma once

#include <drover/workload.hpp>

#include <filesystem>

#include "process/agent/step_program.hpp"

namespace drover::detail {

/// A Start in the making.
struct Stage {
  /// NAME=VALUE. Of two with one name, the later counts.
  std::vector<std::string> environment{};
  StepProgram program{};

  void set(std::string_view name, std::string_view value);
  void set(const Environment& variables);
};

struct NodeFacts {
  std::string name;
  /// What other nodes reach it by.
  std::string host;
  const Workload::Pool* pool;
  /// Its own, within the run's.
  std::filesystem::path folder;
};

/// Users' text as one part of a path. Different names give different parts.
[[nodiscard]] std::string path_part(std::string_view name);

struct GoogleTask {
  const Workload::Job* job;
  std::string_view run_name;
  TaskIndex index;
  std::uint32_t attempt;
  /// Among the job's nodes.
  std::size_t node_index;
  std::size_t node_count;
  std::string_view main_host;
  std::string hosts_file;
};
void stage_google_task(const GoogleTask& task, Stage& stage);

struct AzureTask {
  /// Empty for a start task.
  std::string_view job_id{};
  std::string task_id{};
  bool has_preparation = false;
};
[[nodiscard]] AzureTask azure_task(const Workload::Job& job, const Workload::Group* group, TaskIndex index);
inline constexpr std::string_view azure_preparation_id = "jobpreparation";
inline constexpr std::string_view azure_release_id = "jobrelease";

void stage_azure_task(const AzureTask& task, const NodeFacts& node, Stage& stage);
/// For the part on `nodes[own]` of a task that has several nodes. The first is the primary.
void stage_azure_instance(const AzureTask& task, std::span<const NodeFacts> nodes, std::size_t own,
                          Stage& stage);

}  // namespace drover::detail
