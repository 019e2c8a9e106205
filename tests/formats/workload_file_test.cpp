// The workload file, in YAML and JSON: what it means, and how it is refused.
#include <gmock/gmock.h>

#include "support/workload_text.hpp"

namespace drover::test {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::HasSubstr;

std::string refusal_of_text(const std::string& text) {
  return refusal_of([&] { return workload_of(text); });
}

TEST(WorkloadFile, EveryKeyReachesTheWorkload) {
  const Workload workload = workload_of(R"(
pools:
  - {name: p, nodes: 10, cores: 8, sockets: 2, slots: 16, memory: 32GiB, resources: {gpu: 1}, labels: [rdma],
     fill: spread, boot: 90s, price: 0.40, unusable: keep}
limits: {active_jobs: 3}
quotas:
  - {name: lab/alice, slots: 16, memory: 1K, resources: {gpu: 2}, weight: 2.5}
jobs:
  - name: render
    tasks: 1000
    command: ./render --frame {index}
    env: {MODE: 010}
    persistent: yes
    duration: {mean: 30s, distribution: exponential}
    estimate: 1m
    preemptible: true
    submit: 5s
    quota: lab/alice
    priority: -1
    parallelism: 50
    retries: 2
    retry_on: [75]
    backoff: {initial: 1s, factor: 3, max: 1m}
    timeout: 12h
    after: a
    after_each: [b]
    pool: p
    nodes: {min: 2, max: 3}
    span: true
    ranks: 12
    memory: 2K
    resources: {gpu: 1}
    labels: rdma
  - {command: [sleep, 0.10]}
faults:
  - {at: 10m, pool: p, nodes: 5, kind: preempted}
  - {job: render, rate: 0.02, kind: breaks_node}
  - {at: 1h, job: render, kind: cancel}
)");
  const Workload::Resources one_gpu{{"gpu", 1}};
  const Workload::Pool& pool = workload.pools.at(0);
  EXPECT_TRUE(pool.name == "p" && pool.nodes == 10 && pool.cores == 8 && pool.sockets == 2 &&
              pool.slots == 16U);
  EXPECT_TRUE(pool.memory_bytes == 32ULL << 30 && pool.resources == one_gpu && pool.labels.at(0) == "rdma");
  EXPECT_TRUE(pool.fill == Fill::spread && pool.unusable == Workload::Pool::Unusable::keep);
  EXPECT_TRUE(pool.boot == 90s && pool.price == 0.4 && workload.active_jobs == 3U);
  const Workload::Quota& quota = workload.quotas.at(0);
  EXPECT_TRUE(quota.slots == 16U && quota.memory_bytes == 1024U && quota.resources.at(0).second == 2 &&
              quota.weight == 2.5);

  const Workload::Job& job = workload.jobs.at(0);
  EXPECT_TRUE(job.name == "render" && job.tasks == 1000U && job.quota == "lab/alice" && job.place.line == 9);
  EXPECT_EQ(std::get<ShellLine>(job.command).text, "./render --frame {index}");
  EXPECT_TRUE(job.environment.at(0).second == "010" && job.persistent && job.preemptible);
  EXPECT_TRUE(job.duration->mean == 30s &&
              job.duration->distribution == Workload::RunTime::Distribution::exponential);
  EXPECT_TRUE(job.estimate == 1min && job.submit == 5s && job.timeout == 12h && job.priority == -1);
  EXPECT_TRUE(job.parallelism == 50U && job.retries == 2U && job.retry_on.at(0) == 75);
  EXPECT_TRUE(job.backoff.initial == 1s && job.backoff.factor == 3 && job.backoff.most == 1min);
  EXPECT_TRUE(job.after.at(0) == "a" && job.after_each.at(0) == "b");
  const Workload::Request request{
      Workload::Request::Unit::nodes, 2, 3, true, 12, 2048, one_gpu, {"rdma"}, "p"};
  EXPECT_TRUE(job.request == request);
  EXPECT_THAT(std::get<Argv>(workload.jobs.at(1).command), ElementsAre("sleep", "0.10"));

  const Workload::NodeFault& node_fault = workload.node_faults.at(0);
  EXPECT_TRUE(node_fault.at == 10min && node_fault.nodes == 5 &&
              node_fault.kind == Workload::NodeFault::Kind::preempted);
  const Workload::TaskFault& task_fault = workload.task_faults.at(0);
  EXPECT_TRUE(task_fault.rate == 0.02 && task_fault.kind == Workload::TaskFault::Kind::breaks_node);
  EXPECT_TRUE(workload.cancels.at(0).at == 1h && workload.cancels.at(0).job == "render");
}

TEST(WorkloadFile, ReadsTheSameHoweverItWasSaved) {
  std::string utf16 = "\xff\xfe";
  for (const char byte : std::string_view("jobs: [{name: a, tasks: 3, duration: 90s}]"))
    utf16 += {byte, '\0'};
  for (const std::string& text : std::vector<std::string>{
           ("\xef\xbb\xbf\r\n# note\r\njobs:\r\n\r\n  - name: a \r\n    tasks: '3'\r\n   "
            " duration: PT1M30S\r\n"),
           "---\nquotas:\n---\njobs: [{name: a, tasks: 3.0, duration: 90}]\n...\n",
           "{jobs: [{name: a, tasks: 3, duration: 1m30s}]}",
           "jobs: [{<<: {name: a, tasks: 9}, tasks: 3, duration: 90s}]",
           ("\xef\xbb\xbf{\r\n\t\"jobs\": [ // note\r\n\t\t{\"name\": \"\\u0061\", "
            "\"tasks\": \"3\", \"duration\": 9e1}]}"),
           utf16}) {
    const Workload workload = workload_of(text);
    ASSERT_EQ(workload.jobs.size(), 1U) << text;
    const Workload::Job& job = workload.jobs[0];
    EXPECT_TRUE(job.name == "a" && job.tasks == 3U && job.duration->mean == 90s) << text;
  }
}

TEST(WorkloadFile, TheNameOfACopiedJobStandsForAllItsCopiesInAnyFile) {
  const Workload workload = parse_workload(
      std::array{WorkloadText{"a", "{jobs: [{name: sum, after: [part, x]}], faults: [{job: part, rate: 1}]}"},
                 WorkloadText{"b", "jobs: [{name: part, copies: 2}]"}});
  EXPECT_THAT(workload.jobs.at(0).after, ElementsAre("part-0", "part-1", "x"));
  EXPECT_EQ(workload.jobs.at(2).name, "part-1");
  EXPECT_EQ(workload.files.at(workload.jobs.at(2).place.file), "b");
  EXPECT_EQ(workload.task_faults.at(1).job, "part-1");
}

TEST(WorkloadFile, ARefusalNamesTheLineAndTheCause) {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"    retires: 2", "unknown key 'retires'; the nearest known key is 'retries'"},
      {"qouta: []", "unknown key 'qouta'; the nearest known key is 'quotas'"},
      {"    cpus: 2", "unknown key 'cpus'; the key for that is 'cores'"},
      {"    gpus: 1", "unknown key 'gpus'; the key for that is 'resources'"},
      {"    depends_on: b", "unknown key 'depends_on'; the key for that is 'after'"},
      {"    zzz: 2", "unknown key 'zzz'; the keys here are name, copies, "},
      {"limits: {gpus: 2}", "unknown key 'gpus'; the keys here are active_jobs"},
      {"    cores: 2-4", "cores: '2-4' is not a whole number; write a range as {min: 2, max: 4}"},
      {"    name: b", "duplicate key 'name', first on line 2"},
      {"    tasks: -1", "tasks: '-1' is negative"},
      {"    tasks: 1e20", "tasks: '1e20' is above the limit of 281,474,976,710,656"},
      {"    tasks:", "tasks: expected a single value, but found no value"},
      {"    tasks: [1]", "tasks: expected a single value, but found a list"},
      {"    timeout: .inf", "timeout: '.inf' is not a duration"},
      {"    duration: {mean: 1s, distribution: zipf}", "'zipf' is not one of constant, uniform"},
      {"    duration: {mean: 1s, distribution: normal}", "takes mean and stddev"},
      {"    duration: {min: 2s, max: 1s}", "min is above max"},
      {"    command: \"a\\0b\"", "NUL byte"},
      {"    command: [echo, {index}]", "command: expected a single value, but found a map"},
      {"    env: {A=B: c}", "'A=B' can't name a variable"},
      {"pools: {name: p}", "pools: expected a list"},
      {"quotas: [{slots: 1}]", "the key 'name' is missing"},
      {"faults: [{job: a}]", "needs both 'job' and 'rate'"},
      {"  - {slots: 1, cores: 2}", "a job asks in one unit"},
      {"  - {name: a, copies: 1e9}", "at most 2,000,000 jobs"},
      {"  - *other", "no anchor above is called 'other'"},
      {"\ttasks: 1", "tab"},
      {"  - {tasks:\xc2\xa0x: 1: 2}", "line 3 has a no-break space"},
      {"    quota: caf\xe9\n", "not UTF-8"}};
  for (const auto& [line, cause] : cases) {
    EXPECT_THAT(refusal_of_text("jobs:\n  - name: a\n" + line),
                testing::AllOf(testing::StartsWith("w.yaml:3: "), HasSubstr(cause)));
  }
}

TEST(WorkloadFile, JsonIsRefusedByLineToo) {
  EXPECT_THAT(refusal_of_text("{\"jobs\": [{\n\"tasks\": -1\n}]}"), HasSubstr(":2: tasks: '-1' is negative"));
  EXPECT_THAT(refusal_of_text("{\"jobs\": [{\"tasks\": 1,\n\"tasks\": 2}]}"), HasSubstr(":2: duplicate key"));
  EXPECT_THAT(refusal_of_text("{\"jobs\": [\n{},\n]}"), HasSubstr(":3: bad JSON: "));
  EXPECT_THAT(refusal_of_text("{\"jobs\": [{\"tasks\": 1e999}]}"),
              HasSubstr(":1: bad JSON: number overflow"));
}

TEST(WorkloadFile, AFileWithoutJobsIsRefused) {
  EXPECT_EQ(refusal_of_text(" \r\n"), "w.yaml: the file is empty");
  EXPECT_EQ(refusal_of_text("quotas: [{name: a}]"), "w.yaml: there are no jobs");
  EXPECT_THAT(refusal_of_text("Dear reader"), HasSubstr("this is not a workload file"));
}

TEST(WorkloadFile, NestingAliasesAndCopiesPastTheirLimitsAreRefused) {
  EXPECT_THAT(refusal_of_text("jobs: " + std::string(100'000, '[')), HasSubstr("nested more than 64 deep"));
  EXPECT_THAT(refusal_of_text("{\"jobs\": " + std::string(100'000, '[')),
              HasSubstr("nested more than 64 deep"));
  EXPECT_THAT(refusal_of_text("jobs: &self [*self]"), HasSubstr("no anchor above"));

  std::string doubling = "a0: &a [x, x]\n";
  for (int level = 1; level < 60; ++level) doubling += "a" + std::to_string(level) + ": &a [*a, *a]\n";
  EXPECT_THAT(refusal_of_text(doubling), HasSubstr("with its aliases written out"));
  EXPECT_THAT(refusal_of_text("jobs: [{copies: 1e6, command: " + std::string(5000, 'x') + "}]"),
              HasSubstr("the copies would take"));
}

}  // namespace
}  // namespace drover::test
