// Reads Azure Batch pools, jobs and tasks. They are gathered from all the files first, since they may come in
// any order. An Azure task becomes a job of one task, named JOB/TASK, and an Azure job a group and a quota.
#pragma once

#include "formats/azure_object.hpp"

namespace drover::detail {

/// A pool, job or task, and the file that holds it.
struct AzureDocument {
  InputField body;
  std::uint32_t file;
  /// Of a pool in a resource template, which keeps it outside the body.
  std::optional<InputField> name{};
};

class AzureDocuments {
 public:
  /// False, with nothing kept, if `root` is not Azure's. It must outlive this.
  bool gather(const InputField& root, std::uint32_t file);
  /// Call it after the other readers, whose pools a job may name.
  void read_into(Draft& draft) const;

 private:
  bool gather_one(const InputField& field, std::uint32_t file);

  std::vector<AzureDocument> pools_;
  std::vector<AzureDocument> jobs_;
  std::vector<AzureDocument> tasks_;
};

[[noreturn]] void refuse_as_not_azure(const InputField& field);

struct AzurePool {
  std::string name;
  std::uint32_t slots_per_node = 1;
  bool nodes_communicate = false;
  /// Jobs of one priority go in order, and do not share the pool.
  bool oldest_job_first = false;
};

/// What a job's tasks take from it.
struct AzureJob {
  std::string id;
  /// None if no Azure document describes it.
  std::optional<AzurePool> pool{};
  /// The priority, retries, group, quota, pool and variables that each task starts from.
  Workload::Job model{};
  bool allows_dependencies = true;
  /// Whether `onTaskFailure` lets a task's failure end the job. Not known without the job's document.
  std::optional<bool> acts_on_failure{};
  std::optional<AzureDocument> manager{};
  std::vector<const AzureDocument*> tasks{};
};

/// Adds the pool to the draft.
AzurePool read_azure_pool(AzureObject& pool, const std::string& name);
/// Adds a job to the draft for each task.
void read_azure_tasks(const AzureJob& job, Draft& draft);

/// A start, preparation or release task. `common` are the variables of its job.
[[nodiscard]] NodeTask read_azure_node_task(AzureObject& task, const Environment& common);
/// Azure starts a command line without a shell, split into words at spaces outside quotes.
[[nodiscard]] Command read_azure_command(const InputField& line, Draft& draft);
void read_azure_variables(AzureObject& object, std::string_view key, Environment& environment);
/// Reads `constraints`, and leaves as they are the limits that it does not give.
void read_azure_constraints(AzureObject& object, Duration& timeout, Count& retries);
/// The command, variables and identity, which every kind of task has.
void read_azure_process(AzureObject& task, Command& command, Environment& environment);

}  // namespace drover::detail
