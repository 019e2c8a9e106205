// How tasks' output is printed and kept, and the progress bar.
#include <csignal>

#include "process/console.hpp"
#include "process/progress_bar.hpp"
#include "process/sandbox.hpp"

namespace drover::test {
namespace {

using Printing = Sandbox;

// Task 1 starts to write after task 0 has, and ends before it.
constexpr const char* crossing_tasks =
    " -j2 --tasks 2 --dir run --shell -- 'if [ {index} = 0 ]; then echo a1; touch a; await go; echo a2;"
    " else await a; echo b1; echo b2; fi'";

TEST_F(Printing, GroupedOutputComesWholeAsTasksEnd) {
  Background run = start(std::string("drover run") + crossing_tasks);
  ASSERT_TRUE(record_shows([](const Progress& tasks) { return tasks.succeeded == 1; }));
  write("go", "");
  EXPECT_EQ(run.wait().output, "b1\nb2\na1\na2\n");
}

TEST_F(Printing, OrderedOutputWaitsForEarlierTasks) {
  Background run = start(std::string("drover run --keep-order") + crossing_tasks);
  ASSERT_TRUE(record_shows([](const Progress& tasks) { return tasks.succeeded == 1; }));
  write("go", "");
  EXPECT_EQ(run.wait().output, "a1\na2\nb1\nb2\n");
  EXPECT_EQ(sh("seq 5000 | drover run -j3 -k --persistent -- cat | cmp - <(seq 5000)").status, 0);
}

TEST_F(Printing, LiveOutputComesBeforeTheTaskEndsInWholeLines) {
  Background run = start(
      "drover run --live -j2 --tasks 2 --shell -- "
      "'if [ {index} = 0 ]; then printf half; touch a; await go; printf \" line\\nend\"; else await a; echo "
      "b; await go; fi' >seen");
  ASSERT_TRUE(reaches_lines("seen", 1));
  write("go", "");
  run.wait();
  EXPECT_EQ(read("seen"), "b\nhalf line\nend");
}

TEST_F(Printing, StreamsStayApartAndBinaryStaysIntactAlsoInTheLogs) {
  const Finished run =
      sh("head -c 3000000 /dev/urandom >data; drover run --dir run -q --tasks 1 --shell -- 'cat data; echo "
         "oops >&2' | cmp - data");
  EXPECT_EQ(run.status, 0);
  EXPECT_EQ(run.error, "oops\n");
  const Finished logs = sh("drover logs run | cmp - data");
  EXPECT_EQ(logs.status, 0);
  EXPECT_EQ(logs.error, "oops\n");
}

TEST_F(Printing, LargeOutputDoesNotGrowMemory) {
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
  GTEST_SKIP() << "a sanitizer holds on to freed memory";
#endif
  // The second task finds the driver by its pid, and the keeper and the agent above itself.
  write("w.yaml", R"(
jobs:
  - {name: big, command: head -c 100000000 /dev/zero}
  - name: look
    after: [big]
    command: await printed; for p in $DRIVER $PPID $(cut -d' ' -f4 /proc/$PPID/stat); do grep VmHWM /proc/$p/status; done >peaks
)");
  sh("(export DRIVER=$BASHPID; exec drover run -j1 w.yaml) | { head -c 100000000 >/dev/null; touch printed; "
     "}");
  const auto peaks = lines_of(sh("tr -dc '0-9\\n' <peaks").output);
  ASSERT_EQ(peaks.size(), 3U);
  for (const std::string& kib : peaks) EXPECT_LT(std::stoi(kib), 30 << 10);
}

TEST_F(Printing, SmallWritesShareAChunkAndReachTheLogsWhileTheTaskRuns) {
  // Each line is read from the pipe before the next is written.
  write("writer", R"(
import fcntl, os, termios
for line in range(500):
    os.write(1, b"x\n")
    while any(fcntl.ioctl(1, termios.FIONREAD, bytes(4))): os.sched_yield()
os.system("await go")
)");
  Background run = start("drover run --dir run --tasks 1 -- python3 writer");
  EXPECT_TRUE(eventually([&] { return sh("drover logs run").output.size() == 1000; }));
  write("go", "");
  EXPECT_EQ(run.wait().output.size(), 1000U);
  EXPECT_LT(read("run/output.log").size(), 2000U);
}

TEST_F(Printing, ALongChainOfChunksIsPrintedOverManyTurns) {
  detail::OutputLogWriter log(path("log"), 0);
  detail::ChunkId last = detail::ChunkId::none;
  std::string whole;
  for (int line = 0; line < 5000; ++line) {
    const std::string text = std::to_string(line) + '\n';
    last = log.append(last, Stream::output, text);
    whole += text;
  }
  log.flush();
  const detail::Descriptor file(::creat(path("printed").c_str(), S_IRUSR | S_IWUSR));
  detail::Console console(path("log"), {.output = file.get()});
  console.print_chain(last);
  console.write();
  EXPECT_FALSE(console.idle());
  while (console.can_go_on() || console.writing().fd >= 0) console.write();
  EXPECT_EQ(read("printed"), whole);
}

TEST_F(Printing, AReaderThatStallsHoldsUpNeitherTheRecordNorAnInterrupt) {
  Background run = start(
      "mkfifo stalled; exec 3<>stalled; exec drover run --dir run --tasks 3 -- head -c 1000000 /dev/zero "
      ">stalled");
  ASSERT_TRUE(record_shows([](const Progress& tasks) { return tasks.succeeded == 3; }));
  run.signal(SIGINT);
  EXPECT_EQ(run.wait().status, 130);
}

TEST_F(Printing, ARunThatAStalledReaderPausedGoesOnToItsEnd) {
  // The reader's pipe is made large enough to take the whole backlog in one turn.
  write("reader", R"(
import fcntl, os, sys
os.system("await go")
fcntl.fcntl(0, fcntl.F_SETPIPE_SZ, 1 << 20)
print(sum(line == "x\n" for line in sys.stdin))
)");
  for (const std::string order : {"--group", "--keep-order"}) {
    sh("rm -rf run go");
    Background run =
        start("{ head -c 65535 /dev/zero; echo; timeout 60 drover run --dir run -j1 --tasks 40000 " + order +
              " --persistent --shell -- 'while read -r x; do echo x; done'; } | python3 reader");
    ASSERT_TRUE(
        record_shows([](const Progress& tasks) { return tasks.succeeded >= 16384 && tasks.running == 0; }));
    write("go", "");
    const Finished finished = run.wait();
    EXPECT_EQ(finished.status, 0) << order;
    EXPECT_EQ(finished.output, "40000\n") << order;
  }
}

TEST_F(Printing, TheBarIsDrawnOnATerminalOnly) {
  const std::string command = "drover run -j1 --tasks 3 -- sleep 0.15";
  const Finished terminal = sh("python3 -c 'import pty, sys; pty.spawn(sys.argv[1:])' " + command);
  EXPECT_THAT(terminal.output, HasSubstr("/3 done"));
  EXPECT_THAT(terminal.output, HasSubstr("\r\x1b[Kdrover: 3 tasks succeeded"));
  EXPECT_THAT(sh(command + " 2>&1 | cat").output, ::testing::StartsWith("drover: 3 tasks succeeded"));
}

TEST(ProgressBar, EstimatesFromTheTasksOfThisSession) {
  const detail::BarState state{.tasks = {.total = 100, .waiting = 50, .succeeded = 48, .failed = 2},
                               .ran = 10,
                               .elapsed = std::chrono::seconds(5)};
  EXPECT_EQ(detail::progress_bar(state, 80),
            "[########--------]  50% 50/100 done, 0 running, 2 failed, about 25 s left");
  EXPECT_EQ(detail::progress_bar(state, 20).size(), 20U);
}

}  // namespace
}  // namespace drover::test
