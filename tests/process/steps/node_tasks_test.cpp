// Start, preparation and release tasks, coordination commands, and Azure's variables and folders.
#include <algorithm>
#include <csignal>

#include "process/sandbox.hpp"

namespace drover::test {
namespace {

class NodeTasks : public Sandbox {
 protected:
  Finished run(const std::string& workload) {
    write("w.yaml", workload);
    return sh("timeout 60 drover run --dir run -k w.yaml");
  }
  [[nodiscard]] std::vector<std::string> log(const std::string& name) const { return lines_of(read(name)); }
  [[nodiscard]] std::ptrdiff_t attempts_sent_elsewhere() const {
    return std::ranges::count_if(outcomes(),
                                 [](const std::string& line) { return line.ends_with("preempted"); });
  }
};

TEST_F(NodeTasks, EachRunsOnceOnANodeForAllJobsOfAGroup) {
  const Finished result = run(R"(
pools:
- {name: p, nodes: 3, cores: 2, start: "sleep 0.1; echo start >>$DROVER_NODE"}
groups:
- {name: g, preparation: "sleep 0.1; echo prepare >>$DROVER_NODE", release: "echo release >>$DROVER_NODE"}
jobs:
- {name: a, copies: 2, group: g, command: echo task >>p-0}
- {name: b, group: g, after: [a], command: echo task >>p-0}
)");
  EXPECT_EQ(result.status, 0) << result.error;
  EXPECT_THAT(log("p-0"), ElementsAre("start", "prepare", "task", "task", "task", "release"));
  EXPECT_THAT(log("p-1"), ElementsAre("start"));
  EXPECT_THAT(log("p-2"), ElementsAre("start"));
  EXPECT_EQ(record().status().tasks.total, 3);
}

TEST_F(NodeTasks, WhatTheyLeaveRunningServesTasksAndIsEndedAfterwards) {
  const Finished result = run(R"(
pools: [{start: "(await second; touch start-lives; sleep 600) &"}]
groups:
- name: g
  preparation: "(await released; touch preparation-lives; sleep 600) &"
  release: touch released; await preparation-lives
jobs:
- {name: first, group: g, command: "true"}
- {after: [first], command: touch second; await start-lives}
)");
  EXPECT_EQ(result.status, 0) << result.error;
  EXPECT_EQ(processes(), 0);
}

TEST_F(NodeTasks, WaitingForThemIsNotPartOfATasksTimeout) {
  EXPECT_EQ(run("pools: [{start: sleep 1.5}]\njobs: [{timeout: 1s, command: [echo]}]").status, 0);
}

TEST_F(NodeTasks, TasksDoNotWaitForOneThatSaysSo) {
  EXPECT_EQ(run("pools: [{start: {command: sleep 600, wait: false}}]\njobs: [{command: [echo]}]").status, 0);
}

TEST_F(NodeTasks, ANodeWhoseStartTaskFailsTakesNoTasks) {
  const Finished result = run(R"(
pools: [{name: p, nodes: 2, start: {command: "echo >>$DROVER_NODE; test $DROVER_NODE = p-1", retries: 2}}]
jobs: [{tasks: 3, convention: azure, command: echo $AZ_BATCH_NODE_ID}]
)");
  EXPECT_EQ(result.status, 0);
  EXPECT_EQ(result.output, "p-1\np-1\np-1\n");
  EXPECT_THAT(result.error, HasSubstr("the start task failed on p-0 with exit code 1"));
  EXPECT_EQ(log("p-0").size(), 3);
}

TEST_F(NodeTasks, WithNoNodeStartedTheRunEndsAndCanBeResumed) {
  const Finished result =
      run("pools: [{start: {command: 'await fixed', timeout: 1s}}]\njobs: [{command: touch ran}]");
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(result.error, HasSubstr("the start task ran out of time on pool0-0"));
  EXPECT_FALSE(exists("ran"));
  EXPECT_EQ(sh("touch fixed; drover resume run").status, 0);
  EXPECT_TRUE(exists("ran"));
}

TEST_F(NodeTasks, AScaledPoolTriesAnotherNodeAfterAFailedStartTask) {
  const Finished result = run(R"(
pools: [{name: p, start: "test $DROVER_NODE != p-0", autoscale: {min: 0, max: 4, interval: 1s}}]
jobs: [{command: echo ran}]
)");
  EXPECT_EQ(result.status, 0) << result.error;
  EXPECT_EQ(result.output, "ran\n");
}

TEST_F(NodeTasks, AScaledPoolGivesUpAfterFiveFailedStartTasksAndTheRunSaysWhy) {
  const Finished result = run(R"(
pools: [{name: p, start: "echo $DROVER_NODE >>log; exit 7", autoscale: {min: 0, max: 99, interval: 1s}}]
jobs: [{command: echo never}]
)");
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(log("log"), ElementsAre("p-0", "p-1", "p-2", "p-3", "p-4"));
  EXPECT_THAT(
      result.error,
      HasSubstr("pool 'p' has no node that takes tasks: the start task failed on p-0 with exit code 7"));
  EXPECT_THAT(result.error, Not(HasSubstr("there is room")));
}

TEST_F(NodeTasks, AFailedPreparationSendsTasksToANodeThatHasYetToJoin) {
  write("late", R"sh([ $HOST = a ] || until grep -q preparation errors; do sleep 0.01; done; exec "$@")sh");
  write("w.yaml", R"(
pools: [{name: p, nodes: 2}]
groups: [{name: g, preparation: "test $HOST = b"}]
jobs: [{group: g, tasks: 2, command: echo $HOST}]
)");
  const Finished result =
      sh("timeout 60 drover run --launcher 'env HOST={host} sh late' --hosts a,b w.yaml 2>errors");
  EXPECT_EQ(result.status, 0) << read("errors");
  EXPECT_EQ(result.output, "b\nb\n");
}

TEST_F(NodeTasks, ANodeThatSitsOutComesBackIfItTurnsOutToBeThePoolsLast) {
  write("w.yaml", R"(
pools:
- name: p
  nodes: 2
  start: test $DROVER_NODE = p-0 || { until grep -q preparation errors; do sleep 0.01; done; false; }
groups: [{name: g, preparation: exit 7}]
jobs:
- {name: a, group: g, retries: 3, command: echo never}
- {name: b, tasks: 2, command: echo ran}
)");
  const Finished result = sh("timeout 60 drover run --dir run w.yaml 2>errors");
  EXPECT_EQ(result.output, "ran\nran\n");
  EXPECT_EQ(record().status().tasks.failed, 1);
  EXPECT_THAT(read("errors"),
              HasSubstr("failed: the preparation task of 'g' failed on p-0 with exit code 7"));
}

TEST_F(NodeTasks, AFailedPreparationSendsTasksElsewhereOrFailsThem) {
  const Finished result = run(R"(
pools: [{name: p, nodes: 2}]
groups:
- {name: some, preparation: "test $DROVER_NODE = p-1"}
- {name: none, preparation: exit 7, release: "echo $DROVER_NODE >>released"}
jobs:
- {name: a, tasks: 2, group: some, convention: azure, command: echo $AZ_BATCH_NODE_ID}
- {name: b, group: none, after: [a], retries: 3, command: echo never}
)");
  EXPECT_EQ(result.output, "p-1\np-1\n");
  EXPECT_THAT(result.error, HasSubstr("the preparation task of 'none' failed on p-1 with exit code 7"));
  EXPECT_EQ(record().status().tasks.failed, 1);
  EXPECT_THAT(log("released"), UnorderedElementsAre("p-0", "p-1"));
}

TEST_F(NodeTasks, ANodeSitsOutUntilEveryGroupWhosePreparationFailedThereHasEnded) {
  const Finished result = run(R"(
pools: [{name: p, nodes: 2, cores: 2, fill: pack}]
groups:
- {name: g, preparation: "test $DROVER_NODE = p-1"}
- {name: h, preparation: "test $DROVER_NODE = p-1"}
jobs:
- {name: a, group: g, command: "true"}
- {name: b, group: h, command: "true"}
- {name: c, group: h, after: [a, b], tasks: 4, command: "true"}
- {name: both, after: [c], nodes: 2, command: "true"}
)");
  EXPECT_EQ(result.status, 0) << result.error;
  EXPECT_EQ(attempts_sent_elsewhere(), 2);
}

TEST_F(NodeTasks, ScalingPutsNoNodeBackToWorkWhoseStartTaskFailed) {
  // The formula drains the idle node, and then wants it back while tasks wait.
  const Finished result = run(R"(
pools:
- name: p
  nodes: 2
  start: test $DROVER_NODE = p-1 || { echo >>failures; false; }
  autoscale:
    interval: 1s
    formula: |
      $TargetDedicatedNodes = $TargetDedicatedNodes == 2 ? 1 : 2;
      $NodeDeallocationOption = retaineddata;
jobs: [{tasks: 3, command: "[ {index} != 1 ] || sleep 3.5"}]
)");
  EXPECT_EQ(result.status, 0) << result.error;
  EXPECT_EQ(attempts_sent_elsewhere(), std::ssize(log("failures")));
}

TEST_F(NodeTasks, AReleaseFollowsACancelButWaitsForTheResumeAfterAnInterrupt) {
  write("w.yaml", R"(
groups: [{name: g, preparation: echo prepare >>log, release: echo release >>log; exit 1}]
jobs: [{group: g, command: echo task >>log; sleep 600}]
)");
  Background first = start("exec drover run --dir run w.yaml");
  ASSERT_TRUE(reaches_lines("log", 2));
  first.signal(SIGINT);
  EXPECT_EQ(first.wait().status, 130);
  Background second = start("exec drover resume run");
  ASSERT_TRUE(reaches_lines("log", 4));
  sh("drover cancel run");
  EXPECT_THAT(second.wait().error, HasSubstr("the release task of 'g' failed"));
  EXPECT_THAT(log("log"), ElementsAre("prepare", "task", "prepare", "task", "release"));
}

TEST_F(NodeTasks, ANodeThatIsScaledAwayIsReleasedFirstAndPreparedAgainIfItReturns) {
  write("w.yaml", R"(
pools: [{name: p, autoscale: {min: 0, max: 2, interval: 1s}}]
groups:
- name: g
  preparation: echo prepare >>log
  release: touch releasing; sleep 1.5; echo release >>log
jobs:
- {name: wide, group: g, nodes: 2, command: "true"}
- {name: narrow, group: g, after: [wide], command: await releasing}
- {group: g, after: [narrow], nodes: 2, command: "true"}
)");
  for (const std::string nodes : {"", "--launcher 'env HOST={host}' --hosts a,b"}) {
    const Finished result = sh("rm -f log releasing; timeout 60 drover run " + nodes + " w.yaml");
    EXPECT_EQ(result.status, 0) << result.error;
    EXPECT_THAT(log("log"), ElementsAre("prepare", "prepare", "release", "prepare", "release", "release"))
        << nodes;
  }
}

TEST_F(NodeTasks, ANodeThatIsScaledAwayIsReleasedAgainIfTheAgentIsLostMeanwhile) {
  write("w.yaml", R"(
pools: [{name: p, autoscale: {min: 0, max: 1, idle: 1s, interval: 1s}}, {name: q}]
groups:
- name: g
  release: test -e releasing || { touch releasing; sleep 600; }; echo release >>log
jobs:
- {name: one, group: g, pool: p, command: echo one >>log}
- {name: gap, pool: q, after: [one], command: await releasing}
- {name: two, group: g, pool: p, after: [gap], command: echo two >>log}
)");
  Background running = start("timeout 60 sh -c 'echo $$ >driver; exec drover run --dir run w.yaml'");
  ASSERT_TRUE(appears("releasing"));
  ASSERT_EQ(sh("kill -9 $(cat /proc/$(cat driver)/task/*/children)").status, 0);
  const Finished result = running.wait();
  EXPECT_EQ(result.status, 0) << result.error;
  EXPECT_THAT(result.error, HasSubstr("the agent was lost"));
  EXPECT_THAT(log("log"), ElementsAre("one", "release", "two", "release"));
}

TEST_F(NodeTasks, ACancelDoesNotWaitForThemToFinish) {
  write("w.yaml", R"(
pools: [{start: touch up; sleep 600}]
groups: [{name: g, preparation: "true", release: "true"}]
jobs: [{group: g, command: "true"}]
)");
  Background running = start("exec drover run --dir run w.yaml");
  ASSERT_TRUE(appears("up"));
  sh("drover cancel run");
  EXPECT_EQ(running.wait().status, 1);
}

TEST_F(NodeTasks, AzureTasksGetTheirVariablesAndFolders) {
  const Finished result = run(R"(
pools:
- {name: p, start: {convention: azure, command: "echo ${AZ_BATCH_JOB_ID-none} >made"}}
groups:
- {name: j, preparation: {convention: azure, command: "echo $AZ_BATCH_TASK_ID >made"}}
jobs:
- name: j/..
  group: j
  convention: azure
  placeholders: false
  command: |
    echo $AZ_BATCH_POOL_ID $AZ_BATCH_NODE_ID $AZ_BATCH_JOB_ID $AZ_BATCH_TASK_ID {index} ${#}
    cat $AZ_BATCH_NODE_STARTUP_DIR/wd/made $AZ_BATCH_JOB_PREP_WORKING_DIR/made
    test . -ef $AZ_BATCH_TASK_WORKING_DIR -a .. -ef $AZ_BATCH_TASK_DIR && touch out $AZ_BATCH_NODE_SHARED_DIR/out
)");
  EXPECT_EQ(result.output, "p p-0 j .. {index} 0\nnone\njobpreparation\n") << result.error;
  EXPECT_TRUE(exists("run/nodes/p-0/workitems/j/job-1/%2E./wd/out"));
  EXPECT_TRUE(exists("run/nodes/p-0/shared/out"));
}

TEST_F(NodeTasks, CoordinationRunsOnEachNodeBeforeTheCommandRunsOnTheFirst) {
  const Finished result = run(R"(
pools: [{name: p, nodes: 3}]
jobs:
- nodes: 3
  convention: azure
  coordination: |
    cd $AZ_BATCH_TASK_SHARED_DIR; echo $AZ_BATCH_NODE_ID $AZ_BATCH_IS_CURRENT_NODE_MASTER >>nodes
    (await go; touch $AZ_BATCH_NODE_ID; sleep 600) &
  command: |
    cd $AZ_BATCH_TASK_SHARED_DIR; sort nodes; echo $AZ_BATCH_NODE_LIST
    touch go; await p-0; await p-1; await p-2
)");
  EXPECT_EQ(result.output, "p-0 true\np-1 false\np-2 false\nlocalhost;localhost;localhost\n") << result.error;
}

TEST_F(NodeTasks, AFailedCoordinationFailsTheAttemptWhichIsRetriedWhole) {
  const Finished result = run(R"(
pools: [{name: p, nodes: 2}]
jobs: [{nodes: 2, retries: 1, coordination: "test $DROVER_NODE$DROVER_ATTEMPT != p-10", command: echo ran}]
)");
  EXPECT_EQ(result.output, "ran\n");
  EXPECT_THAT(outcomes(), ElementsAre("job0 0 failed", "job0 0 succeeded"));
}

TEST_F(NodeTasks, EachRunsUnderTheAgentOfItsNode) {
  write("w.yaml", R"(
pools: [{name: p, nodes: 2, start: "echo start >>$HOST"}]
groups: [{name: g, preparation: "echo prepare >>$HOST", release: "echo release >>$HOST"}]
jobs:
- {name: meet, group: g, tasks: 2, steps: [barrier, {script: "echo met >>$HOST"}]}
- {group: g, after: [meet], nodes: 2, coordination: "echo coordinate >>$HOST", command: "true"}
)");
  const Finished result = sh("timeout 60 drover run --launcher 'env HOST={host}' --hosts a,b w.yaml");
  EXPECT_EQ(result.status, 0) << result.error;
  for (const char* host : {"a", "b"}) {
    EXPECT_THAT(log(host), ElementsAre("start", "prepare", "met", "coordinate", "release"));
  }
}

}  // namespace
}  // namespace drover::test
