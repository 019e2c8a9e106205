// Runs on many nodes, each under a real agent that a local command launches.
#include <csignal>

#include "process/node_sandbox.hpp"

namespace drover::test {
namespace {

class Launched : public NodeSandbox {
 protected:
  /// Tasks know their node as $NODE.
  static std::string run(const std::string& rest, const std::string& launcher = "env NODE={host}") {
    return "exec drover run --dir run --attempts a.csv --launcher '" + launcher + "' " + rest;
  }
  static std::string holding(int tasks) {
    return " -j1 --tasks " + std::to_string(tasks) + " --shell -- '" + hold + "'";
  }

  void expect_one_loss_and_no_overlap(Background& driver) {
    write("go", "");
    const Finished finished = driver.wait();
    EXPECT_EQ(finished.status, 0) << finished.error;
    EXPECT_EQ(attempts_that("lost"), 1);
    EXPECT_FALSE(exists("overlap"));
  }
};

TEST_F(Launched, QuotasHoldAcrossNodes) {
  write("w.yaml", R"(
pools: [{name: p, nodes: 4, cores: 2}]
quotas: [{name: lab, slots: 7}, {name: lab/a, slots: 3}, {name: lab/b, slots: 5}]
jobs:
  - {name: all, nodes: 4, command: 'true'}
  - {name: a, copies: 5, tasks: 40, quota: lab/a, after: [all], command: ['true']}
  - {name: b, copies: 5, tasks: 40, quota: lab/b, after: [all], parallelism: 2, command: ['true']}
)");
  const Finished finished = sh(run("w.yaml"));
  EXPECT_EQ(finished.status, 0) << finished.error;
  EXPECT_THAT(faults(), IsEmpty());
  EXPECT_THAT(hosts(), UnorderedElementsAre("p-0", "p-1", "p-2", "p-3"));
  EXPECT_EQ(record().summary().peak_nodes, 4U);
  EXPECT_FALSE(exists("run/nodes.permit"));
}

TEST_F(Launched, TheRemoteShellWorksWhenAllNodesAreOnOneHost) {
  write("w.yaml",
        "pools: [{nodes: 2}]\njobs: [{nodes: 2, command: '$DROVER_RSH $(cut -d\" \" -f1 $DROVER_HOSTFILE) "
        "echo hi'}]");
  EXPECT_EQ(sh(run("--hosts a,a w.yaml")).output, "hi\n");
}

TEST_F(Launched, GpusStayVisibleIfNoJobAsksForAny) {
  EXPECT_EQ(sh(run("--tasks 1 -- printenv CUDA_VISIBLE_DEVICES", "env CUDA_VISIBLE_DEVICES=3,4")).output,
            "3,4\n");
}

TEST_F(Launched, ABannerIsNotTakenForTheCauseOfAFailedLaunch) {
  EXPECT_THAT(
      sh(run("--hosts a --remote-drover /bin/true --tasks 1 -- true", "echo Welcome to {host} >&2;")).error,
      HasSubstr("exited with 0 before the agent had answered"));
}

TEST_F(Launched, AFormulaThatLeavesTasksWithoutANodeIsNamedAtOnce) {
  write("w.yaml", R"(
pools: [{name: p, autoscale: {formula: '$TargetDedicatedNodes = $PendngTasks'}}]
jobs: [{name: j, command: 'true'}]
)");
  Background driver = start(run("w.yaml 2>errors"));
  EXPECT_EQ(sh("until grep -q 'did you mean $PendingTasks' errors; do sleep 0.02; done").status, 0);
  EXPECT_THAT(sh("drover why run").output, HasSubstr("the formula of pool p, which is evaluated every 15m"));
  sh("drover cancel run");
  EXPECT_EQ(driver.wait().status, 1);
}

TEST_F(Launched, InputsAndOutputCrossTheLauncherPastItsBanner) {
  const Finished finished =
      sh("seq 3000 | (" + run("--hosts 'h[1-3]' -k --persistent -- cat", "echo Welcome to {host};") +
         ") | cmp - <(seq 3000) && drover logs run | cmp - <(seq 3000)");
  EXPECT_EQ(finished.status, 0) << finished.error;
}

TEST_F(Launched, WorkBeginsOnTheFirstNodeAndRequestsAreWithdrawnAtTheEnd) {
  const Finished finished =
      sh(run("--hosts slow,quick --tasks 5 -- true", "[ {host} = quick ] || await never;"));
  EXPECT_EQ(finished.status, 0) << finished.error;
  EXPECT_THAT(hosts(), ElementsAre("quick"));
}

TEST_F(Launched, WhySaysWhatTheLauncherSaysAndCancelEndsTheWait) {
  Background driver =
      start(run("--tasks 5 -- true", "echo place 7 in the queue >&2; touch queued; await never;"));
  ASSERT_TRUE(appears("queued"));
  EXPECT_THAT(sh("drover why run").output, HasSubstr("waiting for 1 node: place 7 in the queue"));
  sh("drover cancel run");
  EXPECT_EQ(driver.wait().status, 1);
  EXPECT_EQ(record().status().tasks.cancelled, 5U);
}

TEST_F(Launched, ANodeThatIsTakenAwayIsReplacedAndCostsNoRetry) {
  Background driver = start(run("--nodes 2" + holding(2)));
  ASSERT_TRUE(reaches_lines("started", 2));
  ::kill(agent_of(0), SIGTERM);
  ASSERT_TRUE(reaches_lines("started", 3));
  expect_one_loss_and_no_overlap(driver);
  EXPECT_EQ(record().nodes().size(), 3U);
}

TEST_F(Launched, ATaskThatDiesJustBeforeItsNodeIsNotToBlame) {
  // As Slurm does it: the task first, and then its keeper.
  const Finished finished =
      sh(run(R"(--tasks 1 --shell -- '[ $DROVER_ATTEMPT = 1 ] || { kill $PPID; kill $$; }')"));
  EXPECT_EQ(finished.status, 0) << finished.error;
  EXPECT_THAT(outcomes(), ElementsAre("main 0 lost", "main 0 succeeded"));
}

TEST_F(Launched, ATaskThatIsKilledAloneHasFailed) {
  EXPECT_EQ(sh(run("--tasks 1 --shell -- 'kill $$'")).status, 1);
  EXPECT_THAT(outcomes(), ElementsAre("main 0 failed"));
}

TEST_F(Launched, TheTasksOfAHungAgentEndBeforeTheyStartElsewhere) {
  Background driver = start(run("--nodes 2 --lost-after 2s --kill-after 0.1s" + holding(2)));
  ASSERT_TRUE(reaches_lines("started", 2));
  ::kill(agent_of(0), SIGSTOP);
  ASSERT_TRUE(reaches_lines("started", 3));
  expect_one_loss_and_no_overlap(driver);
}

TEST_F(Launched, TheTasksBehindABrokenLinkEndBeforeTheyStartElsewhere) {
  // As with a network: the driver sees the link end, and the agent, which no signal reaches, sees nothing.
  write("link", R"(
mkfifo in.$$ out.$$
setsid "$@" <>in.$$ 1<>out.$$ 2>/dev/null &
exec 3<&0
cat <&3 >in.$$ &
echo $$ >>links
exec cat out.$$
)");
  Background driver = start(run("--lost-after 2s --kill-after 0.1s" + holding(1), "exec sh link"));
  ASSERT_TRUE(reaches_lines("started", 1));
  ::kill(-std::stoi(read("links")), SIGKILL);
  ASSERT_TRUE(reaches_lines("started", 2));
  write("go", "");
  ASSERT_TRUE(record_shows([](const Progress& tasks) { return tasks.succeeded == 1; }));
  expect_one_loss_and_no_overlap(driver);
}

TEST_F(Launched, AnAgentThatLosesTheDriverEndsItsTasks) {
  Background driver = start(run("--lost-after 2s" + holding(1)));
  ASSERT_TRUE(reaches_lines("started", 1));
  driver.signal(SIGSTOP);
  EXPECT_EQ(sh("flock -w 30 lock.0 true").status, 0);
  driver.signal(SIGCONT);
  ASSERT_TRUE(reaches_lines("started", 2));
  expect_one_loss_and_no_overlap(driver);
}

TEST_F(Launched, AStalledReaderCostsNoNode) {
  const Finished finished =
      sh("(" + run("--lost-after 2s --live --tasks 1 -- seq 3000000") + ") | { sleep 3; wc -l; }");
  EXPECT_EQ(finished.output, "3000000\n") << finished.error;
  EXPECT_THAT(outcomes(), ElementsAre("main 0 succeeded"));
}

TEST_F(Launched, ResumeWaitsForTheTasksOfAKilledDriverAndKeepsItsLauncher) {
  Background driver = start(run("--hosts a --lost-after 2s --kill-after 0.1s" + holding(1)));
  ASSERT_TRUE(reaches_lines("started", 1));
  ASSERT_TRUE(record_shows([](const Progress& tasks) { return tasks.running == 1; }));
  const pid_t agent = agent_of(0);
  ::kill(agent, SIGSTOP);
  driver.signal(SIGKILL);
  driver.wait();
  Background resumed = start("exec drover resume run");
  EXPECT_TRUE(reaches_lines("started", 2));
  ::kill(agent, SIGKILL);
  expect_one_loss_and_no_overlap(resumed);
  EXPECT_THAT(hosts(), ElementsAre("a", "a"));
}

TEST_F(Launched, AnInterruptEndsTheTasksOfEveryNode) {
  Background driver = start(run("--nodes 3" + holding(9)));
  ASSERT_TRUE(reaches_lines("started", 3));
  driver.signal(SIGINT);
  EXPECT_EQ(driver.wait().status, 130);
  EXPECT_EQ(attempts_that("cancelled"), 3);
  EXPECT_EQ(processes(), 0U);
}

TEST_F(Launched, AFullDiskIsTheNodesFaultAndAnotherHostTakesOver) {
  const Finished finished =
      sh(run("--hosts a,b --nodes 1 --tasks 3 -j1 --shell -- '[ $NODE = b ] || { touch full.a; exit 1; }'",
             std::string(with_full_disks) + "NODE={host}"));
  EXPECT_EQ(finished.status, 0) << finished.error;
  EXPECT_THAT(finished.error, HasSubstr("on a is unusable: the disk of"));
  EXPECT_THAT(hosts(), ElementsAre("a", "b"));
  EXPECT_EQ(attempts_that("failed"), 0);
  EXPECT_THAT(record().findings(), ::testing::Contains(::testing::Field(&Finding::code, "unusable_nodes")));
}

TEST_F(Launched, LaunchesThatKeepFailingStopTheRunWithTheLaunchersOwnWords) {
  const Finished finished =
      sh(run("--hosts a --tasks 1 -- true", "echo >>tries; echo {host}: no route >&2; exit 255;"));
  EXPECT_EQ(finished.status, 1);
  EXPECT_THAT(finished.error, HasSubstr("cannot start an agent on a: a: no route"));
  EXPECT_EQ(lines_of(read("tries")).size(), 5U);
  EXPECT_EQ(sh("drover resume run --on local").status, 0);
}

TEST_F(Launched, AgentsThatKeepDyingAsTheyJoinStopTheRun) {
  const Finished finished = sh(run("--hosts a -j1 --tasks 9 --shell -- 'kill $AGENT; await never'",
                                   "echo {host} >>tries; AGENT=$$ exec env"));
  EXPECT_EQ(finished.status, 1);
  EXPECT_THAT(finished.error, HasSubstr("nodes are lost as soon as they join"));
  EXPECT_EQ(lines_of(read("tries")).size(), 5U);
}

TEST_F(Launched, ALauncherThatHangsIsEndedAndInTheEndStopsTheRun) {
  const Finished finished =
      sh(run("--hosts a --lost-after 0.5s --tasks 1 -- true", "printf {host}:password: >&2; await never;"));
  EXPECT_EQ(finished.status, 1);
  EXPECT_THAT(finished.error,
              ::testing::ContainsRegex("cannot start an agent on a: no answer came in .*a:password:"));
}

TEST_F(Launched, ALaunchThatFailsOnceIsTriedAgain) {
  EXPECT_EQ(sh(run("--tasks 1 -- true", "[ -e tried ] || { touch tried; exit 1; };")).status, 0);
}

TEST_F(Launched, AnAgentsPathMayHoldAnythingWhetherOrNotTheLauncherUsesAShell) {
  write("through-a-shell", R"(exec sh -c "$*")");
  write("w.yaml", "pools: [{nodes: 2}]\njobs: [{nodes: 2, command: '$DROVER_RSH b echo \\$NODE'}]");
  const std::string path = R"("$PWD/Bob's \$5 tool")";
  ASSERT_EQ(sh("ln -s $(command -v drover) " + path).status, 0);
  for (const char* launcher : {"env NODE={host}", "env NODE={host} sh through-a-shell"}) {
    const Finished finished =
        sh("rm -rf run; " + run("--hosts a,b w.yaml --remote-drover " + path, launcher));
    EXPECT_EQ(finished.output, "b\n") << launcher << finished.error;
  }
}

TEST_F(Launched, AnAgentOfAnotherVersionIsNamedAtOnce) {
  const Finished finished = sh(run("--tasks 1 -- true", "echo >>tries; echo drover-agent 99; exit;"));
  EXPECT_EQ(finished.status, 1);
  EXPECT_THAT(finished.error, HasSubstr("version 99"));
  EXPECT_EQ(read("tries"), "\n");
}

TEST_F(Launched, TheBuiltInScalerGrowsAndShrinksAPool) {
  write("w.yaml", std::string(R"(
pools: [{name: p, autoscale: {min: 0, max: 5, interval: 1s}}]
jobs:
  - {name: wide, tasks: 3, command: ')") +
                      hold + R"('}
  - {name: tail, after: [wide], command: await end}
)");
  Background driver = start(run("w.yaml"));
  ASSERT_TRUE(reaches_lines("started", 3));
  write("go", "");
  EXPECT_TRUE(has_nodes(1));
  write("end", "");
  EXPECT_EQ(driver.wait().status, 0);
  EXPECT_EQ(record().summary().peak_nodes, 3U);
  EXPECT_EQ(attempts_that("succeeded"), std::ssize(outcomes()));
}

TEST_F(Launched, ALocalPoolScalesToo) {
  write("w.yaml",
        "pools: [{name: p, autoscale: {min: 0, max: 3}}]\njobs: [{name: j, tasks: 9, command: 'true'}]");
  EXPECT_EQ(sh("drover run --dir run --attempts a.csv w.yaml").status, 0);
  EXPECT_THAT(nodes_used(), ElementsAre("p-0", "p-1", "p-2"));
}

TEST_F(Launched, TasksQueuedOnABusyNodeAreTakenBackForAnIdleOne) {
  // Quick tasks earn the first node a deep queue. One of them then waits for all that are behind it.
  const Finished finished =
      sh(run("--hosts a,b -j1 --tasks 600 --shell -- "
             "'case {index} in 500) touch stuck; await last;; 599) touch last;; esac'",
             "[ {host} = a ] || await stuck;"));
  EXPECT_EQ(finished.status, 0) << finished.error;
  EXPECT_EQ(outcomes().size(), 600U);
}

TEST_F(Launched, AMultiNodeTaskGetsItsHostsAndAWayToThem) {
  write("w.yaml", R"(
pools: [{name: p, nodes: 2, cores: 2}]
jobs: [{name: j, nodes: 2, ranks: 4, command: 'sort $DROVER_HOSTFILE; for h in a b; do $DROVER_RSH $h echo on \$NODE; done'}]
)");
  const Finished finished = sh(run("--hosts a,b w.yaml"));
  EXPECT_EQ(finished.output, "a slots=2\nb slots=2\non a\non b\n") << finished.error;
}

TEST_F(Launched, AMultiNodeTaskRunsAgainWhenAnyOfItsNodesIsLost) {
  write("w.yaml",
        std::string("pools: [{name: p, nodes: 2}]\njobs: [{name: j, nodes: 2, command: '") + hold + "'}]");
  Background driver = start(run("w.yaml", "echo $$ >>agents; exec"));
  ASSERT_TRUE(reaches_lines("started", 1));
  for (const std::string& agent : lines_of(read("agents"))) {
    if (std::stoi(agent) != agent_of(0)) ::kill(std::stoi(agent), SIGTERM);
  }
  ASSERT_TRUE(reaches_lines("started", 2));
  expect_one_loss_and_no_overlap(driver);
}

TEST_F(Launched, AMultiNodeTaskWaitsForWhatItRanOnALostNodeToEnd) {
  write("coordinate", R"(
[ $DROVER_ATTEMPT = 0 ] || exit 0
exec 9>lock.$NODE; flock 9
(trap '[ $NODE != $(cat victim) ] && exit' TERM; touch up.$NODE; while :; do sleep 0.01; done) &
await up.$NODE
)");
  write("task", R"(
[ $DROVER_ATTEMPT = 0 ] || exec flock -n lock.$(cat victim) true
cut -d' ' -f1 $DROVER_HOSTFILE | grep -vx $NODE >victim
kill $(cat agent.$(cat victim)); await never
)");
  write("w.yaml", R"(
pools: [{name: p, nodes: 3}]
jobs:
  - {name: all, nodes: 3, command: 'true'}
  - {name: j, after: [all], nodes: 2, coordination: sh coordinate, command: sh task}
)");
  const Finished finished = sh(run("--hosts a,b,c w.yaml", "echo $$ >agent.{host}; exec env NODE={host}"));
  EXPECT_EQ(finished.status, 0) << finished.error;
  EXPECT_THAT(outcomes(), ElementsAre("all 0 succeeded", "j 0 lost", "j 0 succeeded"));
}

/// Its launcher is like ssh, in that what it starts is no descendant of its caller's, and gets no signal.
class RemoteShell : public Launched {
 protected:
  RemoteShell() {
    write("server", R"sh(
mkfifo calls; exec 3<>calls
while read -r call <&3 && [ $call != end ]; do
  (sh <in.$call >out.$call 2>/dev/null 3<&-; :) &
done
)sh");
    write("client", R"(
[ "$1" = sh ] || exec "$@"
mkfifo in.$$ out.$$; echo $$ >calls
exec 3<&0
cat <&3 >in.$$ & echo $! >link
exec cat out.$$
)");
    write("stubborn", "trap '' TERM; exec 9>lock; flock 9; touch held; setsid await never");
  }

  void expect_no_overlap(const std::string& options, const std::function<void()>& end_first_attempt) {
    write("w.yaml", R"(
pools: [{nodes: 2}]
jobs:
  - nodes: 2
    retries: 1
    command: |
      [ $DROVER_ATTEMPT = 0 ] || exec flock -n lock true
      echo $$ >task; $DROVER_RSH b sh stubborn; false
)");
    Background server = start("sh server");
    ASSERT_TRUE(appears("calls"));
    Background driver = start(run(options + " --hosts a,b w.yaml", "exec env NODE={host} sh client"));
    ASSERT_TRUE(appears("held") && reaches_lines("link", 1));
    end_first_attempt();
    const Finished finished = driver.wait();
    EXPECT_EQ(finished.status, 0) << finished.error;
    EXPECT_EQ(outcomes().size(), 2U);
    sh("echo end >calls");
    server.wait();
  }
};

TEST_F(RemoteShell, ACommandEndsBeforeItsTaskDoes) {
  expect_no_overlap("--kill-after 3s", [&] { ::kill(std::stoi(read("task")), SIGKILL); });
}

TEST_F(RemoteShell, ACommandEndsWhenItsLinkFallsSilent) {
  expect_no_overlap("--lost-after 2s", [&] {
    const pid_t link = std::stoi(read("link"));
    ::kill(link, SIGSTOP);
    EXPECT_EQ(sh("flock -w 30 lock true").status, 0);
    ::kill(link, SIGCONT);
  });
}

TEST_F(Launched, ARemoteCommandKeepsItsQuotesAndStatusAndMayOutlastThePatience) {
  write("task", R"($DROVER_RSH b "sleep 2.5; echo 'it is' \"b's\"; exit 7"; echo $?)");
  write("w.yaml", "pools: [{nodes: 2}]\njobs: [{nodes: 2, command: sh task}]");
  const Finished finished = sh(run("--hosts a,b --lost-after 2s w.yaml"));
  EXPECT_EQ(finished.output, "it is b's\n7\n") << finished.error;
  EXPECT_THAT(finished.error, Not(HasSubstr("left processes")));
}

TEST_F(Launched, SettingsThatCannotWorkAreRefusedBeforeAnythingIsMade) {
  write("w.yaml", "pools: [{name: a}, {name: b}]\njobs: [{name: j, command: 'true'}]");
  const std::vector<std::pair<std::string, std::string>> cases{
      {"--nodes 2 w.yaml", "need --on slurm or --launcher"},
      {"--partition x w.yaml", "need --on slurm"},
      {"--hosts a w.yaml", "needs --launcher"},
      {"--on slurm --launcher env w.yaml", "not both"},
      {"--launcher ' ' w.yaml", "empty"},
      {"--launcher env --hosts a,b w.yaml", "no {host}"},
      {"--launcher 'env A={host}' --hosts 'a;b' w.yaml", "not the name of a host"},
      {"--launcher 'env A={host}' --hosts a w.yaml", "start with 2 nodes"},
      {"--launcher env --nodes 2 w.yaml", "has pools"},
      {"--launcher env --nodes 3-2 --tasks 1 -- true", "--nodes"},
      {"--launcher env --lost-after 0s w.yaml", "--lost-after"},
      {"--on slurm --srun-option=-N2 w.yaml", "drover sets"},
      {"--on slurm --srun-option high w.yaml", "not an option"},
      {"--on slurm --srun-option c:--qos=high w.yaml", "no pool"}};
  for (const auto& [options, message] : cases) {
    const Finished finished = sh("drover run " + options);
    EXPECT_EQ(finished.status, 2) << options;
    EXPECT_THAT(finished.error, HasSubstr(message)) << options;
  }
  EXPECT_THAT(sh("drover=$(command -v drover); PATH=/nowhere $drover run --on slurm w.yaml").error,
              HasSubstr("cannot run srun"));
  EXPECT_FALSE(exists("state"));
}

}  // namespace
}  // namespace drover::test
