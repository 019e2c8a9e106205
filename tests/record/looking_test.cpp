// jobs, tasks, why, logs and cancel on live and ended runs; listing and pruning runs.
#include "process/sandbox.hpp"

namespace drover::test {
namespace {

using Looking = Sandbox;

TEST_F(Looking, ALiveRunAnswersFromAnotherProcessThoughItsPathIsLong) {
  write("w.yaml", R"(
quotas: [{name: lab, slots: 2}]
jobs:
  - {name: first, tasks: 5, quota: lab, command: 'echo working on {index}; sleep 100'}
  - {name: second, after: [first], command: 'true'}
  - {name: tomorrow, submit: 24h, command: 'true'}
)");
  const std::string folder = std::string(120, 'x');
  Background run = start("ln -s " + folder + " run; drover run -j4 --dir " + folder + " w.yaml");
  ASSERT_TRUE(appears("run/record.db"));
  ASSERT_TRUE(
      eventually([&] { return sh("drover logs run first").output == "working on 0\nworking on 1\n"; }));

  EXPECT_THAT(sh("drover jobs run | tr -s ' '").output, HasSubstr("first running 5 3 2 0"));
  EXPECT_EQ(sh("drover tasks run --state running | tr -s ' ' | cut -d' ' -f1-3").output,
            "JOB TASK STATE\nfirst 0 running\nfirst 1 running\n");
  const std::string why = sh("drover why run").output;
  EXPECT_THAT(why, HasSubstr("first: 3 tasks wait: quota lab holds 2 of 2 slots"));
  EXPECT_THAT(why, HasSubstr("tomorrow: 1 task waits: the job is submitted in"));
  EXPECT_EQ(sh("drover cancel run nobody").status, 2);
  EXPECT_EQ(sh("drover cancel run ''").status, 2);
  EXPECT_EQ(sh("drover prune run").status, 2);

  EXPECT_EQ(sh("drover cancel run tomorrow first").status, 0);
  EXPECT_EQ(run.wait().status, 1);
  EXPECT_EQ(record().job("first").progress.cancelled, 5U);
  EXPECT_EQ(record().job("tomorrow").state, JobState::cancelled);
  EXPECT_EQ(sh("drover why run second").output,
            "second: 1 task skipped: it comes after first, which did not succeed\n");
  EXPECT_THAT(sh("drover cancel run").error, HasSubstr("not running"));
}

TEST_F(Looking, CancelWithNoJobEndsTheRun) {
  Background run = start("drover run --dir run --tasks 9 -- sleep 100");
  ASSERT_TRUE(record_shows([](const Progress& tasks) { return tasks.running != 0; }));
  sh("drover cancel run");
  EXPECT_EQ(run.wait().status, 1);
  EXPECT_EQ(record().status().tasks.cancelled, 9U);
}

class LookingBack : public Sandbox {
 protected:
  LookingBack() {
    write("w.yaml", R"(
quotas: [{name: lab/a}, {name: laboratory}]
jobs:
  - {name: a, tasks: 7, retries: 1, quota: lab/a, command: 'echo {index}.$DROVER_ATTEMPT; [ $(({index} % 3)) != 1 ]'}
  - {name: none, tasks: 0, command: 'true'}
  - {name: b, tasks: 7, after_each: [a], quota: laboratory, command: 'true'}
  - {name: "c\e[2J", tasks: 3, after: [a], command: 'true'}
)");
    sh("drover run --dir run w.yaml");
  }

  [[nodiscard]] std::vector<std::string> listed(const TaskFilter& filter) const {
    std::vector<std::string> rows;
    for (const RecordedTask& task : record().tasks(filter).rows) {
      rows.push_back(task.job.substr(0, 1) + std::to_string(task.index));
    }
    return rows;
  }
};

TEST_F(LookingBack, TasksAreFoundByState) {
  EXPECT_THAT(listed({.state = TaskState::failed}), ElementsAre("a1", "a4"));
  EXPECT_THAT(listed({.state = TaskState::skipped}), ElementsAre("b1", "b4", "c0", "c1", "c2"));
  EXPECT_THAT(listed({.job = "b", .state = TaskState::succeeded}), ElementsAre("b0", "b2", "b3", "b5", "b6"));
  EXPECT_THAT(listed({.state = TaskState::waiting}), IsEmpty());
}

TEST_F(LookingBack, EveryPageIsASliceOfTheWhole) {
  for (const auto state :
       {std::optional<TaskState>(), {TaskState::succeeded}, {TaskState::failed}, {TaskState::skipped}}) {
    const std::vector<std::string> whole = listed({.state = state});
    for (std::size_t offset = 0; offset < whole.size(); ++offset) {
      const auto rest = std::span(whole).subspan(offset);
      const TaskFilter page{.state = state, .offset = offset, .limit = 2};
      EXPECT_THAT(listed(page),
                  ::testing::ElementsAreArray(rest.first(std::min<std::size_t>(2, rest.size()))));
      EXPECT_EQ(record().tasks(page).more, rest.size() > 2);
    }
  }
}

TEST_F(LookingBack, JobsAreFilteredSortedAndSafeToPrint) {
  EXPECT_EQ(sh("drover jobs run --quota lab | cut -d' ' -f1").output, "JOB\na\n");
  EXPECT_EQ(sh("drover jobs run --sort tasks --limit 1 | cut -d' ' -f1").output, "JOB\nnone\n");
  EXPECT_THAT(sh("drover jobs run; drover tasks run; drover why run").output, Not(HasSubstr("\x1b")));
  EXPECT_EQ(sh("for c in jobs tasks; do drover $c run --json | python3 -c 'import json, sys; "
               "print(len(json.load(sys.stdin)))'; done")
                .output,
            "4\n17\n");
}

TEST_F(LookingBack, LogsAndReasonsAreKept) {
  EXPECT_EQ(sh("drover logs run").output, "0.0\n1.1\n2.0\n3.0\n4.1\n5.0\n6.0\n");
  EXPECT_EQ(sh("drover logs run a 4 --attempt 0").output, "4.0\n");
  EXPECT_EQ(sh("drover logs run --failed").output, "1.1\n4.1\n");
  EXPECT_EQ(sh("drover logs run a 7").status, 2);
  EXPECT_EQ(sh("drover why run a").output, "a: 5 tasks succeeded, 2 tasks failed (task 1 exited with 1)\n");
}

TEST_F(Looking, APruneThatStopsHalfwayCanBeRepeated) {
  // A folder in the log's place can't be removed as a file.
  sh("drover run --dir all/run --tasks 1 -- true; rm all/run/output.log; mkdir -p all/run/output.log/stuck");
  EXPECT_NE(sh("drover prune --in all --keep 0").status, 0);
  EXPECT_EQ(list_runs(path("all")).size(), 1U);
  EXPECT_EQ(sh("rm -r all/run/output.log; drover prune --in all --keep 0").status, 0);
  EXPECT_FALSE(exists("all/run"));
}

TEST_F(Looking, PruningSparesTheNewestTheLiveAndOtherFiles) {
  Background live = start("drover run --tasks 1 --shell -- 'touch up; await go'");
  ASSERT_TRUE(appears("up"));
  sh("for word in one two three; do drover run --tasks 1 -- echo $word; done");
  const auto runs = list_runs(path("state/drover/runs"));
  ASSERT_EQ(runs.size(), 4U);
  sh("touch '" + runs[1].string() + "/notes'");
  EXPECT_EQ(sh("drover prune").status, 2);
  EXPECT_EQ(sh("drover prune --older-than 1h").output, "");
  EXPECT_EQ(lines_of(sh("drover prune --keep 1").output).size(), 2U);
  EXPECT_TRUE(std::filesystem::exists(runs[1] / "notes"));
  EXPECT_FALSE(std::filesystem::exists(runs[2]));
  EXPECT_THAT(lines_of(sh("drover runs").output),
              ElementsAre(HasSubstr("RUN"), HasSubstr("running"), HasSubstr("echo three")));
  EXPECT_EQ(sh("drover logs last").output, "three\n");
  write("go", "");
  EXPECT_EQ(live.wait().status, 0);
}

TEST_F(Looking, LastNamesTheFolderThatItStandsFor) {
  sh("drover run --tasks 1 -- echo listed; drover run --dir run --tasks 1 -- echo elsewhere");
  const std::string folder = sh("ls -d \"$XDG_STATE_HOME\"/drover/runs/*").output;
  const Finished logs = sh("drover logs last");
  EXPECT_EQ(logs.output, "listed\n");
  EXPECT_EQ(logs.error, "drover: 'last' is " + folder);
}

}  // namespace
}  // namespace drover::test
