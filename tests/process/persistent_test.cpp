// Workers that start once for each slot, and answer one line with one line.
#include "process/sandbox.hpp"

namespace drover::test {
namespace {

class Persistent : public Sandbox {
 protected:
  /// Feeds the numbers 0 to 299 to workers that run `before` on each `$x` and then answer with it.
  Finished run_workers(const std::string& options, const std::string& before) {
    write("worker",
          "echo $DROVER_SLOT >>started; while read -r x; do " + before + "\necho $x; done; echo >>retired");
    return sh("seq 0 299 | drover run --dir run --persistent -k " + options + " -- sh worker");
  }
  [[nodiscard]] std::vector<std::string> misfortunes() const {
    std::vector<std::string> all = outcomes();
    std::erase_if(all, [](const std::string& outcome) { return outcome.ends_with("succeeded"); });
    return all;
  }
};

TEST_F(Persistent, AWorkerStartsOnceForEachSlotAndIsAllowedToExit) {
  const Finished run = run_workers("-j2", "");
  EXPECT_EQ(run.status, 0);
  EXPECT_EQ(run.output, sh("seq 0 299").output);
  EXPECT_THAT(lines_of(read("started")), UnorderedElementsAre("1", "2"));
  EXPECT_EQ(read("retired"), "\n\n");
}

TEST_F(Persistent, AWorkerThatDiesIsReplacedAndOnlyItsTaskIsCharged) {
  const Finished run = run_workers("-j1", "[ $x = 200 ] && { echo dying >&2; exit 0; }");
  EXPECT_THAT(misfortunes(), ElementsAre("main 200 failed"));
  EXPECT_EQ(run.output, sh("seq 0 299 | grep -vx 200").output);
  EXPECT_EQ(sh("drover logs run 200").error, "dying\n");
}

TEST_F(Persistent, AWorkerThatHangsIsReplacedAndOnlyItsTaskIsCharged) {
  const Finished run = run_workers("-j2 --timeout 1 --retries 1", "[ $x = 200 ] && mkdir once && sleep 100");
  EXPECT_EQ(run.status, 0);
  EXPECT_THAT(misfortunes(), ElementsAre("main 200 timeout"));
}

TEST_F(Persistent, ATaskThatKillsItsKeeperTakesNoQueuedTaskWithIt) {
  for (const char* slots : {"-j1", "-j2"}) {
    sh("rm -rf run");
    const Finished run = run_workers(slots, "[ $x = 200 ] && { kill -9 $PPID; sleep 100; }");
    EXPECT_EQ(run.output, sh("seq 0 299 | grep -vx 200").output) << slots;
    EXPECT_EQ(record().status().tasks.failed, 1U) << slots;
    // The guilty task three times, and at most one other once.
    EXPECT_LE(misfortunes().size(), 4U) << slots;
  }
}

TEST_F(Persistent, AWorkerThatLeavesBetweenTasksCostsNoTaskAnything) {
  const Finished run = sh("seq 20 | drover run --dir run -j1 --persistent --shell -- 'read x; echo $x'");
  EXPECT_EQ(run.output, sh("seq 20").output);
  EXPECT_THAT(misfortunes(), IsEmpty());
}

TEST_F(Persistent, ASecondLineIsNotTakenForTheNextAnswer) {
  run_workers("-j1", "[ $x = 7 ] && { printf 'one\\ntwo\\n'; continue; }");
  EXPECT_THAT(misfortunes(), ElementsAre("main 7 failed"));
  EXPECT_EQ(sh("drover logs run 8").output, "8\n");
}

TEST_F(Persistent, ABannerIsNotTakenForAnAnswer) {
  const Finished run = sh("drover run --dir run --tasks 1 --persistent --shell -- 'echo ready; sleep 100'");
  EXPECT_THAT(run.error, HasSubstr("before it had read its task"));
  EXPECT_THAT(outcomes(), ElementsAre("main 0 failed"));
}

TEST_F(Persistent, AnAnswerLeftOverAtTheEndFailsTheRun) {
  const Finished run =
      sh("drover run --dir run -j1 --tasks 3 --persistent --shell -- "
         "'last=banner; while read -r x; do echo $last; last=$x; done; echo $last'");
  EXPECT_EQ(run.status, 1);
  EXPECT_THAT(run.error, HasSubstr("answers no task"));
  EXPECT_EQ(record().status().state, RunState::aborted);
}

TEST_F(Persistent, AnAnswerLeftOverWhenTheSlotChangesJobFailsTheRun) {
  write("w.yaml", R"(
jobs:
  - {name: first, persistent: true, command: 'read x; echo banner; read y; echo $x'}
  - {name: second, after: [first], command: 'true'}
)");
  const Finished run = sh("drover run -j1 w.yaml");
  EXPECT_EQ(run.status, 1);
  EXPECT_THAT(run.error, HasSubstr("answers no task"));
}

TEST_F(Persistent, ARetryDoesNotHideThatAWorkerWasOutOfStep) {
  const Finished run =
      run_workers("-j1 --retries 1", "[ $x = 7 ] && mkdir once && { printf 'a\\nb\\n'; continue; }");
  EXPECT_EQ(run.status, 1);
  EXPECT_THAT(misfortunes(), ElementsAre("main 7 failed"));
}

TEST_F(Persistent, AnInputWithANewlineFailsAlone) {
  const Finished run = sh("printf 'a\\0b\\nc\\0d\\0' | drover run --dir run -0 -k --persistent -- cat");
  EXPECT_EQ(run.output, "a\nd\n");
  EXPECT_THAT(run.error, HasSubstr("holds a newline"));
}

TEST_F(Persistent, LinesLongerThanAPipeGoThrough) {
  EXPECT_EQ(
      sh("seq -s, 100000 >line; cat line line | drover run --persistent -- cat | cmp - <(cat line line)")
          .status,
      0);
}

TEST_F(Persistent, WithoutInputsTheLineIsTheIndex) {
  EXPECT_EQ(sh("drover run --tasks 3 -k --persistent -- cat").output, "0\n1\n2\n");
}

}  // namespace
}  // namespace drover::test
