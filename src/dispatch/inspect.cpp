#include "dispatch/inspect.hpp"

#include "scheduler/explain.hpp"

namespace drover::detail {
namespace {

std::vector<std::string> unfinished_names(const std::vector<JobRef>& jobs) {
  std::vector<std::string> names;
  for (const JobRef& job : jobs) {
    if (!job->finished()) names.push_back(job->name());
  }
  return names;
}

Counters counters_of(const Totals& totals) {
  return {.tasks = totals.tasks, .steals = totals.steals, .waits = totals.waits.percentiles()};
}

}  // namespace

WaitReason explain(Engine& engine, JobCore& job) {
  std::vector<std::unique_lock<SpinLock>> registries;
  registries.reserve(engine.shards.size());
  for (Shard& shard : engine.shards) registries.emplace_back(shard.registry_lock());
  const std::scoped_lock lock(job.lock);
  if (job.ending) return {};
  if (job.source) job.source->collect();

  WaitFacts facts{.quota = job.lane().quota, .running = job.runners};
  if (job.extras) facts.backing_off = job.extras->backing_off;
  if (const JobEdges* const edges = job.edges()) {
    facts.after = unfinished_names(edges->after);
    facts.after_each = unfinished_names(edges->after_each);
  }
  WaitReason reason = engine.broker.inspect([&](const Broker::View& view) {
    facts.total_slots = view.slots;
    facts.free_slots = view.slots - std::min(view.slots, view.holders.size());
    for (const Holder* holder : view.holders) {
      if (const JobCore* const held = holder->current_job.load(std::memory_order_acquire)) {
        facts.holdings.push_back({.job = held->name(), .quota = holder->lane->quota, .held = {.slots = 1}});
      } else {
        facts.idle_grants.push_back(holder->lane->quota);
      }
    }
    return explain_wait(view.tree, job.ledger, facts);
  });

  // The ledger does not know how far batches have come, nor what a graph holds back.
  if (reason.tasks == 0) return reason;
  reason.tasks = job.progress().waiting;
  if (reason.tasks == 0) return {};
  if (reason.cause == WaitCause::backoff && job.kind == JobCore::Kind::graph && facts.backing_off == 0) {
    reason.cause = WaitCause::graph;
  }
  return reason;
}

Snapshot take_snapshot(Engine& engine) {
  Snapshot snapshot;
  std::vector<Totals> by_quota;
  for (Shard& shard : engine.shards) {
    shard.count(by_quota, [&](JobCore& job) {
      if (job.finished()) return;
      Totals own;
      own.add(job);
      const Lane& lane = job.lane();
      snapshot.jobs.push_back(
          {counters_of(own), job.name(), std::string(lane.quota_name), lane.priority, job.state()});
    });
  }

  std::vector<QuotaId> parents;
  engine.broker.inspect([&](const Broker::View& view) {
    snapshot.slots = view.slots;
    snapshot.scheduler_entries = view.entries;
    const Instant now = clock_now();
    for (std::uint32_t index = 1; index < view.tree.quota_count(); ++index) {
      const QuotaId quota{index};
      parents.push_back(view.tree.parent(quota));
      snapshot.quotas.push_back({{},
                                 view.tree.name(quota),
                                 std::min(view.tree.limit(quota).slots, view.tree.limit(quota).tasks),
                                 view.tree.slot_time(quota, now)});
    }
  });

  // A quota comes after its parent, and the root, which has no entry of its own, is first.
  by_quota.resize(snapshot.quotas.size() + 1);
  for (std::size_t index = snapshot.quotas.size(); index != 0; --index) {
    static_cast<Counters&>(snapshot.quotas[index - 1]) = counters_of(by_quota[index]);
    by_quota[static_cast<std::size_t>(parents[index - 1])].add(by_quota[index]);
  }
  static_cast<Counters&>(snapshot) = counters_of(by_quota[0]);
  return snapshot;
}

}  // namespace drover::detail
