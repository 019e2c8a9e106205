// However a task ends, and whichever of Drover's processes dies, nothing that the task started is left.
#include <csignal>

#include "process/sandbox.hpp"

namespace drover::test {
namespace {

class Ending : public Sandbox {
 protected:
  // Its parts: one that ignores TERM, an orphan in a session of its own that notes the TERM and goes on, and
  // one that is stopped. It holds a lock that an attempt which overlapped it could not take. A second attempt
  // succeeds.
  Ending() {
    write("tree", R"sh(
exec 9>held; flock -n 9 || { touch overlap; exit 1; }
[ -e up ] && exit 0
echo $PPID >keeper; cut -d' ' -f4 /proc/$PPID/stat >agent
(trap '' TERM; touch stubborn; exec sleep 100) &
(setsid sh -c 'trap "touch termed" TERM; touch escaped; while :; do sleep 100 & wait; done' &)
sleep 100 & kill -STOP $!
await stubborn; await escaped; touch up
wait
)sh");
  }

  [[nodiscard]] Background start_tree() {
    return start("exec drover run --dir run --tasks 1 --kill-after 0.5 -- sh tree");
  }
  [[nodiscard]] bool driver_is_in_state(char state) const {
    return read_file("/proc/" + lines_of(read("driver")).at(0) + "/stat").find(std::string(") ") + state) !=
           std::string::npos;
  }
  [[nodiscard]] bool all_gone() const {
    return eventually([&] { return processes() == 0; });
  }
};

TEST_F(Ending, ATimeoutEndsTheWholeTree) {
  const Finished run = sh("drover run --dir run --tasks 1 --timeout 0.5 --kill-after 0.1 -- sh tree");
  EXPECT_EQ(processes(), 0U);
  EXPECT_EQ(run.status, 1);
  EXPECT_THAT(run.error, HasSubstr("timed out"));
  EXPECT_THAT(outcomes(), ElementsAre("main 0 timeout"));
}

TEST_F(Ending, CancelSendsTermThenKillAndOnlyThenFreesTheSlot) {
  write("w.yaml", "jobs: [{name: tree, priority: 1, command: sh tree}, {name: next, command: sh tree}]");
  Background run = start("exec drover run --dir run -j1 --kill-after 0.5 w.yaml");
  ASSERT_TRUE(appears("up"));
  EXPECT_EQ(sh("drover cancel run tree").status, 0);
  EXPECT_EQ(run.wait().status, 1);
  EXPECT_EQ(processes(), 0U);
  EXPECT_TRUE(exists("termed"));
  EXPECT_THAT(outcomes(), ElementsAre("tree 0 cancelled", "next 0 succeeded"));
}

TEST_F(Ending, CtrlCEndsTheWholeTree) {
  Background run = start_tree();
  ASSERT_TRUE(appears("up"));
  run.signal_group(SIGINT);
  const Finished finished = run.wait();
  EXPECT_EQ(processes(), 0U);
  EXPECT_EQ(finished.status, 130);
  EXPECT_THAT(finished.error, HasSubstr("drover resume"));
  EXPECT_TRUE(exists("termed"));
  EXPECT_EQ(record().status().state, RunState::interrupted);
}

TEST_F(Ending, AnInterruptThatArrivesTwiceAtOnceIsOne) {
  Background run =
      start("echo $$ >driver; exec drover run --dir run --tasks 1 --shell -- 'touch up; sleep 100'");
  ASSERT_TRUE(appears("up"));
  const pid_t driver = std::stoi(read("driver"));
  run.signal(SIGSTOP);
  ASSERT_TRUE(eventually([&] { return driver_is_in_state('T'); }));
  // A signal for the process and one for its thread are not merged while they wait.
  run.signal(SIGINT);
  ASSERT_EQ(::tgkill(driver, driver, SIGINT), 0);
  run.signal(SIGCONT);
  EXPECT_THAT(run.wait().error, HasSubstr("drover resume"));
  EXPECT_THAT(outcomes(), ElementsAre("main 0 cancelled"));
}

TEST_F(Ending, ASecondCtrlCReturnsWhileTheTaskIsStillEnding) {
  Background run = start(
      "echo $$ >driver; exec drover run --dir run --tasks 1 --kill-after 100 --shell -- "
      "'trap \"\" TERM; touch up; await go'");
  ASSERT_TRUE(appears("up"));
  EXPECT_TRUE(eventually([&] {
    run.signal(SIGINT);
    return driver_is_in_state('Z');
  }));
  write("go", "");
  const Finished finished = run.wait();
  EXPECT_EQ(finished.status, 130);
  EXPECT_THAT(finished.error, Not(HasSubstr("drover resume")));
  EXPECT_TRUE(all_gone());
}

TEST_F(Ending, ATaskThatExitsWithZeroOnTermHasNotSucceeded) {
  Background run = start(
      "exec drover run --dir run --tasks 1 --shell -- 'trap \"exit 0\" TERM; touch up; sleep 100 & wait'");
  ASSERT_TRUE(appears("up"));
  run.signal(SIGTERM);
  run.wait();
  EXPECT_THAT(outcomes(), ElementsAre("main 0 cancelled"));
}

TEST_F(Ending, ATaskWhoseLingeringHelperIsCancelledHasNotSucceeded) {
  // The keeper is held until the cancel is on its way, so the time to linger can't run out first.
  Background run = start(
      "exec drover run --dir run --tasks 1 --shell -- "
      "'sleep 100 & echo $PPID >keeper; echo $$ >leader; touch up; kill -STOP $PPID'");
  ASSERT_TRUE(appears("up"));
  const std::string leader = "/proc/" + lines_of(read("leader")).at(0) + "/stat";
  EXPECT_TRUE(eventually([&] { return read_file(leader).find(") Z") != std::string::npos; }));
  EXPECT_EQ(sh("drover cancel run; kill -CONT $(cat keeper)").status, 0);
  EXPECT_EQ(run.wait().status, 1);
  EXPECT_THAT(outcomes(), ElementsAre("main 0 cancelled"));
}

TEST_F(Ending, KillingDroversWholeGroupEndsTheWholeTree) {
  Background run = start_tree();
  ASSERT_TRUE(appears("up"));
  run.signal_group(SIGKILL);
  EXPECT_TRUE(all_gone());
  EXPECT_TRUE(exists("termed"));
}

TEST_F(Ending, AResumeRightAfterAKillWaitsForTheOldAttempt) {
  Background run = start_tree();
  ASSERT_TRUE(appears("up"));
  ASSERT_TRUE(record_shows([](const Progress& tasks) { return tasks.running == 1; }));
  run.signal(SIGKILL);
  run.wait();
  EXPECT_EQ(sh("drover resume run").status, 0);
  EXPECT_THAT(outcomes(), ElementsAre("main 0 lost", "main 0 succeeded"));
}

TEST_F(Ending, KillingTheDriverAndTheAgentTogetherEndsTheWholeTree) {
  Background run = start_tree();
  ASSERT_TRUE(appears("up"));
  run.signal(SIGSTOP);
  ::kill(-std::stoi(read("agent")), SIGKILL);
  run.signal(SIGKILL);
  EXPECT_TRUE(all_gone());
}

class EndingAfterALoss : public Ending, public ::testing::WithParamInterface<const char*> {};
INSTANTIATE_TEST_SUITE_P(Of, EndingAfterALoss, ::testing::Values("agent", "keeper"));

TEST_P(EndingAfterALoss, TheTreeIsEndedAndThenTheTaskRunsAgainWithoutARetry) {
  Background run = start_tree();
  ASSERT_TRUE(appears("up"));
  ::kill(std::stoi(read(GetParam())), SIGKILL);
  EXPECT_EQ(run.wait().status, 0);
  EXPECT_EQ(processes(), 0U);
  EXPECT_THAT(outcomes(), ElementsAre("main 0 lost", "main 0 succeeded"));
}

TEST_F(Ending, ATaskThatKeepsKillingItsKeeperFailsAlone) {
  sh("drover run --dir run -j2 --tasks 2 --shell -- '[ {index} = 1 ] || { kill -9 $PPID; sleep 100; }'");
  EXPECT_THAT(outcomes(), ElementsAre("main 0 lost", "main 0 lost", "main 0 lost", "main 1 succeeded"));
}

TEST_F(Ending, WhatATaskLeavesBehindIsEndedThoughItHoldsThePipe) {
  const Finished run = sh("drover run --tasks 1 --shell -- 'sleep 1000 & setsid sleep 1000 & echo done'");
  EXPECT_EQ(processes(), 0U);
  EXPECT_EQ(run.status, 0);
  EXPECT_EQ(run.output, "done\n");
  EXPECT_THAT(run.error, HasSubstr("left processes behind"));
}

TEST_F(Ending, ATaskThatSignalsItsOwnGroupHarmsNoOther) {
  sh("drover run --dir run -j1 --tasks 2 --shell -- '[ {index} = 1 ] || kill -9 0'");
  EXPECT_THAT(outcomes(), ElementsAre("main 0 failed", "main 1 succeeded"));
  EXPECT_EQ(record().tasks().rows.at(0).last_attempt->signal, SIGKILL);
}

TEST_F(Ending, ATaskThatEndsInTimeWhileTheDriverIsSuspendedHasNotTimedOut) {
  Background run = start("exec drover run --dir run --tasks 1 --timeout 2 --shell -- 'touch up; await go'");
  ASSERT_TRUE(appears("up"));
  run.signal(SIGSTOP);
  sh("touch go; sleep 2");
  run.signal(SIGCONT);
  EXPECT_EQ(run.wait().status, 0);
}

}  // namespace
}  // namespace drover::test
