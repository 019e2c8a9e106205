#include "autoscale/sizer.hpp"

#include "autoscale/built_in_scaler.hpp"
#include "autoscale/circle_watch.hpp"
#include "autoscale/pool_formula.hpp"
#include "workload/pool_rules.hpp"

namespace drover::detail {

bool has_runnable_tasks_for(PoolId pool, const Demand& demand) {
  return std::ranges::any_of(demand.waiting, [pool](const WaitingTasks& waiting) {
    return waiting.runnable != 0 && std::ranges::count(waiting.footprints, pool, &Footprint::pool) != 0;
  });
}

class Sizer::Core {
 public:
  Core(Scheduler& scheduler, std::span<const Workload::Pool> pools, const Workload::CoreLimits& limits,
       SizerObserver& observer, SizerOptions options)
      : scheduler_(scheduler),
        specs_(pools),
        limits_(limits),
        observer_(observer),
        options_(std::move(options)),
        roster_(scheduler, pools, limits),
        built_in_(pools, limits, roster_),
        watch_(pools, options_.zero),
        pools_(pools.size()) {
    for (std::uint32_t pool = 0; pool < pools.size(); ++pool) {
      pools_[pool].targets = {pools[pool].nodes, pools[pool].spot_nodes};
      if (has_formula(pools[pool]))
        pools_[pool].formula = std::make_unique<PoolFormula>(PoolId{pool}, pools[pool], scheduler, options_);
      if (pools[pool].autoscale) next_look_ = Instant::min();
    }
    report({});
  }

 private:
  friend class Sizer;

  struct Pool {
    /// By Market.
    std::array<std::uint32_t, 2> targets{};
    bool tasks_wait = false;
    bool has_backlog = false;
    Census reported{};
    std::unique_ptr<PoolFormula> formula{};
    /// From `evaluate_first`, until a look tells of it.
    std::optional<FormulaDecision> first_decision{};

    // For the built-in scaler, which is asked only after a change, and then no more than once an interval.
    std::uint32_t out_of_reach = 0;
    Instant earliest_evaluation = Instant::min();
    Instant reason_to_evaluate = Instant::min();

    [[nodiscard]] Instant evaluation_due() const { return std::max(earliest_evaluation, reason_to_evaluate); }
  };

  void evaluate_first(Instant now) {
    for (std::uint32_t index = 0; index < pools_.size(); ++index) {
      Pool& pool = pools_[index];
      if (!pool.formula) continue;
      pool.first_decision = pool.formula->look(scheduler_.demand(), roster_, now);
      if (pool.first_decision) take_targets(PoolId{index}, *pool.first_decision, now);
    }
  }

  bool update(Instant now) {
    in_a_circle_ = in_a_circle_ && now == last_look_;
    roster_.expire(now);
    const bool looks = now >= next_look_;
    if (looks) {
      look(now);
    } else if (roster_.changed()) {
      grow_pools();
    }
    // Whatever a look did not see is for the next one.
    if (!alert_ && (!looks || roster_.changed())) note_change(now);
    if (looks || roster_.changed()) report(now);
    next_deadline_ = std::min(next_look_, roster_.next_expiry());
    return roster_.settle();
  }

  void note_change(Instant now) {
    for (Pool& pool : pools_) {
      if (pool.formula) pool.formula->note_change(now);
      pool.reason_to_evaluate = std::min(pool.reason_to_evaluate, now);
    }
    alert_ = true;
    plan_next_look();
  }

  void plan_next_look() {
    next_look_ = Instant::max();
    for (std::size_t pool = 0; pool < pools_.size(); ++pool) {
      if (!specs_[pool].autoscale) continue;
      const Pool& scaled = pools_[pool];
      next_look_ =
          std::min(next_look_, scaled.formula ? scaled.formula->deadline() : scaled.evaluation_due());
    }
  }

  void look(Instant now) {
    const Demand demand = scheduler_.demand();
    // This look may be all that happens at its instant. If it counted as a change, two pools would keep each
    // other awake for ever.
    const std::uint64_t print = fingerprint(demand, roster_.censuses());
    const bool changed = std::exchange(attempts_ended_, false) || print != last_print_;
    last_print_ = print;
    last_look_ = now;

    bool assessed = false;
    bool evaluated = false;
    bool evicted = false;
    for (std::uint32_t index = 0; index < pools_.size(); ++index) {
      Pool& pool = pools_[index];
      if (!has_built_in_scaler(specs_[index])) continue;
      if (changed) pool.reason_to_evaluate = std::min(pool.reason_to_evaluate, now);
      if (now < pool.evaluation_due()) continue;
      if (!std::exchange(assessed, true)) built_in_.assess(demand);
      obey_built_in_scaler(PoolId{index}, demand, now);
    }
    for (std::uint32_t index = 0; index < pools_.size(); ++index) {
      Pool& pool = pools_[index];
      if (!pool.formula) continue;
      std::optional<FormulaDecision> decision = pool.formula->look(demand, roster_, now);
      if (pool.first_decision) decision = std::exchange(pool.first_decision, std::nullopt);
      pool.tasks_wait = pool.formula->waiting() != 0;
      if (const bool backlog = has_runnable_tasks_for(PoolId{index}, demand);
          std::exchange(pool.has_backlog, backlog) != backlog) {
        observer_.backlog_changed(PoolId{index}, backlog, now);
      }
      if (!decision) continue;
      evaluated = true;
      evicted = obey_formula(PoolId{index}, *decision, now) || evicted;
    }
    grow_pools();
    if (evaluated) in_a_circle_ = watch_.in_a_circle(demand, roster_.censuses(), evicted, now);
    alert_ = false;
    plan_next_look();
  }

  void obey_built_in_scaler(PoolId id, const Demand& demand, Instant now) {
    const auto index = static_cast<std::size_t>(id);
    Pool& pool = pools_[index];
    const BuiltInScaler::Decision decision = built_in_.decide(id, demand, now);
    pool.targets = decision.targets;
    pool.out_of_reach = decision.out_of_reach;
    pool.tasks_wait = decision.tasks_wait;
    pool.reason_to_evaluate = decision.review;
    // Work that comes when there is none is answered at once.
    const bool has_work = !demand.waiting.empty() || !is_idle(demand);
    pool.earliest_evaluation = now + (has_work ? evaluation_interval(*specs_[index].autoscale) : Duration{});
    shrink(id, Deallocation::task_completion, now);
  }

  /// Returns whether tasks were stopped.
  bool obey_formula(PoolId id, const FormulaDecision& decision, Instant now) {
    const auto index = static_cast<std::size_t>(id);
    observer_.formula_evaluated(id, decision, pools_[index].formula->waiting(), now);
    watch_.note_decision(specs_[index], decision);
    const std::uint32_t evicted = take_targets(id, decision, now);
    if (evicted != 0) observer_.nodes_evicted(id, evicted, decision.deallocation, now);
    return evicted != 0;
  }

  std::uint32_t take_targets(PoolId id, const FormulaDecision& decision, Instant now) {
    pools_[static_cast<std::size_t>(id)].targets = {decision.target_dedicated_nodes,
                                                    decision.target_low_priority_nodes};
    return shrink(id, decision.deallocation, now);
  }

  std::uint32_t shrink(PoolId id, Deallocation option, Instant now) {
    std::uint32_t evicted = 0;
    for (const Market market : markets) {
      const std::uint32_t target =
          pools_[static_cast<std::size_t>(id)].targets[static_cast<std::size_t>(market)];
      if (roster_.staying(id, market) > target) evicted += roster_.shrink(id, market, target, option, now);
    }
    return evicted;
  }

  // Cores that come free go to the earliest pool that is short of its target.
  void grow_pools() {
    for (std::uint32_t index = 0; index < pools_.size(); ++index) {
      const Pool& pool = pools_[index];
      const Workload::Pool& spec = specs_[index];
      Census& census = roster_.censuses()[index];
      for (const Market market : markets) {
        const std::uint32_t target = pool.targets[static_cast<std::size_t>(market)];
        NodeCounts& counts = census[market];
        counts.wanted = target;
        counts.limit = CoreLimit::none;
        if (pool.out_of_reach != 0 && market == market_to_grow(*spec.autoscale))
          counts.wanted = std::max(target, less(pool.out_of_reach, census.held() - counts.held()));
        if (roster_.staying(PoolId{index}, market) >= counts.wanted) continue;

        const RoomForNodes room = room_for_nodes(specs_, roster_.censuses(), limits_, index, market);
        const std::uint32_t below_max =
            has_built_in_scaler(spec) ? less(spec.autoscale->max, census.held()) : target;
        if (less(counts.wanted, counts.held()) > room.nodes) counts.limit = room.limit;
        roster_.grow(PoolId{index}, market, target, at_most(below_max, room.nodes));
      }
    }
  }

  // Pools that shrink are told first, so that no sum over the pools passes through a false peak.
  void report(Instant now) {
    for (const bool shrunk : {true, false}) {
      for (std::uint32_t index = 0; index < pools_.size(); ++index) {
        Pool& pool = pools_[index];
        Census& census = roster_.censuses()[index];
        if (shrunk) {
          census.tasks_wait =
              census.sum(&NodeCounts::pending) != 0 &&
              (specs_[index].autoscale ? pool.tasks_wait : scheduler_.status(PoolId{index}).free_slots == 0);
        }
        if (shrunk != (census.held() < pool.reported.held()) || census == pool.reported) continue;
        pool.reported = census;
        observer_.pool_changed(PoolId{index}, census, now);
      }
    }
  }

  Scheduler& scheduler_;
  std::span<const Workload::Pool> specs_;
  const Workload::CoreLimits& limits_;
  SizerObserver& observer_;
  SizerOptions options_;
  Roster roster_;
  BuiltInScaler built_in_;
  CircleWatch watch_;
  std::vector<Pool> pools_;

  Instant next_look_ = Instant::max();
  Instant last_look_{};
  Instant next_deadline_{};
  /// Whether every pool knows that something has happened since the last look.
  bool alert_ = false;
  bool attempts_ended_ = false;
  bool in_a_circle_ = false;
  std::uint64_t last_print_ = 0;
};

Sizer::Sizer(Scheduler& scheduler, std::span<const Workload::Pool> pools, const Workload::CoreLimits& limits,
             SizerObserver& observer, SizerOptions options)
    : core_(std::make_unique<Core>(scheduler, pools, limits, observer, std::move(options))) {}

Sizer::~Sizer() = default;

void Sizer::evaluate_first(Instant now) { core_->evaluate_first(now); }

std::optional<NodeId> Sizer::joined(Ticket ticket, const std::function<NodeId()>& add) {
  return core_->roster_.joined(ticket, add);
}

void Sizer::node_failed(NodeId node, Workload::NodeFault::Kind kind, Instant now) {
  if (const std::optional<PoolId> pool = core_->roster_.fail(node, kind))
    core_->observer_.node_broke(*pool, now);
}

void Sizer::retire(NodeId node) { core_->roster_.retire(node); }

void Sizer::set_aside(NodeId node, bool aside) { core_->roster_.set_aside(node, aside); }

void Sizer::attempt_ended(NodeId node, Outcome outcome, Instant now) {
  core_->attempts_ended_ = true;
  if (outcome != Outcome::preempted) core_->watch_.note_progress();
  core_->roster_.attempt_ended(node, now);
}

bool Sizer::update(Instant now) {
  Core& core = *core_;
  if (core.alert_ && now < core.next_deadline_ && !core.roster_.changed() && !core.in_a_circle_) return false;
  return core.update(now);
}

std::optional<NodeOrder> Sizer::next_order() { return core_->roster_.next_order(); }

Instant Sizer::next_deadline() const { return core_->next_deadline_; }

bool Sizer::in_a_circle() const { return core_->in_a_circle_; }

bool Sizer::exhausted() const {
  const auto has_requests = [](const Census& census) { return census.sum(&NodeCounts::pending) != 0; };
  return in_a_circle() ||
         (next_deadline() == Instant::max() && std::ranges::none_of(core_->roster_.censuses(), has_requests));
}

const Census& Sizer::census(PoolId pool) const {
  return core_->roster_.censuses()[static_cast<std::size_t>(pool)];
}

std::vector<NodeId> Sizer::usable_nodes(PoolId pool, Market market) const {
  return core_->roster_.usable_nodes(pool, market);
}

}  // namespace drover::detail
