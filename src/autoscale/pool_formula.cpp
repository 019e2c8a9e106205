#include "autoscale/pool_formula.hpp"

#include <algorithm>

#include "workload/pool_rules.hpp"

namespace drover::detail {
namespace {

/// How many of the ticks `first`, `first + period` and so on come before `end`.
std::int64_t ticks_before(Instant first, Duration period, Instant end) {
  return end <= first ? 0 : (end - first - Duration(1)) / period + 1;
}

Instant first_tick_from(Instant first, Duration period, Instant time) {
  return first + ticks_before(first, period, time) * period;
}

TaskCount count_ready_for(PoolId pool, const Demand& demand) {
  TaskCount tasks = 0;
  for (const WaitingTasks& waiting : demand.waiting) {
    const auto footprint = std::ranges::find(waiting.footprints, pool, &Footprint::pool);
    if (footprint != waiting.footprints.end()) tasks += waiting.ready * footprint->nodes;
  }
  return tasks;
}

}  // namespace

void widen(FormulaOutlook& outlook, const FormulaOutlook& more) {
  outlook.look_back = std::max(outlook.look_back, more.look_back);
  outlook.calendar_cycle = std::max(outlook.calendar_cycle, more.calendar_cycle);
  outlook.last_deadline = std::max(outlook.last_deadline, more.last_deadline);
  outlook.random = outlook.random || more.random;
}

PoolFormula::PoolFormula(PoolId id, const Workload::Pool& pool, const Scheduler& scheduler,
                         const SizerOptions& options)
    : id_(id),
      pool_(&pool),
      scheduler_(&scheduler),
      options_(&options),
      formula_(pool.autoscale->formula),
      interval_(evaluation_interval(*pool.autoscale)),
      inputs_{.target_dedicated_nodes = pool.nodes,
              .target_low_priority_nodes = pool.spot_nodes,
              .seed = options.seed + static_cast<std::uint64_t>(id)},
      values_(formula_.metrics().size()) {}

Instant PoolFormula::deadline() const {
  if (next_evaluation_ == Instant::min()) return next_evaluation_;
  if (changed_since_ == Instant::max()) return resting_ ? Instant::max() : next_evaluation_;
  const Instant evaluation =
      resting_ ? first_tick_from(next_evaluation_, interval_, changed_since_) : next_evaluation_;
  if (values_.empty()) return evaluation;
  return std::min(evaluation, first_tick_from(next_sample_, sample_period, changed_since_));
}

std::optional<FormulaDecision> PoolFormula::look(const Demand& demand, Roster& roster, Instant now) {
  if (next_evaluation_ == Instant::min()) {
    next_evaluation_ = steady_since_ = now;
    next_sample_ = now + sample_period;
  }
  const Instant changed_at = std::min(std::exchange(changed_since_, Instant::max()), now);
  if (resting_) next_evaluation_ = first_tick_from(next_evaluation_, interval_, changed_at);
  take_samples_before(changed_at);

  waiting_ = count_ready_for(id_, demand);
  const Census& census = roster.censuses()[static_cast<std::size_t>(id_)];
  bool changed = std::exchange(census_, census) != census;
  const std::span<const Metric> metrics = formula_.metrics();
  for (std::size_t index = 0; index < metrics.size(); ++index) {
    const double value = measure(metrics[index], demand, roster);
    changed = std::exchange(values_[index], value) != value || changed;
  }
  if (changed) wake(now);
  take_samples_before(now + Duration(1));

  if (now < next_evaluation_) return std::nullopt;
  next_evaluation_ = first_tick_from(next_evaluation_, interval_, now + Duration(1));
  return evaluate(census, now);
}

double PoolFormula::measure(Metric metric, const Demand& demand, Roster& roster) const {
  const Census& census = roster.censuses()[static_cast<std::size_t>(id_)];
  const RunningTasks& running = demand.running[static_cast<std::size_t>(id_)];
  const double usable = census.sum(&NodeCounts::working) + census.sum(&NodeCounts::draining);
  switch (metric) {
    case Metric::active_tasks:
      return static_cast<double>(waiting_);
    case Metric::running_tasks:
      return count_running(running, roster);
    case Metric::pending_tasks:
      return static_cast<double>(waiting_) + count_running(running, roster);
    case Metric::succeeded_tasks:
      return static_cast<double>(scheduler_->progress().succeeded);
    case Metric::failed_tasks:
      return static_cast<double>(scheduler_->progress().failed);
    case Metric::cpu_percent: {
      const std::optional<double> busy = options_->busy_cores ? options_->busy_cores(id_) : std::nullopt;
      return usable == 0
                 ? 0
                 : std::min(1.0, busy.value_or(static_cast<double>(running.slots)) / (usable * pool_->cores));
    }
    case Metric::preempted_node_count:
      return census.sum(&NodeCounts::preempted);
    case Metric::usable_node_count:
    case Metric::sample_node_count:
      return usable;
    case Metric::current_dedicated_nodes:
      return census.dedicated.held();
    case Metric::current_low_priority_nodes:
      return census.spot.held();
    case Metric::task_slots_per_node:
      return pool_->slots_per_node();
    default:
      return 0;
  }
}

// A task on several nodes counts once for each while it waits. If it then counted once, a formula that sizes
// by pending tasks would take its nodes away.
double PoolFormula::count_running(const RunningTasks& running, Roster& roster) const {
  const Census& census = roster.censuses()[static_cast<std::size_t>(id_)];
  std::uint32_t busy = census.sum(&NodeCounts::working);
  if (running.slots == running.tasks || running.tasks >= busy) return static_cast<double>(running.tasks);
  for (const Market market : markets) busy -= roster.count_idle(id_, market);
  return static_cast<double>(std::max<TaskCount>(running.tasks, busy));
}

void PoolFormula::take_samples_before(Instant end) {
  const std::int64_t count = ticks_before(next_sample_, sample_period, end);
  if (count == 0) return;
  const UtcTime first = options_->zero + next_sample_.time_since_epoch();
  const std::span<const Metric> metrics = formula_.metrics();
  for (std::size_t index = 0; index < metrics.size(); ++index)
    inputs_.history(metrics[index]).add(first, values_[index], static_cast<std::uint64_t>(count));
  next_sample_ += count * sample_period;
}

FormulaDecision PoolFormula::evaluate(const Census& census, Instant now) {
  inputs_.now = options_->zero + now.time_since_epoch();
  inputs_.current_dedicated_nodes = census.dedicated.held();
  inputs_.current_low_priority_nodes = census.spot.held();
  inputs_.task_slots_per_node = pool_->slots_per_node();
  FormulaDecision decision = formula_.decide(inputs_);

  const auto apply = [&](std::uint32_t& target, std::uint32_t& kept) {
    target = std::min(target, most_nodes_in_a_scaled_pool);
    if (std::exchange(kept, target) != target) wake(now);
  };
  apply(decision.target_dedicated_nodes, inputs_.target_dedicated_nodes);
  apply(decision.target_low_priority_nodes, inputs_.target_low_priority_nodes);

  widen(steady_outlook_, decision.outlook);
  const Duration steady_for = now - steady_since_ - sample_period;
  resting_ = steady_for - steady_outlook_.calendar_cycle >= steady_outlook_.look_back &&
             steady_outlook_.last_deadline < inputs_.now && !steady_outlook_.random;
  return decision;
}

void PoolFormula::wake(Instant now) {
  steady_since_ = now;
  steady_outlook_ = {};
  resting_ = false;
}

}  // namespace drover::detail
