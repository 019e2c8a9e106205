#include "report/pool_findings.hpp"

#include <fmt/format.h>

#include "text/wording.hpp"
#include "workload/pool_rules.hpp"

namespace drover::detail {
namespace {

// Some booting is the price of any pool that scales, and some waiting that of any shared core.
constexpr double least_share_lost_to_booting = 0.2;
constexpr double least_share_lost_to_a_formula = 0.2;
constexpr double least_share_lost_to_preemption = 0.1;
constexpr double least_share_lost_to_cpu = 0.1;

std::string readable_instant(Instant time) { return readable_seconds(to_seconds(time.time_since_epoch())); }

}  // namespace

/// Words the findings of one pool.
class PoolFindings::Wording {
 public:
  Wording(const PoolFindings& all, std::size_t pool, double makespan_s, bool stuck, std::vector<Finding>& out)
      : all_(all),
        spec_(all.specs_[pool]),
        pool_(all.pools_[pool]),
        name_(in_quotes(spec_.name)),
        makespan_s_(makespan_s),
        stuck_(stuck),
        out_(out) {}

  void add_all() const {
    for (const Market market : markets) add_core_limit(market);
    add_boot_bound();
    add_preempted_nodes();
    add_unusable_nodes();
    add_formula_bound();
    add_formula_error();
    add_tasks_evicted();
    add_cpu_bound();
  }

  void note_core_limits(std::vector<std::string>& notes) const {
    for (const Market market : markets) {
      if (const std::optional<Cap> cap = cap_on(market))
        notes.push_back(fmt::format("pool {} ('{}' in 'limits'); the tasks did not need more nodes",
                                    cap->facts, cap->key));
    }
  }

 private:
  /// Visits each trouble with how long it lasted within the run. That of a stuck run's end is never left out.
  template <class Visit>
  void for_each_trouble(Visit visit) const {
    const auto within_run = [this](Instant time) {
      return std::clamp(to_seconds(time - all_.zero_), 0.0, makespan_s_);
    };
    for (std::size_t index = 0; index < pool_.spells.size(); ++index) {
      const bool last = index + 1 == pool_.spells.size();
      const double seconds = (last ? makespan_s_ : within_run(pool_.spells[index + 1].from)) -
                             within_run(pool_.spells[index].from);
      if (seconds > 0 || (last && stuck_)) visit(pool_.spells[index].trouble, seconds);
    }
  }

  [[nodiscard]] std::string share_of_run(double seconds) const {
    const double percent = 100 * seconds / makespan_s_;
    return percent < 1 ? "under 1% of the run" : fmt::format("{:.0f}% of the run", percent);
  }

  /// What a core limit did, and the key of `limits` that sets it.
  struct Cap {
    std::string facts;
    std::string_view key;
    double cost_s = 0;
  };

  [[nodiscard]] Cap describe(CoreLimit limit) const {
    const Workload::CoreLimits& limits = all_.limits_;
    const auto cap = [&](std::uint64_t cores, std::string_view of, std::string_view key) {
      return Cap{fmt::format("the limit is {} of {}, and each node has {}", counted(cores, "core"), of,
                             readable_count(spec_.cores)),
                 key};
    };
    if (limit == CoreLimit::spot_cores) return cap(limits.spot_cores, "spot nodes", "spot_cores");
    if (limit == CoreLimit::cores) return cap(limits.cores, "dedicated nodes", "cores");
    return cap(family_limit(spec_, limits).value_or(0), "the VM family " + in_quotes(spec_.family),
               "families");
  }

  [[nodiscard]] std::optional<Cap> cap_on(Market market) const {
    const auto kind = static_cast<std::size_t>(market);
    std::optional<Trouble> worst;
    double limited_s = 0;
    double cost_s = 0;
    for_each_trouble([&](const Trouble& trouble, double seconds) {
      const std::uint32_t wanted = trouble.wanted.at(kind);
      if (wanted == 0) return;
      const std::uint32_t missing = wanted - trouble.obtained.at(kind);
      limited_s += seconds;
      cost_s += seconds * missing / (trouble.held + missing);
      if (!worst || missing > worst->wanted.at(kind) - worst->obtained.at(kind)) worst = trouble;
    });
    if (!worst) return std::nullopt;
    // Where not even one task would fit, the built-in scaler asks only for the nodes of one.
    const bool wanted_more = has_built_in_scaler(spec_) && worst->obtained.at(kind) == 0;
    Cap cap = describe(worst->limit.at(kind));
    cap.facts = fmt::format("{} wanted {}{} and obtained {}{}: {}", name_, wanted_more ? "at least " : "",
                            counted(worst->wanted.at(kind), market == Market::spot ? "spot node" : "node"),
                            readable_count(worst->obtained.at(kind)),
                            limited_s > 0 ? ", and was short of nodes for " + share_of_run(limited_s) : "",
                            cap.facts);
    cap.cost_s = cost_s;
    return cap;
  }

  void add_core_limit(Market market) const {
    const std::optional<Cap> cap = cap_on(market);
    if (!cap) return;
    out_.push_back({"core_limit",
                    fmt::format("Pool {}. Raise '{}' in 'limits', which stands for your account's quota.",
                                cap->facts, cap->key),
                    cap->cost_s});
  }

  /// The time in which tasks waited while some nodes were not there.
  struct Absence {
    double waited_s = 0;
    double cost_s = 0;
    std::uint32_t most = 0;
  };

  [[nodiscard]] Absence absence_of(std::uint32_t Trouble::*nodes) const {
    Absence absence;
    for_each_trouble([&](const Trouble& trouble, double seconds) {
      if (trouble.*nodes == 0) return;
      absence.waited_s += seconds;
      absence.cost_s += seconds * (trouble.*nodes) / trouble.held;
      absence.most = std::max(absence.most, trouble.*nodes);
    });
    return absence;
  }

  void add_boot_bound() const {
    const auto [waited_s, cost_s, most] = absence_of(&Trouble::booting);
    if (cost_s <= least_share_lost_to_booting * makespan_s_) return;
    std::string remedy = "use nodes that are quicker to get";
    if (has_formula(spec_)) remedy = "have the formula keep some nodes ready";
    if (has_built_in_scaler(spec_))
      remedy = fmt::format("keep nodes ready with autoscale's 'min'{}", pool_.regrew ? " or 'idle'" : "");
    out_.push_back(
        {"boot_bound",
         fmt::format("For {} ({}), tasks waited while up to {} of pool {} had yet to join. {}{}.",
                     share_of_run(waited_s), readable_seconds(waited_s), counted(most, "node"), name_,
                     spec_.boot > Duration::zero()
                         ? fmt::format("Shorten 'boot' ({}), or ", readable_seconds(to_seconds(spec_.boot)))
                         : "If you can, ",
                     remedy),
         cost_s});
  }

  [[nodiscard]] std::string preemption_advice() const {
    if (pool_.lost_spot_nodes) return "Use more dedicated nodes, or";
    if (has_formula(spec_)) return "Have the formula add $PreemptedNodeCount to its target, or use";
    if (!has_built_in_scaler(spec_)) return "Raise 'nodes', or use";
    if (pool_.peak_nodes < spec_.autoscale->max) return "Use";
    return fmt::format("Raise autoscale's 'max' ({}), or use", readable_count(spec_.autoscale->max));
  }

  void add_preempted_nodes() const {
    const Absence away = absence_of(&Trouble::preempted);
    if (away.cost_s <= least_share_lost_to_preemption * makespan_s_) return;
    out_.push_back(
        {"preempted_nodes",
         fmt::format("For {} ({}), tasks waited while up to {} of pool {} had been preempted. {} a second "
                     "pool that can take the tasks.",
                     share_of_run(away.waited_s), readable_seconds(away.waited_s), counted(away.most, "node"),
                     name_, preemption_advice()),
         away.cost_s});
  }

  [[nodiscard]] Formula formula() const { return Formula(spec_.autoscale->formula); }

  [[nodiscard]] std::string lag_advice(double waited_s) const {
    const bool began_blind = pool_.first_target < pool_.peak_nodes && 2 * pool_.early_backlog_s >= waited_s &&
                             !formula().metrics().empty();
    if (!began_blind) return "Have the formula ask for nodes sooner";
    return fmt::format(
        "Its first evaluation has no samples yet, and asked for {}. Have it ask for more then, as in "
        "'$PendingTasks.Count() == 0 ? {} : ...'",
        counted(pool_.first_target, "node"), pool_.peak_nodes);
  }

  void add_formula_bound() const {
    double waited_s = 0;
    double node_s = 0;
    for (const auto& [nodes, seconds] : pool_.backlog_s) {
      if (nodes == pool_.peak_nodes) continue;
      waited_s += seconds;
      node_s += seconds * nodes;
    }
    if (stuck_ || waited_s == 0) return;
    const double cost_s = waited_s - node_s / pool_.peak_nodes;
    if (cost_s <= least_share_lost_to_a_formula * makespan_s_) return;
    out_.push_back(
        {"formula_bound",
         fmt::format(
             "For {} ({}), tasks waited for slots while the formula of pool {} kept it at {:.0f} of its "
             "peak of {} on average. {}, or shorten its 'interval' ({}).",
             share_of_run(waited_s), readable_seconds(waited_s), name_, node_s / waited_s,
             counted(pool_.peak_nodes, "node"), lag_advice(waited_s),
             readable_seconds(to_seconds(evaluation_interval(*spec_.autoscale)))),
         cost_s});
  }

  void add_unusable_nodes() const {
    if (pool_.broken == 0) return;
    double idle_node_s = 0;
    double cost_s = 0;
    for_each_trouble([&](const Trouble& trouble, double seconds) {
      idle_node_s += seconds * trouble.unusable;
      if (trouble.unusable != 0) cost_s += seconds * trouble.unusable / trouble.held;
    });
    std::string message =
        fmt::format("{} became unusable in pool {}, the first at {}. ", counted(pool_.broken, "node"), name_,
                    readable_instant(pool_.first_broken));
    if (keeps_unusable_nodes(spec_)) {
      message += "The pool keeps such nodes";
      if (idle_node_s > 0) message += fmt::format(", which has cost {:.2f} node-hours", idle_node_s / 3600);
      if (const std::uint32_t left = pool_.census.sum(&NodeCounts::unusable); left != 0) {
        message += fmt::format("; in the end they were {} of its {}", readable_count(left),
                               readable_count(pool_.census.held()));
      }
      message += has_formula(spec_) ? ". Have the formula add them to its target, as the current nodes less "
                                      "$UsableNodeCount, or set 'unusable: replace'."
                                    : ". Set 'unusable: replace'.";
    } else {
      message +=
          "They were replaced, and the work of their running tasks was lost. Look for what breaks them, "
          "such as a disk that fills.";
    }
    out_.push_back({"unusable_nodes", std::move(message), cost_s});
  }

  void add_formula_error() const {
    const FormulaErrors& errors = pool_.errors;
    if (!errors.told) return;
    const bool always = errors.failures == errors.evaluations;
    const double waited_s =
        errors.waited_s + (errors.last_kept_tasks_waiting
                               ? std::max(0.0, makespan_s_ - to_seconds(errors.last_at - all_.zero_))
                               : 0);
    std::string advice = errors.told->hint;
    if (errors.told->kind == FormulaError::Kind::insufficient_samples)
      advice = "a new pool has no samples, so test GetSamplePercent before GetSample";
    out_.push_back(
        {"formula_error",
         fmt::format(
             "The formula of pool {} failed in {}, and the pool then kept its size{}. At {}: {}{}{}{}", name_,
             always ? "every evaluation"
                    : fmt::format("{} of {}", readable_count(errors.failures),
                                  counted(errors.evaluations, "evaluation")),
             waited_s > 0 && !stuck_ ? " for " + readable_seconds(waited_s) + " while tasks waited" : "",
             readable_instant(errors.told_at), printable(errors.told->text()), advice.empty() ? "" : "; ",
             printable(advice), advice.ends_with('?') ? "" : "."),
         std::min(waited_s, makespan_s_)});
  }

  void add_tasks_evicted() const {
    if (pool_.evicted == 0) return;
    const bool sees_running_tasks = std::ranges::any_of(formula().metrics(), [](Metric metric) {
      return metric == Metric::pending_tasks || metric == Metric::running_tasks;
    });
    const double slots = static_cast<double>(pool_.peak_nodes) * spec_.slots_per_node();
    const std::string waste =
        pool_.evicted_slot_s == 0
            ? ""
            : fmt::format(", which wasted {} and {:.2f} slot-hours",
                          counted(pool_.evicted_attempts, "attempt"), pool_.evicted_slot_s / 3600);
    out_.push_back(
        {"tasks_evicted",
         fmt::format(
             "The formula of pool {} removed {} with tasks running, the first at {}, and those tasks {}{}. "
             "Set $NodeDeallocationOption = taskcompletion{}.",
             name_, counted(pool_.evicted, "node"), readable_instant(pool_.first_evicted),
             pool_.evicted_by == Deallocation::terminate ? "were cancelled" : "had to start again", waste,
             sees_running_tasks ? "" : ", and size by $PendingTasks, which counts running tasks too"),
         std::min(pool_.evicted_slot_s / slots, makespan_s_)});
  }

  void add_cpu_bound() const {
    const CpuShortage& cpu = pool_.cpu;
    if (cpu.waited_slot_s <= least_share_lost_to_cpu * cpu.held_slot_s) return;
    const double share = cpu.waited_slot_s / cpu.held_slot_s;
    const bool could_spread = spec_.fill == Fill::pack && pool_.peak_nodes > 1;
    out_.push_back(
        {"cpu_bound",
         fmt::format(
             "Tasks in pool {} took {:.1f} times as long as they would with all the CPU they want: a node "
             "has {} on {}{}. More slots won't help. {} 'slots', or use more nodes or 'cores'; if the "
             "tasks mostly wait, say so with 'cpu'.",
             name_, 1 / std::max(1 - share, 1e-9), counted(spec_.slots_per_node(), "slot"),
             counted(spec_.cores, "core"),
             cpu.most_cores_wanted > 0
                 ? fmt::format(", and its tasks wanted up to {:.4g}", cpu.most_cores_wanted)
                 : "",
             could_spread ? "If other nodes are idle, set 'fill: spread' to use their cores. Otherwise lower"
                          : "Lower"),
         share * makespan_s_});
  }

  const PoolFindings& all_;
  const Workload::Pool& spec_;
  const Pool& pool_;
  std::string name_;
  double makespan_s_;
  bool stuck_;
  std::vector<Finding>& out_;
};

PoolFindings::PoolFindings(std::span<const Workload::Pool> pools, const Workload::CoreLimits& limits,
                           Instant zero)
    : specs_(pools), limits_(limits), zero_(zero), pools_(pools.size()) {}

void PoolFindings::pool_changed(PoolId pool, const Census& census, Instant now) {
  Trouble trouble{.unusable = census.sum(&NodeCounts::unusable)};
  for (const Market market : markets) {
    const NodeCounts& counts = census[market];
    if (counts.limit == CoreLimit::none) continue;
    const auto kind = static_cast<std::size_t>(market);
    trouble.wanted.at(kind) = counts.wanted;
    trouble.obtained.at(kind) = counts.held();
    trouble.limit.at(kind) = counts.limit;
  }
  if (census.tasks_wait) {
    trouble.preempted = census.sum(&NodeCounts::preempted);
    trouble.booting = census.sum(&NodeCounts::pending) - trouble.preempted;
  }
  if (trouble != Trouble{}) trouble.held = census.held();

  Pool& watched = pools_[static_cast<std::size_t>(pool)];
  watched.count_backlog(now);
  watched.regrew = watched.regrew || (watched.has_shrunk && trouble.booting != 0);
  watched.has_shrunk = watched.has_shrunk || census.held() < watched.census.held();
  watched.lost_spot_nodes = watched.lost_spot_nodes || census.spot.preempted != 0;
  watched.census = census;
  watched.peak_nodes = std::max(watched.peak_nodes, census.held());
  std::vector<Spell>& spells = watched.spells;
  if (!spells.empty() && spells.back().from == now) spells.pop_back();
  if (trouble != (spells.empty() ? Trouble{} : spells.back().trouble)) spells.push_back({now, trouble});
}

void PoolFindings::Pool::count_backlog(Instant now) {
  const Instant from = std::exchange(backlog_counted_until, now);
  if (!has_backlog || errors.last_failed || now <= from) return;
  backlog_s[census.held()] += to_seconds(now - from);
  if (errors.evaluations == 1) early_backlog_s += to_seconds(now - from);
}

void PoolFindings::backlog_changed(PoolId pool, bool tasks_lack_nodes, Instant now) {
  Pool& watched = pools_[static_cast<std::size_t>(pool)];
  watched.count_backlog(now);
  watched.has_backlog = tasks_lack_nodes;
}

void PoolFindings::node_broke(PoolId pool, Instant now) {
  Pool& watched = pools_[static_cast<std::size_t>(pool)];
  if (watched.broken++ == 0) watched.first_broken = now;
}

void PoolFindings::formula_evaluated(PoolId pool, const FormulaDecision& decision, TaskCount waiting,
                                     Instant now) {
  const auto index = static_cast<std::size_t>(pool);
  pools_[index].count_backlog(now);
  FormulaErrors& errors = pools_[index].errors;
  if (errors.evaluations == 0) {
    pools_[index].first_target =
        std::uint64_t{decision.target_dedicated_nodes} + decision.target_low_priority_nodes;
  } else {
    // The sizer leaves out evaluations that could only repeat the last.
    const std::int64_t intervals = (now - errors.last_at) / evaluation_interval(*specs_[index].autoscale);
    const auto left_out = static_cast<std::uint64_t>(std::max<std::int64_t>(intervals - 1, 0));
    errors.evaluations += left_out;
    if (errors.last_failed) errors.failures += left_out;
    if (errors.last_kept_tasks_waiting) errors.waited_s += to_seconds(now - errors.last_at);
  }
  ++errors.evaluations;
  errors.last_at = now;
  errors.last_failed = decision.error.has_value();
  errors.last_kept_tasks_waiting = decision.error && waiting != 0;
  if (!decision.error) return;
  ++errors.failures;

  // Any new pool lacks samples. That is worth telling only if tasks wait, and no other error is.
  const auto lacks_samples = [](const FormulaError& error) {
    return error.kind == FormulaError::Kind::insufficient_samples;
  };
  const bool worth_telling = lacks_samples(*decision.error) ? waiting != 0 && !errors.told
                                                            : !errors.told || lacks_samples(*errors.told);
  if (!worth_telling) return;
  errors.told = decision.error;
  errors.told_at = now;
}

void PoolFindings::nodes_evicted(PoolId pool, std::uint32_t nodes, Deallocation option, Instant now) {
  Pool& watched = pools_[static_cast<std::size_t>(pool)];
  if (watched.evicted == 0) {
    watched.first_evicted = now;
    watched.evicted_by = option;
  }
  watched.evicted += nodes;
  watched.last_evicted = now;
}

bool PoolFindings::claim_lost_work(PoolId pool, std::uint64_t attempts, double slot_s, Instant now) {
  Pool& watched = pools_[static_cast<std::size_t>(pool)];
  if (watched.evicted == 0 || watched.last_evicted != now) return false;
  watched.evicted_attempts += attempts;
  watched.evicted_slot_s += slot_s;
  return true;
}

void PoolFindings::set_cpu_shortage(PoolId pool, const CpuShortage& shortage) {
  pools_[static_cast<std::size_t>(pool)].cpu = shortage;
}

std::vector<Finding> PoolFindings::list(double makespan_s, bool stuck) const {
  std::vector<Finding> findings;
  for (std::size_t pool = 0; pool < pools_.size(); ++pool)
    Wording(*this, pool, makespan_s, stuck, findings).add_all();
  return findings;
}

void PoolFindings::demote_harmless_limits(Summary& summary) const {
  const auto has = [&](std::string_view code) {
    return std::ranges::count(summary.findings, code, &Finding::code) != 0;
  };
  // A task that never started is not in the mean.
  const bool none_waited =
      summary.mean_wait_s == 0 && summary.tasks.stuck == 0 && summary.tasks.cancelled == 0;
  if (has("cpu_bound") || !(none_waited || has("too_few_tasks"))) return;
  std::erase_if(summary.findings, [](const Finding& finding) { return finding.code == "core_limit"; });
  for (std::size_t pool = 0; pool < pools_.size(); ++pool)
    Wording(*this, pool, summary.makespan_s, false, summary.findings).note_core_limits(summary.notes);
}

void PoolFindings::explain_stuck(Summary& summary) const {
  const auto stuck = std::ranges::find(summary.findings, "stuck", &Finding::code);
  if (stuck == summary.findings.end()) return;
  for (std::size_t index = 0; index < pools_.size(); ++index) {
    const Pool& pool = pools_[index];
    const std::string name = in_quotes(specs_[index].name);
    const Census& census = pool.census;
    if (census.dedicated.limit != CoreLimit::none || census.spot.limit != CoreLimit::none) {
      stuck->message +=
          fmt::format(" A core limit keeps pool {} at {}.", name, counted(census.held(), "node"));
    } else if (pool.errors.last_failed) {
      stuck->message += fmt::format(" The formula of pool {} keeps failing.", name);
    } else if (pool.evicted != 0 && pool.last_evicted == pool.errors.last_at) {
      stuck->message +=
          fmt::format(" The formula of pool {} removes its nodes before their tasks can end.", name);
    } else if (has_formula(specs_[index])) {
      const std::uint32_t unusable = census.sum(&NodeCounts::unusable);
      stuck->message += fmt::format(" The formula of pool {} asks for {}{}, and waiting will not help.", name,
                                    counted(census.sum(&NodeCounts::wanted), "node"),
                                    unusable != 0 ? ", counting " + counted(unusable, "unusable one") : "");
    }
  }
}

}  // namespace drover::detail
