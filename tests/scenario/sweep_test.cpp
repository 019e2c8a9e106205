// Sweeps: their rows, their figures, which rows are best, and the command that prints them.
#include <drover/sweep.hpp>

#include "process/sandbox.hpp"
#include "support/workload_text.hpp"

namespace drover::test {
namespace {

constexpr std::string_view even_tasks =
    "pools: [{name: p, price: 1}]\njobs: [{name: j, tasks: 4, duration: 1h}]";

Sweep swept(std::string_view file, const std::vector<std::string>& variations, SweepOptions options = {}) {
  for (const std::string& variation : variations) options.vary.push_back(parse_variation(variation));
  return sweep(Scenario({WorkloadText{"w.yaml", std::string(file)}}), options);
}

std::vector<std::string> best_values(const Sweep& result) {
  std::vector<std::string> values;
  for (const SweepRow& row : result.rows) {
    if (row.best) values.push_back(row.values.front());
  }
  return values;
}

TEST(Sweep, TriesEveryCombinationInOrder) {
  const Sweep result = swept(even_tasks, {"pools.p.nodes=1,2", "jobs.j.tasks=2,4,6"});
  std::vector<double> hours;
  for (const SweepRow& row : result.rows) hours.push_back(row.makespan_s.mean / 3600);
  EXPECT_THAT(hours, ElementsAre(2, 4, 6, 1, 2, 3));
  EXPECT_THAT(result.rows[3].values, ElementsAre("2", "2"));
  EXPECT_TRUE(result.ok());
}

TEST(Sweep, MarksTheRowsThatNoOtherBeats) {
  // Three nodes leave one idle, and so do eight. The slow pool is the cheapest.
  const Sweep result = swept(even_tasks, {"pools.p={nodes: 1, price: 0.5},{nodes: 3},{nodes: 4},{nodes: 8}"});
  EXPECT_THAT(best_values(result), ElementsAre("{nodes: 1, price: 0.5}", "{nodes: 4}"));
  EXPECT_THAT(to_text(result), testing::AllOf(HasSubstr("* cheapest"), HasSubstr("* fastest")));
}

TEST(Sweep, GivingUpEarlyIsNoTradeOff) {
  const Sweep result = swept(even_tasks, {"jobs.j.timeout=1s,2h"});
  EXPECT_THAT(best_values(result), ElementsAre("2h"));
  EXPECT_FALSE(result.ok());
  EXPECT_THAT(to_text(result), HasSubstr("0% succeeded"));
}

TEST(Sweep, RepeatsAreRunsWithTheNextSeeds) {
  const std::string file = "pools: [{nodes: 2}]\njobs: [{tasks: 9, duration: {mean: 9s, stddev: 3s}}]";
  const SweepRow row = swept(file, {}, {.repeat = 2, .settings = {{"seed", "7"}}}).rows.at(0);
  const double first = simulate(workload_of(file), {.seed = 7}).makespan_s;
  const double second = simulate(workload_of(file), {.seed = 8}).makespan_s;
  EXPECT_DOUBLE_EQ(row.makespan_s.mean, (first + second) / 2);
  EXPECT_NEAR(row.makespan_s.stddev, std::abs(first - second) / std::sqrt(2), 1e-9);
  EXPECT_EQ(row.makespan_s.min, std::min(first, second));
  EXPECT_EQ(row.makespan_s.max, std::max(first, second));
}

TEST(Sweep, ThreadsLeaveNoTrace) {
  const auto on_threads = [](std::uint32_t threads) {
    return to_json(swept(R"({pools: [{name: p, cores: 2}], faults: [{job: j, rate: 0.1}],
                             jobs: [{name: j, copies: 3, tasks: 40, retries: 9, duration: {min: 1s, max: 9s}}]})",
                         {"pools.p.nodes=1,3,9", "policy=fair,fcfs"}, {.repeat = 4, .threads = threads}));
  };
  EXPECT_EQ(on_threads(1), on_threads(8));
}

TEST(Sweep, ACombinationThatCannotRunIsARowWithItsCause) {
  const Sweep result = swept(even_tasks, {"jobs.j.slots=1,2"});
  EXPECT_THAT(best_values(result), ElementsAre("1"));
  EXPECT_THAT(result.rows[1].refusal, HasSubstr("w.yaml:2"));
  EXPECT_THAT(refusal_of([] { return swept(even_tasks, {"jobs.j.slots=2,3"}); }), HasSubstr("w.yaml:2"));
}

TEST(Sweep, SaysWhenAKeyMadeNoDifference) {
  EXPECT_THAT(swept(even_tasks, {"policy=fair,easy", "pools.p.nodes=1,2"}).notes,
              ElementsAre("policy made no difference"));
}

TEST(Sweep, CommasInsideAValueStay) {
  EXPECT_THAT(parse_variation("k= a ,{b, [c, d]},'e,f',x=min(1, 2)").values,
              ElementsAre("a", "{b, [c, d]}", "'e,f'", "x=min(1, 2)"));
}

using SweepCommand = Sandbox;

TEST_F(SweepCommand, PrintsATableOrJson) {
  write("w.yaml", even_tasks);
  EXPECT_THAT(sh("drover simulate w.yaml --vary pools.p.nodes=1,4").output,
              testing::StartsWith("pools.p.nodes  makespan  mean wait  cost  best"));
  EXPECT_EQ(sh(R"(drover simulate w.yaml --set jobs.j.tasks=8 --vary pools.p.nodes=1,4 --repeat 2 --json |
      python3 -c 'import json, sys
for row in json.load(sys.stdin)["rows"]: print(row["settings"], row["makespan_s"], row["best"], len(row["runs"]))')")
                .output,
            "{'pools.p.nodes': '1'} 28800 False 2\n{'pools.p.nodes': '4'} 7200 True 2\n");
}

TEST_F(SweepCommand, BadInputGivesStatus2AndTheCause) {
  write("w.yaml", even_tasks);
  for (const auto& [flags, cause] : std::initializer_list<std::pair<std::string, std::string>>{
           {"--vary policy", "is not KEY=A,B,C"},
           {"--vary policy=fair,", "an empty value"},
           {"--vary policy=fair --vary policy=easy", "varied twice"},
           {"--vary pools.p.nodes=1,2,x", "pools.p.nodes=x"},
           {"--vary slots=1,2", "vary pools.p.slots"},
           {"--vary seed=$(seq -s, 200) --vary pools.nodes=$(seq -s, 200)", "at most 10,000 combinations"},
           {"--repeat 0", "at least 1"},
           {"--repeat 2 --attempts a.csv", "--set"}}) {
    const Finished done = sh("drover simulate w.yaml " + flags);
    EXPECT_EQ(done.status, 2) << flags;
    EXPECT_THAT(done.error, HasSubstr(cause));
    EXPECT_EQ(done.output, "");
  }
}

}  // namespace
}  // namespace drover::test
