// A Scheduler's life, and the calls that change its capacity.
#include "scheduler/core.hpp"

namespace drover {

using detail::Share;

detail::ScheduledJob& detail::SchedulerCore::job(JobId id) const {
  ScheduledJob* const found = jobs.find(id);
  if (found == nullptr) {
    throw InvalidRequest("there is no job " + std::to_string(static_cast<std::uint64_t>(id)) +
                         ": it was never submitted, or is forgotten");
  }
  return *found;
}

std::uint32_t detail::SchedulerCore::node(NodeId id) const {
  const auto number = static_cast<std::uint32_t>(id);
  if (number >= cluster.nodes().size()) throw InvalidRequest("there is no node " + std::to_string(number));
  return number;
}

std::size_t detail::SchedulerCore::pool(PoolId id) const {
  const auto number = static_cast<std::size_t>(id);
  if (number >= cluster.pools().size()) throw InvalidRequest("there is no pool " + std::to_string(number));
  return number;
}

namespace {

void change_node(detail::SchedulerCore& core, NodeId id, NodeState state,
                 std::optional<Outcome> stop_cause = {}) {
  const std::uint32_t node = core.node(id);
  const NodeState before = core.cluster.node(node).state;
  const bool stays = before == state || (before == NodeState::removed && state != NodeState::up) ||
                     (before == NodeState::failed && state == NodeState::draining);
  if (stays) return;
  core.placer.start_over();
  core.cluster.set_state(node, state);
  if (!stop_cause) return;
  for (const Share* share = core.attempts.first_on(node); share != nullptr; share = share->next) {
    core.ask_to_stop(*share->attempt, share->attempt->live, *stop_cause);
  }
}

}  // namespace

Scheduler::Scheduler(const SchedulerOptions& options)
    : core_(std::make_unique<detail::SchedulerCore>(options)) {
  if (options.active_jobs == 0U) throw InvalidRequest("active_jobs is 0, so no job could ever start");
}
Scheduler::Scheduler(Scheduler&& other) noexcept = default;
Scheduler& Scheduler::operator=(Scheduler&& other) noexcept = default;
Scheduler::~Scheduler() = default;

PoolId Scheduler::add_pool(const PoolSpec& spec) {
  const PoolId pool{static_cast<std::uint32_t>(core_->cluster.add_pool(spec, core_->tree.resource_names()))};
  add_nodes(pool, spec.nodes);
  core_->lanes.refit_shapes();
  return pool;
}

NodeId Scheduler::add_nodes(PoolId pool, Count count) {
  const NodeId first{core_->cluster.add_nodes(core_->pool(pool), count)};
  core_->placer.start_over();
  return first;
}

NodeId Scheduler::add_node(PoolId pool, const NodeSize& granted) {
  core_->placer.start_over();
  return NodeId{core_->cluster.add_small_node(core_->pool(pool), granted, core_->tree.resource_names())};
}

void Scheduler::resize_pool(PoolId pool, const NodeSize& size) {
  core_->placer.start_over();
  core_->cluster.resize_pool(core_->pool(pool), size, core_->tree.resource_names());
  core_->lanes.refit_shapes();
}

void Scheduler::set_node_deadline(NodeId node, Instant until) {
  if (!core_->options.node_deadlines) throw Misuse("node deadlines need SchedulerOptions::node_deadlines");
  core_->cluster.notes(core_->node(node)).deadline = until;
  core_->placer.start_over();
}

void Scheduler::drain_node(NodeId node) { change_node(*core_, node, NodeState::draining); }

void Scheduler::fail_node(NodeId node, Outcome cause) {
  if (cause != Outcome::lost && cause != Outcome::preempted)
    throw InvalidRequest("a node fails as lost or as preempted");
  change_node(*core_, node, NodeState::failed, cause);
}

void Scheduler::restore_node(NodeId node) { change_node(*core_, node, NodeState::up); }

void Scheduler::remove_node(NodeId node, Outcome cause) {
  if (cause != Outcome::preempted && cause != Outcome::cancelled)
    throw InvalidRequest("the tasks of a node that is removed are preempted or cancelled");
  change_node(*core_, node, NodeState::removed, cause);
}

void Scheduler::set_quota(std::string_view name, const Quota& quota) {
  core_->tree.set_quota(name, quota);
  core_->placer.start_over();
}

std::optional<SchedulerEvent> Scheduler::next_event() {
  detail::SchedulerCore& core = *core_;
  if (core.events.empty()) return std::nullopt;
  const SchedulerEvent event = core.events[core.events_taken++];
  if (core.events_taken > core.events.size() / 2) {
    core.events.erase(core.events.begin(),
                      core.events.begin() + static_cast<std::ptrdiff_t>(core.events_taken));
    core.events_taken = 0;
  }
  return event;
}

bool Scheduler::all_finished() const { return core_->unfinished_jobs == 0; }

bool Scheduler::stuck() const {
  return !all_finished() && core_->attempts.empty() && !next_deadline() && !core_->placer.may_start_more();
}

}  // namespace drover
