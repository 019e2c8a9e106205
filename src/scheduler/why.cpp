// Why a job on a Scheduler waits. It is worked out when it is asked, so it is never out of date.
#include "scheduler/core.hpp"
#include "scheduler/explain.hpp"

namespace drover::detail {
namespace {

std::vector<std::string> unfinished_names(const SchedulerCore& core, const std::vector<JobId>& ids) {
  std::vector<std::string> names;
  for (const JobId id : ids) {
    const ScheduledJob* const job = core.jobs.find(id);
    if (job != nullptr && !job->ledger.finished()) names.push_back(job->name);
  }
  return names;
}

std::vector<Holding> holdings_in(const SchedulerCore& core, PoolSet pools) {
  std::map<JobId, Holding> by_job;
  core.attempts.for_each([&](const Attempt& attempt) {
    if ((pools & pool_bit(core.cluster.node(attempt.share.node).pool)) == 0) return;
    const auto [entry, added] = by_job.try_emplace(attempt.job->id);
    if (added) entry->second = {.job = attempt.job->name, .quota = attempt.lane->quota};
    entry->second.held += attempt.total() * attempt.tasks();
  });
  std::vector<Holding> holdings;
  holdings.reserve(by_job.size());
  for (auto& [id, holding] : by_job) holdings.push_back(std::move(holding));
  return holdings;
}

void expect(const SchedulerCore& core, WaitReason& reason, Instant start) {
  if (start == never) return;
  reason.expected_start = std::max(start, core.now);
  reason.expected_wait = *reason.expected_start - core.now;
}

// All that does not depend on where the free slots are.
WaitReason explain_job(SchedulerCore& core, const ScheduledJob& job) {
  WaitFacts facts{.quota = job.quota, .running = job.running, .need = job.shape->demand};
  if (job.links) {
    facts.after = unfinished_names(core, job.links->after);
    facts.after_each = unfinished_names(core, job.links->after_each);
  }
  Instant retry = never;
  if (job.ledger.held() != 0) {
    core.pauses.for_each([&](Instant due, const SchedulerCore::Pause& pause) {
      if (pause.job != job.id) return;
      facts.backing_off += pause.again.range.size();
      retry = std::min(retry, due);
    });
  }
  for (const Fit& fit : job.shape->fits) {
    const Pool& pool = core.cluster.pool(fit.pool);
    facts.total_slots += pool.slots_up;
    facts.free_slots += pool.free_slots + core.placer.reservations().withheld_slots(fit.pool);
  }
  // With no node up there is more to say than that no slot is free.
  if (!job.shape->feasible(core.cluster)) facts.free_slots = 1;

  WaitReason reason = explain_wait(core.tree, job.ledger, facts);
  if (reason.cause == WaitCause::backoff) expect(core, reason, retry);
  if (reason.cause != WaitCause::quota && reason.cause != WaitCause::slots_busy) return reason;
  facts.holdings = holdings_in(core, reason.cause == WaitCause::quota ? ~PoolSet{0} : job.shape->pools);
  return explain_wait(core.tree, job.ledger, facts);
}

WaitReason explain_active_jobs(const SchedulerCore& core, TaskCount tasks) {
  WaitReason reason{.cause = WaitCause::active_jobs,
                    .tasks = tasks,
                    .held = core.active_jobs,
                    .limit = core.options.active_jobs};
  for (const JobTable::Entry& entry : core.jobs.entries()) {
    if (entry.job && entry.job->stage == ScheduledJob::Stage::active) reason.jobs.push_back(entry.job->name);
    if (reason.jobs.size() == core.active_jobs) break;
  }
  return reason;
}

// Counts each node under the first condition that rules it out. Returns whether a task would fit were no room
// held for others.
bool survey_nodes(SchedulerCore& core, const Shape& shape, WaitReason& reason) {
  const ResourceNames& names = core.tree.resource_names();
  const auto rule_out = [&](const std::string& condition, std::uint64_t nodes) {
    const auto known = std::ranges::find(reason.ruled_out, condition, &WaitReason::RuledOut::condition);
    if (known != reason.ruled_out.end()) {
      known->nodes += nodes;
    } else if (nodes != 0) {
      reason.ruled_out.push_back({.condition = condition, .nodes = nodes});
    }
  };
  bool fits = false;
  std::pair nearest{std::numeric_limits<double>::infinity(), no_node};
  std::uint64_t most_units = 0;
  for (std::size_t id = 0; id < core.cluster.pools().size(); ++id) {
    const Pool& pool = core.cluster.pool(id);
    if (const std::optional<std::string> condition = rules_out(shape.ask, pool, names)) {
      rule_out(*condition, pool.nodes_up);
      continue;
    }
    const Fit fit(shape.ask, pool, id);
    std::array<std::uint64_t, Amount::dimensions> short_of{};
    std::uint64_t draining = 0;
    std::uint64_t failed = 0;
    std::uint64_t expiring = 0;
    std::uint64_t split_sockets = 0;
    std::uint64_t units = 0;
    for (const std::uint32_t node : pool.nodes) {
      const NodeState state = core.cluster.node(node).state;
      draining += state == NodeState::draining ? 1 : 0;
      failed += state == NodeState::failed ? 1 : 0;
      if (state != NodeState::up) continue;
      if (!core.cluster.lasts(node, shape.ask.length)) {
        ++expiring;
        continue;
      }
      const Amount room = core.placer.reservations().room_on(node);
      const std::uint32_t offered = units_on(core.cluster, shape, fit, node, room);
      if (offered >= (shape.ask.gang ? 1 : shape.ask.min)) {
        units += offered;
      } else if (const std::optional<std::size_t> dimension = room.shortfall(fit.least)) {
        ++short_of.at(*dimension);
      } else {
        ++split_sockets;
      }
      nearest = std::min(nearest, {room.missing(fit.least), node});
    }
    for (std::size_t i = 0; i < Amount::dimensions; ++i) {
      const std::size_t dimension = (Amount::slots_dimension + i) % Amount::dimensions;
      if (short_of.at(dimension) != 0) rule_out("short of " + names.name(dimension), short_of.at(dimension));
    }
    rule_out("short of whole sockets", split_sockets);
    rule_out("too near their time limit", expiring);
    rule_out("draining", draining);
    rule_out("failed", failed);
    fits = fits || units >= shape.ask.min;
    if (shape.ask.gang && units >= most_units) {
      most_units = units;
      reason.nearest_fit = "pool " + pool.spec.name + " has " + units_text(units, shape.ask.unit) + " free";
    }
  }
  if (!shape.ask.gang && nearest.second != no_node) {
    const Amount room = core.placer.reservations().room_on(nearest.second);
    reason.nearest_fit = core.cluster.node_name(nearest.second) + " has " + plural(room.slots, "slot") +
                         describe_extras(room, shape.ask.each_node, names) + " free";
  }
  return fits;
}

void explain_nodes(SchedulerCore& core, const ScheduledJob& job, WaitReason& reason) {
  const JobLane& lane = *job.lane;
  const Shape& shape = *job.shape;
  if (const std::optional<QuotaId> claimed = core.placer.quota_claims().keeps_out(lane, core.now)) {
    reason.cause = WaitCause::reservation;
    reason.quota = core.tree.name(*claimed);
    reason.jobs = {core.placer.quota_claims().claimant(*claimed)->jobs.front().name};
    return;
  }
  Amount budget;
  std::ignore = core.placer.quota_claims().check(lane, core.now, budget);
  if (NodePlan plan; plan_task(core.cluster, shape, budget, plan)) {
    const JobLane* const first = core.lanes.next();
    if (core.options.policy == Policy::fcfs && first != nullptr && !has_room(core.cluster, *first->shape)) {
      reason.cause = WaitCause::queue_order;
      reason.jobs = {first->jobs.front().name};
    }
    return;
  }

  reason.cause = WaitCause::placement;
  reason.request = describe(shape.ask, core.tree.resource_names());
  if (!survey_nodes(core, shape, reason)) return;
  for (const HeldRoom& held : core.placer.reservations().all()) {
    const std::string& name = held.lane->jobs.front().name;
    if (held.lane == &lane || (shape.pools & pool_bit(held.fit->pool)) == 0) continue;
    reason.cause = WaitCause::reservation;
    if (std::ranges::count(reason.jobs, name) == 0) reason.jobs.push_back(name);
  }
}

}  // namespace
}  // namespace drover::detail

namespace drover {

bool Scheduler::outlasted(NodeId id) const {
  const detail::Cluster& cluster = core_->cluster;
  const std::uint32_t node = core_->node(id);
  return core_->lanes.any_busy_shape([&](const detail::Shape& shape) {
    return (shape.pools & detail::pool_bit(cluster.node(node).pool)) != 0 &&
           !cluster.lasts(node, shape.ask.length);
  });
}

WaitReason Scheduler::why(JobId id) const {
  detail::SchedulerCore& core = *core_;
  const detail::ScheduledJob& job = core.job(id);
  if (job.stage == detail::ScheduledJob::Stage::finished) return {};
  WaitReason reason = detail::explain_job(core, job);
  if (job.stage == detail::ScheduledJob::Stage::in_line && job.runnable())
    return detail::explain_active_jobs(core, reason.tasks);
  if (!job.queued()) return reason;
  if (reason.cause == WaitCause::ready) detail::explain_nodes(core, job, reason);

  // A start can be foreseen only for a job that nothing else will pass.
  const detail::JobLane& lane = *job.lane;
  if (&lane.jobs.front() != &job) return reason;
  if (reason.cause == WaitCause::quota) {
    const detail::QuotaId quota = core.tree.find(reason.quota).value_or(detail::root_quota);
    detail::QuotaClaims& claims = core.placer.quota_claims();
    if (claims.claimant(quota) == &lane) detail::expect(core, reason, claims.expected_start(quota, core.now));
  } else if (reason.cause == WaitCause::placement || reason.cause == WaitCause::slots_busy) {
    if (lane.reservations != 0) {
      detail::expect(core, reason, lane.expected_start);
    } else if (core.lanes.next() == &lane && core.lanes.parked() == 0) {
      detail::expect(core, reason, core.placer.reservations().earliest_start(*job.shape, core.now));
    }
  }
  return reason;
}

}  // namespace drover
