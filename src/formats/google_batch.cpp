// Reads a Google Batch job, with Google's defaults and limits. A runnable becomes a step. A slot of the job's
// pool is room for one task, so the pool's `slots` are Google's tasks per node.
#include "formats/google_batch.hpp"

#include <fmt/format.h>

#include <array>
#include <drover/placement.hpp>
#include <filesystem>
#include <set>

#include "formats/proto_message.hpp"
#include "formats/step_keys.hpp"
#include "text/letter_case.hpp"
#include "text/wording.hpp"

namespace drover::detail {
namespace {

class GoogleJobReader {
 public:
  explicit GoogleJobReader(Draft& draft) : draft_(draft) {}

  void read(const InputField& root) {
    // A job that is read back from the service has the keys from `uid` on.
    const ProtoMessage job(root,
                           {"name", "priority", "taskGroups", "allocationPolicy", "labels", "logsPolicy",
                            "notifications", "dependencies", "uid", "status", "createTime", "updateTime"},
                           draft_);
    job_.name = name_of(job);
    job_.place = draft_.place(root.line());
    job_.priority = static_cast<Priority>(job.count("priority", highest_priority).value_or(0));
    job_.convention = Convention::google;
    job_.free_reruns = false;
    job_.fit_machine = true;
    job_.request.pool = job_.name;

    const std::vector<InputField> groups = job.list("taskGroups");
    if (groups.size() != 1) job.at("taskGroups").refuse("a job has exactly one task group");
    read_group(groups.front());
    if (const auto policy = job.find("allocationPolicy")) read_allocation(*policy);
    if (const auto logs = job.find("logsPolicy")) read_logs_policy(*logs);
    leave_out(job, "notifications", "Drover sends none");
    refuse_to_run(job, "dependencies", "Drover can't wait for jobs in the cloud");

    draft_.workload().pools.push_back(make_pool(groups.front()));
    draft_.add_job(root.line()) = std::move(job_);
  }

 private:
  static constexpr std::uint64_t highest_priority = 99;
  static constexpr std::uint64_t most_tasks = 100'000;
  static constexpr std::uint64_t default_parallelism = 5'000;
  static constexpr std::uint64_t most_retries = 10;
  static constexpr std::uint64_t most_machines = 4'000;
  static constexpr std::uint64_t default_cpu_milli = 2'000;
  static constexpr std::uint64_t default_memory_mib = 2'000;
  static constexpr std::uint64_t milli = 1'000;
  static constexpr std::uint64_t mebibyte = 1U << 20U;
  // Far above any machine, and low enough that a whole node's worth can't overflow.
  static constexpr std::uint64_t most_cpu_milli = 10'000'000;
  static constexpr std::uint64_t most_memory_mib = 100'000'000;

  void leave_out(const ProtoMessage& message, std::string_view key, std::string_view cause) {
    if (const auto field = message.find_set(key)) draft_.note(*field, fmt::format("left out: {}", cause));
  }
  void refuse_to_run(const ProtoMessage& message, std::string_view key, std::string_view cause) {
    if (const auto field = message.find_set(key)) draft_.unsupported(*field, cause);
  }

  /// A job is named when it is submitted, so most files have no name but their own.
  [[nodiscard]] std::string name_of(const ProtoMessage& job) const {
    if (const auto path = job.find_set("name")) {
      std::string name = path->text().substr(path->text().rfind('/') + 1);
      if (!name.empty()) return name;
    }
    std::filesystem::path file = std::filesystem::path(draft_.file()).filename();
    if (file.extension() == ".gz") file = file.stem();
    const std::string stem = file.stem().empty() ? "job" : file.stem().string();
    const std::vector<Workload::Pool>& pools = draft_.workload().pools;
    if (pools.size() >= most_pools) job.field().refuse("each job needs a pool, and there are at most 64");
    std::string name = stem;
    for (int number = 2; std::ranges::count(pools, name, &Workload::Pool::name) != 0; ++number) {
      name = fmt::format("{}.{}", stem, number);
    }
    return name;
  }

  void read_group(const InputField& field) {
    const ProtoMessage group(
        field,
        {"name", "taskSpec", "taskCount", "parallelism", "schedulingPolicy", "taskEnvironments",
         "taskCountPerNode", "requireHostsFile", "permissiveSsh", "runAsNonRoot", "labels"},
        draft_);
    read_task_spec(group.at("taskSpec"));
    job_.tasks = group.count("taskCount", most_tasks).value_or(1);
    for (const InputField& environment : group.list("taskEnvironments")) {
      job_.task_environments.push_back(read_variables(environment));
    }
    if (const std::uint64_t listed = job_.task_environments.size(); listed != 0) {
      if (group.count("taskCount", most_tasks).value_or(listed) != listed) {
        leave_out(group, "taskCount",
                  fmt::format("taskEnvironments makes it {}, as in Google Batch", listed));
      }
      job_.tasks = listed;
    }

    const bool in_order =
        group.enumerator("schedulingPolicy",
                         {"SCHEDULING_POLICY_UNSPECIFIED", "AS_SOON_AS_POSSIBLE", "IN_ORDER"}) == "IN_ORDER";
    const auto parallelism = group.count("parallelism", INT64_MAX);
    if (in_order && parallelism > 1U) group.at("parallelism").refuse("IN_ORDER needs a parallelism of 1");
    job_.parallelism = in_order ? 1 : parallelism.value_or(std::min(+job_.tasks, default_parallelism));
    tasks_per_node_ = group.count("taskCountPerNode", most_tasks);
    leave_out(group, "permissiveSsh", "Drover sets up no SSH keys");
    leave_out(group, "runAsNonRoot", "Drover runs every task as the user who started it");
  }

  void read_task_spec(const InputField& field) {
    const ProtoMessage spec(field,
                            {"runnables", "computeResource", "maxRunDuration", "maxRetryCount",
                             "lifecyclePolicies", "environments", "volumes", "environment"},
                            draft_);
    const std::vector<InputField> runnables = spec.list("runnables");
    if (runnables.empty()) field.refuse("a task needs at least one runnable");
    for (const InputField& runnable : runnables) job_.steps.push_back(read_runnable(runnable));

    if (const auto resources = spec.find("computeResource")) read_compute_resource(*resources);
    job_.timeout = spec.time_limit("maxRunDuration");
    job_.retries = spec.count("maxRetryCount", most_retries).value_or(0);
    const std::vector<InputField> policies = spec.list("lifecyclePolicies");
    if (policies.size() > 1) policies[1].refuse("a task has at most one lifecycle policy");
    if (!policies.empty()) read_lifecycle_policy(policies.front());

    if (const auto environment = spec.find("environment")) job_.environment = read_variables(*environment);
    if (const auto older_form = spec.find("environments"))
      add_missing_variables(read_environment(*older_form));
    refuse_to_run(spec, "volumes", "Drover mounts nothing");
  }

  void add_missing_variables(const Environment& variables) {
    std::set<std::string> names;
    for (const auto& [name, value] : job_.environment) names.insert(name);
    std::ranges::copy_if(variables, std::back_inserter(job_.environment),
                         [&](const auto& variable) { return !names.contains(variable.first); });
  }

  Step read_runnable(const InputField& field) {
    const ProtoMessage runnable(field,
                                {"script", "container", "barrier", "displayName", "ignoreExitStatus",
                                 "background", "alwaysRun", "environment", "timeout", "labels"},
                                draft_);
    Step step{.background = runnable.flag("background"),
              .always_run = runnable.flag("alwaysRun"),
              .ignore_exit_status = runnable.flag("ignoreExitStatus"),
              .timeout = runnable.time_limit("timeout")};
    const auto script = runnable.find("script");
    const auto container = runnable.find("container");
    const auto barrier = runnable.find("barrier");
    if (int{script.has_value()} + int{container.has_value()} + int{barrier.has_value()} != 1) {
      field.refuse("a runnable has exactly one of script, container and barrier");
    }
    if (script) read_script(*script, step);
    if (container) read_container(*container, step);
    if (barrier) {
      step.action = Step::Barrier{};
      if (const auto name = ProtoMessage(*barrier, {"name"}, draft_).find("name")) step.name = name->text();
    }
    if (const auto name = runnable.find("displayName")) step.name = name->text();
    if (const auto environment = runnable.find("environment"))
      step.environment = read_variables(*environment);
    return step;
  }

  void read_script(const InputField& field, Step& step) {
    const ProtoMessage script(field, {"text", "path"}, draft_);
    const auto text = script.find("text");
    const auto path = script.find("path");
    if (text.has_value() == path.has_value()) field.refuse("a script has either text or a path");
    if (text) step.action = Step::Script{text->text()};
    if (path) step.action = Step::ScriptFile{path->text()};
  }

  /// The step fails, so that it is not passed over by someone who runs the converted file.
  void read_container(const InputField& field, Step& step) {
    draft_.unsupported(field, "Drover runs no containers");
    step.action = Command(ShellLine{"echo 'this step was a container; put its command here' >&2; exit 1"});
    for (const std::string_view key : {"imageUri", "image_uri"}) {
      if (const auto image = field.find(key); image && image->is(Value::Kind::scalar))
        step.name = image->text();
    }
  }

  Environment read_variables(const InputField& field) {
    const ProtoMessage environment(field, {"variables", "secretVariables", "encryptedVariables"}, draft_);
    refuse_to_run(environment, "secretVariables", "Drover can't read secrets");
    refuse_to_run(environment, "encryptedVariables", "Drover can't decrypt variables");
    const auto variables = environment.find("variables");
    return variables ? read_environment(*variables) : Environment();
  }

  /// Google's defaults decide how many tasks share a machine. Only what the file says is asked of a real one.
  void read_compute_resource(const InputField& field) {
    const ProtoMessage resource(field, {"cpuMilli", "memoryMib", "bootDiskMib"}, draft_);
    if (const auto cpu = resource.count("cpuMilli", most_cpu_milli)) {
      cpu_milli_ = *cpu;
      job_.cpu = static_cast<double>(*cpu) / milli;
    }
    if (const auto memory = resource.count("memoryMib", most_memory_mib)) {
      job_.request.memory_bytes = memory_bytes_ = *memory * mebibyte;
    }
    if (resource.count("bootDiskMib", INT64_MAX))
      leave_out(resource, "bootDiskMib", "Drover counts no disk space");
  }

  void read_lifecycle_policy(const InputField& field) {
    const ProtoMessage policy(field, {"action", "actionCondition"}, draft_);
    const std::string_view action =
        policy.enumerator("action", {"ACTION_UNSPECIFIED", "RETRY_TASK", "FAIL_TASK"});
    if (action == "ACTION_UNSPECIFIED")
      field.refuse("a lifecycle policy needs the action RETRY_TASK or FAIL_TASK");
    std::vector<int>& codes = action == "RETRY_TASK" ? job_.retry_on : job_.fail_on;
    for (const InputField& code :
         ProtoMessage(policy.at("actionCondition"), {"exitCodes"}, draft_).list("exitCodes")) {
      if (const auto own = own_exit_code(code.integer())) {
        if (std::ranges::count(codes, *own) == 0) codes.push_back(*own);
      } else {
        draft_.note(code, "left out: a code that no attempt ends with under Drover");
      }
    }
    // To Drover an empty list would mean every failure.
    if (action == "RETRY_TASK" && codes.empty()) job_.retries = 0;
  }

  static std::optional<int> own_exit_code(int code) {
    switch (code) {
      case 50001:
        return NoExitCode::preempted;
      case 50002:  // The machine stopped reporting,
      case 50003:  // was rebooted,
      case 50006:  // or was made anew.
        return NoExitCode::lost;
      case 50005:
        return NoExitCode::timeout;
      default:
        return code >= 0 && code <= UINT8_MAX ? std::optional(code) : std::nullopt;
    }
  }

  void read_logs_policy(const InputField& field) {
    const ProtoMessage logs(field, {"destination", "logsPath", "cloudLoggingOption"}, draft_);
    leave_out(logs, "logsPath", "output is kept in the run's record");
  }

  void read_allocation(const InputField& field) {
    const ProtoMessage allocation(
        field, {"instances", "location", "serviceAccount", "labels", "network", "placement", "tags"}, draft_);
    leave_out(allocation, "serviceAccount", "tasks run as you, with your own credentials");
    for (const std::string_view key : {"location", "network", "placement", "tags"}) {
      leave_out(allocation, key, "Drover has no zones or networks");
    }
    const std::vector<InputField> instances = allocation.list("instances");
    if (instances.size() > 1)
      draft_.note(instances[1], "left out: only the first counts, as in Google Batch");
    if (instances.empty()) return;

    const ProtoMessage instance(
        instances.front(),
        {"policy", "instanceTemplate", "installGpuDrivers", "installOpsAgent", "blockProjectSshKeys"},
        draft_);
    leave_out(instance, "instanceTemplate",
              "Drover can't read it; each machine is taken to just fit its tasks");
    leave_out(instance, "installGpuDrivers", "Drover installs nothing");
    leave_out(instance, "installOpsAgent", "Drover installs nothing");
    if (const auto policy = instance.find("policy")) read_instance_policy(*policy);
  }

  void read_instance_policy(const InputField& field) {
    const ProtoMessage policy(field,
                              {"machineType", "minCpuPlatform", "provisioningModel", "accelerators",
                               "bootDisk", "disks", "reservation"},
                              draft_);
    machine_type_ = policy.find_set("machineType");
    const std::string_view model =
        policy.enumerator("provisioningModel", {"PROVISIONING_MODEL_UNSPECIFIED", "STANDARD", "SPOT",
                                                "PREEMPTIBLE", "RESERVATION_BOUND", "FLEX_START"});
    is_spot_ = model == "SPOT" || model == "PREEMPTIBLE";
    leave_out(policy, "accelerators",
              "GPUs are not counted; a task that is run sees those that its machine has");
    leave_out(policy, "bootDisk", "Drover boots no images");
    leave_out(policy, "disks", "Drover attaches no disks");
    leave_out(policy, "minCpuPlatform", "Drover knows no CPU platforms");
    leave_out(policy, "reservation", "Drover knows no reservations");
  }

  void size_by_machine_type(const InputField& type, Workload::Pool& pool) {
    apply_size(draft_.vm_size(type), pool);
    // Every task on a machine sees all its GPUs, where a pool that counts them would hide them.
    pool.resources.clear();
    const std::uint64_t memory = pool.memory_bytes.value_or(unlimited);
    const std::uint64_t cpu_milli = pool.cores * milli;
    if ((job_.cpu && cpu_milli_ > cpu_milli) || job_.request.memory_bytes > memory) {
      type.refuse(fmt::format("{} has {}{}, which is less than computeResource asks for one task",
                              in_quotes(type.text()), counted(pool.cores, "vCPU"),
                              pool.memory_bytes ? fmt::format(" and {} MiB", memory / mebibyte) : ""));
    }
    const std::uint64_t fit =
        std::clamp<std::uint64_t>(std::min(cpu_milli / cpu_milli_, memory / memory_bytes_), 1, most_tasks);
    if (tasks_per_node_ > fit) {
      draft_.note(type,
                  fmt::format("it has room for {}, which is below taskCountPerNode", counted(fit, "task")));
    }
    pool.slots = static_cast<std::uint32_t>(std::min(tasks_per_node_.value_or(fit), fit));
  }

  Workload::Pool make_pool(const InputField& group) {
    Workload::Pool pool{.name = job_.name, .place = draft_.place(machine_type_.value_or(group).line())};
    if (machine_type_) {
      size_by_machine_type(*machine_type_, pool);
    } else {
      const std::uint64_t tasks = tasks_per_node_.value_or(1);
      pool.slots = static_cast<std::uint32_t>(tasks);
      pool.cores = static_cast<std::uint32_t>((tasks * cpu_milli_ + milli - 1) / milli);
      pool.memory_bytes = tasks * memory_bytes_;
    }
    const std::uint64_t at_once = std::min<std::uint64_t>(job_.tasks, job_.parallelism);
    const std::uint64_t needed = (at_once + pool.slots_per_node() - 1) / pool.slots_per_node();
    if (needed > most_machines)
      draft_.note(group, "a job gets at most 4,000 machines, so fewer tasks run at once");
    const auto machines = static_cast<std::uint32_t>(
        std::min<std::uint64_t>(std::min(needed, most_machines) * draft_.copies(), most_nodes));
    pool.nodes = is_spot_ ? 0 : machines;
    pool.spot_nodes = is_spot_ ? machines : 0;
    return pool;
  }

  Draft& draft_;
  Workload::Job job_;
  std::uint64_t cpu_milli_ = default_cpu_milli;
  std::uint64_t memory_bytes_ = default_memory_mib * mebibyte;
  std::optional<std::uint64_t> tasks_per_node_;
  std::optional<InputField> machine_type_;
  bool is_spot_ = false;
};

}  // namespace

bool is_google_job(const InputField& root) {
  // Slips count too, so that the error can name the key that was meant.
  return std::ranges::any_of(std::array{"taskGroups", "task_groups", "taskGroup", "task_group",
                                        "allocationPolicy", "allocation_policy", "logsPolicy", "logs_policy"},
                             [&](const char* key) { return root.find(key, same_but_for_case).has_value(); });
}

void read_google_job(const InputField& root, Draft& draft) { GoogleJobReader(draft).read(root); }

}  // namespace drover::detail
