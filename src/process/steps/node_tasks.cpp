// Turns node tasks into errands, and their verdicts into open gates, barred nodes and notices.
#include "process/steps/node_tasks.hpp"

#include <fmt/format.h>

#include "autoscale/sizer.hpp"
#include "text/wording.hpp"

namespace drover::detail {
namespace {

/// "the start task failed on general-0 with exit code 3"
std::string account_of(std::string_view what, std::string_view node, const StepVerdict& verdict) {
  if (verdict.outcome == Outcome::timeout)
    return fmt::format("{} ran out of time on {}", what, printable(node));
  return fmt::format("{} failed on {}{}", what, printable(node),
                     verdict.exited ? fmt::format(" with exit code {}", verdict.exit_code) : "");
}

/// As opposed to one that never ran, because its node was lost or an earlier node task failed.
bool is_own_failure(const StepVerdict& verdict) {
  return verdict.outcome == Outcome::failed || verdict.outcome == Outcome::timeout;
}

/// Tasks that wait for it go back to the Scheduler, and are not blamed.
StepVerdict go_elsewhere(std::string note) {
  return {.outcome = Outcome::preempted, .exited = false, .note = std::move(note)};
}

/// Tasks that wait for it fail, and another attempt would fare no better.
StepVerdict fail_for_good(std::string note) {
  return {.outcome = Outcome::failed, .exited = false, .note = std::move(note), .may_retry = false};
}

}  // namespace

StepProgram::Action action_of(const Command& command) {
  if (const auto* line = std::get_if<ShellLine>(&command)) {
    return {.kind = StepProgram::Action::Kind::shell_line, .words = {line->text}};
  }
  return {.words = std::get<Argv>(command)};
}

NodeTasks::NodeTasks(Plan& plan, StagingHost host, OutputRouter& output, Folders folders)
    : plan_(plan),
      scheduler_(plan.scheduler()),
      workload_(plan.workload()),
      host_(std::move(host)),
      errands_(host_.channel_of, output),
      folders_(std::move(folders)),
      groups_(workload_.groups.size()) {
  for (const Workload::Group& group : workload_.groups)
    group_by_name_.emplace(group.name, group_by_name_.size());
  for (JobPosition job = 0; job < workload_.jobs.size(); ++job) {
    const std::string& group = workload_.jobs[job].group;
    if (!group.empty()) groups_[group_by_name_.at(group)].unended_jobs.push_back(job);
  }
}

NodeFacts NodeTasks::facts(NodeId node) const {
  const NodeStatus status = scheduler_.status(node);
  return {.name = status.name,
          .host = host_.host_of(node),
          .pool = &plan_.pools()[static_cast<std::size_t>(status.pool)],
          .folder = folders_.nodes / path_part(status.name)};
}

const Workload::Group* NodeTasks::group_of(JobPosition job) const {
  const std::string& name = workload_.jobs[job].group;
  return name.empty() ? nullptr : &workload_.groups[group_by_name_.at(name)];
}

std::string NodeTasks::new_gate() { return folders_.session / fmt::format("gate-{}", gates_++); }

void NodeTasks::require_shared_folder(StepProgram& program) {
  if (shared_folder_proof_.empty()) post_file(shared_folder_proof_ = new_gate(), encode_verdict({}));
  program.shared_folder_proof = shared_folder_proof_;
}

protocol::Start NodeTasks::start_of(Stage stage) {
  stage.program.is_node_task = true;
  if (!stage.program.gates.empty()) require_shared_folder(stage.program);
  return {.environment = std::move(stage.environment), .steps = stage.program.encoded()};
}

std::filesystem::path NodeTasks::release_mark(std::size_t group, NodeId node) const {
  return facts(node).folder / "unreleased" / std::to_string(group);
}

Errands::Id NodeTasks::run(const NodeTask& task, const AzureTask& identity, NodeId node,
                           std::vector<std::string> gates, Errands::OnVerdict on_verdict) {
  Stage stage{.program = {.gates = std::move(gates),
                          .timeout = task.timeout,
                          .retries = task.retries,
                          .actions = {action_of(task.command)}}};
  const NodeFacts where = facts(node);
  stage.set("DROVER_NODE", where.name);
  if (task.convention == Convention::azure) stage_azure_task(identity, where, stage);
  stage.set(task.environment);
  return errands_.add(node, start_of(std::move(stage)), {.tasks = {0, 1}}, std::move(on_verdict));
}

void NodeTasks::node_joined(NodeId node) {
  nodes_.insert(node);
  newcomers_.insert(node);
}

void NodeTasks::welcome(NodeId node) {
  static_cast<void>(start(node));
  for (std::size_t group = 0; group < groups_.size(); ++group) {
    if (!workload_.groups[group].release || !std::filesystem::exists(release_mark(group, node))) continue;
    groups_[group].nodes.try_emplace(node);
    active_groups_.insert(group);
  }
}

void NodeTasks::agent_lost(const std::function<bool(NodeId)>& was_served) {
  for (const NodeId node : std::vector(nodes_.begin(), nodes_.end())) {
    if (!was_served(node)) continue;
    const bool is_leaving = leavers_.contains(node);
    node_left(node);
    node_joined(node);
    if (is_leaving) see_off(node);
  }
}

void NodeTasks::node_left(NodeId node) {
  nodes_.erase(node);
  newcomers_.erase(node);
  leavers_.erase(node);
  errands_.lose(node);
  started_.erase(node);
  for (const std::size_t group : active_groups_) groups_[group].nodes.erase(node);
  if (bars_.erase(node) != 0) host_.set_aside(node, false);
}

void NodeTasks::bar(NodeId node, Setting& setting, std::string failure) {
  setting.bar = std::move(failure);
  if (++bars_[node] == 1) host_.set_aside(node, true);
}

void NodeTasks::lift_bar(NodeId node) {
  if (--bars_.at(node) != 0) return;
  bars_.erase(node);
  host_.set_aside(node, false);
}

std::vector<std::string> NodeTasks::start(NodeId node) {
  const auto& task = plan_.pools()[static_cast<std::size_t>(scheduler_.status(node).pool)].start;
  if (!task) return {};
  Setting& setting = started_[node];
  if (setting.errand == Errands::Id::none) {
    if (task->wait) setting.gate = new_gate();
    setting.errand = run(*task, {}, node, {}, [this, node, &setting](StepVerdict verdict) {
      if (is_own_failure(verdict)) {
        verdict = go_elsewhere(account_of("the start task", facts(node).name, verdict));
        host_.notify(verdict.note + (setting.gate.empty() ? "" : ", so that node takes no tasks"));
        if (!setting.gate.empty()) bar(node, setting, verdict.note);
      }
      if (!setting.gate.empty()) post_file(setting.gate, encode_verdict(verdict));
      if (verdict.outcome == Outcome::succeeded) setting.gate.clear();
    });
  }
  return setting.gate.empty() ? std::vector<std::string>() : std::vector{setting.gate};
}

std::vector<std::string> NodeTasks::set_up(NodeId node, JobPosition job) {
  std::vector<std::string> gates = start(node);
  const Workload::Group* spec = group_of(job);
  if (spec == nullptr || (!spec->preparation && !spec->release)) return gates;

  const auto group = static_cast<std::size_t>(spec - workload_.groups.data());
  const auto [entry, is_first] = groups_[group].nodes.try_emplace(node);
  Setting& setting = entry->second;
  active_groups_.insert(group);
  if (is_first && spec->release) post_file(release_mark(group, node), "");
  if (spec->preparation && setting.errand == Errands::Id::none) prepare(group, node, setting);
  if (!setting.gate.empty()) gates.push_back(setting.gate);
  return gates;
}

void NodeTasks::prepare(std::size_t group, NodeId node, Setting& setting) {
  const Workload::Group& spec = workload_.groups[group];
  const NodeTask& task = spec.preparation.value();
  if (task.wait) setting.gate = new_gate();
  setting.errand = run(task, {.job_id = spec.name, .task_id = std::string(azure_preparation_id)}, node,
                       start(node), [this, group, node, &setting](StepVerdict verdict) {
                         if (is_own_failure(verdict)) take_failed_preparation(group, node, setting, verdict);
                         if (!setting.gate.empty()) post_file(setting.gate, encode_verdict(verdict));
                         if (verdict.outcome == Outcome::succeeded) setting.gate.clear();
                       });
}

/// The node sits out while the group runs. A pool's last node stays, so that other jobs can go on, and then
/// the group's tasks fail there.
void NodeTasks::take_failed_preparation(std::size_t group, NodeId node, Setting& setting,
                                        StepVerdict& verdict) {
  const Workload::Group& spec = workload_.groups[group];
  const NodeStatus status = scheduler_.status(node);
  std::string note = account_of("the preparation task of " + in_quotes(spec.name), status.name, verdict);
  host_.notify(note);
  if (!spec.preparation.value().wait) return;
  const std::uint64_t nodes = scheduler_.status(status.pool).nodes + host_.pending_nodes(status.pool);
  if (nodes > (status.state == NodeState::up ? 1U : 0U)) {
    bar(node, setting, note);
    verdict = go_elsewhere(std::move(note));
  } else {
    verdict = fail_for_good(std::move(note));
  }
}

bool NodeTasks::tasks_lack_nodes(PoolId pool) const {
  return scheduler_.status(pool).nodes == 0 && has_runnable_tasks_for(pool, scheduler_.demand());
}

bool NodeTasks::recall_last_node() {
  const auto found = std::ranges::find_if(bars_, [&](const auto& barred) {
    const auto started = started_.find(barred.first);
    return (started == started_.end() || started->second.bar.empty()) &&
           tasks_lack_nodes(scheduler_.status(barred.first).pool);
  });
  if (found == bars_.end()) return false;
  const NodeId node = found->first;
  bool any = false;
  for (const std::size_t group : active_groups_) {
    const auto entry = groups_[group].nodes.find(node);
    if (entry == groups_[group].nodes.end() || entry->second.bar.empty()) continue;
    post_file(entry->second.gate, encode_verdict(fail_for_good(std::exchange(entry->second.bar, ""))));
    lift_bar(node);
    any = true;
  }
  return any;
}

std::string NodeTasks::start_failure() const {
  for (const auto& [node, setting] : started_) {
    if (setting.bar.empty() || !tasks_lack_nodes(scheduler_.status(node).pool)) continue;
    return fmt::format("pool {} has no node that takes tasks: {}", in_quotes(facts(node).pool->name),
                       setting.bar);
  }
  return "";
}

std::string NodeTasks::coordinate(NodeId node, const Placement& placement, Stage stage) {
  std::string gate = new_gate();
  const auto post = [this, node, gate](StepVerdict verdict) {
    if (is_own_failure(verdict) && verdict.note.empty()) {
      verdict.note = account_of("the coordination command", facts(node).name, verdict);
    }
    post_file(gate, encode_verdict(verdict));
  };
  coordinations_.emplace_back(placement.id,
                              errands_.add(node, start_of(std::move(stage)),
                                           {.tasks = placement.tasks, .attempt = placement.attempt}, post));
  return gate;
}

bool NodeTasks::has_ended(GroupState& group) const {
  for (; !group.unended_jobs.empty(); group.unended_jobs.pop_back()) {
    if (!plan_.has_finished(group.unended_jobs.back())) return false;
  }
  return true;
}

void NodeTasks::release(std::size_t group) {
  for (const auto& [node, setting] : std::exchange(groups_[group].nodes, {}))
    release_on(node, group, setting);
}

void NodeTasks::release_on(NodeId node, std::size_t group, const Setting& setting) {
  const Workload::Group& spec = workload_.groups[group];
  if (!setting.bar.empty()) lift_bar(node);
  // What a finished preparation has left running is there for the release to shut down in order.
  if (!spec.release || errands_.awaits_verdict(setting.errand)) errands_.stop(setting.errand);
  if (!spec.release) return;
  const auto finish = [this, group, node, preparation = setting.errand](const StepVerdict& verdict) {
    errands_.stop(preparation);
    if (verdict.outcome != Outcome::preempted) std::filesystem::remove(release_mark(group, node));
    if (!is_own_failure(verdict)) return;
    host_.notify(account_of("the release task of " + in_quotes(workload_.groups[group].name),
                            facts(node).name, verdict));
  };
  const AzureTask identity{.job_id = spec.name,
                           .task_id = std::string(azure_release_id),
                           .has_preparation = spec.preparation.has_value()};
  releases_.emplace(node, run(*spec.release, identity, node, start(node), finish));
}

bool NodeTasks::owes_release(NodeId node) const {
  return releases_.contains(node) || std::ranges::any_of(active_groups_, [&](std::size_t group) {
           return workload_.groups[group].release && groups_[group].nodes.contains(node);
         });
}

bool NodeTasks::advance() {
  const std::size_t barred = bars_.size();
  std::erase_if(newcomers_, [&](NodeId node) {
    const bool has_agent = host_.channel_of(node) != nullptr;
    if (has_agent) welcome(node);
    return has_agent;
  });
  std::erase_if(coordinations_, [&](const auto& coordination) {
    const bool is_over = scheduler_.allocation(coordination.first).empty();
    if (is_over) errands_.stop(coordination.second);
    return is_over;
  });
  std::erase_if(active_groups_, [&](std::size_t group) {
    const bool is_over = has_ended(groups_[group]);
    if (is_over) release(group);
    return is_over;
  });
  for (const NodeId node : leavers_) {
    if (scheduler_.load(node) != 0) continue;
    for (const std::size_t group : active_groups_) {
      if (const auto entry = groups_[group].nodes.extract(node)) release_on(node, group, entry.mapped());
    }
  }
  std::erase_if(releases_, [&](const auto& release) {
    const bool is_over = !errands_.awaits_verdict(release.second);
    if (is_over) errands_.stop(release.second);
    return is_over;
  });
  errands_.send_due();
  return bars_.size() < barred;
}

bool NodeTasks::wind_down() {
  newcomers_.clear();
  for (const std::size_t group : std::exchange(active_groups_, {})) release(group);
  errands_.lose_unreachable();
  advance();
  // A start task on a node that got no task is seen through, unless the user has asked for an end.
  std::vector<const Setting*> starting;
  for (const auto& [node, setting] : started_) {
    if (!setting.gate.empty() && errands_.awaits_verdict(setting.errand)) starting.push_back(&setting);
  }
  if (!starting.empty() && scheduler_.progress().cancelled == 0) return false;
  for (const Setting* setting : starting) {
    errands_.stop(setting->errand);
    post_file(setting->gate, encode_verdict(go_elsewhere("")));
  }
  if (releases_.empty()) errands_.stop_all();
  return errands_.empty();
}

}  // namespace drover::detail
