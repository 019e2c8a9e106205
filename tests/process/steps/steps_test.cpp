// Tasks that are lists of steps, and barriers between them, as real processes.
#include <csignal>

#include "process/sandbox.hpp"

namespace drover::test {
namespace {

class Steps : public Sandbox {
 protected:
  Finished run(const std::string& workload, const std::string& options = "-j4") {
    write("w.yaml", workload);
    return sh("timeout 60 drover run --dir run -k " + options + " w.yaml");
  }
  /// Of each attempt: "OUTCOME EXIT_CODE NOTE".
  [[nodiscard]] std::vector<std::string> endings() const {
    std::vector<std::string> all;
    record().for_each_attempt([&](std::string_view, TaskIndex, const RecordedAttempt& attempt) {
      all.push_back(std::string(attempt.outcome == Outcome::timeout ? "timeout" : "exit") +
                    (attempt.exit_code ? ' ' + std::to_string(*attempt.exit_code) : "") + ": " +
                    attempt.note);
    });
    return all;
  }
};

TEST_F(Steps, RunInOrderEachWithItsVariables) {
  write("a file", "#!/usr/bin/env bash\necho file ${BASH_VERSION:+bash} $A\n");
  const Finished result = run(R"(jobs:
- env: {A: job, B: job}
  task_env: [{B: first}, {}]
  steps:
  - command: echo line {index} $A $B
  - {command: [printenv, A], env: {A: '$(step)'}}
  - script: echo script '{index}' ${#} "it's"
  - script: "#!/bin/cat\nas it is\n"
  - script_file: a file
)");
  const std::string rest = "$(step)\nscript {index} 0 it's\n#!/bin/cat\nas it is\nfile bash job\n";
  EXPECT_EQ(result.output, "line 0 job first\n" + rest + "line 1 job job\n" + rest) << result.error;
  EXPECT_FALSE(exists("run/steps"));
}

TEST_F(Steps, AfterAFailureOnlyThoseThatAlwaysRunDo) {
  const Finished result = run(R"(jobs:
- steps:
  - {script: exit 9, ignore_exit_status: true}
  - {script: exit 3, name: load}
  - {script: echo skipped}
  - {script: echo tidy; exit 4, always_run: true}
)");
  EXPECT_EQ(result.status, 1);
  EXPECT_EQ(result.output, "tidy\n");
  EXPECT_THAT(endings(), ElementsAre("exit 3: step 2 'load' failed"));
}

TEST_F(Steps, BackgroundStepsAndDaemonsLastUntilTheLastStepHasEnded) {
  const Finished result = run(R"(jobs:
- steps:
  - {script: "trap 'echo asked to end; exit 1' TERM; touch up; while :; do sleep 0.02; done", background: true}
  - {script: "trap '' TERM; touch deaf; sleep 600", background: true}
  - script: setsid sh -c 'await ping; touch pong; sleep 600' &
  - script: await up; await deaf; touch ping; await pong
)");
  EXPECT_EQ(result.status, 0) << result.error;
  EXPECT_EQ(result.output, "asked to end\n");
  EXPECT_EQ(processes(), 0);
}

TEST_F(Steps, ABackgroundStepThatFailsByItselfFailsTheTask) {
  run(R"(jobs:
- steps:
  - {script: echo $$ >draft; mv draft pid; exit 5, background: true}
  - script: await pid; while kill -0 $(cat pid) 2>/dev/null; do sleep 0.01; done
  - script: touch later
)");
  EXPECT_THAT(endings(), ElementsAre("exit 5: step 1 failed"));
  EXPECT_FALSE(exists("later"));
}

TEST_F(Steps, OnlyAStepsOwnTimeoutLeavesTimeToTidy) {
  const Finished result = run(R"(jobs:
- steps: [{script: sleep 600, timeout: 50ms}, {script: echo after step, always_run: true}]
- steps: [{script: sleep 600}, {script: echo after task, always_run: true}]
  timeout: 50ms
)");
  EXPECT_EQ(result.output, "after step\n");
  EXPECT_THAT(endings(), UnorderedElementsAre("timeout: step 1 ran out of time", "timeout: during step 1"));
}

TEST_F(Steps, ExitCodesDecideWhatIsRetried) {
  run(R"(jobs:
- {name: listed, retries: 1, fail_on: [3], command: exit 3}
- {name: other, retries: 1, fail_on: [3, timeout], command: exit 124}
- {name: late, retries: 1, retry_on: [timeout], steps: [{script: sleep 600, timeout: 10ms}]}
)");
  EXPECT_THAT(outcomes(), UnorderedElementsAre("listed 0 failed", "other 0 failed", "other 0 failed",
                                               "late 0 timeout", "late 0 timeout"));
}

TEST_F(Steps, MistakesAreRefusedBeforeAnythingRuns) {
  const std::pair<std::string, std::string> cases[] = {
      {"{command: a, steps: [{script: b}]}", "a command or steps, not both"},
      {"{steps: [{script: a, command: b}]}", "exactly one of"},
      {"{steps: [{command: ''}]}", "there is no command"},
      {"{steps: [{script: a}], persistent: true}", "is persistent"},
      {"{command: a, tasks: 3, task_env: [{}]}", "3 tasks and 1 item in task_env"},
      {"{command: a, group: g}", "there is no group 'g'"},
      {"{steps: [barrier], tasks: 5}",
       "all 5 tasks running at once, and there is room for 4; -j gives more"}};
  for (const auto& [job, cause] : cases) {
    const Finished result = run("jobs: [" + job + "]");
    EXPECT_EQ(result.status, 2) << job;
    EXPECT_THAT(result.error, HasSubstr(cause));
  }
}

TEST_F(Steps, ADryRunShowsEachStep) {
  EXPECT_THAT(lines_of(run("jobs: [{steps: [{command: [ls, '{index}']}, barrier]}]", "-n").output),
              ElementsAre("ls 0", ": barrier"));
}

using Barriers = Steps;

TEST_F(Barriers, NoTaskPassesBeforeAllHaveCome) {
  const Finished result = run(R"(jobs:
- tasks: 4
  steps:
  - command: sleep 0.{index}; echo a >>log
  - barrier
  - command: echo b >>log
  - barrier
  - command: echo c >>log
)");
  EXPECT_EQ(result.status, 0) << result.error;
  EXPECT_EQ(sh("tr -d '\\n' <log").output, "aaaabbbbcccc");
}

TEST_F(Barriers, TheOthersWaitForARetry) {
  const Finished result = run(R"(jobs:
- tasks: 2
  retries: 1
  steps: [barrier, {command: "test {index}$DROVER_ATTEMPT != 00"}, barrier]
)");
  EXPECT_EQ(result.status, 0) << result.error;
  EXPECT_THAT(outcomes(), UnorderedElementsAre("job0 0 failed", "job0 0 succeeded", "job0 1 succeeded"));
}

TEST_F(Barriers, ATaskThatFailsForGoodFailsThoseThatWait) {
  const Finished result = run(R"(jobs:
- tasks: 2
  steps:
  - command: exit {index}
  - barrier: meet
  - command: echo passed
  - {barrier: last, always_run: true}
  - {command: "echo tidy {index}", always_run: true}
)");
  EXPECT_EQ(result.output, "tidy 0\ntidy 1\n");
  EXPECT_THAT(endings(),
              UnorderedElementsAre(
                  "exit 1: step 1 failed",
                  "exit: step 2 'meet', a barrier, failed: another task of the job did not succeed"));
}

TEST_F(Barriers, OneThatAlwaysRunsIsReachedByAFailedTask) {
  run("jobs: [{tasks: 2, steps: [{command: 'exit {index}'}, {barrier: b, always_run: true}]}]");
  EXPECT_THAT(outcomes(), UnorderedElementsAre("job0 0 succeeded", "job0 1 failed"));
}

TEST_F(Barriers, JobsThatEachNeedAllSlotsTakeTurns) {
  const Finished result = run(R"(jobs:
- {name: short, tasks: 3, command: "sleep 0.0{index}"}
- {name: meet, copies: 3, tasks: 4, steps: [barrier]}
- {name: wide, slots: 4, priority: 5, submit: 10ms, command: "true"}
)");
  EXPECT_EQ(result.status, 0) << result.error;
}

TEST_F(Barriers, TheyBreakWhenTheRestCanNeverStart) {
  const Finished result = run(R"(pools: [{name: p, nodes: 2, start: "test $DROVER_NODE = p-0"}]
jobs: [{tasks: 2, steps: [barrier]}]
)");
  EXPECT_EQ(result.status, 1);
  EXPECT_THAT(endings(), ::testing::Contains(HasSubstr("the other tasks of the job can't start")));
}

TEST_F(Barriers, TasksOfAResumedRunMeetAfresh) {
  write("w.yaml", R"(jobs:
- tasks: 3
  steps:
  - command: if [ -e again -a {index} = 2 ]; then sleep 0.2; fi; echo a >>log
  - barrier
  - command: echo b >>log; [ {index} = 0 -o -e again ] || sleep 600
)");
  Background first = start("exec drover run --dir run -j3 w.yaml");
  ASSERT_TRUE(reaches_lines("log", 6));
  ASSERT_TRUE(record_shows([](const Progress& tasks) { return tasks.succeeded == 1; }));
  first.signal(SIGINT);
  EXPECT_EQ(first.wait().status, 130);
  EXPECT_EQ(processes(), 0);

  const Finished second = sh("touch again; timeout 60 drover resume run");
  EXPECT_EQ(second.status, 0) << second.error;
  EXPECT_EQ(sh("tr -d '\\n' <log").output, "aaabbbaabb");
}

TEST_F(Barriers, ACancelEndsThoseThatWait) {
  write("w.yaml", "jobs: [{tasks: 2, steps: [{command: 'echo >>up; sleep {index}000'}, barrier]}]");
  Background running = start("exec drover run --dir run -j2 w.yaml");
  ASSERT_TRUE(reaches_lines("up", 2));
  sh("drover cancel run");
  EXPECT_EQ(running.wait().status, 1);
  EXPECT_EQ(processes(), 0);
}

}  // namespace
}  // namespace drover::test
