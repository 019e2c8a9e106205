// Watches the pools of a run, real or simulated, and says what about them cost it time: core limits, booting,
// broken or preempted nodes, formulas that lag, fail or stop tasks, and tasks that compete for cores.
#pragma once

#include <drover/summary.hpp>
#include <map>

#include "autoscale/sizer.hpp"

namespace drover::detail {

/// How the tasks of a pool fared for CPU.
struct CpuShortage {
  /// The slot time that they held, and how much of it they would have saved with all the CPU they wanted.
  double held_slot_s = 0;
  double waited_slot_s = 0;
  /// The most cores that the tasks on one node wanted at once. 0 if that is not known.
  double most_cores_wanted = 0;
};

class PoolFindings : public SizerObserver {
 public:
  /// `zero` is when the first job is submitted. What is passed by reference must outlive this.
  PoolFindings(std::span<const Workload::Pool> pools, const Workload::CoreLimits& limits, Instant zero);

  void pool_changed(PoolId pool, const Census& census, Instant now) override;
  void node_broke(PoolId pool, Instant now) override;
  void formula_evaluated(PoolId pool, const FormulaDecision& decision, TaskCount waiting,
                         Instant now) override;
  void backlog_changed(PoolId pool, bool tasks_lack_nodes, Instant now) override;
  void nodes_evicted(PoolId pool, std::uint32_t nodes, Deallocation option, Instant now) override;
  /// For attempts that were preempted `now`. Returns whether the pool's formula did that, and counts them if
  /// so.
  bool claim_lost_work(PoolId pool, std::uint64_t attempts, double slot_s, Instant now);
  /// The totals so far.
  void set_cpu_shortage(PoolId pool, const CpuShortage& shortage);

  /// In no order. `stuck`: the run ended with tasks that can never start.
  [[nodiscard]] std::vector<Finding> list(double makespan_s, bool stuck) const;
  /// Adds to the summary's `stuck` finding, if it has one, why no more nodes will come.
  void explain_stuck(Summary& summary) const;
  /// Turns the summary's `core_limit` findings into notes if more nodes would not have helped.
  void demote_harmless_limits(Summary& summary) const;

 private:
  /// What is amiss with a pool, from one time until that of the next spell.
  struct Trouble {
    /// Each is 0 unless a core limit binds.
    std::array<std::uint32_t, 2> wanted{};
    std::array<std::uint32_t, 2> obtained{};
    std::array<CoreLimit, 2> limit{};
    std::uint32_t unusable = 0;
    /// While tasks wait.
    std::uint32_t booting = 0;
    std::uint32_t preempted = 0;
    /// 0 if nothing is amiss.
    std::uint32_t held = 0;

    friend bool operator==(const Trouble&, const Trouble&) = default;
  };
  struct Spell {
    Instant from;
    Trouble trouble;
  };
  struct FormulaErrors {
    std::uint64_t evaluations = 0;
    std::uint64_t failures = 0;
    std::optional<FormulaError> told{};
    Instant told_at{};
    /// Of the last evaluation.
    Instant last_at{};
    bool last_failed = false;
    bool last_kept_tasks_waiting = false;
    double waited_s = 0;
  };
  struct Pool {
    Census census{};
    std::uint32_t peak_nodes = 0;
    bool has_shrunk = false;
    /// Whether tasks then waited for nodes to boot.
    bool regrew = false;
    bool lost_spot_nodes = false;
    std::vector<Spell> spells{};
    std::uint64_t broken = 0;
    Instant first_broken{};
    FormulaErrors errors{};
    std::uint64_t evicted = 0;
    Instant first_evicted{};
    Instant last_evicted{};
    Deallocation evicted_by = Deallocation::requeue;
    std::uint64_t evicted_attempts = 0;
    double evicted_slot_s = 0;
    CpuShortage cpu{};
    /// The time in which tasks lacked nodes under a formula that worked, by the nodes that the pool had.
    std::map<std::uint32_t, double> backlog_s{};
    /// How much of that came before the second evaluation, and the nodes that the first asked for.
    double early_backlog_s = 0;
    std::uint64_t first_target = 0;
    bool has_backlog = false;
    Instant backlog_counted_until{};

    /// Call it before anything that `backlog_s` depends on changes.
    void count_backlog(Instant now);
  };
  class Wording;

  std::span<const Workload::Pool> specs_;
  const Workload::CoreLimits& limits_;
  Instant zero_;
  std::vector<Pool> pools_;
};

}  // namespace drover::detail
