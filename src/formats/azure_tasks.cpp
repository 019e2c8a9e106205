// Reads the tasks of one Azure job, each as a job of one task.
#include <fmt/format.h>

#include "formats/azure.hpp"
#include "formats/azure_dependencies.hpp"
#include "text/wording.hpp"

namespace drover::detail {
namespace {

using ExitRule = Workload::ExitRule;

class AzureTaskReader {
 public:
  AzureTaskReader(const AzureJob& job, Draft& draft)
      : job_(job), draft_(draft), dependencies_(job.id, job.tasks.size(), draft) {
    for (const auto& [name, value] : job.model.environment)
      inherited_bytes_ += sizeof(std::string) * 2 + name.size() + value.size();
  }

  void read() {
    if (job_.manager) read_task(*job_.manager, &AzureTaskReader::read_manager);
    for (const AzureDocument* task : job_.tasks) read_task(*task, &AzureTaskReader::read_ordinary_task);
    dependencies_.resolve();
  }

 private:
  void read_task(const AzureDocument& document,
                 void (AzureTaskReader::*read_rest)(AzureObject&, Workload::Job&)) {
    draft_.enter_file(document.file);
    draft_.count_copied(inherited_bytes_, document.body.line());
    AzureObject object(document.body, draft_);
    const InputField id = object.require("id");
    dependencies_.add_task(id);
    Workload::Job& task = draft_.add_job(document.body.line(), job_.model);
    task.name.reserve(job_.id.size() + 1 + id.text().size());
    task.name.append(job_.id).append(1, '/').append(id.text());
    read_azure_process(object, task.command, task.environment);
    read_azure_constraints(object, task.timeout, task.retries);
    if (const std::optional<InputField> slots = object.take("requiredSlots")) read_slots(*slots, task);
    (this->*read_rest)(object, task);
    object.finish();
  }

  void read_ordinary_task(AzureObject& object, Workload::Job& task) {
    static_cast<void>(object.take("jobId"));
    object.take_object("dependsOn", [&](AzureObject& depends_on) {
      if (dependencies_.add_dependencies(depends_on) && !job_.allows_dependencies) {
        depends_on.field().refuse(fmt::format(
            "Azure refuses this unless the job '{}' has \"usesTaskDependencies\": true", job_.id));
      }
    });
    object.take_object("multiInstanceSettings",
                       [&](AzureObject& settings) { read_instances(settings, task); });
    ExitRule on_failure{.cancels_group = job_.acts_on_failure.value_or(false)};
    object.take_object("exitConditions",
                       [&](AzureObject& conditions) { read_exit_conditions(conditions, task, on_failure); });
    if (on_failure.has_effect()) task.on_exit.push_back(on_failure);
    if (std::ranges::none_of(task.on_exit, &ExitRule::has_effect)) task.on_exit.clear();
  }

  void read_manager(AzureObject& object, Workload::Job& task) {
    draft_.note(object.field(),
                "it runs as the job's first task, and can add no others, since there is no Batch service");
    if (object.take_flag("runExclusive", true)) {
      task.request.unit = Workload::Request::Unit::nodes;
      task.request.min = task.request.max = 1;
    }
    if (object.take_flag("killJobOnCompletion", true)) {
      task.on_exit = {{.codes = {{0, 0}}, .cancels_group = true}, {.cancels_group = true}};
    }
    if (const std::optional<InputField> spot = object.take("allowLowPriorityNode");
        spot && !spot->boolean()) {
      draft_.note(*spot, "the task may be placed on a spot node all the same");
    }
  }

  void read_slots(const InputField& slots, Workload::Job& task) const {
    task.request.min = task.request.max = slots.count32();
    if (task.request.min == 0) slots.refuse("a task needs at least 1 slot");
    if (job_.pool && task.request.min > job_.pool->slots_per_node) {
      slots.refuse(
          fmt::format("a node of the pool '{}' has {}, so Azure would accept this task and never start it",
                      printable(job_.pool->name), counted(job_.pool->slots_per_node, "slot")));
    }
  }

  void read_instances(AzureObject& settings, Workload::Job& task) const {
    if (task.request.min != 1) settings.field().refuse("Azure takes this only with a requiredSlots of 1");
    if (const std::optional<InputField> line = settings.take("coordinationCommandLine");
        line && !line->text().empty()) {
      task.coordination = read_azure_command(*line, draft_);
    }
    task.request.unit = Workload::Request::Unit::nodes;
    if (const std::optional<InputField> instances = settings.take("numberOfInstances")) {
      task.request.min = task.request.max = instances->count32();
      if (task.request.min == 0) instances->refuse("a task needs at least 1 instance");
    }
    if (job_.pool && task.request.min > 1 &&
        (!job_.pool->nodes_communicate || job_.pool->slots_per_node != 1)) {
      settings.field().refuse(fmt::format(
          "Azure would never start this task, since the pool '{}' needs {}", printable(job_.pool->name),
          job_.pool->nodes_communicate ? "a taskSlotsPerNode of 1"
                                       : "\"enableInterNodeCommunication\": true and one slot per node"));
    }
  }

  void read_exit_conditions(AzureObject& conditions, Workload::Job& task, ExitRule& on_failure) const {
    const auto add_rule = [&](AzureObject& mapping, int first, int last) {
      if (first > last) mapping.field().refuse("start is above end");
      AzureObject options(mapping.require("exitOptions"), draft_);
      // Exit code 0 ends no job unless that is spelled out.
      ExitRule rule{.codes = {{first, last}}, .cancels_group = job_.acts_on_failure.value_or(false)};
      const bool action_given = read_exit_options(options, rule);
      options.finish();
      if (first <= 0 && last >= 0 && rule.cancels_group && !action_given) {
        task.on_exit.push_back({.codes = {{0, 0}}, .dependents = rule.dependents});
        if (first == last) return;
      }
      task.on_exit.push_back(rule);
    };
    conditions.take_objects("exitCodes", [&](AzureObject& mapping) {
      const int code = mapping.require("code").integer();
      add_rule(mapping, code, code);
    });
    conditions.take_objects("exitCodeRanges", [&](AzureObject& mapping) {
      const int first = mapping.require("start").integer();
      add_rule(mapping, first, mapping.require("end").integer());
    });
    conditions.take_object("default", [&](AzureObject& options) { read_exit_options(options, on_failure); });
    for (const std::string_view key : {"preProcessingError", "schedulingError"}) {
      if (const std::optional<InputField> options = conditions.take(key))
        draft_.note(*options, "this is left out; a program that can't be started exits with 126 or 127");
    }
    // No file is uploaded, so that can't fail.
    static_cast<void>(conditions.take("fileUploadError"));
  }

  /// Returns whether a job action was given.
  bool read_exit_options(AzureObject& options, ExitRule& rule) const {
    enum Action : std::uint8_t { none, disable, terminate };
    if (const std::optional<InputField> action = options.take("dependencyAction")) {
      rule.dependents = azure_word(*action, {"satisfy", "block"}) == 0 ? Dependents::run : Dependents::skip;
    }
    const std::optional<InputField> action = options.take("jobAction");
    if (!action) return false;
    const std::size_t word = azure_word(*action, {"none", "disable", "terminate"});
    rule.cancels_group = word != none;
    if (word != none && job_.acts_on_failure == false) {
      action->refuse(fmt::format(
          "Azure refuses this unless the job '{}' has \"onTaskFailure\": \"performexitoptionsjobaction\"",
          job_.id));
    }
    if (word == disable)
      draft_.note(*action, "nobody can enable the job again, so 'disable' ends it as 'terminate' does");
    return true;
  }

  const AzureJob& job_;
  Draft& draft_;
  AzureDependencies dependencies_;
  std::uint64_t inherited_bytes_ = 0;
};

}  // namespace

void read_azure_tasks(const AzureJob& job, Draft& draft) { AzureTaskReader(job, draft).read(); }

}  // namespace drover::detail
