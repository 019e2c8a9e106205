// A run continues from its record, wherever it stopped.
#include <csignal>

#include "process/sandbox.hpp"

namespace drover::test {
namespace {

using Resuming = Sandbox;

TEST_F(Resuming, AwkwardNamesReachTheCommandIntactBeforeAndAfter) {
  const std::vector<std::string> names{"two  spaces",   "'single\" quotes",
                                       "new\nline\r\n", "$(touch bad)",
                                       "\xff\xfe\xc3",  "-n",
                                       "{}{#}\\*",      ""};
  std::string list;
  for (const std::string& name : names) list += name + '\0';
  write("list", list);
  write("task",
        "printf '%s%s' \"$1\" \"$2\" >got.$DROVER_TASK_INDEX.$DROVER_ATTEMPT; [ -e go ] || sleep 100");
  Background run = start("exec drover run --dir run -0 -j8 -- sh task $'\\xfe\\n' <list");
  ASSERT_TRUE(record_shows([](const Progress& tasks) { return tasks.running == 8; }));
  for (int task = 0; task < 8; ++task) {
    ASSERT_TRUE(eventually([&] { return !read("got." + std::to_string(task) + ".0").empty(); }));
  }
  run.signal(SIGKILL);
  run.wait();
  EXPECT_EQ(sh("rm list; touch go; cd /; drover resume $OLDPWD/run").status, 0);
  for (std::size_t task = 0; task < names.size(); ++task) {
    EXPECT_EQ(read("got." + std::to_string(task) + ".0"), "\xfe\n" + names[task]);
    EXPECT_EQ(read("got." + std::to_string(task) + ".1"), "\xfe\n" + names[task]);
  }
  EXPECT_FALSE(exists("bad"));
}

// Each attempt of the chain in turn is the one during which the driver is killed.
class ResumingAChain : public Sandbox, public ::testing::WithParamInterface<int> {};
INSTANTIATE_TEST_SUITE_P(KilledInAttempt, ResumingAChain, ::testing::Range(1, 6));

TEST_P(ResumingAChain, EndsAsAnUnbrokenRunDoes) {
  write("w.yaml", R"(
jobs:
  - {name: a, command: sh step}
  - {name: b, after: [a], retries: 1, command: sh step && ! mkdir failed-once}
  - {name: c, after_each: [b], retries: 1, command: sh step && false}
  - {name: d, after: [c], command: sh step}
)");
  // It makes the fifth attempt c's second, and so its last.
  write("step", "echo $DROVER_JOB >>ran; if [ $(wc -l <ran) = $STOP ]; then touch stopped; sleep 100; fi");
  Background run = start("STOP=" + std::to_string(GetParam()) + " exec drover run --dir run w.yaml");
  ASSERT_TRUE(appears("stopped"));
  ASSERT_TRUE(eventually([&] {
    return outcomes().size() == static_cast<std::size_t>(GetParam() - 1) &&
           record().status().tasks.running == 1;
  }));
  run.signal(SIGKILL);
  run.wait();
  EXPECT_EQ(record().status().state, RunState::killed);

  write("w.yaml", "jobs: [{name: a, command: touch edited}]");
  for (int resumes = 0; resumes < 2; ++resumes) {
    EXPECT_EQ(sh("STOP=0 drover resume run").status, 1);
    std::vector<std::string> all = outcomes();
    EXPECT_EQ(std::erase_if(all, [](const std::string& outcome) { return outcome.ends_with("lost"); }), 1U);
    EXPECT_THAT(all, ElementsAre("a 0 succeeded", "b 0 failed", "b 0 succeeded", "c 0 failed", "c 0 failed"));
    EXPECT_EQ(lines_of(read("ran")).size(), 6U);
    EXPECT_EQ(record().job("d").state, JobState::skipped);
  }
  EXPECT_FALSE(exists("edited"));
}

TEST_F(Resuming, FailedTasksGetTheirRetriesBackAndReleaseWhatWasSkipped) {
  write("w.yaml", R"(
jobs:
  - {name: a, tasks: 2, retries: 1, command: '[ {index} = 0 ] || [ $DROVER_ATTEMPT = 3 ]'}
  - {name: b, tasks: 2, after_each: [a], command: 'echo b{index}'}
)");
  EXPECT_EQ(sh("drover run --dir run w.yaml").output, "b0\n");
  const Finished again = sh("drover resume run --failed -k");
  EXPECT_EQ(again.status, 0);
  EXPECT_EQ(again.output, "b1\n");
}

TEST_F(Resuming, SaysThatInputWasCutShort) {
  Background run = start("{ seq 3; sleep 100; } | drover run --dir run -- true");
  ASSERT_TRUE(record_shows([](const Progress& tasks) { return tasks.succeeded == 3; }));
  run.signal_group(SIGKILL);
  ASSERT_TRUE(eventually([&] { return record().status().state == RunState::killed; }));
  const Finished again = sh("drover resume run");
  EXPECT_EQ(again.status, 1);
  EXPECT_THAT(again.error, HasSubstr("standard input was cut short after 3 lines"));
}

TEST_F(Resuming, InputWhoseWriterDiesOfTheSameCtrlCIsCutShortToo) {
  Background run =
      start("mkfifo pipe; { seq 3; exec sleep 100; } >pipe & exec drover run --dir run -- true <pipe");
  ASSERT_TRUE(record_shows([](const Progress& tasks) { return tasks.succeeded == 3; }));
  run.signal_group(SIGTERM);
  EXPECT_EQ(run.wait().status, 130);
  EXPECT_TRUE(record().status().input_incomplete);
}

TEST_F(Resuming, TwoProcessesCannotDriveOneRun) {
  Background run = start("drover run --dir run --tasks 1 --shell -- 'echo >>up; await go'");
  ASSERT_TRUE(appears("up"));
  const Finished second = sh("drover resume run");
  EXPECT_EQ(second.status, 2);
  EXPECT_THAT(second.error, HasSubstr("another process"));
  write("go", "");
  EXPECT_EQ(run.wait().status, 0);
  EXPECT_EQ(read("up"), "\n");
}

TEST_F(Resuming, SettingsAreKeptUnlessGivenAgain) {
  sh("drover run --dir run -j1 --halt 1 --tasks 5 -- false");
  sh("drover resume run");
  EXPECT_EQ(record().status().tasks.failed, 2U);
  sh("drover resume run --halt 0");
  EXPECT_EQ(record().status().tasks.failed, 5U);
}

}  // namespace
}  // namespace drover::test
