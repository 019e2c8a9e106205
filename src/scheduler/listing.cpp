// The calls that look at a Scheduler and change nothing: statuses, allocations and pages.
#include "scheduler/core.hpp"

namespace drover::detail {
namespace {

template <class State>
class StateFilter {
 public:
  explicit StateFilter(const std::vector<State>& states) : bits_(states.empty() ? ~0U : 0U) {
    for (const State state : states) bits_ |= 1U << static_cast<unsigned>(state);
  }

  /// 1 if it takes the state, or 0.
  [[nodiscard]] unsigned count(State state) const { return bits_ >> static_cast<unsigned>(state) & 1U; }

 private:
  unsigned bits_;
};

JobStatus status_of(const SchedulerCore& core, const ScheduledJob& job) {
  return {.id = job.id,
          .name = job.name,
          .quota = core.tree.name(job.quota),
          .priority = job.priority,
          .state = job.state(),
          .progress = job.progress(),
          .submitted = job.submitted};
}

constexpr std::size_t read_ahead = 16;

void prefetch(const ScheduledJob* job) {
  if (job == nullptr) return;
  // The counts at the end of the ledger, and what lies after them up to the name.
  __builtin_prefetch(reinterpret_cast<const char*>(&job->running) - 64);
  __builtin_prefetch(&job->running);
  __builtin_prefetch(&job->name);
}

// One pass that keeps the best so far. Most jobs cost one comparison with the worst of those.
template <class KeyOf>
Page<JobStatus> page_by(const SchedulerCore& core, const JobQuery& query, KeyOf key_of) {
  struct Row {
    std::invoke_result_t<KeyOf, const ScheduledJob&> key;
    const ScheduledJob* job;
  };
  const auto before = [descending = query.descending](const Row& a, const Row& b) {
    const auto order = a.key <=> b.key;
    return std::is_neq(order) ? std::is_lt(order) != descending : a.job->id < b.job->id;
  };
  const std::optional<QuotaId> quota = core.tree.find(query.quota);
  if (!quota) throw InvalidRequest("there is no quota '" + query.quota + "'");
  std::vector<unsigned> in_quota(core.tree.quota_count());
  for (std::uint32_t id = 0; id < in_quota.size(); ++id)
    in_quota[id] = core.tree.contains(*quota, QuotaId{id}) ? 1 : 0;
  const StateFilter states(query.states);
  const std::uint64_t all = core.jobs.entries().size();
  const std::size_t wanted =
      std::min<std::uint64_t>(query.offset, all) + std::min<std::uint64_t>(query.limit, all);

  Page<JobStatus> page;
  std::vector<Row> best;
  std::optional<Row> cut;
  // From the newest if those come first, or each job would displace another.
  const bool newest_first = query.order == JobOrder::submitted && query.descending;
  for (std::size_t n = 0; n < all; ++n) {
    const JobTable::Entry& entry = core.jobs.entries()[newest_first ? all - 1 - n : n];
    if (n + read_ahead < all)
      prefetch(core.jobs.entries()[newest_first ? all - 1 - n - read_ahead : n + read_ahead].job.get());
    if (!entry.job) continue;
    const ScheduledJob& job = *entry.job;
    if (!query.name_prefix.empty() && !job.name.starts_with(query.name_prefix)) continue;
    // Without a branch, since which jobs match can't be predicted.
    const unsigned match = states.count(job.state()) & in_quota[static_cast<std::size_t>(job.quota)];
    page.matches += match;
    const Row row{key_of(job), &job};
    if ((cut && !before(row, *cut)) || match == 0) continue;
    best.push_back(row);
    if (best.size() > 2 * wanted) {
      std::ranges::nth_element(best, best.begin() + static_cast<std::ptrdiff_t>(wanted), before);
      cut = best[wanted];
      best.resize(wanted);
    }
  }
  std::ranges::sort(best, before);
  for (std::size_t place = query.offset; place < best.size() && page.rows.size() < query.limit; ++place) {
    page.rows.push_back(status_of(core, *best[place].job));
  }
  return page;
}

}  // namespace

std::vector<TaskRun> SchedulerCore::task_runs(const ScheduledJob& job) const {
  std::vector<TaskRun> known = job.unsuccessful;
  for (const IndexRange tasks : waiting_tasks(job))
    known.push_back({.tasks = tasks, .state = TaskState::waiting});
  for (const Attempt* attempt = attempts.first_of(job); attempt != nullptr; attempt = attempt->next) {
    for_each_run(attempt->first, attempt->live, [&](IndexRange tasks) {
      known.push_back({.tasks = tasks, .state = TaskState::running, .placement = attempt->id});
    });
    if (!attempt->followed()) continue;
    for (const TaskSpan& span : attempt->rare->following)
      known.push_back({.tasks = span.range, .state = TaskState::waiting});
  }
  std::ranges::sort(known, {}, [](const TaskRun& run) { return run.tasks.begin; });

  std::vector<TaskRun> runs;
  TaskIndex next = 0;
  const auto succeeded_up_to = [&](TaskIndex end) {
    if (next < end) runs.push_back({.tasks = {next, end}});
  };
  for (const TaskRun& run : known) {
    succeeded_up_to(run.tasks.begin);
    runs.push_back(run);
    next = run.tasks.end;
  }
  succeeded_up_to(job.progress().total);
  return runs;
}

}  // namespace drover::detail

namespace drover {

JobState Scheduler::state(JobId job) const { return core_->job(job).state(); }
Progress Scheduler::progress(JobId job) const { return core_->job(job).progress(); }
JobStatus Scheduler::status(JobId job) const { return detail::status_of(*core_, core_->job(job)); }

Progress Scheduler::progress() const {
  Progress sum = core_->forgotten;
  for (const detail::JobTable::Entry& entry : core_->jobs.entries()) {
    if (entry.job) detail::add_to(sum, entry.job->progress());
  }
  return sum;
}

NodeStatus Scheduler::status(NodeId id) const {
  const std::uint32_t number = core_->node(id);
  const detail::Node& node = core_->cluster.node(number);
  const std::uint64_t slots = core_->cluster.size(number).slots;
  return {.name = core_->cluster.node_name(number),
          .pool = PoolId{node.pool},
          .state = node.state,
          .slots = slots,
          .held_slots = slots - core_->placer.reservations().room_on(number).slots};
}

double Scheduler::load(NodeId id) const {
  const std::uint32_t node = core_->node(id);
  const detail::Amount& size = core_->cluster.size(node);
  const detail::Amount held = size.less(core_->placer.reservations().room_on(node));
  double most = 0;
  for (std::size_t dimension = 0; held.slots != 0 && dimension < detail::Amount::dimensions; ++dimension) {
    if (held[dimension] != 0)
      most = std::max(most, static_cast<double>(held[dimension]) / static_cast<double>(size[dimension]));
  }
  return most;
}

PoolStatus Scheduler::status(PoolId id) const {
  const std::size_t number = core_->pool(id);
  const detail::Pool& pool = core_->cluster.pool(number);
  return {.nodes = pool.nodes_up,
          .slots = pool.slots_up,
          .free_slots = pool.free_slots + core_->placer.reservations().withheld_slots(number)};
}

std::vector<QuotaStatus> Scheduler::quotas() const {
  const detail::ShareTree& tree = core_->tree;
  std::vector<QuotaStatus> all;
  for (std::uint32_t number = 1; number < tree.quota_count(); ++number) {
    const detail::QuotaId quota{number};
    const detail::Amount held = tree.held(quota);
    QuotaStatus& status = all.emplace_back(QuotaStatus{.name = tree.name(quota),
                                                       .limit = tree.limit(quota),
                                                       .held_slots = held.slots,
                                                       .running_tasks = tree.running_tasks(quota),
                                                       .held_memory = held.memory,
                                                       .slot_time = tree.slot_time(quota, core_->now)});
    for (std::size_t resource = 0; resource < tree.resource_names().size(); ++resource) {
      if (held[resource] != 0)
        status.held_resources.emplace(tree.resource_names().name(resource), held[resource]);
    }
  }
  std::ranges::sort(all, {}, &QuotaStatus::name);
  return all;
}

std::vector<Reservation> Scheduler::reservations() const {
  std::vector<Reservation> all;
  const auto known = [](Instant start) {
    return start == detail::never ? std::nullopt : std::optional(start);
  };
  for (const detail::HeldRoom& held : core_->placer.reservations().all()) {
    Reservation& added = all.emplace_back(Reservation{.job = held.lane->jobs.front().id,
                                                      .pool = PoolId{held.fit->pool},
                                                      .expected_start = known(held.start)});
    for (const std::uint32_t node : held.nodes) added.nodes.push_back(NodeId{node});
  }
  detail::QuotaClaims& claims = core_->placer.quota_claims();
  for (std::uint32_t number = 1; claims.in_use() && number < core_->tree.quota_count(); ++number) {
    const detail::QuotaId quota{number};
    const detail::JobLane* const lane = claims.claimant(quota);
    if (lane == nullptr) continue;
    const JobId job = lane->jobs.front().id;
    auto same = std::ranges::find(all, job, &Reservation::job);
    if (same == all.end())
      same =
          all.insert(same, {.job = job, .expected_start = known(claims.expected_start(quota, core_->now))});
    same->quotas.push_back(core_->tree.name(quota));
  }
  return all;
}

std::vector<NodeAllocation> Scheduler::allocation(PlacementId placement) const {
  const detail::Attempt* const attempt = core_->attempts.find(placement);
  if (attempt == nullptr) return {};
  const detail::Cluster& cluster = core_->cluster;
  const detail::ResourceNames& names = core_->tree.resource_names();
  const detail::Shape& shape = *attempt->lane->shape;
  const detail::Fit& fit =
      *std::ranges::find(shape.fits, cluster.node(attempt->share.node).pool, &detail::Fit::pool);

  std::vector<NodeAllocation> parts;
  parts.reserve(attempt->nodes());
  std::uint64_t units = 0;
  attempt->for_each_share([&](const detail::Share& share) {
    NodeAllocation& part =
        parts.emplace_back(NodeAllocation{.node = NodeId{share.node}, .slots = share.slots});
    units += part.ranks = share.cores == 0 ? share.slots : share.cores / fit.cores_in_unit;
    if (share.cores != 0)
      part.cores = cluster.ids(share.node, detail::Amount::pinned_cores, attempt->owner());
    for (std::size_t resource = 0; resource < names.size(); ++resource) {
      if (shape.ask.each_node[resource] == 0) continue;
      std::vector<std::uint32_t> ids = cluster.ids(share.node, resource, attempt->owner());
      if (!ids.empty()) part.resources.emplace(names.name(resource), std::move(ids));
    }
  });

  // In proportion to each node's units, rounded so that the first nodes have the odd ones.
  const std::uint64_t ranks = shape.ask.ranks == 0 ? units : shape.ask.ranks;
  std::uint64_t units_so_far = 0;
  std::uint32_t next_rank = 0;
  for (NodeAllocation& part : parts) {
    units_so_far += part.ranks;
    part.first_rank = next_rank;
    next_rank = static_cast<std::uint32_t>((ranks * units_so_far + units - 1) / units);
    part.ranks = next_rank - part.first_rank;
  }
  return parts;
}

Page<JobStatus> Scheduler::list_jobs(const JobQuery& query) const {
  using Listed = const detail::ScheduledJob&;
  const auto by = [&](auto key_of) { return detail::page_by(*core_, query, key_of); };
  switch (query.order) {
    case JobOrder::submitted:
      break;
    case JobOrder::name:
      return by([](Listed job) { return std::string_view(job.name); });
    case JobOrder::priority:
      return by([](Listed job) { return job.priority; });
    case JobOrder::tasks:
      return by([](Listed job) { return job.progress().total; });
    case JobOrder::waiting:
      return by([](Listed job) { return job.progress().waiting; });
    case JobOrder::running:
      return by([](Listed job) { return job.running; });
    case JobOrder::failed:
      return by([](Listed job) { return job.progress().failed; });
  }
  return by([](Listed job) { return job.id; });
}

Page<TaskStatus> Scheduler::list_tasks(JobId job, const TaskQuery& query) const {
  std::vector<detail::TaskRun> runs = core_->task_runs(core_->job(job));
  const detail::StateFilter states(query.states);
  std::erase_if(runs, [&](const detail::TaskRun& run) { return states.count(run.state) == 0; });
  const bool backwards = query.descending && query.order == TaskOrder::index;
  if (backwards) std::ranges::reverse(runs);
  if (query.order == TaskOrder::state) {
    std::ranges::stable_sort(runs, [&](const detail::TaskRun& a, const detail::TaskRun& b) {
      return query.descending ? a.state > b.state : a.state < b.state;
    });
  }

  Page<TaskStatus> page;
  for (const detail::TaskRun& run : runs) {
    const TaskCount passed = query.offset - std::min<TaskCount>(query.offset, page.matches);
    for (TaskCount n = passed; n < run.tasks.size() && page.rows.size() < query.limit; ++n) {
      page.rows.push_back({.index = backwards ? run.tasks.end - 1 - n : run.tasks.begin + n,
                           .state = run.state,
                           .placement = run.placement});
    }
    page.matches += run.tasks.size();
  }
  return page;
}

}  // namespace drover
