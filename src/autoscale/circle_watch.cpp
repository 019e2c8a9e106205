#include "autoscale/circle_watch.hpp"

#include "autoscale/pool_formula.hpp"
#include "workload/pool_rules.hpp"

namespace drover::detail {
namespace {

// Run times and `rand()` are drawn afresh, so one fruitless round proves nothing.
constexpr std::uint32_t fruitless_evictions = 100;
constexpr double fruitless_draws = 10'000;

using Seconds = std::chrono::duration<double>;

}  // namespace

std::uint64_t fingerprint(const Demand& demand, std::span<const Census> censuses) {
  std::uint64_t print = 0;
  const auto add = [&](std::uint64_t count) {
    print = (print + count + 1) * 0x9e3779b97f4a7c15;
    print ^= print >> 29;
  };
  for (const RunningTasks& running : demand.running) add(running.tasks ^ (running.slots << 32));
  for (const WaitingTasks& waiting : demand.waiting) {
    add(waiting.ready);
    add(waiting.runnable);
  }
  for (const Census& census : censuses) {
    for (const Market market : markets) {
      const NodeCounts& counts = census[market];
      add(counts.pending | std::uint64_t{counts.working} << 32);
      add(counts.draining | std::uint64_t{counts.unusable} << 32);
      add(counts.wanted);
    }
  }
  return print;
}

CircleWatch::CircleWatch(std::span<const Workload::Pool> pools, UtcTime zero)
    : pools_(pools), zero_(zero), last_empty_(markets.size() * pools.size()) {}

void CircleWatch::note_decision(const Workload::Pool& pool, const FormulaDecision& decision) {
  widen(outlook_, decision.outlook);
  if (decision.deallocation == Deallocation::retained_data)
    retention_ = std::max(retention_, pool.autoscale->retention);
}

bool CircleWatch::in_a_circle(const Demand& demand, std::span<const Census> censuses, bool evicted,
                              Instant now) {
  if (std::exchange(progressed_, false)) {
    if (!seen_.empty()) seen_ = {};
    last_news_ = now;
    outlook_ = {};
    retention_ = {};
    evictions_ = 0;
    last_eviction_ = Instant::min();
    return false;
  }
  if (seen_.insert(fingerprint(demand, censuses)).second) last_news_ = now;
  if (outlook_.last_deadline >= zero_ + now.time_since_epoch()) last_news_ = now;
  if (evicted) {
    ++evictions_;
    last_eviction_ = now;
  }

  Seconds slowest{};
  bool pending = false;
  for (std::size_t pool = 0; pool < pools_.size(); ++pool) {
    for (const Market market : markets) {
      const NodeCounts& counts = censuses[pool][market];
      if (demand.running[pool].tasks == 0 || counts.working + counts.draining == 0)
        last_empty_[markets.size() * pool + static_cast<std::size_t>(market)] = now;
      pending = pending || counts.pending != 0;
    }
    if (const std::optional<Workload::Autoscale>& autoscale = pools_[pool].autoscale) {
      slowest = std::max<Seconds>(
          slowest, Seconds(evaluation_interval(*autoscale)) * (outlook_.random ? fruitless_draws : 2) +
                       pools_[pool].boot + idle_time(pools_[pool], *autoscale));
    }
  }

  const Seconds patience = 2 * (slowest + outlook_.look_back + outlook_.calendar_cycle + retention_);
  const auto is_recent = [&](Instant time) { return time != Instant::min() && now - time <= patience; };
  // Nodes that have run tasks all this time may be running one that will end.
  if (is_recent(last_news_) || !std::ranges::all_of(last_empty_, is_recent)) return false;
  if (is_recent(last_eviction_)) return evicted && evictions_ >= fruitless_evictions;
  return !pending && is_idle(demand);
}

}  // namespace drover::detail
