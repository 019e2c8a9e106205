// Reads an Azure Batch pool, as the REST API spells it or as a resource template does.
#include <fmt/format.h>

#include "formats/azure.hpp"
#include "text/letter_case.hpp"
#include "text/wording.hpp"

namespace drover::detail {
namespace {

void read_azure_targets(AzureObject& object, Workload::Pool& pool) {
  if (const std::optional<InputField> nodes = object.take_renamed("targetDedicatedNodes", "targetDedicated"))
    pool.nodes = nodes->count32();
  if (const std::optional<InputField> nodes = object.take("targetLowPriorityNodes"))
    pool.spot_nodes = nodes->count32();
}

Workload::Autoscale azure_autoscale(const InputField& formula, const std::optional<InputField>& interval,
                                    Draft& draft) {
  using namespace std::chrono_literals;
  if (interval && (interval->duration() < 5min || interval->duration() > 168h))
    draft.note(*interval, "Drover follows this, but Azure allows only 5 minutes to 168 hours");
  if (formula.text().empty()) formula.refuse("the formula is empty");
  return {.formula = formula.text(),
          .interval = interval ? std::optional(interval->duration()) : std::nullopt};
}

void read_azure_scaling(AzureObject& object, Workload::Pool& pool) {
  read_azure_targets(object, pool);
  const std::optional<InputField> interval = object.take("autoScaleEvaluationInterval");
  if (object.take_flag("enableAutoScale", false)) {
    pool.autoscale = azure_autoscale(object.require("autoScaleFormula"), interval, object.draft());
  } else if (const std::optional<InputField> formula = object.take("autoScaleFormula")) {
    if (pool.nodes == 0 && pool.spot_nodes == 0)
      formula->refuse(R"(the pool has no nodes, since a formula counts only with "enableAutoScale": true)");
    object.draft().note(*formula, "this is left out, since enableAutoScale is not true");
  }
  object.take_object("scaleSettings", [&](AzureObject& settings) {
    settings.take_object("fixedScale", [&](AzureObject& fixed) { read_azure_targets(fixed, pool); });
    settings.take_object("autoScale", [&](AzureObject& automatic) {
      pool.autoscale =
          azure_autoscale(automatic.require("formula"), automatic.take("evaluationInterval"), object.draft());
    });
  });
  // A pool that is read back says what it has now. A formula starts from there; fixed targets will be
  // reached.
  const std::optional<InputField> dedicated = object.take("currentDedicatedNodes");
  const std::optional<InputField> spot = object.take("currentLowPriorityNodes");
  if (pool.autoscale && dedicated) pool.nodes = dedicated->count32();
  if (pool.autoscale && spot) pool.spot_nodes = spot->count32();
}

std::uint32_t read_azure_slots(AzureObject& object, const VmSize& size) {
  constexpr std::uint64_t slots_per_core = 4;
  constexpr std::uint64_t most_slots = 256;
  const std::optional<InputField> given = object.take_renamed("taskSlotsPerNode", "maxTasksPerNode");
  if (!given) return 1;
  const std::uint32_t slots = given->count32();
  const std::uint64_t most = std::min(slots_per_core * size.cores, most_slots);
  if (slots == 0 || slots > most) {
    given->refuse(
        fmt::format("Azure allows 1 to {} here, not {}: {} has {}, and the most is 4 for each core, or 256",
                    most, slots, printable(size.name), counted(size.cores, "core")));
  }
  return slots;
}

// The image is left out as a whole. These are the parts of it that a task would miss.
void read_azure_machine(const InputField& pool, Draft& draft) {
  constexpr std::string_view windows = "this is a pool for Windows";
  const InputField deployment = find_azure_key(pool, "deploymentConfiguration").value_or(pool);
  if (const std::optional<InputField> service = find_azure_key(deployment, "cloudServiceConfiguration"))
    draft.unsupported(*service, windows);
  const std::optional<InputField> machine = find_azure_key(deployment, "virtualMachineConfiguration");
  if (!machine) return;
  if (const std::optional<InputField> agent = find_azure_key(*machine, "nodeAgentSKUId");
      agent && lower_case(agent->text()).starts_with("batch.node.windows")) {
    draft.unsupported(*agent, windows);
  }
  if (const std::optional<InputField> containers = find_azure_key(*machine, "containerConfiguration"))
    draft.note(*containers, "Drover runs no containers");
  if (const std::optional<InputField> disks = find_azure_key(*machine, "dataDisks");
      disks && disks->first_item())
    draft.note(*disks, "Drover attaches no disks");
}

}  // namespace

AzurePool read_azure_pool(AzureObject& object, const std::string& name) {
  using Pool = Workload::Pool;
  Draft& draft = object.draft();
  Pool pool{.name = name,
            .nodes = 0,
            .fill = Fill::spread,
            .unusable = Pool::Unusable::keep,
            .place = draft.place(object.field().line())};
  const VmSize size = draft.vm_size(object.require("vmSize"));
  apply_size(size, pool);
  AzurePool read{.name = name, .slots_per_node = read_azure_slots(object, size)};
  pool.slots = read.slots_per_node;
  read_azure_scaling(object, pool);
  read_azure_machine(object.field(), draft);

  object.take_object("taskSchedulingPolicy", [&](AzureObject& policy) {
    if (const std::optional<InputField> fill = policy.take("nodeFillType"))
      pool.fill = static_cast<Fill>(azure_word(*fill, {"pack", "spread"}));
    if (const std::optional<InputField> order = policy.take("jobDefaultOrder"))
      read.oldest_job_first = azure_word(*order, {"none", "creationtime"}) == 1;
  });
  read.nodes_communicate = object.take_flag("enableInterNodeCommunication", false);
  if (const std::optional<InputField> word = object.take("interNodeCommunication"))
    read.nodes_communicate = azure_word(*word, {"Disabled", "Enabled"}) == 1;
  object.take_object("startTask", [&](AzureObject& task) { pool.start = read_azure_node_task(task, {}); });

  draft.workload().pools.push_back(std::move(pool));
  return read;
}

}  // namespace drover::detail
