// Real runs, simulated from their records. How close the makespans come is measured in a benchmark.
#include <drover/scenario.hpp>
#include <map>

#include "process/sandbox.hpp"
#include "support/attempt_checker.hpp"
#include "support/workload_text.hpp"

namespace drover::test {
namespace {

using namespace std::chrono_literals;

class Replay : public Sandbox {
 protected:
  using Rows = std::vector<AttemptRow>;

  Rows attempts_of(const std::string& command, int status = 0) {
    const Finished done = sh(command + " --attempts attempts.csv");
    EXPECT_EQ(done.status, status) << done.error;
    return parse_attempt_rows(read("attempts.csv"));
  }

  /// The most attempts that ran at once, of the jobs whose names start with `prefix`.
  static int peak(const Rows& rows, std::string_view prefix = "") {
    std::map<Duration, int> changes;
    for (const AttemptRow& row : rows) {
      if (!row.job.starts_with(prefix)) continue;
      ++changes[row.start];
      --changes[row.end];
    }
    int running = 0;
    int most = 0;
    for (const auto& [time, change] : changes) most = std::max(most, running += change);
    return most;
  }

  using AttemptName = std::tuple<std::string, TaskIndex, std::uint64_t>;
  template <class Fact>
  static auto by_attempt(const Rows& rows, Fact fact) {
    std::map<AttemptName, decltype(fact(rows.front()))> facts;
    for (const AttemptRow& row : rows) facts[{row.job, row.task, row.attempt}] = fact(row);
    return facts;
  }
  static Duration length(const AttemptRow& row) { return row.end - row.start; }
  static std::string ending(const AttemptRow& row) { return row.outcome + " " + row.exit_code; }
};

TEST_F(Replay, MustComeFirst) {
  write("w.yaml", "jobs: [{duration: 1m}]");
  EXPECT_THAT(sh("mkdir run; drover simulate w.yaml run").error,
              testing::HasSubstr("only the first argument"));
  EXPECT_THAT(sh("drover simulate w.yaml last").error, testing::HasSubstr("only the first argument"));
}

TEST_F(Replay, OfTheLastRunSaysThatThereIsNoneYet) {
  for (const std::string command : {"simulate", "report"})
    EXPECT_THAT(sh("drover " + command + " last").error, testing::HasSubstr("there are no runs yet"));
}

TEST_F(Replay, IsWhatConvertSuggestsForARun) {
  EXPECT_THAT(sh("mkdir run; drover convert run").error, testing::HasSubstr("'drover simulate RUN'"));
}

TEST_F(Replay, SaysThatMoreSlotsComeWithMoreCores) {
  // A job that never ran keeps the `cpu` of its file, which no load on this machine can change.
  write("w.yaml", "jobs: [{name: a, command: 'false'}, {after: a, cpu: 1, command: 'true'}]");
  ASSERT_EQ(sh("drover run -j 2 --dir run w.yaml").status, 1);
  const auto note = testing::HasSubstr("a core of its own");
  EXPECT_THAT(sh("drover simulate run --vary slots=2,8").output, note);
  EXPECT_THAT(sh("drover simulate run --vary slots=1,2").output, testing::Not(note));
}

TEST_F(Replay, StartsTheSameTasksUnderTheSameLimits) {
  const std::string file = R"(
pools: [{name: p, nodes: 2, cores: 1, slots: 6}]
quotas: [{name: lab, slots: 7}, {name: lab/a, slots: 3}, {name: lab/b}]
jobs:
  - {name: lab-a, tasks: 60, quota: lab/a, command: [sleep, '0.02']}
  - {name: lab-b, tasks: 60, quota: lab/b, command: [sleep, '0.03']}
  - {name: narrow, tasks: 60, parallelism: 2, after_each: [lab-a], command: [sleep, '0.01']}
  - {name: last, tasks: 60, after: [lab-b, narrow], command: [sleep, '0.01']})";
  write("w.yaml", file);
  const Rows real = attempts_of("drover run w.yaml --dir run");
  const Rows simulated = attempts_of("drover simulate run");

  EXPECT_THAT(check_attempts(workload_of(file), simulated, {.total = 240, .succeeded = 240}), IsEmpty());
  for (const auto& [prefix, limit] : {std::pair{"lab-a", 3}, {"lab", 7}, {"narrow", 2}, {"last", 12}}) {
    EXPECT_EQ(peak(simulated, prefix), limit) << prefix;
    EXPECT_LE(peak(real, prefix), limit) << prefix;
  }
  // Though the pool has more slots than cores, no task is slowed a second time.
  const auto measured = by_attempt(real, length);
  ASSERT_EQ(simulated.size(), measured.size());
  for (const auto& [name, run_time] : by_attempt(simulated, length)) {
    EXPECT_LE(std::chrono::abs(run_time - measured.at(name)), 2us);
  }
}

TEST_F(Replay, TakesOtherPoolsAndQuotas) {
  write("w.yaml",
        "{pools: [{name: old, slots: 4}], quotas: [{name: q, slots: 2}],"
        " jobs: [{tasks: 12, quota: q, pool: old, command: [sleep, '0.01']}]}");
  write("quota.yaml", "quotas: [{name: q, slots: 9}]");
  write("pool.yaml", "pools: [{name: new, nodes: 3, cores: 4}]");
  attempts_of("drover run w.yaml --dir run");
  EXPECT_EQ(peak(attempts_of("drover simulate run quota.yaml")), 4);
  EXPECT_EQ(peak(attempts_of("drover simulate run quota.yaml pool.yaml")), 9);
  EXPECT_EQ(
      peak(attempts_of("drover simulate run pool.yaml --set quotas.q.slots=none --set pools.new.nodes=2")),
      8);
  EXPECT_THAT(sh("drover simulate run --vary jobs.duration=1s,2s").error, HasSubstr("that it measured"));
}

TEST_F(Replay, KeepsTheRunsSlotsAndPolicyUnlessTold) {
  ASSERT_EQ(sh("drover run --dir run -j 3 --policy fcfs --tasks 9 -- sleep 0.01").status, 0);
  EXPECT_EQ(Scenario(record()).with().options.policy, Policy::fcfs);
  EXPECT_EQ(peak(attempts_of("drover simulate run")), 3);
  EXPECT_EQ(peak(attempts_of("drover simulate run -j 7")), 7);
}

TEST_F(Replay, FailuresRetriesAndTimeoutsHappenAgain) {
  write("w.yaml", R"(
jobs:
  - {name: flaky, tasks: 2, retries: 2, command: 'test -e once{index} || { touch once{index}; exit 3; }'}
  - {name: broken, retries: 1, command: exit 5}
  - {name: slow, timeout: 50ms, command: [sleep, '60']}
  - {name: never, after: [broken], command: 'true'}
faults: [{job: flaky, rate: 1}])");
  const Rows real = attempts_of("drover run w.yaml --dir run -j 4", 1);
  const Rows simulated = attempts_of("drover simulate run", 1);
  const auto outcome = [](const AttemptRow& row) {
    return row.outcome == "timeout" ? row.outcome : ending(row);
  };
  EXPECT_EQ(by_attempt(simulated, outcome), by_attempt(real, outcome));
  EXPECT_THAT(sh("drover simulate run").output, HasSubstr("did not measure 1 task"));
}

TEST_F(Replay, AResumedRunIsSimulatedAsItEnded) {
  ASSERT_EQ(
      sh("drover run --dir run --tasks 2 -- test -e fixed; touch fixed; drover resume run --failed").status,
      0);
  EXPECT_EQ(attempts_of("drover simulate run").size(), 2U);
}

TEST_F(Replay, NeverWritesIntoTheRecord) {
  ASSERT_EQ(sh("drover run --dir run --tasks 1 -- true").status, 0);
  EXPECT_EQ(sh("drover simulate run --attempts run/record.db").status, 2);
  EXPECT_EQ(sh("drover simulate run").status, 0);
}

TEST_F(Replay, ALiveRunIsRefused) {
  write("w.yaml", "jobs: [{command: 'touch started; sleep 60'}]");
  Background live = start("exec drover run w.yaml --dir run");
  ASSERT_TRUE(appears("started"));
  EXPECT_THAT(sh("drover simulate run").error, HasSubstr("still going"));
  EXPECT_EQ(sh("drover cancel run").status, 0);
  live.wait();
  EXPECT_THAT(sh("drover simulate run").error, HasSubstr("nothing was measured"));
}

}  // namespace
}  // namespace drover::test
