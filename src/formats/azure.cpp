// Tells Azure Batch's documents apart, reads its jobs, and finds each job its pool and its tasks.
#include "formats/azure.hpp"

#include <fmt/format.h>

#include "formats/input_limits.hpp"
#include "scheduler/memory.hpp"
#include "text/letter_case.hpp"
#include "text/wording.hpp"

namespace drover::detail {
namespace {

bool has_any_azure_key(const InputField& object, std::initializer_list<std::string_view> keys) {
  return std::ranges::any_of(keys,
                             [&](std::string_view key) { return find_azure_key(object, key).has_value(); });
}

// A task that is read back from the service has a URL that ends in /jobs/JOB/tasks/TASK.
std::string_view job_in_url(std::string_view url) {
  constexpr std::string_view marker = "/jobs/";
  const std::size_t at = url.find(marker);
  if (at == std::string_view::npos) return {};
  url.remove_prefix(at + marker.size());
  return url.substr(0, url.find('/'));
}

class AzureAccount {
 public:
  explicit AzureAccount(Draft& draft) : draft_(draft) {}

  void add_pool(const AzureDocument& document) {
    draft_.enter_file(document.file);
    AzureObject object(document.body, draft_);
    const InputField id = document.name ? *document.name : object.require("id");
    // A template calls a pool ACCOUNT/POOL.
    const std::string name = document.name ? id.text().substr(id.text().rfind('/') + 1) : azure_id(id);
    if (name.empty() || name.find('[') != std::string::npos || name.ends_with(']')) {
      id.refuse("write the pool's name out, since Drover evaluates no template expressions");
    }
    add_pool(object, name);
    object.finish();
  }

  void add_job(const AzureDocument& document) {
    draft_.enter_file(document.file);
    AzureObject object(document.body, draft_);
    const InputField id = object.require("id");
    if (!job_by_id_.try_emplace(lower_case(azure_id(id)), jobs_.size()).second) {
      id.refuse("duplicate job " + in_quotes(id.text()));
    }
    Entry& entry = jobs_.emplace_back(Entry{.job = new_job(id.text()), .document = &document});
    AzureObject pool_info(object.require("poolInfo"), draft_);
    read_pool_info(pool_info, entry.job);
    pool_info.finish();
    read_policy(object, entry);
    read_group(object, entry.job);
    if (const std::optional<InputField> manager = object.take("jobManagerTask"))
      entry.job.manager = {*manager, document.file};
    object.finish();

    const auto [sole, is_new] = sole_job_in_folder_.try_emplace(folder_of(document), jobs_.size() - 1);
    if (!is_new) sole->second.reset();
  }

  void add_task(const AzureDocument& task) {
    if (jobs_.empty()) {
      jobs_.push_back({.job = new_job("job")});
      draft_.workload().groups.push_back({.name = "job", .place = {task.file, task.body.line()}});
    }
    jobs_[job_of(task)].job.tasks.push_back(&task);
  }

  void read_tasks() {
    for (Entry& entry : jobs_) {
      if (entry.job.tasks.empty() && !entry.job.manager) {
        draft_.note(
            entry.document->body,
            fmt::format("the Azure job '{}' has no tasks; they come in files of their own", entry.job.id));
      }
      // A quota of its own gives each job its equal chance.
      const bool takes_turns =
          jobs_.size() * draft_.copies() > 1 && !(entry.job.pool && entry.job.pool->oldest_job_first);
      if (takes_turns || entry.parallel_tasks != unlimited) {
        entry.job.model.quota = entry.job.id;
        draft_.workload().quotas.push_back(
            {.name = entry.job.id, .tasks = entry.parallel_tasks, .place = entry.job.model.place});
      }
      read_azure_tasks(entry.job, draft_);
    }
  }

 private:
  struct Entry {
    AzureJob job;
    /// None for the job that stands in when only tasks are given.
    const AzureDocument* document = nullptr;
    Count parallel_tasks = unlimited;
  };

  [[nodiscard]] AzureJob new_job(const std::string& id) const {
    AzureJob job{.id = id};
    job.model.group = id;
    job.model.convention = Convention::azure;
    job.model.placeholders = false;
    if (pools_.size() == 1 && draft_.workload().pools.size() == 1) job.pool = pools_.begin()->second;
    return job;
  }

  [[nodiscard]] std::string folder_of(const AzureDocument& document) const {
    return std::filesystem::path(draft_.workload().files[document.file]).lexically_normal().parent_path();
  }

  const AzurePool& add_pool(AzureObject& object, const std::string& name) {
    const auto [pool, is_new] = pools_.try_emplace(lower_case(name), read_azure_pool(object, name));
    if (!is_new) object.field().refuse("duplicate pool " + in_quotes(name));
    return pool->second;
  }

  void read_pool_info(AzureObject& info, AzureJob& job) {
    info.take_object("autoPoolSpecification", [&](AzureObject& specification) {
      const std::optional<InputField> prefix = specification.take("autoPoolIdPrefix");
      AzureObject pool(specification.require("pool"), draft_);
      job.pool = add_pool(pool, fmt::format("{}_{}", prefix ? azure_id(*prefix) : "autopool", job.id));
      job.model.request.pool = job.pool->name;
      pool.finish();
      ++auto_pools_;
    });
    if (!job.model.request.pool.empty()) return;
    job.model.request.pool = pool_named(info.require("poolId"));
    const auto pool = pools_.find(lower_case(job.model.request.pool));
    job.pool = pool == pools_.end() ? std::nullopt : std::optional(pool->second);
  }

  // A job is often tried on a pool of another name, so a sole pool stands in, and so does the default one.
  std::string pool_named(const InputField& id) {
    const std::vector<Workload::Pool>& pools = draft_.workload().pools;
    for (const Workload::Pool& pool : pools) {
      if (same_but_for_case(pool.name, id.text())) return pool.name;
    }
    const std::string missing = "no file gives the pool " + in_quotes(id.text());
    if (pools.size() > 1 || auto_pools_ != 0)
      id.refuse(missing + ", and no single other pool can stand in for it");
    draft_.note(id, fmt::format("{}, so {} stands in", missing,
                                pools.empty() ? "the default pool" : in_quotes(pools.front().name)));
    return pools.empty() ? "" : pools.front().name;
  }

  static void read_policy(AzureObject& object, Entry& entry) {
    constexpr int highest_priority = 1000;
    AzureJob& job = entry.job;
    job.model.place = object.draft().place(object.field().line());
    if (const std::optional<InputField> priority = object.take("priority")) {
      job.model.priority = priority->integer();
      if (std::abs(job.model.priority) > highest_priority) priority->refuse("Azure allows -1000 to 1000");
    }
    if (const std::optional<InputField> most = object.take("maxParallelTasks")) {
      entry.parallel_tasks = azure_limit(*most);
      if (entry.parallel_tasks == 0U) most->refuse("Azure allows a number above 0, or -1 for no limit");
    }
    job.model.preemptible = object.take_flag("allowTaskPreemption", false);
    job.allows_dependencies = object.take_flag("usesTaskDependencies", false);
    const std::optional<InputField> on_failure = object.take("onTaskFailure");
    job.acts_on_failure =
        on_failure && azure_word(*on_failure, {"noaction", "performexitoptionsjobaction"}) == 1;
  }

  void read_group(AzureObject& object, AzureJob& job) {
    constexpr Duration longest_release = std::chrono::minutes(15);
    Workload::Group group{.name = job.id, .place = job.model.place};
    read_azure_constraints(object, group.timeout, job.model.retries);
    read_azure_variables(object, "commonEnvironmentSettings", job.model.environment);
    object.take_object("jobPreparationTask", [&](AzureObject& task) {
      group.preparation = read_azure_node_task(task, job.model.environment);
    });
    object.take_object("jobReleaseTask", [&](AzureObject& task) {
      if (!group.preparation)
        task.field().refuse("Azure takes a release task only with a jobPreparationTask");
      group.release = read_azure_node_task(task, job.model.environment);
      group.release->timeout = std::min(group.release->timeout, longest_release);
    });
    draft_.workload().groups.push_back(std::move(group));
  }

  // Azure's task documents do not name their job: the command that sends them does.
  [[nodiscard]] std::size_t job_of(const AzureDocument& task) const {
    if (jobs_.front().document == nullptr) return 0;
    if (const std::optional<InputField> id = find_azure_key(task.body, "jobId")) {
      const auto job = job_by_id_.find(lower_case(id->text()));
      if (job == job_by_id_.end()) id->refuse("no file gives the job " + in_quotes(id->text()));
      return job->second;
    }
    if (jobs_.size() == 1) return 0;
    if (const std::optional<InputField> url = find_azure_key(task.body, "url")) {
      const auto job = job_by_id_.find(lower_case(job_in_url(url->text())));
      if (job != job_by_id_.end()) return job->second;
    }
    if (const auto sole = sole_job_in_folder_.find(folder_of(task));
        sole != sole_job_in_folder_.end() && sole->second) {
      return *sole->second;
    }
    task.body.refuse(
        fmt::format("there are {} Azure jobs, and nothing says which has this task; keep each job and its "
                    "tasks in a folder of "
                    "their own, or give each task a key such as \"jobId\": \"{}\"",
                    jobs_.size(), jobs_.front().job.id));
  }

  Draft& draft_;
  /// Both by the id in lower case.
  std::unordered_map<std::string, AzurePool> pools_;
  std::unordered_map<std::string, std::size_t> job_by_id_;
  std::size_t auto_pools_ = 0;
  std::vector<Entry> jobs_;
  std::unordered_map<std::string, std::optional<std::size_t>> sole_job_in_folder_;
};

}  // namespace

void refuse_as_not_azure(const InputField& field) {
  field.refuse(
      "this is not an Azure task (with 'commandLine'), job (with 'poolInfo') or pool (with 'vmSize')");
}

bool AzureDocuments::gather(const InputField& root, std::uint32_t file) {
  const InputField list = find_azure_key(root, "value").value_or(root);
  if (!list.is(Value::Kind::list)) return gather_one(root, file);
  // The service lists a job that has no tasks as an empty list.
  if (!list.first_item()) return true;
  bool is_azure = false;
  for (const InputField& item : list.items()) {
    if (gather_one(item, file)) {
      is_azure = true;
    } else if (is_azure) {
      refuse_as_not_azure(item);
    } else {
      return false;
    }
  }
  return is_azure;
}

// A document that lacks its one required key is still known by its others, so that the error can say so.
bool AzureDocuments::gather_one(const InputField& field, std::uint32_t file) {
  if (find_azure_key(field, "commandLine")) {
    tasks_.push_back({field, file});
    return true;
  }
  // The command line's templates wrap a body as {"pool": {"properties": ...}}, and resource templates as
  // {"name": ..., "properties": ...}.
  const InputField resource =
      find_azure_key(field, "pool").value_or(find_azure_key(field, "job").value_or(field));
  const std::optional<InputField> properties = find_azure_key(resource, "properties");
  const InputField body = properties.value_or(field);
  if (has_any_azure_key(
          body, {"vmSize", "targetDedicatedNodes", "virtualMachineConfiguration", "autoScaleFormula"})) {
    pools_.push_back(
        {body, file,
         properties && !find_azure_key(body, "id") ? find_azure_key(resource, "name") : std::nullopt});
  } else if (has_any_azure_key(body, {"poolInfo", "maxParallelTasks", "usesTaskDependencies",
                                      "onAllTasksComplete", "jobManagerTask"})) {
    jobs_.push_back({body, file});
  } else if (const std::optional<InputField> specification = find_azure_key(body, "jobSpecification")) {
    specification->refuse(
        "Drover reads no job schedules; give what is under this key, with an 'id', as a job");
  } else if (has_any_azure_key(field,
                               {"dependsOn", "requiredSlots", "environmentSettings", "resourceFiles"})) {
    tasks_.push_back({field, file});
  } else {
    return false;
  }
  return true;
}

void AzureDocuments::read_into(Draft& draft) const {
  std::vector<Workload::Job>& jobs = draft.workload().jobs;
  // With room for the joins of ranges. What stays unused costs nothing.
  if (!tasks_.empty())
    reserve_in_huge_pages(jobs,
                          std::min(jobs.size() + tasks_.size() * 3 / 2 + jobs_.size(), most_workload_jobs));
  AzureAccount account(draft);
  for (const AzureDocument& pool : pools_) account.add_pool(pool);
  for (const AzureDocument& job : jobs_) account.add_job(job);
  for (const AzureDocument& task : tasks_) account.add_task(task);
  account.read_tasks();
}

}  // namespace drover::detail
