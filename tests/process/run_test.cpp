// drover run: what tasks are given, and how their ends are judged.
#include <sched.h>

#include "process/sandbox.hpp"
#include "support/attempt_checker.hpp"
#include "support/workload_text.hpp"

namespace drover::test {
namespace {

using Running = Sandbox;

TEST_F(Running, EveryIndexRunsExactlyOnce) {
  const Finished run = sh("drover run -j3 --tasks 500 -- echo {index} | sort -n | cmp - <(seq 0 499)");
  EXPECT_EQ(run.status, 0) << run.error;
  EXPECT_THAT(run.error, HasSubstr("500 tasks succeeded"));
}

TEST_F(Running, OneSlotKeepsTheOrderAmongFastAndSlowTasks) {
  sh("drover run -j1 --tasks 150 --shell -- 'case {index} in 40|90) sleep 0.05;; esac; echo {index} "
     ">>order'");
  EXPECT_EQ(sh("seq 0 149 | cmp - order").status, 0);
}

TEST_F(Running, TasksQueuedBehindASlowOneGoToAnotherSlot) {
  const Finished run =
      sh("drover run -j2 --tasks 200 --timeout 30 --shell -- 'case {index} in 150) await 151;; 151) touch "
         "151;; esac'");
  EXPECT_EQ(run.status, 0) << run.error;
}

TEST_F(Running, MoreSlotsThanCpusRunAtOnceEachWithItsOwnNumber) {
  const Finished run =
      sh("drover run -j6 --tasks 6 --timeout 30 --shell -- 'touch {%}; for i in 1 2 3 4 5 6; do await $i; "
         "done'");
  EXPECT_EQ(run.status, 0) << run.error;
}

TEST_F(Running, InputIsStreamed) {
  EXPECT_EQ(sh("{ echo first; await first; echo second; } | drover run -- touch").status, 0);
  EXPECT_TRUE(exists("second"));
}

TEST_F(Running, LinesAsAnEditorSavesThemAreTheSameAsCleanOnes) {
  write("list",
        "\xEF\xBB\xBF"
        "a\r\n\r\nb c\r\n\nd");
  EXPECT_EQ(sh("drover run -k -- printf '[%s]' <list").output, "[a][b c][d]");
}

TEST_F(Running, NoInputIsNoWork) {
  const Finished run = sh("drover run -- echo ran");
  EXPECT_EQ(run.status, 0);
  EXPECT_EQ(run.output, "");
}

TEST_F(Running, AnInputNeverBecomesShellSyntax) {
  const std::string input = "a  * ' \" $(touch bad) `touch bad`; touch bad \\";
  write("list", input + '\n');
  write(
      "script",
      R"sh(f() { printf '%s\n' {} "x {}" 'y {}' "$(printf %s {})" "${u:-{}}" ${u:-{}} $#; }; f # it's {})sh");
  EXPECT_THAT(lines_of(sh("drover run --shell -- \"$(cat script)\" <list").output),
              ElementsAre(input, "x " + input, "y " + input, input, input, input, "0"));
  EXPECT_EQ(sh("drover run --shell -- 'printf %s' <list").output, input);
  EXPECT_FALSE(exists("bad"));
}

TEST_F(Running, TasksSeeWhoTheyAre) {
  write("w.yaml", R"(
pools: [{name: p, slots: 1, resources: {gpu: 2}}]
jobs:
  - name: train
    tasks: 2
    resources: {gpu: 2}
    env: {MODE: fast}
    command: echo $DROVER_JOB $DROVER_TASK_INDEX $DROVER_TASK_COUNT $DROVER_ATTEMPT $DROVER_GPUS $MODE $(cat $DROVER_HOSTFILE)
  - {name: plain, command: 'echo "[$CUDA_VISIBLE_DEVICES]"'}
)");
  EXPECT_THAT(
      lines_of(sh("DROVER_JOB=outer MODE=slow CUDA_VISIBLE_DEVICES=5,7 drover run -k w.yaml").output),
      ElementsAre("train 0 2 0 5,7 fast localhost slots=1", "train 1 2 0 5,7 fast localhost slots=1", "[]"));
  EXPECT_THAT(sh("DROVER_RSH=outer DROVER_NODE=outer DROVER_PEERS=outer drover run --tasks 1 -- env").output,
              testing::AllOf(HasSubstr("DROVER_JOB=main"), testing::Not(HasSubstr("=outer"))));
}

TEST_F(Running, AProgramIsLookedForInItsJobsPath) {
  sh("mkdir tools; printf '#!/bin/sh\\necho own\\n' | tee tools/date >tools/only-here; chmod +x tools/*");
  const auto run_with_path = [&](const std::string& program) {
    write("w.yaml", "jobs: [{name: a, env: {PATH: tools}, command: [" + program + "]}]");
    return sh("drover run w.yaml");
  };
  EXPECT_EQ(run_with_path("only-here").output, "own\n");
  EXPECT_EQ(run_with_path("date").output, "own\n");
  EXPECT_EQ(run_with_path("ls").status, 2);
}

TEST_F(Running, ALineOfShellWithAPlaceholderIsRefusedWithoutShell) {
  const Finished refused = sh("seq 2 | drover run --dir run -- 'echo {} | wc -c'");
  EXPECT_EQ(refused.status, 2);
  EXPECT_THAT(refused.error, HasSubstr("add --shell"));
  EXPECT_FALSE(exists("run"));

  sh(R"(printf '#!/bin/sh\necho ran\n' >'step 1'; chmod +x 'step 1')");
  EXPECT_EQ(sh("echo 1 | drover run -- './step {}'").output, "ran\n");
}

TEST_F(Running, TasksInheritNoInputDescriptorOrSignalSetting) {
  EXPECT_EQ(sh("echo data | drover run --tasks 1 -- cat").output, "");
  EXPECT_EQ(sh("drover run --tasks 1 -- ls /proc/self/fd 7</dev/null").output, "0\n1\n2\n3\n");
  EXPECT_EQ(sh("trap '' INT PIPE; drover run --tasks 1 -- grep -cE 'Sig(Blk|Ign):.0*[0-9a-f]{8}0000000$' "
               "/proc/self/status")
                .output,
            "2\n");
}

TEST_F(Running, CoreRequestsArePinnedToCoresOfTheirOwn) {
  cpu_set_t allowed;
  ASSERT_EQ(::sched_getaffinity(0, sizeof allowed, &allowed), 0);
  if (CPU_COUNT(&allowed) < 2) GTEST_SKIP() << "needs two CPUs";
  write("w.yaml", R"(
pools: [{name: p, cores: 2}]
jobs:
  - {name: pinned, tasks: 2, cores: 1, command: 'touch {index}; await 0; await 1; nproc; grep Cpus_allowed_list /proc/self/status'}
  - {name: free, after: [pinned], command: nproc}
)");
  const auto lines = lines_of(sh("drover run -k w.yaml").output);
  ASSERT_EQ(lines.size(), 5U);
  EXPECT_EQ(lines[0], "1");
  EXPECT_EQ(lines[2], "1");
  EXPECT_NE(lines[1], lines[3]);
  EXPECT_EQ(lines[4], std::to_string(CPU_COUNT(&allowed)));
}

TEST_F(Running, AQuotaHoldsInsideTheTasks) {
  write("w.yaml", R"(
quotas: [{name: one, slots: 1}]
jobs: [{name: j, copies: 3, tasks: 30, quota: one, command: mkdir held && rmdir held}]
)");
  const Finished run = sh("drover run -j4 w.yaml");
  EXPECT_EQ(run.status, 0) << run.error;
}

TEST_F(Running, TheAttemptsOfAMixedWorkloadPassTheIndependentChecker) {
  write("w.yaml", R"(
pools: [{name: p, nodes: 2, cores: 2, resources: {gpu: 1}}]
quotas: [{name: lab, slots: 3}, {name: lab/a, slots: 1}]
jobs:
  - {name: quick, copies: 3, tasks: 300, quota: lab, persistent: true, command: [cat]}
  - {name: flaky, tasks: 20, quota: lab/a, retries: 1, command: '[ $(({index} % 5)) -le $DROVER_ATTEMPT ]'}
  - {name: paired, tasks: 20, after_each: [flaky], parallelism: 2, resources: {gpu: 1}, command: ['true']}
  - {name: wide, tasks: 3, nodes: 2, after: [quick-0], priority: 1, command: ['true']}
)");
  EXPECT_EQ(sh("drover run --dir run --attempts a.csv w.yaml").status, 1);
  EXPECT_THAT(check_attempts(workload_of(read("w.yaml")), parse_attempt_rows(read("a.csv")),
                             record().summary().tasks),
              IsEmpty());
}

TEST_F(Running, PriorityAndDependenciesDecideTheOrder) {
  write("w.yaml", R"(
jobs:
  - {name: last, priority: 9, after: [low], command: echo last}
  - {name: low, command: echo low}
  - {name: high, priority: 5, command: echo high}
  - {name: late, submit: 100ms, after: [last], command: echo late}
)");
  EXPECT_EQ(sh("drover run -j1 w.yaml").output, "high\nlow\nlast\nlate\n");
}

TEST_F(Running, RetriesOnlyTheExitCodesThatAreNamed) {
  const Finished run =
      sh("printf '3\\n4\\n' | drover run --dir run --retries 2 --retry-on 3,9 --shell -- "
         "'echo try $DROVER_ATTEMPT; [ $DROVER_ATTEMPT = 2 ] || exit {}'");
  EXPECT_EQ(run.status, 1);
  EXPECT_THAT(outcomes(), ElementsAre("main 0 failed", "main 0 failed", "main 0 succeeded", "main 1 failed"));
  EXPECT_THAT(lines_of(run.output), UnorderedElementsAre("try 2", "try 0"));
}

TEST_F(Running, HaltStartsNothingAfterTheNthFailure) {
  const Finished run =
      sh("drover run --dir run -j1 --halt 2 --tasks 100 --shell -- 'echo >>ran; [ {index} -lt 40 ]'");
  EXPECT_EQ(run.status, 1);
  EXPECT_EQ(lines_of(read("ran")).size(), 42U);
  EXPECT_EQ(record().status().state, RunState::halted);
  EXPECT_EQ(record().status().tasks.cancelled, 58U);
}

TEST_F(Running, TheSummaryNamesFailuresAndACommandThatRerunsThem) {
  const Finished run =
      sh("printf 'good\\nbad\\n' | drover run --dir 'my run' --shell -- "
         "'echo {} >>ran; [ {} = good ] || [ -e mended ] || exit 7'");
  EXPECT_EQ(run.status, 1);
  EXPECT_THAT(run.error, HasSubstr("task 1 (bad) exited with 7"));
  const std::string advice = lines_of(run.error).back();
  EXPECT_EQ(sh("touch mended; " + advice.substr(advice.find("drover resume"))).status, 0);
  EXPECT_THAT(lines_of(read("ran")), UnorderedElementsAre("good", "bad", "bad"));
}

TEST_F(Running, JsonIsAloneOnStandardOutput) {
  const Finished run =
      sh("drover run --json --attempts a.csv --tasks 3 --shell -- 'echo noise; exit {index}' | "
         "python3 -c 'import json, sys; t = json.load(sys.stdin)[\"tasks\"]; print(t[\"succeeded\"], "
         "t[\"failed\"])'");
  EXPECT_EQ(run.output, "1 2\n");
  EXPECT_EQ(
      sh("cut -d, -f1-3,8,9 a.csv").output,
      "job,task,attempt,outcome,exit_code\nmain,0,0,succeeded,0\nmain,1,0,failed,1\nmain,2,0,failed,2\n");
}

TEST_F(Running, ADryRunPrintsCommandsAndLeavesNothing) {
  EXPECT_EQ(sh("printf 'a b\\nc\\n' | drover run --dry-run -- touch {}.x").output,
            "touch 'a b.x'\ntouch c.x\n");
  EXPECT_TRUE(std::filesystem::is_empty(path("")));
}

TEST_F(Running, AnAttemptHasItsCpuTimeAndPeakMemory) {
  sh("drover run --dir run --tasks 1 -- python3 -c '"
     "import time\ndata = b\"x\" * (64 << 20)\nwhile time.process_time() < 0.1: pass'");
  const RecordedAttempt attempt = *record().tasks().rows.at(0).last_attempt;
  EXPECT_GE(attempt.cpu, std::chrono::milliseconds(90));
  EXPECT_GE(attempt.end - attempt.start, std::chrono::milliseconds(50));
  EXPECT_GE(attempt.peak_bytes, 64U << 20);
  EXPECT_LE(attempt.peak_bytes, 128U << 20);
}

TEST_F(Running, TheFolderIsPrivateAndHasNoFileForEachTask) {
  sh("umask 0; mkdir run; drover run --dir run --tasks 20 -- echo hi");
  EXPECT_EQ(sh("find run -perm /077").output, "");
  EXPECT_LE(lines_of(sh("ls run").output).size(), 5U);
}

}  // namespace
}  // namespace drover::test
