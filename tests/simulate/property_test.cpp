// Random pools, fixed or scaled, with quotas, jobs, cancels and faults, judged by the independent checkers.
// A failure prints its workload file, which `drover simulate` takes as it is.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <random>

#include "simulate/simulated_run.hpp"

namespace drover::test {
namespace {

enum class Pools : bool { fixed, scaled };

class RandomWorkload {
 public:
  RandomWorkload(std::uint64_t seed, Pools kind) : random_(seed), scaled_(kind == Pools::scaled) {
    const int pools = between(1, 3);
    text_ = "pools:\n";
    for (int pool = 0; pool < pools; ++pool) add_pool(pool);
    text_ += fmt::format("limits: {{active_jobs: {}", one_in(6) ? between(1, 4) : 100);
    if (scaled_) {
      sometimes(4, "cores: {}", 4, 48);
      sometimes(6, "spot_cores: {}", 0, 24);
      sometimes(6, "families: {{f0: {}}}", 4, 32);
    }
    text_ += "}\n";
    text_ += "quotas:\n";
    for (const char* name : quota_names) add_quota(name);
    text_ += "jobs:\n";
    for (int jobs = between(1, 10); jobs > 0; --jobs) add_job();
    text_ += "faults:\n";
    for (int faults = between(0, 4); faults > 0; --faults) add_fault(pools);
  }

  [[nodiscard]] const std::string& text() const { return text_; }

 private:
  static constexpr std::array quota_names{"a", "a/x", "a/y", "b"};

  int between(int least, int most) {
    return least + static_cast<int>(random_() % static_cast<unsigned>(most - least + 1));
  }
  bool one_in(int times) { return between(1, times) == 1; }
  const char* any_of(std::initializer_list<const char*> words) {
    return words.begin()[random_() % words.size()];
  }
  void sometimes(int times, std::string_view pattern, int least = 0, int most = 0) {
    if (one_in(times)) text_ += ", " + fmt::format(fmt::runtime(pattern), between(least, most));
  }

  // The first pool can hold any request, so that no workload is refused.
  void add_pool(int pool) {
    const int nodes = between(pool == 0 ? 3 : 1, 5);
    text_ += fmt::format("  - {{name: p{}", pool);
    if (scaled_) {
      add_sizing(nodes);
    } else {
      sometimes(1, "nodes: {}", nodes, nodes);
    }
    const int cores = 2 * between(pool == 0 ? 2 : 1, 4);
    text_ += fmt::format(", cores: {}, sockets: 2, memory: {}G", cores, between(4, 8));
    sometimes(8, "slots: {}", 2 * cores, 2 * cores);
    sometimes(pool == 0 ? 1 : 2, "resources: {{gpu: {}}}", 2, 3);
    sometimes(pool == 0 ? 1 : 2, "labels: [fast]");
    sometimes(3, "fill: spread");
    sometimes(2, "boot: {}s", 1, 30);
    sometimes(4, "unusable: keep");
    text_ += "}\n";
  }

  void add_sizing(int most) {
    sometimes(1, "price: 2, spot_price: 1, family: F{}", 0, 1);
    const int kind = between(0, 6);
    if (kind == 0) return sometimes(1, fmt::format("nodes: {}, spot_nodes: {{}}", most - 1), 1, 2);
    sometimes(3, "nodes: {}", 0, most - 1);
    sometimes(6, "spot_nodes: {}", 0, kind <= 3 ? 0 : 2);
    sometimes(1, "autoscale: {{interval: {}s", 5, 60);
    if (kind <= 3) {
      sometimes(1, "max: {}", most, most);
      sometimes(3, "min: {}", 0, most);
      sometimes(3, "spot: true");
      sometimes(3, "idle: {}s", 0, 90);
    } else {
      sometimes(1, "retention: {}s", 0, 90);
      text_ += fmt::format(
          ", formula: '{} = min({}, {}); $NodeDeallocationOption = {}'",
          any_of({"$TargetDedicatedNodes", "$TargetDedicatedNodes", "$TargetLowPriorityNodes"}), most,
          any_of({"$PendingTasks.GetSample(1)", "$ActiveTasks.GetSample(1)", "$RunningTasks + 1",
                  "max($PendingTasks.GetSample(TimeInterval_Minute))", "5 * $CPUPercent + 1",
                  "$PendingTasks + $CurrentDedicatedNodes - $UsableNodeCount", "time().second / 10",
                  "4 - $TargetDedicatedNodes"}),
          any_of({"requeue", "terminate", "taskcompletion", "retaineddata"}));
    }
    text_ += "}";
  }

  void add_quota(const char* name) {
    text_ += fmt::format("  - {{name: {}", name);
    sometimes(2, "slots: {}", 8, 20);
    sometimes(4, "memory: {}G", 4, 12);
    sometimes(4, "resources: {{gpu: {}}}", 2, 4);
    sometimes(2, "weight: {}", 1, 4);
    text_ += "}\n";
  }

  void add_request() {
    const int shape = between(0, 9);
    const bool crosses_nodes = shape >= 7;
    if (shape == 3) sometimes(1, "slots: {}", 2, 4);
    if (shape == 4) sometimes(1, "cores: {}", 1, 4);
    if (shape == 5) sometimes(1, "cores: {{min: 2, max: {}}}", 2, 6);
    if (shape == 6) sometimes(1, "sockets: 1");
    if (shape == 7) sometimes(1, "slots: {{min: {}, max: 12}}, span: true", 2, 8);
    if (shape == 8) sometimes(1, "cores: {}, span: true", 2, 4);
    if (shape == 9) sometimes(1, "nodes: {{min: {}, max: 3}}", 1, 3);
    sometimes(4, "memory: {}G", 1, crosses_nodes ? 1 : 4);
    if (!crosses_nodes) sometimes(5, "resources: {{gpu: {}}}", 1, 2);
    sometimes(6, "labels: [fast]");
    sometimes(6, "pool: p0");
    if (shape != 9 && !one_in(3))
      text_ += fmt::format(", quota: {}", quota_names.at(random_() % quota_names.size()));
  }

  void add_job() {
    const int index = static_cast<int>(sizes_.size());
    const int paired = index > 0 && one_in(5) ? between(0, index - 1) : -1;
    sizes_.push_back(paired >= 0 ? sizes_[static_cast<std::size_t>(paired)] : between(0, 14));
    text_ += fmt::format("  - {{name: j{}, tasks: {}", index, sizes_.back());
    sometimes(
        1, any_of({"duration: {}s", "duration: {}s", "duration: {{mean: {}s, distribution: exponential}}"}),
        0, 20);
    add_request();
    if (paired >= 0) sometimes(1, "after_each: [j{}]", paired, paired);
    if (index > 0) sometimes(4, "after: [j{}]", 0, index - 1);
    sometimes(2, "submit: {}s", 0, 40);
    sometimes(3, "priority: {}", -1, 2);
    sometimes(4, "parallelism: {}", 1, 4);
    sometimes(2, "retries: {}", 1, 2);
    sometimes(6, "backoff: {}s", 1, 5);
    sometimes(4, "timeout: {}s", 8, 30);
    sometimes(2, "estimate: {}s", 5, 30);
    sometimes(5, "preemptible: true");
    sometimes(10, "cpu: {}.5", 0, 3);
    text_ += "}\n";
  }

  void add_fault(int pools) {
    const int job = between(0, static_cast<int>(sizes_.size()) - 1);
    const int at = between(0, 60);
    const int kind = between(0, 4);
    if (kind == 0) {
      text_ += fmt::format("  - {{at: {}s, job: j{}, kind: cancel}}\n", at, job);
    } else if (kind == 1) {
      text_ += fmt::format("  - {{job: j{}, rate: 0.3, kind: {}}}\n", job,
                           any_of({"fail", "fail", "breaks_node"}));
    } else {
      const int pool = between(0, pools - 1);
      text_ += fmt::format("  - {{at: {}s, pool: p{}, kind: {}}}\n", at, pool,
                           any_of({"unusable", "preempted", "lost"}));
    }
  }

  std::mt19937_64 random_;
  bool scaled_;
  std::string text_;
  std::vector<int> sizes_;
};

Moment moment_of(Instant now, const Scheduler& scheduler, std::size_t pools) {
  Moment moment{.at = now.time_since_epoch()};
  const std::vector<Reservation> reservations = scheduler.reservations();
  std::uint64_t working = 0;
  for (std::uint32_t pool = 0; pool < pools; ++pool) working += scheduler.status(PoolId{pool}).nodes;
  for (std::uint32_t node = 0; working != 0; ++node) {
    const NodeStatus status = scheduler.status(NodeId{node});
    if (status.state != NodeState::up) continue;
    --working;
    const auto holds_it = [&](const Reservation& held) {
      return held.nodes.empty() ? held.pool == status.pool
                                : std::ranges::count(held.nodes, NodeId{node}) != 0;
    };
    if (std::ranges::none_of(reservations, holds_it)) moment.open_nodes.insert(status.name);
  }
  for (const Reservation& held : reservations)
    moment.reserved_quotas.insert(held.quotas.begin(), held.quotas.end());
  return moment;
}

// The first pool could run every task, so it takes a formula, a core limit or kept nodes to leave one out.
bool may_be_stuck(const SimulatedRun& run) {
  const Workload::Pool& pool = run.workload.pools.front();
  const std::vector<std::string> codes = run.finding_codes();
  if (std::ranges::count(codes, "core_limit") != 0) return true;
  if (pool.autoscale) return !pool.autoscale->formula.empty();
  return pool.unusable == Workload::Pool::Unusable::keep && std::ranges::count(codes, "unusable_nodes") != 0;
}

void check_random_workloads(Policy policy, Pools pools = Pools::fixed) {
  const char* const asked = std::getenv("DROVER_TEST_SEEDS");
  const std::uint64_t seeds = asked != nullptr ? std::stoull(asked) : pools == Pools::fixed ? 200 : 100;
  constexpr std::size_t most_moments = 300;
  std::set<std::string> outcomes;
  for (std::uint64_t seed = 0; seed < seeds; ++seed) {
    const RandomWorkload random(seed, pools);
    SCOPED_TRACE(fmt::format("--seed {}\n{}", seed, random.text()));
    const Workload workload = workload_of(random.text());
    std::vector<Moment> moments;
    const auto watch = [&](Instant now, const Scheduler& scheduler) {
      scheduler.audit();
      // Leaving slots idle behind the head of the queue is what fcfs is.
      if (policy != Policy::fcfs && moments.size() < most_moments)
        moments.push_back(moment_of(now, scheduler, workload.pools.size()));
    };
    const SimulatedRun run(workload, {.policy = policy, .seed = seed, .on_instant = watch});
    ASSERT_THAT(check_attempts(workload, run.rows, run.summary.tasks, moments), testing::IsEmpty());
    ASSERT_THAT(check_nodes(workload, run.rows, run.node_rows, run.summary), testing::IsEmpty());
    if (run.summary.tasks.stuck != 0) {
      ASSERT_THAT(run.finding_codes(), testing::Contains("stuck"));
      ASSERT_TRUE(may_be_stuck(run)) << to_text(run.summary);
    }

    const SimulatedRun again(workload, {.policy = policy, .seed = seed});
    ASSERT_EQ(again.csv, run.csv);
    ASSERT_EQ(to_json(again.summary), to_json(run.summary));
    for (const AttemptRow& row : run.rows) outcomes.insert(row.outcome);
  }
  EXPECT_THAT(outcomes, testing::UnorderedElementsAre("succeeded", "failed", "timeout", "cancelled",
                                                      "preempted", "lost"));
}

TEST(RandomWorkloads, BreakNoRuleAndRepeatToTheByteUnderFair) { check_random_workloads(Policy::fair); }
TEST(RandomWorkloads, BreakNoRuleAndRepeatToTheByteUnderFcfs) { check_random_workloads(Policy::fcfs); }
TEST(RandomWorkloads, BreakNoRuleAndRepeatToTheByteUnderEasy) { check_random_workloads(Policy::easy); }
TEST(RandomWorkloads, DoSoOnScaledPoolsUnderFair) { check_random_workloads(Policy::fair, Pools::scaled); }
TEST(RandomWorkloads, DoSoOnScaledPoolsUnderFcfs) { check_random_workloads(Policy::fcfs, Pools::scaled); }
TEST(RandomWorkloads, DoSoOnScaledPoolsUnderEasy) { check_random_workloads(Policy::easy, Pools::scaled); }

}  // namespace
}  // namespace drover::test
