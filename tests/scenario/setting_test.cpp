// A setting gives the workload that editing the file would, whatever kind of file the workload came from.
#include <gmock/gmock.h>

#include <drover/scenario.hpp>

#include "support/workload_text.hpp"

namespace drover::test {
namespace {

using namespace std::chrono_literals;

constexpr std::string_view lab_file = R"(
pools: [{name: general, nodes: 2, cores: 4}, {name: v1.5, slots: 2}]
quotas: [{name: lab/alice, slots: 8}]
limits: {active_jobs: 9}
jobs:
  - {name: render, copies: 2, tasks: 5, duration: &usual {mean: 10s}, quota: lab/alice, parallelism: 3}
  - {name: pack, duration: *usual, cores: 2, after: [render]}
  - {duration: 1m}
faults: [{job: pack, rate: 0.1}, {at: 1h, pool: general}]
)";
constexpr std::string_view two_job_trace = R"(; MaxProcs: 4
1 0 0 10 2 -1 -1 2 20 -1 1 1 1 1 1 1 -1 -1
2 5 0 10 4 -1 -1 4 20 -1 1 1 1 1 1 1 -1 -1
)";

Workload changed(std::string_view file, const std::vector<Setting>& settings) {
  return *Scenario({WorkloadText{"w.yaml", std::string(file)}}).with(settings).workload;
}

TEST(Setting, GivesWhatEditingTheFileGives) {
  struct Edit {
    Setting setting;
    std::string_view before;
    std::string_view after;
  };
  for (const auto& [setting, before, after] : std::initializer_list<Edit>{
           {{"pools.general.nodes", "1_000"}, "nodes: 2", "nodes: 1000"},
           {{"pools.v1.5.slots", "6"}, "slots: 2", "slots: 6"},
           {{"pools.general.size", "Standard_D4_v2"}, "cores: 4", "size: Standard_D4_v2"},
           {{"pools.general", "{cores: 8, price: 2}"}, "cores: 4", "cores: 8, price: 2"},
           {{"pools.general.autoscale.max", "7"}, "cores: 4", "cores: 4, autoscale: {max: 7}"},
           {{"pools.general.resources.gpu", "1"}, "cores: 4", "cores: 4, resources: {gpu: 1}"},
           {{"quotas.lab/alice.slots", "none"}, ", slots: 8", ""},
           {{"quotas.lab.slots", "2"}, "slots: 8}", "slots: 8}, {name: lab, slots: 2}"},
           {{"limits.cores", "50"}, "active_jobs: 9", "active_jobs: 9, cores: 50"},
           {{"limits.families.Dv2", "5"}, "active_jobs: 9", "active_jobs: 9, families: {Dv2: 5}"},
           {{"jobs.render.parallelism", "1"}, "parallelism: 3", "parallelism: 1"},
           {{"jobs.render.copies", "4"}, "copies: 2", "copies: 4"},
           {{"jobs.pack.duration.mean", "2h"}, "*usual", "2h"},
           {{"jobs.pack.cores.max", "4"}, "cores: 2", "cores: {min: 2, max: 4}"},
           {{"jobs.job3.duration.stddev", "5s"}, "1m", "{mean: 1m, stddev: 5s}"},
           {{"faults.rate", "0.5"}, "0.1", "0.5"},
           {{"faults.1.at", "2h"}, "1h", "2h"},
           {{"copies", "3"}, "limits:", "all_jobs: {copies: 3}\nlimits:"}}) {
    std::string edited(lab_file);
    edited.replace(edited.find(before), before.size(), after);
    EXPECT_EQ(to_text(changed(lab_file, {setting})), to_text(workload_of(edited))) << setting.key;
  }
}

TEST(Setting, ReachesOneCopyOrEveryJob) {
  const Workload workload = changed(lab_file, {{"jobs.*.priority", "2"}, {"jobs.render-1.priority", "5"}});
  std::vector<Priority> priorities;
  for (const Workload::Job& job : workload.jobs) priorities.push_back(job.priority);
  EXPECT_THAT(priorities, testing::ElementsAre(2, 5, 2, 2));
  EXPECT_EQ(workload.jobs[1].place.line, 6U);
}

TEST(Setting, ReachesWhatCameFromOtherFormats) {
  const Workload workload = changed(two_job_trace, {{"pools.nodes", "16"}, {"jobs.2.submit", "1m"}});
  EXPECT_EQ(workload.pools.at(0).nodes, 16U);
  EXPECT_EQ(workload.jobs.at(0).submit, 0s);
  EXPECT_EQ(workload.jobs.at(1).submit, 1min);
}

TEST(Setting, ASizeSparesTheCoresThatAnotherSettingGives) {
  EXPECT_EQ(changed(lab_file, {{"pools.general.cores", "3"}, {"pools.general.size", "Standard_D4_v2"}})
                .pools[0]
                .cores,
            3U);
}

TEST(Setting, TheDefaultPoolCanBeGivenMoreNodes) {
  const Trial trial = Scenario(workload_of("jobs: [{tasks: 12, duration: 1s}]"))
                          .with(std::vector<Setting>{{"slots", "3"}, {"pools.default.nodes", "2"}});
  EXPECT_EQ(simulate(*trial.workload, trial.options).makespan_s, 2);
}

TEST(Setting, AWrongOneIsRefusedWithTheNearestKey) {
  for (const auto& [setting, cause] : std::initializer_list<std::pair<Setting, std::string>>{
           {{"pool.general.nodes", "1"}, "the nearest known key is 'pools'"},
           {{"nodes", "1"}, "such as pools.general.nodes"},
           {{"pools.generl.nodes", "1"}, "there is no pool 'generl'; the nearest name is 'general'"},
           {{"pools.general.nodse", "1"}, "the nearest known key is 'nodes'"},
           {{"limits.core", "1"}, "limits.core=1: unknown key 'core'; the nearest known key is 'cores'"},
           {{"jobs.render-0.tasks", "many"}, "jobs.render-0.tasks=many: tasks: 'many'"},
           {{"jobs.render-0.copies", "2"}, "only a job that a workload file names"},
           {{"jobs.pack.name", "x"}, "a name can't be changed"},
           {{"pools.general", "4"}, "add the key to change"},
           {{"faults.nodes", "4"}, "name one by its number"},
           {{"groups.a.timeout", "4"}, "the workload has no groups"},
           {{"pools.", "4"}, "a part of the key is empty"},
           {{"policy", "sjf"}, "one of fair, fcfs, easy"}}) {
    const std::vector settings{setting};
    EXPECT_THAT(refusal_of([&] { return changed(lab_file, settings); }), testing::HasSubstr(cause));
  }
}

}  // namespace
}  // namespace drover::test
