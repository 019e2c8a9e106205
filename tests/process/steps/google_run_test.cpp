// Google Batch jobs as real processes: their variables, their order, and the size of this machine.
#include "process/sandbox.hpp"

namespace drover::test {
namespace {

class GoogleRun : public Sandbox {
 protected:
  Finished run(const std::string& group, const std::string& options) {
    write("job.yaml", "taskGroups:\n" + group);
    return sh("timeout 60 drover run " + options + " job.yaml");
  }
};

TEST_F(GoogleRun, TasksGetTheBatchVariables) {
  const Finished result = run(R"(
  taskCountPerNode: 1
  taskEnvironments: [{variables: {N: a}}, {variables: {N: b}}]
  taskSpec:
    runnables:
    - barrier:
    - script:
        text: echo $BATCH_JOB_ID $N $BATCH_TASK_INDEX/$BATCH_TASK_COUNT $BATCH_NODE_INDEX/$BATCH_NODE_COUNT
              $(cat $BATCH_HOSTS_FILE)
)",
                              "-k -j2");
  EXPECT_EQ(result.output, "job a 0/2 0/2 localhost localhost\njob b 1/2 1/2 localhost localhost\n")
      << result.error;
}

TEST_F(GoogleRun, InOrderARetryComesBeforeTheNextTask) {
  const Finished result = run(R"(
  taskCount: 3
  schedulingPolicy: IN_ORDER
  taskSpec:
    maxRetryCount: 1
    runnables: {script: {text: "echo $BATCH_TASK_INDEX$BATCH_TASK_RETRY_ATTEMPT; test $BATCH_TASK_RETRY_ATTEMPT = 1"}}
)",
                              "--live -j4");
  EXPECT_EQ(result.output, "00\n01\n10\n11\n20\n21\n");
}

TEST_F(GoogleRun, JobsTogetherUseNoMoreCpusThanThereAre) {
  const Finished result = run(R"(
  taskCount: 3
  taskSpec:
    computeResource: {cpuMilli: 1500}
    runnables: {script: {text: mkdir alone && sleep 0.05 && rmdir alone}}
allocationPolicy: {instances: {policy: {provisioningModel: SPOT}}}
)",
                              "-j2 --copies 2");
  EXPECT_EQ(result.status, 0) << result.error;
  EXPECT_THAT(result.error, HasSubstr("6 tasks succeeded"));
}

TEST_F(GoogleRun, AJobThatIsTooLargeNamesTheOptionThatRunsIt) {
  const std::pair<std::string, std::string> cases[] = {
      {"computeResource: {cpuMilli: 9000000}", "needs 9000 CPUs for each task, and this machine has"},
      {"computeResource: {cpuMilli: 1000, memoryMib: 90000000}", "GiB of memory for each task"}};
  for (const auto& [resource, cause] : cases) {
    const std::string group = "  taskSpec: {runnables: {script: {text: echo ran}}, " + resource + "}";
    const Finished refused = run(group, "");
    EXPECT_EQ(refused.status, 2);
    EXPECT_THAT(refused.error, HasSubstr(cause));
    const std::string advice = lines_of(refused.error).at(0);
    EXPECT_EQ(run(group, advice.substr(advice.find("--slots"))).output, "ran\n");
  }
  EXPECT_THAT(run("  {taskCount: 3, taskSpec: {runnables: {barrier: {}}}}", "-j2").error,
              HasSubstr("needs 3 CPUs to have all 3 tasks at its barrier, and --slots gives 2"));
}

TEST_F(GoogleRun, AJobWithAMountIsNotRun) {
  const Finished result =
      run("  taskSpec: {runnables: {script: {text: touch ran}}, volumes: {mountPath: /m}}", "");
  EXPECT_EQ(result.status, 2);
  EXPECT_THAT(result.error, HasSubstr("volumes"));
  EXPECT_FALSE(exists("ran"));
}

// These four only print. The other samples install packages or rewrite system files, and must not be run.
TEST_F(GoogleRun, GooglesHarmlessSamplesPrintTheirLines) {
  const char* const data = std::getenv("DROVER_TEST_DATA");
  if (data == nullptr || *data == '\0') GTEST_SKIP() << "DROVER_TEST_DATA is not set";
  const auto printed = [&](const std::string& sample) {
    const Finished result = sh("drover run \"$DROVER_TEST_DATA\"/cloud/google/" + sample + ".json");
    EXPECT_EQ(result.status, 0) << result.error;
    return lines_of(result.output);
  };
  const std::string hello = "hello world from task ";
  EXPECT_THAT(printed("01-task-run-in-order"), ElementsAre(hello + "0.", hello + "1.", hello + "2."));
  EXPECT_THAT(printed("02-task-run-in-parallel"),
              UnorderedElementsAre(hello + "0.", hello + "1.", hello + "2."));
  EXPECT_THAT(printed("06-job-with-custom-boot-disk"), ElementsAre(hello + "0."));
  EXPECT_THAT(printed("07-job-with-a-sa"), ElementsAre("Hello World! This is task 0."));
}

}  // namespace
}  // namespace drover::test
