// Seeded random pools, quotas, jobs and interference. The host audits the bookkeeping after every step.
#include <random>

#include "scheduler/virtual_host.hpp"

namespace drover::testing {
namespace {

class RandomRun {
 public:
  explicit RandomRun(std::uint64_t seed)
      : random_(seed),
        policy_(seed % 4 < 2 ? Policy::fair : static_cast<Policy>(seed % 4 - 1)),
        // In braces, so that every compiler draws in the same order.
        host_{random_pool("a"),
              {.policy = policy_,
               .active_jobs = one_in(5) ? Count(between(1, 4)) : unlimited,
               .node_deadlines = with_deadlines_}} {
    if (one_in(2)) scheduler().add_pool(random_pool("b"));
    for (const char* name : quota_names) set_random_quota(name);
    host_.outcome_of = [this](const LoggedAttempt&) {
      return one_in(12) ? Outcome::failed : Outcome::succeeded;
    };
  }

  const VirtualHost& play() {
    for (int round = 0; round < 50; ++round) {
      for (std::uint64_t n = between(0, 2); n != 0; --n) submit_random_job();
      // A burst fills the shelves.
      if (round % 20 == 5 && with_bursts_) {
        for (int n = 0; n < 100; ++n) submit_random_job();
      }
      if (!jobs_.empty() && one_in(2)) interfere();
      host_.run(host_.now - zero + between(0, 6) * 1s);
      check_nothing_idles();
    }
    for (std::uint32_t node = 0; node < nodes_; ++node) {
      scheduler().restore_node(NodeId{node});
      if (with_deadlines_) scheduler().set_node_deadline(NodeId{node}, Instant::max());
    }
    for (const char* name : quota_names) scheduler().set_quota(name, {});
    for (const JobId job : jobs_) {
      scheduler().resume(job);
      scheduler().close(job, host_.now);
    }
    host_.run();
    check_end();
    return host_;
  }

 private:
  static constexpr std::array quota_names{"lab", "lab/x", "lab/y", "other"};

  Scheduler& scheduler() { return host_.scheduler; }
  std::uint64_t between(std::uint64_t least, std::uint64_t most) {
    return least + random_() % (most - least + 1);
  }
  bool one_in(std::uint64_t n) { return random_() % n == 0; }
  Extent extent(std::uint64_t most) {
    const std::uint64_t min = between(1, most);
    return {min, min + (one_in(3) ? between(1, 4) : 0)};
  }

  PoolSpec random_pool(const std::string& name) {
    const std::uint64_t sockets = between(1, 2);
    PoolSpec pool{.name = name, .nodes = between(1, 6), .cores = sockets * between(1, 4), .sockets = sockets};
    if (one_in(3)) pool.slots = between(1, 12);
    if (one_in(2)) pool.memory = between(4, 16) * gibibyte;
    if (one_in(2)) pool.resources["gpu"] = between(1, 3);
    if (one_in(3)) pool.fill = Fill::spread;
    nodes_ += static_cast<std::uint32_t>(pool.nodes);
    return pool;
  }

  void set_random_quota(const char* name) {
    Quota quota{.weight = between(1, 4)};
    if (!one_in(3)) quota.slots = between(1, 14);
    if (one_in(4)) quota.memory = between(2, 12) * gibibyte;
    if (one_in(4)) quota.resources["gpu"] = between(1, 3);
    if (one_in(5)) quota.tasks = between(1, 4);
    scheduler().set_quota(name, quota);
  }

  Request random_request() {
    Request request{.span = one_in(3)};
    switch (between(0, 6)) {
      case 0:
      case 1:
        request.slots = extent(request.span ? 12 : 4);
        break;
      case 2:
        request.cores = extent(request.span ? 12 : 4);
        break;
      case 3:
        (one_in(2) ? request.sockets : request.nodes) = extent(3);
        break;
      default:
        break;
    }
    if (one_in(4)) request.memory = between(1, 5000) << 20;
    if (one_in(6)) request.resources["gpu"] = between(1, 2);
    if (one_in(6)) request.pool = one_in(2) ? "a" : "b";
    return request;
  }

  void submit_random_job() {
    Scheduler::JobSpec spec{
        .name = std::to_string(jobs_.size()), .tasks = between(0, 3) * 3, .retries = between(0, 2)};
    if (one_in(2)) spec.quota = quota_names.at(between(0, 3));
    if (one_in(3)) spec.priority = static_cast<Priority>(between(0, 2));
    if (one_in(4)) spec.parallelism = between(1, 3);
    if (one_in(6)) spec.timeout = between(1, 12) * 1s;
    if (one_in(4)) spec.backoff.initial = 2s;
    if (!jobs_.empty() && one_in(6)) spec.after = {recent_job()};
    for (int n = 0; n < 2 && !jobs_.empty() && one_in(3); ++n) {
      spec.after_each.push_back(recent_job());
      spec.tasks = scheduler().progress(spec.after_each.front()).total;
    }
    const Duration length = between(1, 9) * 1s;
    JobOptions options{.request = random_request(), .preemptible = one_in(3), .open = one_in(10)};
    if (one_in(2)) options.estimate = between(1, 12) * 1s;
    try {
      scheduler().check_fits_now(spec.name, options.request);
      jobs_.push_back(host_.submit(spec, length, options));
      if (options.open) scheduler().add_tasks(jobs_.back(), between(0, 3), host_.now);
    } catch (const InvalidRequest&) {
      // Random requests often can't fit. The audit shows that a refusal changes nothing.
    }
  }

  JobId recent_job() { return jobs_[jobs_.size() - between(1, std::min<std::size_t>(jobs_.size(), 8))]; }

  void interfere() {
    const NodeId node{static_cast<std::uint32_t>(between(0, nodes_ - 1))};
    switch (between(0, 13)) {
      case 0:
        return scheduler().cancel(recent_job(), host_.now);
      case 1:
        return scheduler().pause(recent_job());
      case 2:
        return scheduler().resume(recent_job());
      case 3:
        return scheduler().set_priority(recent_job(), static_cast<Priority>(host_.log.size() % 3));
      case 4:
        return scheduler().set_parallelism(recent_job(), 1 + host_.log.size() % 3);
      case 5:
        return set_random_quota(quota_names.at(between(0, 3)));
      case 6:
        return scheduler().fail_node(node);
      case 7:
        return scheduler().drain_node(node);
      case 8:
        ++nodes_;
        std::ignore = scheduler().add_nodes(PoolId{0}, 1);
        return;
      case 9:
        ++nodes_;
        std::ignore = scheduler().add_node(PoolId{0}, {.memory = between(1, 4) * gibibyte});
        return;
      case 10:
        if (with_deadlines_) scheduler().set_node_deadline(node, host_.now + between(0, 20) * 1s);
        return;
      default:
        return scheduler().restore_node(node);
    }
  }

  // `why` plans afresh, so it finds a task that was parked and never woken.
  void check_nothing_idles() {
    for (const JobId job : jobs_) {
      const WaitReason reason = scheduler().why(job);
      if (policy_ != Policy::fcfs) {
        EXPECT_NE(reason.cause, WaitCause::ready) << "job " << static_cast<std::uint64_t>(job);
      }
      EXPECT_EQ(reason.tasks, scheduler().progress(job).waiting) << reason.text();
    }
    if (scheduler().progress().running == 0) {
      EXPECT_THAT(scheduler().reservations(), IsEmpty());
      EXPECT_TRUE(scheduler().all_finished() || scheduler().next_deadline() || scheduler().stuck());
    }
  }

  void check_end() {
    for (const JobId job : jobs_) {
      const Progress progress = scheduler().progress(job);
      ASSERT_EQ(progress.done(), progress.total) << host_.why(job);
      std::map<TaskIndex, std::uint32_t> attempts;
      TaskCount succeeded = 0;
      for (const LoggedAttempt& attempt : host_.attempts(job)) {
        EXPECT_EQ(attempt.placement.attempt, attempts[attempt.task]++);
        succeeded += attempt.outcome == Outcome::succeeded ? 1 : 0;
      }
      EXPECT_EQ(succeeded, progress.succeeded);
    }
    EXPECT_TRUE(scheduler().all_finished());
    EXPECT_EQ(host_.events_of(SchedulerEvent::Kind::job_finished).size(), jobs_.size());
    for (const QuotaStatus& quota : scheduler().quotas()) EXPECT_EQ(quota.held_slots + quota.held_memory, 0U);
  }

  std::mt19937_64 random_;
  std::uint32_t nodes_ = 0;
  Policy policy_;
  bool with_deadlines_ = one_in(2);
  bool with_bursts_ = one_in(10);
  VirtualHost host_;
  std::vector<JobId> jobs_;
};

// --gtest_random_seed=N tries other seeds.
TEST(RandomRuns, KeepTheBooksAndEndEveryTaskOnce) {
  const std::uint64_t first = 1000 * static_cast<std::uint64_t>(::testing::GTEST_FLAG(random_seed));
  for (std::uint64_t seed = first; seed < first + 200 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    RandomRun(seed).play();
  }
}

TEST(RandomRuns, OneSeedGivesOneSchedule) {
  const auto schedule = [](std::uint64_t seed) {
    RandomRun run(seed);
    std::vector<std::tuple<JobId, TaskIndex, NodeId, Instant>> starts;
    for (const LoggedAttempt& a : run.play().log)
      starts.emplace_back(a.placement.job, a.task, a.placement.node, a.start);
    return starts;
  };
  for (std::uint64_t seed = 0; seed < 8; ++seed) EXPECT_EQ(schedule(seed), schedule(seed));
}

}  // namespace
}  // namespace drover::testing
