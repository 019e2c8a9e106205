// A sweep on two threads against the same sweep on one, from the text of the file to the finished rows.
#include <cstdlib>
#include <drover/sweep.hpp>

#include "harness.hpp"

namespace drover::bench {
namespace {

void compare_threads(const std::string& name, const WorkloadText& file,
                     const std::vector<std::string>& variations, std::uint32_t repeat) {
  for (const std::uint32_t threads : {2U, 1U}) {
    SweepOptions options{.repeat = repeat, .threads = threads};
    for (const std::string& variation : variations) options.vary.push_back(parse_variation(variation));
    compare(name, threads == 2 ? "2 threads" : "1 thread", [=](benchmark::State& state) {
      while (state.KeepRunning()) {
        if (!sweep(Scenario({file}), options).ok()) state.SkipWithError("some task did not succeed");
      }
    });
  }
}

WorkloadText random_tasks(int tasks_in_a_job) {
  return {"sweep.yaml",
          "pools: [{name: p, cores: 8, price: 0.4}]\n"
          "jobs: [{name: j, copies: 20, duration: {mean: 30s, distribution: exponential}, tasks: " +
              std::to_string(tasks_in_a_job) + "}]"};
}

const bool sweeps_registered = [] {
  const std::vector<std::string> grid{"pools.p.nodes=10,20,50,100,200,500", "policy=fair,fcfs"};
  compare_threads("sweep of 12 rows x 2 runs of 100,000 tasks", random_tasks(5000), grid, 2);
  compare_threads("sweep of 12 rows x 100 runs of 1,000 tasks", random_tasks(50), grid, 100);
  if (const char* const data = std::getenv("DROVER_TEST_DATA")) {
    compare_threads("sweep of 8 rows of the CTC trace",
                    read_workload_text(std::string(data) + "/traces/CTC-SP2-1996-3.1-cln.swf.gz"),
                    {"pools.nodes=338,400,450,512", "policy=easy,fcfs"}, 1);
  }
  return true;
}();

}  // namespace
}  // namespace drover::bench
