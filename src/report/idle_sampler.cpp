#include "report/idle_sampler.hpp"

#include <cmath>
#include <utility>

#include "text/wording.hpp"
#include "workload/pool_rules.hpp"

namespace drover::detail {
namespace {

// Samples lie at least this share of the elapsed time apart, which bounds both their number and their error.
// Each question costs a visit to many nodes or tasks. Past a budget of visits that grows with the run, the
// samples are spaced more widely.
constexpr int fine_samples_per_elapsed_time = 128;
constexpr int coarse_samples_per_elapsed_time = 24;
constexpr std::int64_t visits_for_free = 200'000;

constexpr std::size_t most_oldest_jobs_passed = 256;
constexpr std::size_t oldest_jobs_picked = 8;
constexpr std::size_t other_jobs_picked = 8;

std::uint64_t amount_in(const Workload::Resources& resources, std::string_view name) {
  const auto found = std::ranges::find(resources, name, &Workload::Resources::value_type::first);
  return found == resources.end() ? 0 : found->second;
}

bool is_allowed(const Workload::Pool& pool, const Workload::Request& request) {
  const auto has_label = [&](const std::string& label) {
    return std::ranges::count(pool.labels, label) != 0;
  };
  return (request.pool.empty() || request.pool == pool.name) &&
         std::ranges::all_of(request.labels, has_label);
}

bool has_resources(const Workload::Pool& pool, const Workload::Request& request) {
  const auto has_enough = [&](const auto& need) {
    return amount_in(pool.resources, need.first) >= need.second;
  };
  return request.memory_bytes <= pool.memory_bytes.value_or(unlimited) &&
         std::ranges::all_of(request.resources, has_enough);
}

bool is_wide_enough(const Workload::Pool& pool, const Workload::Request& request) {
  using Unit = Workload::Request::Unit;
  if (request.span || request.unit == Unit::nodes) return true;
  if (request.unit == Unit::sockets) return request.min <= pool.sockets;
  return request.min <= (request.unit == Unit::cores ? pool.cores : pool.slots_per_node());
}

std::string keys_that_tie(const Workload::Request& request) {
  if (request.labels.empty()) return "'pool'";
  return request.pool.empty() ? "'labels'" : "'pool' and 'labels'";
}

/// What the built-in scaler could add within the core limits.
std::uint64_t nodes_to_grow(const Plan& plan, std::size_t pool) {
  std::vector<Census> held(plan.pools().size());
  const auto market_of = [](const Workload::Pool& spec) {
    return has_built_in_scaler(spec) && spec.autoscale->spot ? Market::spot : Market::dedicated;
  };
  for (std::uint32_t id = 0; id < held.size(); ++id)
    held[id][market_of(plan.pools()[id])].working =
        static_cast<std::uint32_t>(plan.scheduler().status(PoolId{id}).nodes);
  const Workload::Pool& spec = plan.pools()[pool];
  return at_most(
      less(spec.autoscale->max, held[pool].held()),
      room_for_nodes(plan.pools(), held, plan.workload().core_limits, pool, market_of(spec)).nodes);
}

/// The memory or resource that the nodes with free slots lack most often. Empty if they lack only slots.
std::string scarce_resource(const WaitReason& reason, const Workload::Request& request) {
  constexpr std::string_view lead = "short of ";
  std::pair<std::uint64_t, std::string> most;
  for (const WaitReason::RuledOut& ruled : reason.ruled_out) {
    if (!ruled.condition.starts_with(lead)) continue;
    const std::string name = ruled.condition.substr(lead.size());
    if (name == "memory" || amount_in(request.resources, name) != 0)
      most = std::max(most, {ruled.nodes, name});
  }
  return most.second;
}

/// Of two explanations for the same idle slots, the stronger is taken.
enum class Force : std::uint8_t { none, not_ready, packing, limit };

Force force_of(Holdup holdup) {
  if (holdup == Holdup::dependency || holdup == Holdup::backoff) return Force::not_ready;
  return holdup == Holdup::packing || holdup == Holdup::pool ? Force::packing : Force::limit;
}

}  // namespace

IdleSampler::IdleSampler(const Plan& plan, Evidence& evidence, Instant zero, Instant begin)
    : plan_(plan),
      evidence_(evidence),
      zero_(zero),
      observed_until_(begin),
      credit_(visits_for_free),
      slack_{{begin, 0}} {}

void IdleSampler::sample(Instant until) {
  const Instant from = observed_until_;
  const int density = credit_ > 0 ? fine_samples_per_elapsed_time : coarse_samples_per_elapsed_time;
  observed_until_ = std::max(until, from + (from - zero_) / density);
  const double seconds = to_seconds(observed_until_ - from);
  const Room all = room_for({});
  evidence_.peak_slots = std::max(evidence_.peak_slots, all.held + all.free);
  if (all.has_grown) evidence_.slots_were_chosen = false;

  // A dependency explains nothing while other tasks wait for slots.
  std::optional<Verdict> verdict;
  Force force = Force::none;
  bool slots_are_wanted = all.free + all.to_grow == 0;
  if (!slots_are_wanted) pick_waiting_jobs();
  follow_tail(all, slots_are_wanted || !picked_.empty(), seconds);
  for (const JobPosition job : std::exchange(picked_, {})) {
    if (force == Force::packing && plan_.workload().jobs[job].request.min > all.free) continue;
    std::optional<Verdict> found = judge(job, all);
    slots_are_wanted = slots_are_wanted || !found;
    if (!found || force_of(found->culprit.first) <= force) continue;
    force = force_of(found->culprit.first);
    verdict = std::move(found);
    if (force == Force::limit) break;
  }
  const bool is_limit = force > Force::not_ready;
  const bool is_full = slots_are_wanted && (!is_limit || all.free == 0);
  const auto idle = static_cast<double>(is_full ? 0 : verdict ? verdict->idle : all.free + all.to_grow);
  const auto held = static_cast<double>(all.held);
  const double cost_s = idle == 0 ? 0 : seconds * idle / (idle + held);

  // While nothing runs, tasks wait for the first node to come up, and not for slots.
  const bool a_pool_is_full = verdict && verdict->culprit.first == Holdup::pool;
  if ((is_full || a_pool_is_full) && all.held != 0) evidence_.full_s += seconds;
  slack_.push_back({observed_until_, slack_.back().so_far_s + (is_limit ? 0 : cost_s)});
  if (!verdict || idle == 0) return;
  Evidence::Idling& idling = evidence_.idling[verdict->culprit];
  idling.seconds += seconds;
  idling.cost_s += cost_s;
  idling.idle_slot_s += seconds * idle;
  idling.slot_s += seconds * (idle + held);
  idling.counts_growth = idling.counts_growth || verdict->idle > all.free;
  idling.resource = std::move(verdict->resource);
  idling.limit = verdict->limit;
  idling.needed = verdict->needed;
}

void IdleSampler::follow_tail(const Room& all, bool tasks_may_wait, double seconds) {
  Evidence::Tail& tail = evidence_.tail;
  if (std::exchange(work_has_come_, false) || tasks_may_wait) tail = {};
  if (tasks_may_wait || all.held == 0) return;
  const auto idle = static_cast<double>(all.free);
  const auto slots = static_cast<double>(all.free + all.held);
  tail.seconds += seconds;
  tail.cost_s += seconds * idle / slots;
  tail.idle_slot_s += seconds * idle;
  tail.slot_s += seconds * slots;
}

bool IdleSampler::waits(JobPosition job) const {
  return !plan_.is_retired(job) && plan_.scheduler().progress(*plan_.id_of(job)).waiting != 0;
}

// The oldest jobs are those that the others may depend on, so they come first. A few more stand for the rest.
void IdleSampler::pick_waiting_jobs() {
  std::vector<JobPosition> kept;
  while (oldest_ != unstarted_.size() && kept.size() < most_oldest_jobs_passed &&
         picked_.size() < oldest_jobs_picked) {
    const JobPosition job = unstarted_[oldest_++];
    if (plan_.is_retired(job)) continue;
    const Workload::Job& spec = plan_.workload().jobs[job];
    const Progress tasks = plan_.scheduler().progress(*plan_.id_of(job));
    if (tasks.waiting != 0) picked_.push_back(job);
    // A job that is fed from a stream has no tasks of its own.
    if (spec.tasks == 0U && std::exchange(streamed_, tasks.total) < tasks.total) work_has_come_ = true;
    if (tasks.waiting != 0 || (tasks.running != 0 && spec.retries != 0U) || spec.tasks == 0U)
      kept.push_back(job);
  }
  const std::span<const JobPosition> rest = std::span(unstarted_).subspan(oldest_);
  const std::size_t stride = rest.size() / other_jobs_picked + 1;
  for (std::size_t at = ++samples_ % stride; at < rest.size(); at += stride) {
    if (waits(rest[at])) picked_.push_back(rest[at]);
  }
  oldest_ -= kept.size();
  std::ranges::copy(kept, unstarted_.begin() + static_cast<std::ptrdiff_t>(oldest_));
}

IdleSampler::Room IdleSampler::room_for(const Workload::Request& request) const {
  Room room;
  for (std::uint32_t id = 0; id < plan_.pools().size(); ++id) {
    const Workload::Pool& pool = plan_.pools()[id];
    if (!is_allowed(pool, request) || !has_resources(pool, request)) continue;
    const PoolStatus status = plan_.scheduler().status(PoolId{id});
    room.held += status.slots - status.free_slots;
    room.free += status.free_slots;
    if (!has_built_in_scaler(pool)) continue;
    room.to_grow += nodes_to_grow(plan_, id) * pool.slots_per_node();
    room.has_grown = room.has_grown || status.nodes > std::max(pool.nodes, pool.autoscale->min);
  }
  return room;
}

std::uint64_t IdleSampler::free_slots_elsewhere(const Workload::Request& request) const {
  std::uint64_t free = 0;
  for (std::uint32_t id = 0; id < plan_.pools().size(); ++id) {
    const Workload::Pool& pool = plan_.pools()[id];
    if (!is_allowed(pool, request) && has_resources(pool, request) && is_wide_enough(pool, request))
      free += plan_.scheduler().status(PoolId{id}).free_slots;
  }
  return free;
}

std::optional<IdleSampler::Verdict> IdleSampler::judge(JobPosition position, const Room& all) {
  const Workload::Job& job = plan_.workload().jobs[position];
  const Room room = room_for(job.request);
  const bool has_room = room.free + room.to_grow != 0;
  const bool only_room_counts = !has_room && job.after.empty() && job.after_each.empty();
  const std::uint64_t elsewhere = has_room ? 0 : free_slots_elsewhere(job.request);
  const bool is_tied = elsewhere >= job.request.min;
  if (only_room_counts && !is_tied) return std::nullopt;
  const WaitReason reason = plan_.scheduler().why(*plan_.id_of(position));
  const bool visits_all = !reason.holders.empty() || !reason.ruled_out.empty();
  credit_ -= static_cast<std::int64_t>(reason.jobs.size() + (visits_all ? all.held : 0));
  if (is_tied && (reason.cause == WaitCause::slots_busy || reason.cause == WaitCause::placement)) {
    return Verdict{.culprit = {Holdup::pool, job.name},
                   .idle = std::min(elsewhere / job.request.min, reason.tasks) * job.request.min,
                   .resource = keys_that_tie(job.request)};
  }
  if (only_room_counts) return std::nullopt;

  // Nodes that don't exist yet count only as far as the waiting tasks could fill them.
  const std::uint64_t unborn = std::min(room.to_grow / job.request.min, reason.tasks) * job.request.min;
  Verdict verdict{.culprit = {Holdup::packing, reason.jobs.empty() ? job.name : reason.jobs.front()},
                  .idle = room.free + unborn,
                  .resource = reason.resource,
                  .limit = reason.limit};
  auto& [holdup, name] = verdict.culprit;
  switch (reason.cause) {
    case WaitCause::quota:
      verdict.culprit = {Holdup::quota, reason.quota};
      break;
    case WaitCause::parallelism:
      holdup = Holdup::parallelism;
      break;
    case WaitCause::active_jobs:
      verdict.culprit = {Holdup::active_jobs, ""};
      break;
    case WaitCause::queue_order:
      holdup = Holdup::queue_order;
      break;
    case WaitCause::after:
    case WaitCause::after_each:
      holdup = Holdup::dependency;
      return verdict;
    case WaitCause::backoff:
      holdup = Holdup::backoff;
      return verdict;
    case WaitCause::placement:
    case WaitCause::reservation:
      // The scaler sees to tasks that only lack a node.
      if (room.to_grow != 0) return std::nullopt;
      verdict.resource = scarce_resource(reason, job.request);
      if (verdict.resource.empty()) return verdict;
      verdict.culprit = {Holdup::resource, job.name};
      verdict.needed = verdict.resource == "memory" ? job.request.memory_bytes
                                                    : amount_in(job.request.resources, verdict.resource);
      return verdict;
    default:
      return std::nullopt;
  }
  // Without the limit, the task would still not fit.
  if (verdict.idle < job.request.min) return std::nullopt;
  return verdict;
}

double IdleSampler::slack_s(Instant from, Instant to) const {
  const auto so_far_s = [this](Instant time) {
    const auto after = std::ranges::upper_bound(slack_, time, {}, &Slack::until);
    if (after == slack_.begin()) return 0.0;
    const Slack& before = after[-1];
    if (after == slack_.end()) return before.so_far_s;
    return std::lerp(before.so_far_s, after->so_far_s,
                     to_seconds(time - before.until) / to_seconds(after->until - before.until));
  };
  return so_far_s(to) - so_far_s(from);
}

}  // namespace drover::detail
