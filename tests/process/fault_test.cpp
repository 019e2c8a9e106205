// Bad input and a hostile machine each get a clear message and a status other than zero.
#include "process/sandbox.hpp"

namespace drover::test {
namespace {

class Faults : public Sandbox {
 protected:
  void expect_refusal(const std::string& script, int status, const std::string& message) {
    const Finished run = sh(script);
    EXPECT_EQ(run.status, status) << script << '\n' << run.error;
    EXPECT_THAT(run.error, HasSubstr(message)) << script;
  }
};

TEST_F(Faults, BadInputIsRefusedBeforeAnythingIsMade) {
  write("idle.yaml", "jobs:\n  - {name: idle, duration: 1s}");
  write("wide.yaml", "jobs:\n  - {name: wide, slots: 3, command: 'true'}");
  expect_refusal("drover run --tasks 2 -- no-such-program", 2, "no-such-program");
  expect_refusal("drover run idle.yaml", 2, "idle.yaml:2");
  expect_refusal("drover run -j2 wide.yaml", 2, "wide");
  expect_refusal("drover run --retries 1 wide.yaml", 2, "--retries");
  expect_refusal("drover run gzip -9", 2, "--");
  expect_refusal("drover run", 2, "command");
  expect_refusal("drover run --tasks 1 --timeout 0 -- true", 2, "timeout");
  expect_refusal("drover run --tasks 1 -- true >&-", 2, "standard output");
  expect_refusal("drover run --dir . --tasks 1 -- true", 2, "not empty");
  expect_refusal("drover resume nowhere", 2, "no run in nowhere");
  EXPECT_FALSE(exists("state"));
}

TEST_F(Faults, AFolderThatHoldsARunIsNotReused) {
  sh("drover run --dir run --tasks 1 -- true");
  expect_refusal("drover run --dir run --tasks 1 -- true", 2, "drover resume");
}

TEST_F(Faults, AProgramThatIsMissingForOneTaskFailsThatTask) {
  expect_refusal("printf 'true\\nno-such-program\\n' | drover run --dir run -- {}", 1,
                 "cannot run no-such-program: No such file or directory");
  EXPECT_THAT(outcomes(), ElementsAre("main 0 succeeded", "main 1 failed"));
}

TEST_F(Faults, ABadLineIsNamedAndThoseBeforeItRun) {
  expect_refusal("printf 'a\\nb\\0c\\nd\\n' | drover run -- touch", 1, "line 2: it holds a NUL byte; use -0");
  EXPECT_TRUE(exists("a"));
  expect_refusal("head -c 2000000 /dev/zero | tr '\\0' x | drover run -- touch", 2, "longer than 1 MiB");
}

TEST_F(Faults, AClosedPipeStopsTheRun) {
  expect_refusal("drover run --dir run --tasks 1000000 -- echo hi | head -1", 1,
                 "standard output: Broken pipe");
  EXPECT_EQ(record().status().state, RunState::aborted);
}

TEST_F(Faults, OutputThatCannotBeStoredStopsTheRun) {
  expect_refusal("drover run --tasks 3 -- echo hi >/dev/full", 1, "No space left on device");
}

TEST_F(Faults, ALogThatCannotGrowRecordsNoSuccessWithoutItsOutput) {
  expect_refusal("ulimit -f 1000; drover run --dir run --tasks 20 -- head -c 200000 /dev/zero >/dev/null", 1,
                 "File too large");
  const TaskCount succeeded = record().status().tasks.succeeded;
  EXPECT_LT(succeeded, 20U);
  EXPECT_EQ(sh("drover resume run | wc -c").output, std::to_string((20 - succeeded) * 200'000) + '\n');
  EXPECT_EQ(sh("drover logs run | wc -c").output, "4000000\n");
}

TEST_F(Faults, ARecordThatCannotGrowStaysWhole) {
  expect_refusal("ulimit -f 300; drover run --dir run --tasks 20000 --persistent -- cat >/dev/null", 1,
                 "run record");
  EXPECT_EQ(sh("drover resume run >/dev/null && drover logs run | cmp - <(seq 0 19999)").status, 0);
}

TEST_F(Faults, EveryShortageOfDescriptorsIsNamedOrHarmless) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "a sanitizer needs descriptors of its own";
#endif
  int refusals = 0;
  for (int limit = 5; limit <= 24; ++limit) {
    const Finished run =
        sh("ulimit -n " + std::to_string(limit) + "; exec drover run -j4 --tasks 4 -- echo hi");
    if (run.status == 0) {
      EXPECT_EQ(run.output, "hi\nhi\nhi\nhi\n") << limit;
    } else {
      EXPECT_THAT(run.error, HasSubstr("Too many open files")) << limit;
      ++refusals;
    }
  }
  EXPECT_GT(refusals, 0);
  EXPECT_LT(refusals, 20);
}

TEST_F(Faults, AWorkingDirectoryThatIsGoneIsNamed) {
  sh("mkdir gone; cd gone; drover run --dir ../run --tasks 1 -- false; cd ..; rmdir gone");
  expect_refusal("drover resume --failed run", 2, "/gone");
}

}  // namespace
}  // namespace drover::test
