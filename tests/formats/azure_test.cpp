// Azure Batch documents: what each key becomes, what is refused, and how the result behaves when simulated.
#include <fmt/format.h>
#include <gmock/gmock.h>

#include <functional>
#include <map>
#include <numeric>
#include <random>

#include "simulate/simulated_run.hpp"

namespace drover::test {
namespace {

using namespace std::chrono_literals;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::Pair;

std::string azure_pool(std::string_view more = "") {
  return fmt::format(R"({{"id": "p", "vmSize": "Standard_D3_v2", "targetDedicatedNodes": 2{}}})", more);
}
std::string azure_job(std::string_view more = "", std::string_view id = "j") {
  return fmt::format(R"({{"id": "{}", "poolInfo": {{"poolId": "P"}}, "usesTaskDependencies": true{}}})", id,
                     more);
}
std::string azure_task(std::string_view id, std::string_view more = "") {
  return fmt::format(R"({{"id": "{}", "commandLine": "true"{}}})", id, more);
}
std::string numbered_tasks(int count, const std::function<std::string(int)>& more) {
  std::vector<std::string> tasks;
  for (int task = 1; task <= count; ++task) tasks.push_back(azure_task(std::to_string(task), more(task)));
  return fmt::format("[{}]", fmt::join(tasks, ",\n"));
}
std::string alike_tasks(int count, const std::string& more = "") {
  return numbered_tasks(count, [&](int) { return more; });
}
std::string after_range(int first, int last) {
  return fmt::format(R"(, "dependsOn": {{"taskIdRanges": [{{"start": {}, "end": {}}}]}})", first, last);
}
std::string after_id(std::string_view id) {
  return fmt::format(R"(, "dependsOn": {{"taskIds": ["{}"]}})", id);
}

/// The files are called a, b, c..., and each task takes a minute.
Workload from_files(std::vector<std::string> contents, std::optional<std::uint64_t> copies = {}) {
  std::vector<WorkloadText> texts;
  for (std::string& text : contents)
    texts.push_back({std::string(1, static_cast<char>('a' + texts.size())), std::move(text)});
  add_read_options({.duration = {{.mean = 1min}}, .copies = copies}, texts);
  return parse_workload(texts);
}
std::string refusal_of_files(const std::vector<std::string>& contents) {
  return refusal_of([&] { return from_files(contents); });
}

TEST(Azure, AzuresDefaultsApply) {
  const Workload workload = from_files({azure_pool(), azure_job(), azure_task("t")});
  const Workload::Pool& pool = workload.pools.at(0);
  EXPECT_EQ(pool.cores, 4U);
  EXPECT_EQ(pool.slots_per_node(), 1U);
  EXPECT_EQ(pool.family, "Dv2");
  EXPECT_EQ(pool.fill, Fill::spread);
  EXPECT_EQ(pool.unusable, Workload::Pool::Unusable::keep);
  const Workload::Job& job = workload.jobs.at(0);
  EXPECT_EQ(job.name, "j/t");
  EXPECT_EQ(job.request.pool, "p");
  EXPECT_EQ(job.retries, 0U);
  EXPECT_EQ(job.convention, Convention::azure);
  EXPECT_FALSE(job.placeholders);
  EXPECT_THAT(workload.notes, IsEmpty());
}

TEST(Azure, TheOrderOfTheFilesDoesNotMatter) {
  std::vector<std::string> files{azure_pool(), azure_job(R"(, "priority": 3)"), alike_tasks(3)};
  const std::string expected = to_text(from_files(files));
  std::ranges::sort(files);
  do {
    EXPECT_EQ(to_text(from_files(files)), expected);
  } while (std::ranges::next_permutation(files).found);
}

TEST(Azure, TasksComeAloneInAListOrUnderValue) {
  const std::string expected = to_text(from_files({azure_task("t")}));
  EXPECT_EQ(to_text(from_files({"[" + azure_task("t") + "]"})), expected);
  EXPECT_EQ(to_text(from_files({R"({"value": [)" + azure_task("t") + "]}"})), expected);
  EXPECT_EQ(
      to_text(from_files({R"({"Id": "t", "CommandLine": "true", "DependsOn": null, "resourceFiles": []})"})),
      expected);
}

TEST(Azure, APoolScalesByTargetsOrByItsFormula) {
  const Workload::Pool fixed =
      from_files({azure_pool(R"(, "targetLowPriorityNodes": "3", "maxTasksPerNode": 16,
      "taskSchedulingPolicy": {"nodeFillType": "Pack"}, "startTask": {"commandLine": "a b", "maxTaskRetryCount": -1})"),
                  azure_task("t")})
          .pools.at(0);
  EXPECT_EQ(fixed.spot_nodes, 3U);
  EXPECT_EQ(fixed.slots, 16U);
  EXPECT_EQ(fixed.fill, Fill::pack);
  EXPECT_EQ(fixed.start.value().retries, unlimited);

  const Workload::Pool scaled =
      from_files({azure_pool(R"(, "enableAutoScale": true, "currentDedicatedNodes": 1,
      "autoScaleFormula": "$TargetDedicatedNodes = 3;", "autoScaleEvaluationInterval": "0:05:00")"),
                  azure_task("t")})
          .pools.at(0);
  EXPECT_EQ(scaled.nodes, 1U);
  EXPECT_EQ(scaled.autoscale.value().interval, 5min);
}

TEST(Azure, APoolMayBeInATemplateOrInItsJob) {
  const Workload of_template = from_files({R"({"name": "account/p", "properties": {"vmSize": "standard_a1",
      "scaleSettings": {"fixedScale": {"targetDedicatedNodes": 7}}}})",
                                           azure_job(), azure_task("t")});
  EXPECT_EQ(of_template.pools.at(0).name, "p");
  EXPECT_EQ(of_template.pools.at(0).nodes, 7U);

  const Workload of_job =
      from_files({R"({"id": "j", "poolInfo": {"autoPoolSpecification": {"poolLifetimeOption": "job",
      "pool": {"vmSize": "small", "targetDedicatedNodes": 4}}}})",
                  azure_task("t")});
  EXPECT_EQ(of_job.pools.at(0).nodes, 4U);
  EXPECT_EQ(of_job.jobs.at(0).request.pool, of_job.pools.at(0).name);
}

TEST(Azure, ASolePoolOfAnyKindStandsInAndThatIsSaid) {
  const Workload workload = from_files({"pools: [{name: mine, nodes: 3}]", azure_job(), azure_task("t")});
  EXPECT_EQ(workload.jobs.at(0).request.pool, "mine");
  EXPECT_THAT(workload.notes, ElementsAre("b:1: poolId: no file gives the pool 'P', so 'mine' stands in"));
  EXPECT_THAT(refusal_of_files({"pools: [{name: x}, {name: y}]", azure_job()}),
              HasSubstr("no file gives the pool 'P'"));
}

TEST(Azure, ATaskTakesFromItsJobWhatItDoesNotGive) {
  const Workload workload = from_files(
      {azure_job(R"(, "priority": -7, "allowTaskPreemption": true,
        "constraints": {"maxTaskRetryCount": 5, "maxWallClockTime": "P1D"},
        "commonEnvironmentSettings": [{"name": "A", "value": "job"}],
        "jobPreparationTask": {"commandLine": "a", "constraints": {"maxTaskRetryCount": 2}},
        "jobReleaseTask": {"commandLine": "b"})"),
       azure_task("plain"), azure_task("own", R"(, "environmentSettings": [{"name": "A", "value": "task"}],
        "constraints": {"maxTaskRetryCount": 1, "maxWallClockTime": "2 days, 0:30:00"})"),
       azure_task("back", R"(, "constraints": {"maxWallClockTime": "P10675199DT2H48M5.4775807S"})")});
  EXPECT_EQ(workload.jobs.at(0).retries, 5U);
  EXPECT_EQ(workload.jobs.at(0).priority, -7);
  EXPECT_TRUE(workload.jobs.at(0).preemptible);
  EXPECT_EQ(workload.jobs.at(0).timeout, forever);
  EXPECT_EQ(workload.jobs.at(1).retries, 1U);
  EXPECT_EQ(workload.jobs.at(1).timeout, 48h + 30min);
  EXPECT_THAT(workload.jobs.at(1).environment, ElementsAre(Pair("A", "job"), Pair("A", "task")));
  EXPECT_EQ(workload.jobs.at(2).timeout, forever);
  const Workload::Group& group = workload.groups.at(0);
  EXPECT_EQ(group.timeout, 24h);
  EXPECT_EQ(group.preparation.value().retries, 2U);
  EXPECT_THAT(group.preparation.value().environment, ElementsAre(Pair("A", "job")));
  EXPECT_EQ(group.release.value().timeout, 15min);
}

TEST(Azure, ACommandLineIsSplitWithoutAShell) {
  const Workload workload =
      from_files({R"({"id": "t", "commandLine": " sh  -c 'echo \"$A\"' \"a \\\"b\\\" \\c\" $B '' x\\ y"})"});
  EXPECT_THAT(std::get<Argv>(workload.jobs.at(0).command),
              ElementsAre("sh", "-c", "echo \"$A\"", "a \"b\" \\c", "$B", "", "x y"));
}

TEST(Azure, WhatCannotBeHonouredIsRecordedOnce) {
  const Workload workload = from_files(
      {azure_pool(R"(, "mountConfiguration": [{}], "userAccounts": [{"password": "secret"}])"),
       azure_job(R"(, "maxParallel": 2)"), alike_tasks(3, R"(, "containerSettings": {"imageName": "x"})"),
       azure_task("root", R"(, "userIdentity": {"autoUser": {"elevationLevel": "admin"}})"),
       azure_task("user",
                  R"(, "userIdentity": {"autoUser": {"elevationLevel": "nonAdmin", "scope": "pool"}})")});
  EXPECT_THAT(workload.unsupported,
              ElementsAre("a:1: mountConfiguration: Drover mounts nothing",
                          "c:1: containerSettings: Drover runs no containers (and in 2 other places)",
                          "d:1: userIdentity: Drover runs every task as the user who started it"));
  EXPECT_THAT(workload.notes, ElementsAre("a:1: userAccounts: Drover creates no users",
                                          HasSubstr("the nearest known key is 'maxParallelTasks'")));
  EXPECT_THAT(SimulatedRun(workload).summary.notes, Contains("left out: " + workload.unsupported.at(1)));
  EXPECT_EQ(workload_of(to_text(workload)).unsupported, workload.unsupported);
}

TEST(Azure, KeysMayBeInSnakeCase) {
  const Workload workload =
      from_files({R"({"id": "p", "vm_size": "Standard_D3_v2", "target_dedicated_nodes": 3, "e_tag": "x"})",
                  azure_task("first"),
                  R"({"id": "t", "command_line": "true", "depends_on": {"task_ids": ["first"]},
           "container_settings": {"image_name": "x"}})"});
  EXPECT_EQ(workload.pools.at(0).nodes, 3U);
  EXPECT_THAT(workload.jobs.at(1).after, ElementsAre("job/first"));
  EXPECT_THAT(workload.unsupported, ElementsAre("c:2: container_settings: Drover runs no containers"));
  EXPECT_THAT(workload.notes, IsEmpty());
}

TEST(Azure, AKeyThatIsOneSlipFromAKnownOneIsRefused) {
  for (const auto& [slip, key] :
       std::map<std::string, std::string>{{"dependOn", "dependsOn"},
                                          {"dependsOnn", "dependsOn"},
                                          {"depnedsOn", "dependsOn"},
                                          {"dependzOn", "dependsOn"},
                                          {"output_file", "outputFiles"},
                                          {"containerSetings", "containerSettings"}}) {
    EXPECT_EQ(refusal_of_files({azure_task("t", fmt::format(R"(, "{}": 1)", slip))}),
              fmt::format("a:1: {}: unknown key; the nearest known key is '{}'", slip, key));
  }
  EXPECT_THAT(from_files({azure_task("t", R"(, "uid": 1, "_": 1)")}).notes,
              ElementsAre(HasSubstr("uid: this key is unknown"), HasSubstr("_: this key is unknown")));
}

TEST(Azure, WhatATaskWouldMissOfThePoolsMachinesIsSaid) {
  const auto with_machine = [](std::string_view keys) {
    return from_files(
        {azure_pool(fmt::format(R"(, "virtualMachineConfiguration": {{{}}})", keys)), azure_task("t")});
  };
  EXPECT_THAT(with_machine(R"("nodeAgentSkuId": "batch.node.windows amd64")").unsupported,
              ElementsAre("a:1: nodeAgentSkuId: this is a pool for Windows"));
  EXPECT_THAT(from_files({azure_pool(R"(, "cloudServiceConfiguration": {"osFamily": "4"})"), azure_task("t")})
                  .unsupported,
              ElementsAre(HasSubstr("a pool for Windows")));
  const Workload ubuntu = with_machine(
      R"("nodeAgentSKUId": "batch.node.ubuntu 22.04", "containerConfiguration": {}, "dataDisks": [{"lun": 0}])");
  EXPECT_THAT(ubuntu.unsupported, IsEmpty());
  EXPECT_THAT(ubuntu.notes, Contains("a:1: containerConfiguration: Drover runs no containers"));
  EXPECT_THAT(ubuntu.notes, Contains("a:1: dataDisks: Drover attaches no disks"));
}

TEST(Azure, OptionsForATaskThatCannotStartAreNotDroppedInSilence) {
  EXPECT_THAT(
      from_files({azure_task("t", R"(, "exitConditions": {"preProcessingError": {"jobAction": "none"}})")})
          .notes,
      ElementsAre(HasSubstr("preProcessingError: this is left out")));
}

TEST(Azure, AnIntervalThatAzureWouldRefuseIsNoted) {
  const auto notes = [](std::string_view interval) {
    return from_files({azure_pool(fmt::format(R"(, "enableAutoScale": true, "autoScaleFormula": "x = 1;",
        "autoScaleEvaluationInterval": "{}")",
                                              interval)),
                       azure_task("t")})
        .notes;
  };
  EXPECT_THAT(notes("PT1M"), ElementsAre(HasSubstr("only 5 minutes to 168 hours")));
  EXPECT_THAT(notes("PT5M"), IsEmpty());
}

TEST(Azure, AListOfTasksMayBeEmpty) {
  EXPECT_EQ(from_files({"[]", R"({"value": []})", azure_task("t")}).jobs.size(), 1U);
}

TEST(Azure, APoolAloneIsToldWhatItLacksAndNothingElse) {
  EXPECT_EQ(refusal_of_files({azure_pool(R"(, "networkConfiguration": {})")}),
            "a: there are no jobs; give the files that hold the jobs or tasks too");
}

TEST(Azure, WhatAzureWouldRefuseOrNeverStartIsRefused) {
  const std::string task = azure_task("t");
  const std::string two_nodes = azure_task("t", R"(, "multiInstanceSettings": {"numberOfInstances": 2})");
  const std::vector<std::pair<std::vector<std::string>, std::string>> cases{
      {{azure_pool(",\n\"taskSlotsPerNode\": 17")}, "a:2: taskSlotsPerNode: Azure allows 1 to 16"},
      {{R"({"id": "p", "vmSize": "Standard_D96s_v5", "taskSlotsPerNode": 257})"}, "Azure allows 1 to 256"},
      {{azure_pool(R"(, "targetLowPriorityNodes": -1)")}, "'-1' is negative"},
      {{azure_pool(R"(, "enableAutoScale": true)")}, "'autoScaleFormula' is missing"},
      {{R"({"id": "p", "targetDedicatedNodes": 1})"}, "'vmSize' is missing"},
      {{azure_pool(R"(, "targetDedicated": 3)")}, "the former name of 'targetDedicatedNodes'"},
      {{azure_pool(R"(, "maxTasksPerNode": 2, "taskSlotsPerNode": 4)")},
       "the former name of 'taskSlotsPerNode'"},
      {{R"({"id": "p", "vmSize": "small", "autoScaleFormula": "$TargetDedicatedNodes = 1;"})"},
       "only with \"enableAutoScale\": true"},
      {{azure_job(R"(, "constraints": {"maxWallClockTime": "PT0S"})")},
       "maxWallClockTime: a time limit must be"},
      {{azure_task("t", R"(, "environmentSettings": [{"name": "A"}, {"name": "A"}])")},
       "duplicate variable 'A'"},
      {{R"({"id": "t", "command": "true"})"}, "a:1: this is not an Azure task (with 'commandLine')"},
      {{task + "\n" + azure_task("u")}, "put several documents in one list"},
      {{R"({"id": "p", "vmSize": "D2s_v3"})"}, "the nearest is 'Standard_D2s_v3'"},
      {{azure_pool(), azure_pool()}, "b:1: duplicate pool 'p'"},
      {{azure_pool()}, "there are no jobs"},
      {{azure_job()}, "the Azure job 'j' has no tasks"},
      {{azure_job(), azure_job("", "J")}, "duplicate job 'J'"},
      {{azure_job(R"(, "maxParallelTasks": 0)")}, "above 0, or -1"},
      {{azure_job(R"(, "priority": 1001)")}, "-1000 to 1000"},
      {{azure_job(R"(, "jobReleaseTask": {"commandLine": "a"})")}, "only with a jobPreparationTask"},
      {{task, azure_task("T")}, "b:1: id: duplicate task 'T', first at a:1"},
      {{azure_task("t", R"(, "ID": "u")")}, "duplicate key"},
      {{azure_task("a b")}, "is not an Azure id"},
      {{"[" + task + ",\n{\"id\": \"u\"}]"}, "a:2: this is not an Azure task"},
      {{azure_task("t", R"(, "constraints": {"maxTaskRetryCount": -2})")}, "-1 means no limit"},
      {{azure_pool(), azure_task("t", R"(, "requiredSlots": 2)")},
       "has 1 slot, so Azure would accept this task and never"},
      {{azure_pool(), two_nodes}, "enableInterNodeCommunication"},
      {{azure_pool(R"(, "enableInterNodeCommunication": true, "taskSlotsPerNode": 2)"), two_nodes},
       "taskSlotsPerNode of 1"},
      {{azure_task("first"), azure_task("t", after_id("frist"))}, "the nearest id is 'first'"},
      {{alike_tasks(3), azure_task("5"), azure_task("t", after_range(2, 5))},
       "c:1: taskIdRanges: no file gives the job 'job' a task 4"},
      {{azure_task("t", after_range(-2147483647, 2147483647))}, "a task -2147483647"},
      {{azure_task("t", after_range(2, 1))}, "start is above end"},
      {{R"({"id": "j", "poolInfo": {"poolId": "p"}})", task, azure_task("u", after_id("t"))},
       "usesTaskDependencies"},
      {{azure_job(), azure_task("t", R"(, "exitConditions": {"default": {"jobAction": "terminate"}})")},
       "onTaskFailure"},
      {{azure_job(), azure_job("", "k"), task}, "nothing says which has this task"},
      {{R"({"id": "s", "jobSpecification": {}})"}, "no job schedules"},
  };
  for (const auto& [files, cause] : cases) EXPECT_THAT(refusal_of_files(files), HasSubstr(cause));
}

TEST(Azure, OfSeveralJobsATaskGoesToTheOneThatItNamesOrLiesBeside) {
  const Workload workload = parse_workload(std::array<WorkloadText, 5>{
      {{"one/tasks.json", azure_task("beside")},
       {"named.json", azure_task("named", R"(, "jobId": "K")")},
       {"listed.json", azure_task("listed", R"(, "url": "https://example.com/jobs/k/tasks/listed")")},
       {"one/job.json", azure_job()},
       {"two/job.json", azure_job("", "k")}}});
  std::vector<std::string> names;
  for (const Workload::Job& job : workload.jobs) names.push_back(job.name);
  EXPECT_THAT(names, ElementsAre("j/beside", "k/named", "k/listed"));
}

TEST(AzureSimulated, MaxParallelTasksCountsTasksWhateverTheirSlots) {
  const SimulatedRun run(from_files(
      {azure_pool(R"(, "taskSlotsPerNode": 4)"), azure_job(R"(, "maxParallelTasks": 2)"),
       numbered_tasks(6, [](int task) { return fmt::format(R"(, "requiredSlots": {})", 1 + task % 3); })}));
  EXPECT_EQ(run.summary.makespan_s, 180);
}

TEST(AzureSimulated, JobsOfOnePriorityShareThePoolUnlessItTakesThemInOrder) {
  const auto second_job_starts = [](std::string_view pool_keys) {
    return SimulatedRun(from_files({azure_pool(pool_keys), azure_job(), alike_tasks(6)}, 2))
        .start_of("j-1/1");
  };
  EXPECT_EQ(second_job_starts(""), 0s);
  EXPECT_EQ(second_job_starts(R"(, "taskSchedulingPolicy": {"jobDefaultOrder": "creationtime"})"), 3min);
}

TEST(AzureSimulated, AJobOfHigherPriorityGoesFirst) {
  const SimulatedRun run(
      from_files({azure_pool(), azure_job(), azure_job(R"(, "priority": 1)", "k"),
                  alike_tasks(4, R"(, "jobId": "j")"), alike_tasks(4, R"(, "jobId": "k")")}));
  EXPECT_EQ(run.start_of("j/1"), 2min);
}

TEST(AzureSimulated, EachCopyHasItsOwnLimitAndDependencies) {
  const SimulatedRun run(
      from_files({azure_pool(R"(, "taskSlotsPerNode": 4)"), azure_job(R"(, "maxParallelTasks": 2)"),
                  alike_tasks(4), azure_task("last", after_range(1, 4))},
                 3));
  EXPECT_EQ(run.summary.tasks.succeeded, 15U);
  EXPECT_EQ(run.start_of("j-2/last"), 2min);
}

TEST(AzureSimulated, AMultiInstanceTaskTakesWholeNodes) {
  const SimulatedRun run(from_files(
      {azure_pool(R"(, "enableInterNodeCommunication": true)"),
       alike_tasks(
           2, R"(, "multiInstanceSettings": {"numberOfInstances": 2, "coordinationCommandLine": "a"})")}));
  EXPECT_EQ(run.summary.makespan_s, 120);
  EXPECT_THAT(std::get<Argv>(run.workload.jobs.at(0).coordination), ElementsAre("a"));
}

TEST(AzureSimulated, ExitConditionsDecideWhatBecomesOfDependents) {
  const auto dependents_that_ran = [](std::string_view conditions, int failure_rate) {
    const SimulatedRun run(from_files(
        {azure_task("t", fmt::format(R"(, "exitConditions": {{{}}})", conditions)),
         azure_task("u", after_id("T")), fmt::format("faults: [{{job: job/t, rate: {}}}]", failure_rate)}));
    return run.rows.size() - 1;
  };
  const std::string satisfy = R"({"dependencyAction": "satisfy"})";
  EXPECT_EQ(dependents_that_ran("", 1), 0U);
  EXPECT_EQ(dependents_that_ran(R"("default": )" + satisfy, 1), 1U);
  EXPECT_EQ(dependents_that_ran(R"("exitCodes": [{"code": 2, "exitOptions": )" + satisfy + "}]", 1), 0U);
  EXPECT_EQ(
      dependents_that_ran(R"("exitCodeRanges": [{"start": 1, "end": 9, "exitOptions": )" + satisfy + "}]", 1),
      1U);
  EXPECT_EQ(dependents_that_ran(R"("exitCodes": [{"code": 1, "exitOptions": {}}], "default": )" + satisfy, 1),
            0U);
  EXPECT_EQ(dependents_that_ran(R"("default": {"dependencyAction": "block"})", 0), 1U);
  EXPECT_EQ(
      dependents_that_ran(R"("exitCodes": [{"code": 0, "exitOptions": {"dependencyAction": "block"}}])", 0),
      0U);
}

TEST(AzureSimulated, AFailureEndsItsJobOnceItsRetriesAreUsedUpIfTheJobSaysSo) {
  const auto tasks_after = [](std::string_view job_keys, std::string_view task_keys) {
    return SimulatedRun(from_files({azure_pool(), azure_job(job_keys), azure_task("bad", task_keys),
                                    alike_tasks(9), "faults: [{job: j/bad, rate: 1}]"}))
        .summary.tasks;
  };
  const std::string acts = R"(, "onTaskFailure": "performExitOptionsJobAction")";
  EXPECT_EQ(tasks_after("", "").succeeded, 9U);
  EXPECT_EQ(tasks_after(acts, "").cancelled, 8U);
  EXPECT_GT(tasks_after(acts, R"(, "constraints": {"maxTaskRetryCount": 2})").succeeded, 2U);
  EXPECT_EQ(tasks_after(acts, R"(, "exitConditions": {"default": {"jobAction": "none"}})").succeeded, 9U);
}

TEST(AzureSimulated, AJobEndsAtItsWallClockTime) {
  const SimulatedRun run(
      from_files({azure_pool(), azure_job(R"(, "constraints": {"maxWallClockTime": "PT2M30S"})"),
                  alike_tasks(9), azure_task("last", after_range(1, 9))}));
  EXPECT_EQ(run.summary.makespan_s, 150);
  EXPECT_EQ(run.summary.tasks.succeeded, 4U);
  EXPECT_EQ(run.summary.tasks.cancelled, 6U);
}

TEST(AzureSimulated, AJobManagerHasANodeToItselfAndEndsItsJob) {
  const SimulatedRun run(from_files(
      {azure_pool(R"(, "taskSlotsPerNode": 2)"),
       azure_job(R"(, "jobManagerTask": {"id": "manager", "commandLine": "a"})"), alike_tasks(9)}));
  EXPECT_EQ(run.start_of("j/manager"), 0s);
  EXPECT_EQ(run.summary.tasks.succeeded, 3U);
  EXPECT_EQ(run.summary.tasks.cancelled, 7U);
}

TEST(AzureSimulated, LongRangesShareJoinsAndWaitForExactlyTheirTasks) {
  constexpr std::size_t count = 700;
  std::mt19937 random(1);  // NOLINT(cert-msc32-c,cert-msc51-cpp): the same ranges in every run.
  std::vector<std::pair<int, int>> ranges(count + 1);
  const Workload workload =
      from_files({numbered_tasks(count,
                                 [&](int task) {
                                   if (task == 1) return std::string();
                                   std::uniform_int_distribution earlier(1, task - 1);
                                   auto& [first, last] = ranges.at(static_cast<std::size_t>(task)) =
                                       std::minmax({earlier(random), earlier(random)});
                                   return after_range(first, last);
                                 }),
                  "pools: [{nodes: 700}]"});
  std::size_t edges = 0;
  for (const Workload::Job& job : workload.jobs) edges += job.after.size();
  EXPECT_LT(edges, 12 * count);

  std::map<std::string, const Workload::Job*> by_name;
  for (const Workload::Job& job : workload.jobs) by_name[job.name] = &job;
  for (std::size_t task = 2; task <= count; ++task) {
    std::vector<int> reached;
    for (std::vector<std::string> open = workload.jobs.at(task - 1).after; !open.empty();) {
      const Workload::Job& job = *by_name.at(open.back());
      open.pop_back();
      if (job.tasks == 0U) open.insert(open.end(), job.after.begin(), job.after.end());
      if (job.tasks != 0U) reached.push_back(std::stoi(job.name.substr(job.name.find('/') + 1)));
    }
    std::vector<int> expected(static_cast<std::size_t>(ranges[task].second - ranges[task].first + 1));
    std::iota(expected.rbegin(), expected.rend(), ranges[task].first);
    ASSERT_EQ(reached, expected) << task;
  }
  EXPECT_EQ(SimulatedRun(workload).summary.tasks.succeeded, count);
}

TEST(Sizes, AreFoundInAnyCaseAndGiveWayToThePoolsOwnKeys) {
  const Workload workload = workload_of(R"(jobs: [{}]
pools: [{size: STANDARD_nc48ads_a100_v4}, {size: n1-standard-2, memory: 1GiB, slots: 9}, {size: n2-custom-6-3072}])");
  EXPECT_EQ(workload.pools.at(0).cores, 48U);
  EXPECT_EQ(workload.pools.at(0).memory_bytes, std::uint64_t{440} << 30);
  EXPECT_THAT(workload.pools.at(0).resources, ElementsAre(Pair("gpu", 2U)));
  EXPECT_EQ(workload.pools.at(1).cores, 2U);
  EXPECT_EQ(workload.pools.at(1).memory_bytes, std::uint64_t{1} << 30);
  EXPECT_EQ(workload.pools.at(2).cores, 6U);
  EXPECT_EQ(workload.pools.at(2).family, "n2");
}

TEST(Sizes, AnUnknownOneSaysHowToAddItAndBothWaysWork) {
  const std::string pool = R"({"id": "p", "vmSize": "Standard_D3_v9"})";
  const std::string refusal = refusal_of_files({pool});
  EXPECT_THAT(refusal,
              HasSubstr("a:1: vmSize: unknown size 'Standard_D3_v9'; the nearest is 'Standard_D3_v2'"));
  EXPECT_THAT(refusal, HasSubstr("az batch location list-skus"));

  const std::string skus =
      R"([{"name": "Standard_D3_v9", "familyName": "standardDv9Family", "batchSupportEndOfLife": null,
      "capabilities": [{"name": "vCPUs", "value": "6"}, {"name": "MemoryGB", "value": "1.5"}, {"name": "GPUs", "value": "1"},
                       {"name": "PremiumIO", "value": "False"}]}])";
  const std::string own = "sizes: [{name: standard_d3_v9, cores: 6, memory: 1.5GiB, family: Dv9, gpus: 1}]";
  const std::string expected = to_text(from_files({pool, azure_task("t"), own}));
  EXPECT_THAT(expected, HasSubstr("1536MiB"));
  EXPECT_EQ(to_text(from_files({pool, azure_task("t"), skus})), expected);
  EXPECT_EQ(to_text(from_files({pool, azure_task("t"), skus, own})), expected);
  EXPECT_THAT(refusal_of_files({skus, "sizes: [{name: Standard_D3_v9, cores: 2}]"}),
              HasSubstr("given twice"));
}

}  // namespace
}  // namespace drover::test
