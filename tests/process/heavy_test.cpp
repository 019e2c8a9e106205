// Whole jobs under kill -9, a real full disk, and a real MPI program. These take longer, so only CI runs
// them.
#include <csignal>
#include <map>
#include <random>
#include <set>
#include <thread>

#include "process/mpi_program.hpp"
#include "process/sandbox.hpp"

namespace drover::test {
namespace {

using Heavy = Sandbox;

TEST_F(Heavy, CompressingSystemHeadersSurvivesAKillMidway) {
  sh("find /usr/include -type f -print0 >list; mkdir out");
  const auto files = static_cast<TaskCount>(std::ranges::count(read("list"), '\0'));
  ASSERT_GT(files, 500U);
  Background run = start("exec drover run --dir run -0 --shell -- 'exec gzip -1 <{} >out/{index}.gz' <list");
  for (TaskIndex task = 0; task <= files / 2; task += 100)
    ASSERT_TRUE(appears("out/" + std::to_string(task) + ".gz"));
  run.signal(SIGKILL);
  run.wait();
  EXPECT_THAT(record().status().tasks.succeeded, ::testing::AllOf(::testing::Gt(0U), ::testing::Lt(files)));
  EXPECT_EQ(sh("drover resume run").status, 0);
  const Finished check = sh(R"(python3 -c '
import gzip
names = open("list", "rb").read().split(b"\0")[:-1]
print(sum(gzip.open(f"out/{i}.gz").read() == open(name, "rb").read() for i, name in enumerate(names)))')");
  EXPECT_EQ(check.output, std::to_string(files) + '\n') << check.error;
}

TEST_F(Heavy, FiftyKillsLoseNothingAndRerunOnlyWhatHadJustEnded) {
  using Clock = std::chrono::system_clock;
  constexpr TaskCount tasks = 3000;
  // Most are short enough to be queued ahead, and some start a process in another session.
  write("task", R"(
echo $1 >>started
case $1 in *[05]0) setsid sleep 0.03 & wait;; *) [ -e hurry ] || [ $(($1 / 100 % 2)) = 0 ] || sleep 0.02;; esac
[ $1 = 2999 ] && await hurry
echo $1 $EPOCHREALTIME >>ended
)");
  std::mt19937 random(5);
  std::set<TaskIndex> recorded;
  const auto expect_no_recorded_success_reran = [&] {
    for (const std::string& line : lines_of(read("started")))
      EXPECT_FALSE(recorded.contains(std::stoull(line))) << line;
  };
  std::set<TaskIndex> ever_ended;
  const auto ends = [&] {
    std::map<TaskIndex, double> times;
    std::istringstream lines(read("ended"));
    for (TaskIndex task = 0; lines >> task; ever_ended.insert(task)) lines >> times[task];
    return times;
  };

  for (int kill = 0; kill < 50; ++kill) {
    write("started", "");
    write("ended", "");
    Background run =
        start(exists("run/record.db")
                  ? "export LC_ALL=C; exec drover resume run"
                  : "export LC_ALL=C; exec drover run --dir run -j2 --tasks 3000 -- bash task {index}");
    std::this_thread::sleep_for(std::chrono::milliseconds(random() % 300));
    const double killed_at = std::chrono::duration<double>(Clock::now().time_since_epoch()).count();
    run.signal(SIGKILL);
    ASSERT_EQ(run.wait().status, 128 + SIGKILL);
    ASSERT_TRUE(eventually([&] { return processes() == 0; }));
    if (!exists("run/record.db")) continue;

    expect_no_recorded_success_reran();
    for (const auto& row : record().tasks({.state = TaskState::succeeded, .limit = unlimited}).rows)
      recorded.insert(row.index);
    for (const auto& [task, time] : ends()) {
      if (!recorded.contains(task)) {
        EXPECT_LT(killed_at - time, 0.1) << "task " << task << " in round " << kill;
      }
    }
    ASSERT_TRUE(std::ranges::includes(ever_ended, recorded));
  }
  EXPECT_GT(recorded.size(), 100U);

  write("started", "");
  EXPECT_EQ(sh("touch hurry; LC_ALL=C drover resume run").status, 0);
  expect_no_recorded_success_reran();
  ends();
  EXPECT_EQ(ever_ended.size(), tasks);
}

TEST_F(Heavy, AFullDiskIsNamedAndTheRunResumesWhenThereIsRoom) {
  write("script", R"(
mkdir disk && mount -t tmpfs -o size=600k tmpfs disk || exit
drover run --dir disk/run --tasks 50000 --persistent -- cat >/dev/null && exit 9
mount -o remount,size=64m disk
drover resume disk/run >/dev/null && drover logs disk/run | cmp - <(seq 0 49999)
)");
  const Finished run = sh("unshare --map-root-user --mount bash script");
  EXPECT_EQ(run.status, 0) << run.error;
  EXPECT_THAT(run.error, HasSubstr("No space left on device"));
}

TEST_F(Heavy, OpenMpiRunsWithTheHostFile) {
  write("sum.c", mpi_sum_program);
  write("w.yaml", R"(
pools: [{name: p, nodes: 2, cores: 2}]
jobs:
  - {name: by-core, cores: 2, timeout: 1m, command: mpirun --hostfile $DROVER_HOSTFILE --bind-to none ./sum}
  - {name: by-node, nodes: 2, ranks: 3, timeout: 1m, command: mpirun --hostfile $DROVER_HOSTFILE --bind-to none ./sum}
)");
  // mpirun listens on every interface, so it gets a network with none but loopback.
  write("script", R"(
ip link set lo up || exit
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 TMPDIR=$PWD
export OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=lo OMPI_MCA_pml=ob1
export OMPI_MCA_mpi_yield_when_idle=1
drover run -k w.yaml
)");
  const Finished run = sh("mpicc sum.c -o sum && unshare --map-root-user --net bash script");
  EXPECT_EQ(run.output, "2 ranks, sum 1\n3 ranks, sum 3\n") << run.error;
  EXPECT_EQ(run.status, 0);
}

}  // namespace
}  // namespace drover::test
