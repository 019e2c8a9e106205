// The checker is only worth having if it catches faults. Each test plants one in a run that is right.
#include <gmock/gmock.h>

#include "support/attempt_checker.hpp"
#include "support/workload_text.hpp"

namespace drover::test {
namespace {

using namespace std::chrono_literals;

class PlantedFault : public testing::Test {
 protected:
  void expect_caught(const std::string& words) const {
    EXPECT_THAT(check_attempts(workload, rows, totals, moments),
                testing::Contains(testing::HasSubstr(words)));
  }

  Workload workload = workload_of(R"(
pools: [{name: p, nodes: 2, cores: 2, memory: 4G, resources: {gpu: 1}}]
quotas: [{name: lab, slots: 2}, {name: lab/a}]
jobs:
  - {name: first, tasks: 3, quota: lab/a, retries: 1}
  - {name: second, after: [first], cores: 3, span: true}
  - {name: gpu, tasks: 2, resources: {gpu: 1}, memory: 3G}
)");
  std::vector<AttemptRow> rows =
      parse_attempt_rows(R"(job,task,attempt,nodes,ready_s,start_s,end_s,outcome,exit_code
first,0,0,p-0:1,0,0,10,succeeded,0
first,1,0,p-1:1,0,0,10,failed,1
first,2,0,p-0:1,0,10,20,succeeded,0
first,1,1,p-1:1,10,10,20,succeeded,0
second,0,0,p-0:2+p-1:1,20,20,30,succeeded,0
gpu,0,0,p-0:1,0,0,5,succeeded,0
gpu,1,0,p-1:1,0,0,5,succeeded,0
)");
  Summary::Tasks totals{.total = 6, .succeeded = 6};
  std::vector<Moment> moments{{0s, {"p-0", "p-1"}}, {5s, {"p-0", "p-1"}}, {20s, {"p-0", "p-1"}}};
};

TEST_F(PlantedFault, NoneIsFoundInTheRightRun) {
  EXPECT_THAT(check_attempts(workload, rows, totals, moments), testing::IsEmpty());
}

TEST_F(PlantedFault, OverfullNode) {
  rows[6].nodes[0].node = "p-0";
  expect_caught("node p-0 slots: 3 held");
  expect_caught("node p-0 gpu: 2 held");
  expect_caught("node p-0 memory");
}

TEST_F(PlantedFault, ParentQuotaPassed) {
  rows[2].start = 9s;
  expect_caught("quota lab slots: 3 held at 9 s");
}

TEST_F(PlantedFault, ParallelismPassed) {
  workload.jobs[2].parallelism = 1;
  expect_caught("parallelism of gpu");
}

TEST_F(PlantedFault, TooManyActiveJobs) {
  workload.active_jobs = 1;
  expect_caught("active jobs");
}

TEST_F(PlantedFault, DependencyBroken) {
  rows[4].ready = rows[4].start = 19s;
  expect_caught("second[0] attempt 0: it started before its submission or a dependency");
}

TEST_F(PlantedFault, WideTaskStartedInPart) {
  rows[4].nodes.pop_back();
  expect_caught("2 slots is not what it asked for");
}

TEST_F(PlantedFault, TaskRunTwice) {
  rows[1].outcome = "succeeded";
  expect_caught("the task had already ended");
}

TEST_F(PlantedFault, TaskLost) {
  rows.pop_back();
  expect_caught("gpu[1] never ended");
  expect_caught("the totals differ");
}

TEST_F(PlantedFault, AttemptsOverlap) {
  rows[3].ready = rows[3].start = 9s;
  expect_caught("before its last attempt");
}

TEST_F(PlantedFault, RetryThatWasNotAllowed) {
  workload.jobs[0].retries = 0;
  expect_caught("the task had already ended");
}

TEST_F(PlantedFault, StartAfterCancel) {
  workload.cancels.push_back({.at = 5s, .job = "first"});
  expect_caught("after its job was cancelled");
}

TEST_F(PlantedFault, SlotsIdleBesideARunnableTaskUnlessReserved) {
  rows[4].ready = rows[4].start = 21s;
  expect_caught("second[0] attempt 0: it waited at 20 s beside idle slots");
  moments.back().open_nodes.erase("p-1");
  EXPECT_THAT(check_attempts(workload, rows, totals, moments), testing::IsEmpty());
}

}  // namespace
}  // namespace drover::test
