// Names each cloud's variables, and lays out an Azure node's folders.
#include "process/steps/conventions.hpp"

#include <fmt/format.h>

#include <cctype>

namespace drover::detail {
namespace {

std::filesystem::path azure_task_folder(std::string_view job_id, std::string_view task_id,
                                        const NodeFacts& node) {
  if (job_id.empty()) return node.folder / "startup";
  return node.folder / "workitems" / path_part(job_id) / "job-1" / path_part(task_id);
}

}  // namespace

void Stage::set(std::string_view name, std::string_view value) {
  environment.push_back(fmt::format("{}={}", name, value));
}

void Stage::set(const Environment& variables) {
  for (const auto& [name, value] : variables) set(name, value);
}

std::string path_part(std::string_view name) {
  constexpr std::size_t longest = 200;
  std::string part;
  for (const char letter : name) {
    const auto byte = static_cast<unsigned char>(letter);
    const bool is_plain =
        std::isalnum(byte) != 0 || letter == '-' || letter == '_' || (letter == '.' && !part.empty());
    part += is_plain ? std::string(1, letter) : fmt::format("%{:02X}", byte);
  }
  if (!part.empty() && part.size() <= longest) return part;
  return fmt::format("{}%%{:x}", part.substr(0, longest), std::hash<std::string_view>{}(name));
}

void stage_google_task(const GoogleTask& task, Stage& stage) {
  stage.set("BATCH_JOB_ID", task.job->name);
  stage.set("BATCH_JOB_UID", fmt::format("{}-{}", task.job->name, task.run_name));
  stage.set("BATCH_TASK_INDEX", std::to_string(task.index));
  stage.set("BATCH_TASK_COUNT", std::to_string(task.job->tasks));
  stage.set("BATCH_TASK_RETRY_ATTEMPT", std::to_string(task.attempt));
  stage.set("BATCH_NODE_INDEX", std::to_string(task.node_index));
  stage.set("BATCH_NODE_COUNT", std::to_string(task.node_count));
  stage.set("BATCH_MAIN_NODE_HOSTNAME", task.main_host);
  stage.set("BATCH_HOSTS_FILE", task.hosts_file);
}

AzureTask azure_task(const Workload::Job& job, const Workload::Group* group, TaskIndex index) {
  AzureTask task{.job_id = group != nullptr ? group->name : job.name,
                 .task_id = job.name.substr(job.name.rfind('/') + 1),
                 .has_preparation = group != nullptr && group->preparation};
  if (job.tasks != 1U) task.task_id += fmt::format("-{}", index);
  return task;
}

void stage_azure_task(const AzureTask& task, const NodeFacts& node, Stage& stage) {
  const auto offer_folder = [&](std::string_view variable, const std::filesystem::path& folder) {
    stage.set(variable, folder.string());
    stage.program.folders.push_back(folder);
  };
  stage.set("AZ_BATCH_ACCOUNT_NAME", "drover");
  stage.set("AZ_BATCH_ACCOUNT_URL", "");
  stage.set("AZ_BATCH_POOL_ID", node.pool->name);
  stage.set("AZ_BATCH_NODE_ID", node.name);
  stage.set("AZ_BATCH_NODE_IS_DEDICATED",
            node.pool->nodes != 0 || node.pool->spot_nodes == 0 ? "true" : "false");
  stage.set("AZ_BATCH_NODE_ROOT_DIR", node.folder.string());
  offer_folder("AZ_BATCH_NODE_SHARED_DIR", node.folder / "shared");
  offer_folder("AZ_BATCH_NODE_STARTUP_DIR", node.folder / "startup");
  offer_folder("AZ_BATCH_NODE_MOUNTS_DIR", node.folder / "fsmounts");

  const std::filesystem::path folder = azure_task_folder(task.job_id, task.task_id, node);
  stage.program.directory = folder / "wd";
  stage.set("AZ_BATCH_TASK_DIR", folder.string());
  offer_folder("AZ_BATCH_TASK_WORKING_DIR", stage.program.directory);
  stage.set("PWD", stage.program.directory);
  if (task.job_id.empty()) return;
  stage.set("AZ_BATCH_JOB_ID", task.job_id);
  stage.set("AZ_BATCH_TASK_ID", task.task_id);
  if (!task.has_preparation) return;
  const std::filesystem::path preparation = azure_task_folder(task.job_id, azure_preparation_id, node);
  stage.set("AZ_BATCH_JOB_PREP_DIR", preparation.string());
  offer_folder("AZ_BATCH_JOB_PREP_WORKING_DIR", preparation / "wd");
}

void stage_azure_instance(const AzureTask& task, std::span<const NodeFacts> nodes, std::size_t own,
                          Stage& stage) {
  stage_azure_task(task, nodes[own], stage);
  std::vector<std::string_view> hosts;
  for (const NodeFacts& node : nodes) hosts.emplace_back(node.host);
  stage.set("AZ_BATCH_HOST_LIST", fmt::to_string(fmt::join(hosts, ",")));
  stage.set("AZ_BATCH_NODE_LIST", fmt::to_string(fmt::join(hosts, ";")));
  stage.set("AZ_BATCH_MASTER_NODE", fmt::format("{}:6000", hosts.front()));
  stage.set("AZ_BATCH_IS_CURRENT_NODE_MASTER", own == 0 ? "true" : "false");
  stage.set("CCP_NODES", fmt::format("{} {} 1", hosts.size(), fmt::join(hosts, " 1 ")));
  // Azure promises the same path on each node.
  const std::filesystem::path shared = azure_task_folder(task.job_id, task.task_id, nodes.front());
  stage.set("AZ_BATCH_TASK_SHARED_DIR", shared.string());
  stage.program.folders.push_back(shared);
}

}  // namespace drover::detail
