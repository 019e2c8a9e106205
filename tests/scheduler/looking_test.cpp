// Wait reasons, and pages of jobs and tasks.
#include "scheduler/virtual_host.hpp"

namespace drover::testing {
namespace {

TEST(Why, GivesTheLimitHowMuchIsHeldAndByWhom) {
  VirtualHost host({.cores = 6});
  host.scheduler.set_quota("lab/render", {.slots = 4});
  const JobId frames =
      host.submit({.name = "frames", .tasks = 1000, .quota = "lab/render", .parallelism = 3}, 10s);
  host.step();
  EXPECT_EQ(host.why(frames), "997 tasks wait: the job runs 3 tasks, and its parallelism is 3");
  const JobId thumbs = host.submit({.name = "thumbs", .quota = "lab/render"}, 10s);
  EXPECT_EQ(host.scheduler.why(thumbs).cause, WaitCause::ready);
  host.step();
  EXPECT_EQ(host.why(frames), "997 tasks wait: quota lab/render holds 4 of 4 slots (frames 3, thumbs 1)");
  EXPECT_EQ(host.why(thumbs), "no task waits");
  const JobId rest = host.submit({.name = "rest", .tasks = 3}, 10s);
  const JobId last = host.submit({.after = {frames, rest}}, 10s);
  host.step();
  EXPECT_EQ(host.why(rest), "1 task waits: all 6 slots are busy (frames 3, rest 2, thumbs 1)");
  EXPECT_EQ(host.why(last), "1 task waits: the job comes after frames, rest");
}

TEST(Why, CountsTheNodesThatEachConditionRulesOut) {
  VirtualHost host({.name = "cpu", .nodes = 5, .cores = 8});
  host.scheduler.add_pool({.name = "gpu", .nodes = 3, .cores = 8, .resources = {{"gpu", 2}}});
  host.scheduler.drain_node(NodeId{7});
  host.submit({}, 90s, {.request = {.slots = 7, .pool = "gpu"}, .estimate = 90s});
  host.submit({}, 1h, {.request = {.slots = 2, .resources = {{"gpu", 1}}}});
  host.step();
  const JobId job = host.submit({}, 10s, {.request = {.slots = 4, .resources = {{"gpu", 2}}}});
  host.step();
  EXPECT_EQ(
      host.why(job),
      "1 task waits: no room for 4 slots, 2 gpu; nodes ruled out: 5 without gpu, 1 short of slots, "
      "1 short of gpu, 1 draining; nearest fit: gpu-1 has 6 slots, 1 gpu free; expected to start in 90s");
}

TEST(Why, SaysThatAGangLacksNodes) {
  VirtualHost host({.nodes = 2, .cores = 4});
  host.scheduler.fail_node(NodeId{0});
  const JobId gang = host.submit({}, 1s, {.request = {.nodes = 2}});
  host.run();
  EXPECT_TRUE(host.scheduler.stuck());
  EXPECT_EQ(host.why(gang),
            "1 task waits: no room for 2 nodes; nodes ruled out: 1 failed; nearest fit: pool default has 1 "
            "node free");
}

TEST(Listing, PagesOfJobsAgreeWithAFullSort) {
  VirtualHost host({.cores = 10});
  host.scheduler.set_quota("lab/a", {});
  for (int n = 0; n < 300; ++n) {
    host.submit({.name = std::string(n % 3 == 0 ? "x" : "y").append(std::to_string(n)),
                 .quota = n % 2 == 0 ? "lab/a" : "",
                 .priority = n * 37 % 11},
                1s);
  }
  host.step();
  std::vector<JobStatus> expected = host.scheduler.list_jobs({.limit = unlimited}).rows;
  std::erase_if(expected, [](const JobStatus& job) {
    return job.name[0] != 'y' || job.quota.empty() || job.state != JobState::waiting;
  });
  std::ranges::stable_sort(expected, std::greater{}, &JobStatus::priority);

  JobQuery query{.states = {JobState::waiting},
                 .name_prefix = "y",
                 .quota = "lab",
                 .order = JobOrder::priority,
                 .descending = true,
                 .limit = 7};
  for (std::size_t offset = 0; offset < expected.size() + 7; offset += 7) {
    query.offset = offset;
    const Page<JobStatus> page = host.scheduler.list_jobs(query);
    EXPECT_EQ(page.matches, expected.size());
    ASSERT_EQ(page.rows.size(),
              std::min<std::size_t>(7, expected.size() - std::min(offset, expected.size())));
    for (std::size_t row = 0; row < page.rows.size(); ++row)
      EXPECT_EQ(page.rows[row].id, expected[offset + row].id);
  }
  EXPECT_EQ(host.scheduler.list_jobs({.descending = true, .limit = 1}).rows.at(0).name, "y299");
  EXPECT_EQ(host.scheduler.list_jobs({.order = JobOrder::name, .offset = 1}).rows.at(0).name, "x102");
}

TEST(Listing, PagesOfTasksCostNothingForTheSizeOfTheJob) {
  VirtualHost host({.cores = 2});
  host.outcome_of = [](const LoggedAttempt& a) {
    return a.task % 3 == 1 ? Outcome::failed : Outcome::succeeded;
  };
  const JobId job = host.submit({.tasks = 1'000'000'000'000}, 1s);
  host.run(4s);
  const auto indexes = [&](const TaskQuery& query) {
    std::vector<TaskIndex> found;
    for (const TaskStatus& task : host.scheduler.list_tasks(job, query).rows) found.push_back(task.index);
    return found;
  };
  EXPECT_THAT(indexes({.states = {TaskState::failed}}), ElementsAre(1, 4, 7));
  EXPECT_THAT(indexes({.states = {TaskState::succeeded, TaskState::running}, .offset = 3}),
              ElementsAre(5, 6, 8, 9));
  EXPECT_THAT(indexes({.descending = true, .offset = 1, .limit = 1}), ElementsAre(999'999'999'998));
  EXPECT_THAT(indexes({.order = TaskOrder::state, .descending = true, .limit = 4}), ElementsAre(1, 4, 7, 0));
  EXPECT_EQ(host.scheduler.list_tasks(job, {.states = {TaskState::waiting}}).matches, 999'999'999'990U);
}

}  // namespace
}  // namespace drover::testing
