// Composes the program of an attempt. Users' scripts become files, and never part of a command line.
#include "process/steps/staging.hpp"

#include <fmt/format.h>

#include <random>

#include "text/wording.hpp"
#include "workload/step_rules.hpp"

namespace drover::detail {
namespace {

std::string label_of(const Step& step, std::size_t position) {
  return fmt::format("step {}{}{}", position + 1, step.name.empty() ? "" : " " + in_quotes(step.name),
                     std::holds_alternative<Step::Barrier>(step.action) ? ", a barrier," : "");
}

}  // namespace

Staging::Staging(Plan& plan, const RunFolder& run, StagingHost host, OutputRouter& output)
    : plan_(plan),
      has_node_tasks_(has_node_tasks(plan.workload())),
      run_(std::filesystem::absolute(run.path()).lexically_normal() / ""),
      // The last driver's tasks may still be there, and must not be taken for this one's.
      session_(run_ / RunFolder::steps_name / fmt::format("{:x}", std::random_device()())),
      barriers_(plan, session_),
      node_tasks_(plan, std::move(host), output,
                  {.nodes = run_ / RunFolder::nodes_name, .session = session_}) {}

Staging::~Staging() {
  std::error_code ignored;
  std::filesystem::remove_all(session_.parent_path(), ignored);
}

bool Staging::stage(const Placement& placement, protocol::Start& start) {
  const JobPosition position = plan_.position_of(placement.job);
  const Workload::Job& job = plan_.workload().jobs[position];
  if (!has_node_tasks_ && !needs_staging(job)) return false;

  const std::vector<NodeAllocation> shares = plan_.scheduler().allocation(placement.id);
  std::vector<std::vector<std::string>> gates;
  std::vector<NodeFacts> nodes;
  for (const NodeAllocation& share : shares) {
    gates.push_back(node_tasks_.set_up(share.node, position));
    nodes.push_back(node_tasks_.facts(share.node));
  }
  if (!needs_staging(job) && std::ranges::all_of(gates, &std::vector<std::string>::empty)) return false;

  Stage task = stage_on_node(placement, nodes, 0, start);
  for (std::size_t own = 0; own < nodes.size(); ++own) {
    if (!std::holds_alternative<std::monostate>(job.coordination)) {
      Stage coordination = stage_on_node(placement, nodes, own, start);
      coordination.set("DROVER_NODE", nodes[own].name);
      coordination.program.gates = std::move(gates[own]);
      coordination.program.actions = {action_of(job.coordination)};
      gates[own] = {node_tasks_.coordinate(shares[own].node, placement, std::move(coordination))};
    }
    task.program.gates.insert(task.program.gates.end(), gates[own].begin(), gates[own].end());
  }
  if (job.steps.empty()) task.program.actions = {action_of(job.command)};
  for (std::size_t step = 0; step < job.steps.size(); ++step) {
    task.program.actions.push_back(action_of_step(position, step));
  }
  if (has_barrier(job)) barriers_.stage(position, task.program);
  if (!job.steps.empty() || !task.program.gates.empty()) node_tasks_.require_shared_folder(task.program);

  start.command.clear();
  start.timeout = forever;
  start.environment = std::move(task.environment);
  start.steps = task.program.encoded();
  return true;
}

Stage Staging::stage_on_node(const Placement& placement, std::span<const NodeFacts> nodes, std::size_t own,
                             const protocol::Start& start) {
  const JobPosition position = plan_.position_of(placement.job);
  const Workload::Job& job = plan_.workload().jobs[position];
  Stage stage{.program = {.timeout = job.timeout, .placeholders = job.placeholders}};
  if (job.convention == Convention::google) add_google_variables(placement, nodes.front(), stage);
  if (job.convention == Convention::azure) {
    const AzureTask task = azure_task(job, node_tasks_.group_of(position), placement.tasks.begin);
    const bool is_multi_instance =
        nodes.size() > 1 || !std::holds_alternative<std::monostate>(job.coordination);
    is_multi_instance ? stage_azure_instance(task, nodes, own, stage)
                      : stage_azure_task(task, nodes[own], stage);
  }
  stage.environment.insert(stage.environment.end(), start.environment.begin(), start.environment.end());
  if (!job.task_environments.empty()) stage.set(job.task_environments.at(placement.tasks.begin));
  return stage;
}

void Staging::add_google_variables(const Placement& placement, const NodeFacts& node, Stage& stage) {
  const JobPosition position = plan_.position_of(placement.job);
  const Workload::Job& job = plan_.workload().jobs[position];
  const std::filesystem::path hosts_file = session_ / fmt::format("hosts-{}", position);
  JobNodes& known = job_nodes_[position];
  const auto [entry, is_new] = known.positions.try_emplace(placement.node, known.positions.size());
  if (is_new) post_file(hosts_file, known.hosts += node.host + '\n');

  const std::uint64_t at_once = std::min<std::uint64_t>(job.tasks, job.parallelism);
  const std::uint64_t on_a_node =
      std::max<std::uint64_t>(1, plan_.scheduler().status(placement.node).slots / placement.slots);
  const std::uint64_t needed =
      std::min((at_once + on_a_node - 1) / on_a_node,
               plan_.scheduler().status(plan_.scheduler().status(placement.node).pool).nodes);
  stage_google_task({.job = &job,
                     .run_name = run_.parent_path().filename().native(),
                     .index = placement.tasks.begin,
                     .attempt = placement.attempt,
                     .node_index = entry->second,
                     .node_count = std::max<std::size_t>(needed, known.positions.size()),
                     .main_host = std::string_view(known.hosts).substr(0, known.hosts.find('\n')),
                     .hosts_file = hosts_file},
                    stage);
}

StepProgram::Action Staging::action_of_step(JobPosition job, std::size_t position) {
  using Kind = StepProgram::Action::Kind;
  const Step& step = plan_.workload().jobs[job].steps[position];
  StepProgram::Action action;
  if (const auto* command = std::get_if<Command>(&step.action)) {
    action = action_of(*command);
  } else if (const auto* script = std::get_if<Step::Script>(&step.action)) {
    const std::filesystem::path file = session_ / fmt::format("job-{}-step-{}", job, position + 1);
    if (written_scripts_.insert(file).second) post_file(file, script->text);
    action = {.kind = Kind::script_file, .words = {file}};
  } else if (const auto* file = std::get_if<Step::ScriptFile>(&step.action)) {
    action = {.kind = Kind::script_file, .words = {file->path}};
  } else {
    action = {.kind = Kind::barrier, .words = {barriers_.meeting_place(job, position)}};
  }
  action.label = label_of(step, position);
  action.background = step.background;
  action.always_run = step.always_run;
  action.ignore_exit_status = step.ignore_exit_status;
  action.timeout = step.timeout;
  for (const auto& [name, value] : step.environment) action.environment.push_back(name + '=' + value);
  return action;
}

}  // namespace drover::detail
