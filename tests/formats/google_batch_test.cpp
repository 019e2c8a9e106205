// Google Batch jobs: what each key becomes, in each spelling, and what is refused or listed as left out.
#include <gmock/gmock.h>

#include <drover/simulation.hpp>

#include "support/workload_text.hpp"

namespace drover::test {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Pair;
using namespace std::chrono_literals;

/// A job of one script, with more keys for its task spec, its group and its top level.
std::string google_job(const std::string& spec, const std::string& group = "", const std::string& top = "") {
  return "taskGroups: [{taskSpec: {runnables: [{script: {text: a}}], " + spec + "}, " + group + "}]\n" + top;
}

std::string on_machine(const std::string& policy) {
  return "allocationPolicy: {instances: [{policy: {" + policy + "}}]}\n";
}

std::string google_refusal(const std::string& text) {
  return refusal_of([&] { return workload_of(text); });
}

Summary simulate_google(const std::string& text, const std::string& more = "") {
  return simulate(parse_workload(std::array{WorkloadText{"job.json", text},
                                            WorkloadText{"more", "all_jobs: {duration: 10s}\n" + more}}));
}

constexpr std::string_view full_google_job = R"({
  "name": "projects/p/locations/l/jobs/render", "priority": "7",
  "taskGroups": [{
    "taskCount": "10", "parallelism": 5, "taskCountPerNode": "2",
    "taskSpec": {
      "runnables": [
        {"script": {"path": "serve.sh"}, "background": true, "displayName": "server"},
        {"barrier": {"name": "ready"}},
        {"script": {"text": "echo {index}"}, "alwaysRun": true, "ignoreExitStatus": true, "timeout": "1.5s",
         "environment": {"variables": {"my_name": "step"}}}],
      "computeResource": {"cpuMilli": "500", "memoryMib": 100},
      "maxRetryCount": "3", "maxRunDuration": "3600s",
      "lifecyclePolicies": [{"action": "FAIL_TASK", "actionCondition": {"exitCodes": [2, 50001, 50002, 50005]}}],
      "environment": {"variables": {"A": "new"}}, "environments": {"A": "old", "B": "b"}}}],
  "allocationPolicy": {"instances": [{"policy": {"machineType": "e2-standard-4", "provisioningModel": "SPOT"}}]}
})";

TEST(GoogleBatch, EveryKeyReachesTheWorkload) {
  const Workload workload = workload_of(std::string(full_google_job));
  ASSERT_EQ(workload.jobs.size(), 1);
  const Workload::Job& job = workload.jobs[0];
  EXPECT_EQ(job.name, "render");
  EXPECT_TRUE(job.priority == 7 && job.tasks == 10U && job.parallelism == 5U && job.retries == 3U);
  EXPECT_TRUE(job.timeout == 1h && job.cpu == 0.5 && job.request.memory_bytes == 100U << 20U);
  EXPECT_TRUE(job.convention == Convention::google && !job.free_reruns && job.fit_machine);
  EXPECT_THAT(job.fail_on, ElementsAre(2, NoExitCode::preempted, NoExitCode::lost, NoExitCode::timeout));
  EXPECT_THAT(job.environment, ElementsAre(Pair("A", "new"), Pair("B", "b")));

  ASSERT_EQ(job.steps.size(), 3);
  EXPECT_EQ(std::get<Step::ScriptFile>(job.steps[0].action).path, "serve.sh");
  EXPECT_TRUE(job.steps[0].background && job.steps[0].name == "server");
  EXPECT_TRUE(std::holds_alternative<Step::Barrier>(job.steps[1].action) && job.steps[1].name == "ready");
  EXPECT_EQ(std::get<Step::Script>(job.steps[2].action).text, "echo {index}");
  EXPECT_TRUE(job.steps[2].always_run && job.steps[2].ignore_exit_status && job.steps[2].timeout == 1500ms);
  EXPECT_THAT(job.steps[2].environment, ElementsAre(Pair("my_name", "step")));

  const Workload::Pool& pool = workload.pools.at(0);
  EXPECT_TRUE(pool.cores == 4 && pool.slots == 2U && pool.nodes == 0 && pool.spot_nodes == 3);
  EXPECT_THAT(workload.notes, IsEmpty());
  EXPECT_THAT(workload.unsupported, IsEmpty());
}

TEST(GoogleBatch, AConvertedJobReadsBackTheSame) {
  const std::string converted = to_text(workload_of(std::string(full_google_job)));
  EXPECT_EQ(to_text(workload_of(converted)), converted);
  EXPECT_THAT(converted, HasSubstr("fail_on: [2, preempted, lost, timeout]"));
}

TEST(GoogleBatch, SpellingsAndSavingsGiveOneResult) {
  const std::string clean =
      to_text(workload_of(R"({"taskGroups": [{"taskCount": 3, "schedulingPolicy": "IN_ORDER",
    "taskSpec": {"maxRetryCount": 2, "runnables": [{"script": {"text": "a\nb\n"}}]}}]})"));
  EXPECT_EQ(to_text(workload_of("\xef\xbb\xbf\r\ntask_groups:\r\n  task_count: '3'\r\n  parallelism: 0\r\n"
                                "  scheduling_policy: 2\r\n\r\n  taskSpec:\r\n    max_retry_count: \"2\"\r\n"
                                "    volumes: []\r\n    environment:\r\n    runnables:\r\n      script:\r\n"
                                "        text: |\r\n          a\r\n          b\r\n")),
            clean);
  EXPECT_THAT(clean, HasSubstr("parallelism: 1"));
}

TEST(GoogleBatch, TasksShareAMachineAsFarAsTheyFit) {
  const auto pool_for = [](const std::string& resource, const std::string& per_node) {
    const Workload::Pool pool = workload_of(google_job("computeResource: {" + resource + "}",
                                                       "taskCount: 20, taskCountPerNode: " + per_node,
                                                       on_machine("machineType: e2-standard-8")))
                                    .pools.at(0);
    return std::pair(pool.nodes, pool.slots_per_node());
  };
  EXPECT_THAT(pool_for("", "0"), Pair(5, 4));
  EXPECT_THAT(pool_for("cpuMilli: 1000", "0"), Pair(3, 8));
  EXPECT_THAT(pool_for("cpuMilli: 1000, memoryMib: 16000", "0"), Pair(10, 2));
  EXPECT_THAT(pool_for("cpuMilli: 1000", "3"), Pair(7, 3));
  EXPECT_THAT(pool_for("cpuMilli: 4000", "3"), Pair(10, 2));
}

TEST(GoogleBatch, TaskEnvironmentsSetTheCount) {
  const Workload::Job job =
      workload_of(google_job("", "taskCount: 9, taskEnvironments: [{variables: {N: a}}, {}]")).jobs.at(0);
  EXPECT_EQ(job.tasks, 2U);
  EXPECT_THAT(job.task_environments, ElementsAre(ElementsAre(Pair("N", "a")), IsEmpty()));
}

TEST(GoogleBatch, ARetryPolicyThatMatchesNothingRetriesNothing) {
  const Workload workload = workload_of(google_job(
      "maxRetryCount: 3, lifecyclePolicies: [{action: RETRY_TASK, actionCondition: {exitCodes: [50004]}}]"));
  EXPECT_EQ(workload.jobs.at(0).retries, 0U);
  EXPECT_THAT(workload.notes, ElementsAre(HasSubstr("exitCodes: left out")));
}

TEST(GoogleBatch, WhatCannotBeHonouredIsRecorded) {
  const Workload workload = workload_of(R"(taskGroups:
- taskSpec:
    runnables: [{container: {imageUri: busybox}}]
    volumes: [{gcs: {remotePath: b}, mountPath: /mnt/b}]
    environment: {secretVariables: {KEY: projects/p/secrets/s}}
    quantumEntanglement: true
allocationPolicy: {serviceAccount: {email: a@example.com}}
)");
  EXPECT_THAT(workload.unsupported,
              ElementsAre(HasSubstr("w.yaml:3: container"), HasSubstr("w.yaml:5: secret"),
                          HasSubstr("w.yaml:4: volumes")));
  EXPECT_THAT(workload.notes,
              ElementsAre(HasSubstr("w.yaml:6: quantum"), HasSubstr("w.yaml:7: serviceAccount")));
}

TEST(GoogleBatch, MistakesAreNamed) {
  const std::pair<std::string, std::string> cases[] = {
      {"taskGroups: []", "exactly one task group"},
      {"logsPolicy: {}", "'taskGroups' is missing"},
      {"taskGroups: [{taskSpec: {}}]", "at least one runnable"},
      {"taskGroups: [{taskSpec: {runnables: [{background: true}]}}]", "exactly one of script"},
      {"taskGroups: [{taskSpec: {runnables: [{script: {}}]}}]", "either text or a path"},
      {google_job("", "taskCont: 3"), "taskCont: unknown key; the nearest known key is 'taskCount'"},
      {google_job("", "taskCount: 3, task_count: 3"), "duplicate key"},
      {google_job("", "taskCount: -1"), "w.yaml:1: taskCount"},
      {google_job("", "taskCount: 100001"), "w.yaml:1: taskCount"},
      {google_job("maxRetryCount: 11"), "w.yaml:1: maxRetryCount"},
      {google_job("", "schedulingPolicy: IN_ORDER, parallelism: 2"), "needs a parallelism of 1"},
      {google_job("", "schedulingPolicy: SOON"), "not one of AS_SOON_AS_POSSIBLE, IN_ORDER"},
      {google_job("computeResource: {cpuMilli: 8000}", "", on_machine("machineType: e2-standard-4")),
       "w.yaml:2: machineType: 'e2-standard-4' has 4 vCPUs"},
      {google_job("", "", on_machine("machineType: q9-huge")), "q9-huge"}};
  for (const auto& [text, cause] : cases) EXPECT_THAT(google_refusal(text), HasSubstr(cause)) << text;
}

TEST(GoogleBatch, FilesOfOneNameMakeJobsOfTwo) {
  const Workload workload = parse_workload(
      std::array{WorkloadText{"a/job.json", google_job("")}, WorkloadText{"b/job.json", google_job("")}});
  EXPECT_EQ(workload.jobs.at(0).name, "job");
  EXPECT_EQ(workload.jobs.at(1).name, "job.2");
}

TEST(GoogleBatch, SimulatesAtItsParallelism) {
  const Summary summary =
      simulate_google(google_job("", "taskCount: 10, parallelism: 4, taskCountPerNode: 2"));
  EXPECT_EQ(summary.makespan_s, 30);
  EXPECT_EQ(summary.peak_nodes, 2);
}

TEST(GoogleBatch, APreemptionUsesARetryAndObeysThePolicy) {
  const auto succeeds = [](const std::string& spec) {
    return simulate_google(google_job(spec, "", on_machine("provisioningModel: SPOT")),
                           "faults: [{at: 5s, pool: job, kind: preempted}]")
        .ok();
  };
  const std::string policy = "maxRetryCount: 1, lifecyclePolicies: {action: RETRY_TASK, actionCondition: ";
  EXPECT_FALSE(succeeds(""));
  EXPECT_TRUE(succeeds("maxRetryCount: 1"));
  EXPECT_TRUE(succeeds(policy + "{exitCodes: [50001]}}"));
  EXPECT_FALSE(succeeds(policy + "{exitCodes: [1]}}"));
}

TEST(GoogleBatch, JobsMayComeInAList) {
  const Workload workload =
      workload_of("[{name: a, " + google_job("") + "}, {name: b, " + google_job("") + "}]");
  ASSERT_EQ(workload.jobs.size(), 2);
  EXPECT_EQ(workload.jobs[1].name, "b");
}

TEST(GoogleBatch, ASlipInTheOnlyKeyIsNamed) {
  EXPECT_THAT(google_refusal("taskGroup: []"), HasSubstr("the nearest known key is 'taskGroups'"));
  EXPECT_THAT(google_refusal("TaskGroups: []"), HasSubstr("the nearest known key is 'taskGroups'"));
}

TEST(GoogleBatch, AnOverriddenCountAndAnotherUserAreNoted) {
  EXPECT_THAT(
      workload_of(google_job("", "taskCount: 5, taskEnvironments: [{}, {}], runAsNonRoot: true")).notes,
      ElementsAre(HasSubstr("taskCount: left out: taskEnvironments makes it 2"),
                  HasSubstr("runAsNonRoot: left out")));
  EXPECT_THAT(
      workload_of(google_job("", "taskCount: 2, taskEnvironments: [{}, {}], runAsNonRoot: false")).notes,
      IsEmpty());
}

TEST(GoogleBatch, AnUnknownMachineTypeGetsNoAdviceForAzure) {
  EXPECT_THAT(google_refusal(google_job("", "", on_machine("machineType: z9-standard-8"))),
              testing::EndsWith("'sizes: [{name: z9-standard-8, cores: N, memory: NGiB}]'"));
}

TEST(GoogleBatch, ABarrierThatNotAllTasksCanReachIsRefused) {
  EXPECT_THAT(refusal_of([] {
                return simulate_google(
                    "taskGroups: [{taskCount: 3, parallelism: 2, taskSpec: {runnables: "
                    "[{barrier: {}}]}}]");
              }),
              HasSubstr("a barrier needs all 3 tasks running at once, but its parallelism is 2"));
}

TEST(GoogleBatch, GooglesSamplesSimulateAndSoDoTheirConversions) {
  const char* const data = std::getenv("DROVER_TEST_DATA");
  if (data == nullptr || *data == '\0') GTEST_SKIP() << "DROVER_TEST_DATA is not set";
  int samples = 0;
  for (const auto& file : std::filesystem::directory_iterator(std::filesystem::path(data) / "cloud/google")) {
    if (file.path().extension() == ".tsv") continue;
    const Workload workload = parse_workload(
        std::array{read_workload_text(file), WorkloadText{"more", "all_jobs: {duration: 10s}"}});
    const Summary summary = simulate(workload);
    EXPECT_TRUE(summary.ok()) << file;
    EXPECT_EQ(to_json(simulate(workload_of(to_text(workload)))), to_json(summary)) << file;
    ++samples;
  }
  EXPECT_GE(samples, 13);
}

}  // namespace
}  // namespace drover::test
