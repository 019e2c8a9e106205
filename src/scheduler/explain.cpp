#include "scheduler/explain.hpp"

#include <map>

namespace drover::detail {
namespace {

std::vector<WaitReason::Holder> holders_under(const ShareTree& tree, QuotaId quota, std::size_t dimension,
                                              const std::vector<Holding>& holdings) {
  std::map<std::string_view, std::uint64_t> by_job;
  for (const Holding& holding : holdings) {
    if (holding.held[dimension] != 0 && tree.contains(quota, holding.quota)) {
      by_job[holding.job] += holding.held[dimension];
    }
  }
  std::vector<WaitReason::Holder> holders;
  holders.reserve(by_job.size());
  for (const auto& [job, held] : by_job) holders.push_back({.job = std::string(job), .held = held});
  std::ranges::stable_sort(holders, std::greater{}, &WaitReason::Holder::held);
  return holders;
}

WaitReason explain_quota(const ShareTree& tree, QuotaId quota, TaskCount tasks, const WaitFacts& facts) {
  if (tree.room_for_tasks(quota) == 0) {
    return {.cause = WaitCause::quota,
            .tasks = tasks,
            .quota = tree.name(quota),
            .resource = "tasks",
            .held = tree.running_tasks(quota),
            .limit = tree.limit(quota).tasks,
            .needed = 1};
  }
  const std::size_t dimension = tree.room(quota).shortfall(facts.need).value_or(Amount::slots_dimension);
  return {.cause = WaitCause::quota,
          .tasks = tasks,
          .quota = tree.name(quota),
          .resource = tree.resource_names().name(dimension),
          .held = tree.held(quota)[dimension],
          .limit = tree.most(quota)[dimension],
          .needed = facts.need[dimension],
          .holders = holders_under(tree, quota, dimension, facts.holdings)};
}

}  // namespace

WaitReason explain_wait(const ShareTree& tree, const TaskLedger& ledger, const WaitFacts& facts) {
  if (ledger.stopped()) return {};
  const TaskCount runnable = ledger.ready() + ledger.taken() - std::min(facts.running, ledger.taken());
  const TaskCount tasks = runnable + ledger.held();

  if (ledger.unmet_prerequisites() != 0)
    return {.cause = WaitCause::after, .tasks = tasks, .jobs = facts.after};
  if (tasks == 0) return {.cause = ledger.closed() || facts.running != 0 ? WaitCause::none : WaitCause::open};
  if (ledger.paused()) return {.cause = WaitCause::paused, .tasks = tasks};
  if (runnable == 0) {
    if (facts.after_each.empty() || facts.backing_off == tasks) {
      return {.cause = WaitCause::backoff, .tasks = tasks};
    }
    return {.cause = WaitCause::after_each, .tasks = tasks, .jobs = facts.after_each};
  }

  const bool at_its_parallelism = ledger.room_beside(facts.running) == 0;
  if (const std::optional<QuotaId> full = tree.without_room_for(facts.quota, facts.need)) {
    WaitReason reason = explain_quota(tree, *full, tasks, facts);
    // An idle slot is between two jobs, or on its way back. It counts only if nothing else explains the wait.
    const auto idle = static_cast<std::uint64_t>(
        std::ranges::count_if(facts.idle_grants, [&](QuotaId quota) { return tree.contains(*full, quota); }));
    const bool full_without_them = idle == 0 || reason.held - idle >= reason.limit;
    if (full_without_them) reason.held -= idle;
    if (full_without_them || !at_its_parallelism) return reason;
  }
  if (at_its_parallelism) {
    return {.cause = WaitCause::parallelism,
            .tasks = tasks,
            .held = facts.running,
            .limit = ledger.parallelism()};
  }
  if (facts.free_slots != 0) return {.cause = WaitCause::ready, .tasks = tasks};
  return {.cause = WaitCause::slots_busy,
          .tasks = tasks,
          .resource = "slots",
          .held = facts.total_slots,
          .limit = facts.total_slots,
          .needed = facts.need.slots,
          .holders = holders_under(tree, root_quota, Amount::slots_dimension, facts.holdings)};
}

}  // namespace drover::detail
