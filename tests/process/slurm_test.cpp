// Runs on a real Slurm: the three nodes of scripts/with-slurm, each with 2 CPUs, 4 GiB and 2 GPUs.
#include <csignal>

#include "process/mpi_program.hpp"
#include "process/node_sandbox.hpp"
#include "system/environment.hpp"

namespace drover::test {
namespace {

class Slurm : public NodeSandbox {
 protected:
  void SetUp() override {
    // These tests cancel jobs, so they keep off any other cluster.
    ASSERT_FALSE(detail::environment_value("DROVER_TEST_CLUSTER").empty())
        << "run this through scripts/with-slurm";
    has_cluster_ = true;
  }
  void TearDown() override {
    if (!has_cluster_) return;
    EXPECT_TRUE(queue_becomes("")) << sh("squeue; scancel --me").output;
  }

  static std::string run(const std::string& rest) {
    return "drover run --on slurm --dir run --attempts a.csv " + rest;
  }
  static std::string in_allocation(const std::string& size, const std::string& command) {
    return "salloc --quiet " + size + ' ' + command;
  }

  /// The states of all jobs, sorted, as in "PD R R ".
  [[nodiscard]] bool queue_becomes(const std::string& states) {
    return eventually([&] { return sh("squeue -h -o %t | sort | tr '\\n' ' '").output == states; });
  }

  /// 100 jobs of 100 tasks under quotas, and three that hold a slot on each node until the file "go" exists.
  void write_hundred_jobs() {
    write("w.yaml", std::string(R"(
pools: [{name: p, nodes: 3, cores: 2, fill: spread}]
quotas: [{name: lab, slots: 5}, {name: lab/a, slots: 2}, {name: lab/b, slots: 4, weight: 2}]
jobs:
  - {name: all, nodes: 3, command: 'true'}
  - {name: held, tasks: 3, priority: 1, after: [all], command: ')") +
                        hold + R"('}
  - {name: a, copies: 50, tasks: 100, quota: lab/a, after: [all], command: 'echo $DROVER_JOB {index} >>ran'}
  - {name: b, copies: 50, tasks: 100, quota: lab/b, after: [all], parallelism: 2, command: 'echo $DROVER_JOB {index} >>ran'}
)");
  }
  [[nodiscard]] bool is_under_way() {
    return reaches_lines("started", 3) &&
           record_shows([](const Progress& tasks) { return tasks.succeeded > 500; });
  }
  void expect_every_task_ran(const Finished& finished) {
    EXPECT_EQ(finished.status, 0) << finished.error;
    EXPECT_EQ(record().status().tasks.succeeded, 10'004U);
    EXPECT_EQ(sh("sort -u ran | wc -l").output, "10000\n");
    EXPECT_THAT(faults(), IsEmpty());
    EXPECT_FALSE(exists("overlap"));
  }
  void expect_recovery(Background& driver) {
    EXPECT_TRUE(reaches_lines("started", 4));
    write("go", "");
    expect_every_task_ran(driver.wait());
    EXPECT_GE(attempts_that("lost"), 1);
    EXPECT_EQ(attempts_that("failed"), 0);
  }
  /// `setting` is shell that goes before both commands.
  void expect_resume_past_a_hung_agent(const std::string& setting) {
    Background driver =
        start(setting + "exec " + run(std::string("--lost-after 1h --tasks 1 --shell -- '") + hold + "'"));
    ASSERT_TRUE(reaches_lines("started", 1));
    ::kill(agent_of(0), SIGSTOP);
    driver.signal(SIGKILL);
    driver.wait();
    // If these were heeded, the agent would be neither listed nor cancelled.
    Background resumed = start(setting + "SQUEUE_STATES=PD SCANCEL_STATE=PENDING drover resume run");
    ASSERT_TRUE(reaches_lines("started", 2));
    write("go", "");
    EXPECT_EQ(resumed.wait().status, 0);
    EXPECT_FALSE(exists("overlap"));
  }
  [[nodiscard]] std::string job_of_first_held_task() const {
    const std::string line = lines_of(read("started")).front();
    return line.substr(line.rfind(' ') + 1);
  }

 private:
  bool has_cluster_ = false;
};

TEST_F(Slurm, AHundredJobsRunOnThreeNodesUnderTheirQuotas) {
  write_hundred_jobs();
  write("go", "");
  expect_every_task_ran(sh(run("w.yaml")));
  EXPECT_EQ(lines_of(read("ran")).size(), 10'000U);
  EXPECT_THAT(hosts(), UnorderedElementsAre("n1", "n2", "n3"));
  EXPECT_EQ(sh("drover report run >/dev/null").status, 0);
}

TEST_F(Slurm, NoTaskIsLostWithANodeThatIsCancelled) {
  write_hundred_jobs();
  Background driver = start(run("w.yaml"));
  ASSERT_TRUE(is_under_way());
  sh("scancel " + job_of_first_held_task());
  EXPECT_TRUE(eventually([&] { return record().nodes().size() == 4; })) << "the node was not replaced";
  expect_recovery(driver);
}

TEST_F(Slurm, NoTaskIsLostWithAnAgentThatIsStopped) {
  write_hundred_jobs();
  Background driver = start(run("--lost-after 3s w.yaml"));
  ASSERT_TRUE(is_under_way());
  ::kill(agent_of(0), SIGSTOP);
  expect_recovery(driver);
}

TEST_F(Slurm, NoTaskIsLostWithADriverThatIsKilledAndResumed) {
  write_hundred_jobs();
  Background driver = start("exec " + run("w.yaml"));
  ASSERT_TRUE(is_under_way());
  driver.signal(SIGKILL);
  driver.wait();
  Background resumed = start("drover resume run --attempts a.csv");
  expect_recovery(resumed);
}

TEST_F(Slurm, AKilledDriverLeavesNoJobRunningOrQueued) {
  Background driver = start("exec " + run(std::string("--nodes 4 --tasks 8 --shell -- '") + hold + "'"));
  ASSERT_TRUE(reaches_lines("started", 6));
  ASSERT_TRUE(queue_becomes("PD R R R "));
  driver.signal(SIGKILL);
}

TEST_F(Slurm, ResumeCancelsTheJobOfAnAgentThatHangsAndNoOtherWork) {
  Background job = start("srun -J 'not drover' sh -c 'touch job; await end'");
  ASSERT_TRUE(appears("job"));
  expect_resume_past_a_hung_agent("");
  write("end", "");
  EXPECT_EQ(job.wait().status, 0);
}

TEST_F(Slurm, ResumeCancelsTheStepOfAnAgentThatHangsAndNoOtherWork) {
  Background job = start("srun sh -c 'touch job; await end'");
  Background step = start(in_allocation(
      "-N1", "sh -c 'export -p | grep SLURM_ >inside; srun --overlap sh -c \"touch step; await end\"'"));
  ASSERT_TRUE(appears("job") && appears("step"));
  expect_resume_past_a_hung_agent(". ./inside; ");
  write("end", "");
  EXPECT_EQ(job.wait().status, 0);
  EXPECT_EQ(step.wait().status, 0);
}

TEST_F(Slurm, APoolGrowsFromNothingAndBackUnderAFormula) {
  write("w.yaml", std::string(R"(
pools:
  - name: p
    nodes: 0
    cores: 2
    autoscale:
      interval: 1s
      formula: |
        tasks = $PendingTasks.Count() == 0 ? 6 : $PendingTasks;
        $TargetDedicatedNodes = min(3, (tasks + 1) / 2);
        $NodeDeallocationOption = taskcompletion;
jobs:
  - {name: held, tasks: 6, command: ')") +
                      hold + R"('}
  - {name: later, submit: 1h, command: 'true'}
)");
  Background driver = start(run("w.yaml"));
  ASSERT_TRUE(reaches_lines("started", 6));
  EXPECT_TRUE(queue_becomes("R R R "));
  write("go", "");
  // The formula learns that the work is done from its first sample, after 30 s, or at worst from its second.
  EXPECT_TRUE(queue_becomes("") || queue_becomes("") || queue_becomes(""));
  EXPECT_TRUE(has_nodes(0));
  EXPECT_EQ(record().status().state, RunState::running);
  sh("drover cancel run later");
  driver.wait();
  EXPECT_EQ(record().summary().peak_nodes, 3U);
  EXPECT_EQ(attempts_that("succeeded"), std::ssize(outcomes()));
}

TEST_F(Slurm, WorkBeginsWhileOthersQueueAndRequestsAreCancelledOnceNeedless) {
  write("w.yaml", std::string(R"(
pools: [{name: p, cores: 2, autoscale: {min: 0, max: 5, interval: 1s}}]
jobs:
  - {name: held, tasks: 10, command: ')") +
                      hold + R"('}
  - {name: tail, after: [held], command: await end}
)");
  Background driver = start(run("w.yaml"));
  ASSERT_TRUE(reaches_lines("started", 6));
  EXPECT_TRUE(queue_becomes("PD PD R R R "));
  EXPECT_THAT(sh("drover why run held").output,
              ::testing::ContainsRegex("waiting for 2 nodes: srun: .*queued"));
  write("go", "");
  EXPECT_TRUE(queue_becomes("R "));
  write("end", "");
  EXPECT_EQ(driver.wait().status, 0);
}

TEST_F(Slurm, AJobMayWaitInTheQueueForLongerThanANodeMayBeSilent) {
  Background driver =
      start(run("--lost-after 2s --srun-option=--hold --tasks 1 --shell -- 'echo $SLURM_JOB_ID'"));
  ASSERT_TRUE(queue_becomes("PD "));
  const std::string job = sh("squeue -h -o %i").output;
  ASSERT_EQ(sh("sleep 3; scontrol release " + job).status, 0);
  EXPECT_EQ(driver.wait().output, job);
}

TEST_F(Slurm, OpenMpiRunsAcrossTwoNodesInsideAndOutsideAnAllocation) {
  write("sum.c", mpi_sum_program);
  write("rank", "echo $SLURMD_NODENAME >>ranks; exec ./sum");
  write("w.yaml", R"(
pools: [{name: p, nodes: 2, cores: 2}]
jobs:
  - {name: two, nodes: 2, ranks: 4, timeout: 1m, command: mpirun --hostfile $DROVER_HOSTFILE --bind-to none sh rank}
  - {name: one, cores: 2, timeout: 1m, command: mpirun --hostfile $DROVER_HOSTFILE --bind-to none ./sum}
)");
  ASSERT_EQ(sh("mpicc sum.c -o sum").status, 0);
  for (const std::string& command : {run("-k w.yaml"), in_allocation("-N2 --exclusive", run("-k w.yaml"))}) {
    const Finished finished =
        sh("rm -rf run ranks; TMPDIR=$PWD OMPI_MCA_pml=ob1 OMPI_MCA_mpi_yield_when_idle=1 " + command);
    EXPECT_EQ(finished.output, "4 ranks, sum 6\n2 ranks, sum 1\n") << finished.error;
    EXPECT_EQ(sh("sort ranks | uniq -c | awk '{print $1}'").output, "2\n2\n");
  }
}

TEST_F(Slurm, AnAllocationsNodesAreUsedAsTheyWereGranted) {
  Background driver =
      start(in_allocation("-N3 -n5", run(std::string("--tasks 9 --shell -- '") + hold + "'")));
  ASSERT_TRUE(reaches_lines("started", 5));
  ASSERT_TRUE(has_nodes(3));
  std::vector<std::uint32_t> slots;
  for (const RecordedNode& node : record().nodes()) slots.push_back(node.slots);
  EXPECT_THAT(slots, UnorderedElementsAre(2, 2, 1));
  EXPECT_TRUE(queue_becomes("R "));

  sh("scancel --signal=TERM $(squeue -h -s -o %i | head -1)");
  EXPECT_TRUE(eventually([&] { return record().nodes().size() == 4; })) << "the step was not replaced";
  write("go", "");
  const Finished finished = driver.wait();
  EXPECT_EQ(finished.status, 0) << finished.error;
}

TEST_F(Slurm, TasksShareTheMemoryAndGpusThatWereGranted) {
  write("memory.yaml",
        "jobs: [{name: j, tasks: 4, memory: 600MiB, command: 'mkdir busy && sleep 0.1 && rmdir busy'}]");
  const Finished by_memory = sh(in_allocation("-c2 --mem=1G", run("memory.yaml")));
  EXPECT_EQ(by_memory.status, 0) << by_memory.error;

  write("gpu.yaml", R"(
pools: [{name: p, cores: 2, resources: {gpu: 2}}]
jobs: [{name: j, tasks: 2, resources: {gpu: 1}, command: 'touch $CUDA_VISIBLE_DEVICES.gpu; await 0.gpu; await 1.gpu'}]
)");
  EXPECT_EQ(sh("rm -r run; " + run("gpu.yaml")).status, 0);
}

TEST_F(Slurm, OptionsReachSrunAndAResumeAddsToThem) {
  const std::string show =
      "-j1 --tasks 1 --shell -- 'squeue -h -j $SLURM_JOB_ID -o \"%P %a %l %k %C\"; false'";
  EXPECT_EQ(sh(run("--partition main --account lab --time 7 --srun-option=--comment=hi " + show)).output,
            "main lab 7:00 hi 1\n");
  EXPECT_EQ(sh("drover resume run --failed --time 9").output, "main lab 9:00 hi 1\n");
  EXPECT_THAT(sh("drover resume run --failed --srun-option=none --time 1h30m").output,
              HasSubstr(" 1:30:00 (null) 1\n"));
}

TEST_F(Slurm, ANodeTakesNoTaskThatWouldOutlastIt) {
  write("w.yaml", R"(
pools: [{name: p}]
jobs:
  - {name: short, estimate: 10s, command: 'true'}
  - {name: long, estimate: 2m, command: 'true'}
)");
  EXPECT_EQ(sh(run("--time 1 w.yaml")).status, 1);
  EXPECT_THAT(outcomes(), ElementsAre("short 0 succeeded"));
  EXPECT_THAT(sh("drover why run long").output, HasSubstr("time limit"));
}

TEST_F(Slurm, ANodeWithTooLittleTimeLeftIsSwappedForAFreshOne) {
  write("w.yaml", R"(
pools: [{name: p}]
jobs:
  - {name: first, command: sleep 6}
  - {name: second, after: [first], estimate: 55s, command: 'true'}
)");
  const Finished finished = sh(run("--time 1 w.yaml"));
  EXPECT_EQ(finished.status, 0) << finished.error;
  EXPECT_THAT(nodes_used(), ElementsAre("p-0", "p-1"));
  EXPECT_EQ(record().nodes().front().cause, "time limit");
}

TEST_F(Slurm, ANodeWithAFullDiskIsReplacedByAnotherMachine) {
  const Finished finished =
      sh(with_full_disks +
         run("--tasks 1 --shell -- '[ $DROVER_ATTEMPT = 1 ] || { touch full.$SLURMD_NODENAME; exit 1; }'"));
  EXPECT_EQ(finished.status, 0) << finished.error;
  EXPECT_THAT(outcomes(), ElementsAre("main 0 lost", "main 0 succeeded"));
  ASSERT_EQ(hosts().size(), 2U);
  EXPECT_NE(hosts()[0], hosts()[1]);
}

TEST_F(Slurm, RefusedRequestsStopTheRunWithSlurmsOwnMessage) {
  const Finished finished = sh(run("--nodes 20 --partition nowhere --tasks 1 -- true"));
  EXPECT_EQ(finished.status, 1);
  EXPECT_THAT(finished.error, HasSubstr("Invalid partition name specified"));
}

}  // namespace
}  // namespace drover::test
