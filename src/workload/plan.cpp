#include "workload/plan.hpp"

#include <algorithm>
#include <set>
#include <unordered_set>

#include "scheduler/job_rules.hpp"
#include "text/wording.hpp"
#include "workload/pool_rules.hpp"
#include "workload/step_rules.hpp"

namespace drover::detail {
namespace {

Resources to_resources(const Workload::Resources& resources) { return {resources.begin(), resources.end()}; }

PoolSpec to_pool_spec(const Workload::Pool& pool) {
  return {.name = pool.name,

          .cores = pool.cores,
          .sockets = pool.sockets,
          .slots = pool.slots_per_node(),
          .memory = pool.memory_bytes.value_or(unlimited),
          .resources = to_resources(pool.resources),
          .labels = pool.labels,
          .fill = pool.fill};
}

Request to_request(const Workload::Request& asked) {
  constexpr std::array extents{&Request::slots, &Request::cores, &Request::sockets, &Request::nodes};
  Request request{.span = asked.span,
                  .ranks = asked.ranks.value_or(0),
                  .memory = asked.memory_bytes,
                  .resources = to_resources(asked.resources),
                  .labels = asked.labels,
                  .pool = asked.pool};
  request.*extents.at(static_cast<std::size_t>(asked.unit)) = Extent(asked.min, asked.max);
  return request;
}

// A Scheduler takes such a limit, since a pool may come later. A workload has all its pools.
void check_quota_resources(const Workload::Quota& quota, std::span<const std::string_view> offered) {
  for (const auto& [name, count] : quota.resources) {
    if (std::ranges::find(offered, name) != offered.end()) continue;
    throw InvalidRequest(
        "quota " + in_quotes(quota.name) + ": no pool has the resource " + in_quotes(name) +
        (offered.empty() ? "" : "; the nearest name is " + in_quotes(nearest(name, offered))));
  }
}

// To the Scheduler a count of 0 means "not given", so it would not refuse these.
void check_workload_job(const Workload::Job& job) {
  check_job_spec(job);
  if (job.request.min == 0 || job.request.max == 0) refuse_job(job.name, "a task must ask for at least 1");
  if (job.request.ranks == 0U) refuse_job(job.name, "ranks must be at least 1");
  if (job.submit < Duration::zero()) refuse_job(job.name, "the submit time is negative");
  if (job.estimate && *job.estimate <= Duration::zero()) refuse_job(job.name, "estimate must be above zero");
}

}  // namespace

Plan::Plan(const Workload& workload, const Workload::Pool& default_pool, Policy policy, Nodes nodes)
    : workload_(workload),
      graph_(workload),
      end_rules_(workload, graph_),
      pools_(workload.pools),
      scheduler_(
          {.policy = policy, .active_jobs = workload.active_jobs, .node_deadlines = nodes == Nodes::none}),
      ids_(workload.jobs.size()) {
  if (pools_.empty()) {
    pools_.push_back(default_pool);
    pools_.back().place.file = static_cast<std::uint32_t>(workload.files.size());  // No file gave it.
  }
  // Submitting to a twin finds what the real one would refuse later, with no second copy of its rules.
  Scheduler probe;
  add_pools_and_quotas(probe, nodes);
  check_jobs(probe);
  check_steps(workload);
  positions_.reserve(workload.jobs.size());
  retired_.resize(workload.jobs.size());
  live_dependents_.resize(workload.jobs.size());
  for (JobPosition job = 0; job < workload.jobs.size(); ++job) {
    for (const JobPosition earlier : graph_.prerequisites(job)) ++live_dependents_[earlier];
  }
}

void Plan::retire(JobPosition job) {
  retired_[job] = true;
  if (live_dependents_[job] == 0) scheduler_.forget(*ids_[job]);
  for (const JobPosition earlier : graph_.prerequisites(job)) {
    if (--live_dependents_[earlier] == 0 && retired_[earlier]) scheduler_.forget(*ids_[earlier]);
  }
}

PoolId Plan::find_pool(std::string_view name, Workload::Place place) const {
  const auto pool = std::ranges::find(pools_, name, &Workload::Pool::name);
  if (pool == pools_.end()) refuse_at(workload_, place, "there is no pool " + in_quotes(name));
  return static_cast<PoolId>(pool - pools_.begin());
}

JobId Plan::submit(JobPosition position, Instant now, JobOptions options) {
  const Workload::Job& job = workload_.jobs[position];
  const std::span<const JobPosition> prerequisites = graph_.prerequisites(position);
  options.request = to_request(job.request);
  options.estimate = job.estimate.value_or(forever);
  options.preemptible = job.preemptible;
  options.free_reruns = job.free_reruns;
  const JobId id = scheduler_.submit({.name = job.name,
                                      .tasks = job.tasks,
                                      .quota = job.quota,
                                      .priority = job.priority,
                                      .parallelism = job.parallelism,
                                      .retries = job.retries,
                                      .timeout = job.timeout,
                                      .after = ids_of(prerequisites.first(job.after.size())),
                                      .after_each = ids_of(prerequisites.subspan(job.after.size())),
                                      .backoff = job.backoff},
                                     options, now);
  ids_[position] = id;
  positions_.push_back(position);
  while (next_ < graph_.order().size() && ids_[graph_.order()[next_]]) ++next_;
  return id;
}

void Plan::attempt_ends(JobPosition job, Outcome outcome, std::optional<int> exit_code) {
  if (end_rules_.has_rules(job))
    scheduler_.set_dependents(*ids_[job], end_rules_.attempt_ended(job, outcome, exit_code));
}

void Plan::add_pools_and_quotas(Scheduler& probe, Nodes nodes) {
  check_core_limits(workload_.core_limits);
  const std::vector<Census> at_start = starting_nodes(pools_, workload_.core_limits);
  std::set<std::string_view> names;
  std::vector<std::string_view> resources;
  for (const Workload::Pool& pool : pools_) {
    with_place(workload_, pool.place, [&] {
      if (!names.insert(pool.name).second)
        throw InvalidRequest("duplicate pool name " + in_quotes(pool.name));
      if (pool.slots == 0U)
        throw InvalidRequest("pool " + in_quotes(pool.name) + ": a node needs at least 1 slot");
      check_sizing(pool);
      PoolSpec spec = to_pool_spec(pool);
      spec.nodes =
          nodes == Nodes::none ? 0 : at_start[static_cast<std::size_t>(&pool - pools_.data())].held();
      scheduler_.add_pool(spec);
      spec.nodes = std::min(most_nodes_of(pool), 1U);
      probe.add_pool(spec);
    });
    for (const auto& [name, count] : pool.resources) resources.emplace_back(name);
  }
  names.clear();
  for (const Workload::Quota& quota : workload_.quotas) {
    with_place(workload_, quota.place, [&] {
      if (!names.insert(quota.name).second)
        throw InvalidRequest("duplicate quota name " + in_quotes(quota.name));
      check_quota_resources(quota, resources);
      const Quota limit{.slots = quota.slots,
                        .weight = quota.weight,
                        .memory = quota.memory_bytes,
                        .resources = to_resources(quota.resources),
                        .tasks = quota.tasks};
      scheduler_.set_quota(quota.name, limit);
      probe.set_quota(quota.name, limit);
    });
  }
}

void Plan::check_jobs(Scheduler& probe) const {
  const auto hash_need = [](const Workload::Job* job) {
    const Workload::Request& request = job->request;
    return std::hash<std::string>{}(job->quota) + request.memory_bytes * 3 +
           (std::uint64_t{request.min} << 32) + request.max;
  };
  const auto same_need = [](const Workload::Job* left, const Workload::Job* right) {
    return left->request == right->request && left->quota == right->quota;
  };
  std::unordered_set<const Workload::Job*, decltype(hash_need), decltype(same_need)> probed(0, hash_need,
                                                                                            same_need);

  for (JobPosition position = 0; position < workload_.jobs.size(); ++position) {
    const Workload::Job& job = workload_.jobs[position];
    with_place(workload_, job.place, [&] {
      check_workload_job(job);
      for (const JobPosition other : graph_.prerequisites(position).subspan(job.after.size())) {
        check_after_each(job.name, job.tasks, workload_.jobs[other].name, workload_.jobs[other].tasks);
      }
      if (!probed.insert(&job).second) return;
      check_fits_at_largest(job, probe);
      probe.submit({.name = job.name, .quota = job.quota}, {.request = to_request(job.request)}, {});
    });
  }
}

// The probe is given every node that the pools can have only if that is needed, since they may be many.
void Plan::check_fits_at_largest(const Workload::Job& job, Scheduler& probe) const {
  const Request request = to_request(job.request);
  bool at_largest = true;
  for (std::uint32_t pool = 0; pool < pools_.size(); ++pool)
    at_largest = at_largest && scheduler_.status(PoolId{pool}).nodes == most_nodes_of(pools_[pool]);
  if (at_largest) return scheduler_.check_fits_now(job.name, request);
  if (request.span || job.request.unit == Workload::Request::Unit::nodes) {
    for (std::uint32_t pool = 0; pool < pools_.size(); ++pool)
      probe.add_nodes(PoolId{pool}, most_nodes_of(pools_[pool]) - probe.status(PoolId{pool}).nodes);
  }
  probe.check_fits_now(job.name, request);
}

std::vector<JobId> Plan::ids_of(std::span<const JobPosition> jobs) const {
  std::vector<JobId> ids;
  for (const JobPosition job : jobs) {
    if (ids_[job]) ids.push_back(*ids_[job]);
  }
  std::ranges::sort(ids);
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
  return ids;
}

}  // namespace drover::detail
