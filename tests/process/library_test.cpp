// Runs from C++, inside a host's process.
#include <drover/run.hpp>

#include <future>
#include <thread>

#include "process/sandbox.hpp"

namespace drover::test {
namespace {

class Library : public Sandbox {
 protected:
  [[nodiscard]] RunOptions options() const {
    return {.folder = path("run"), .output = std::nullopt, .agent = {DROVER_COMMAND, "agent"}};
  }
  [[nodiscard]] Workload script(const std::string& text) const {
    Workload workload;
    Workload::Job& job = workload.jobs.emplace_back();
    job.command = ShellLine{"cd '" + path("").string() + "'; " + text};
    return workload;
  }
  [[nodiscard]] std::string logs() const {
    std::string text;
    record().read_logs({}, [&](Stream, std::string_view bytes) { text += bytes; });
    return text;
  }
};

std::ptrdiff_t open_descriptors() {
  return std::distance(std::filesystem::directory_iterator("/proc/self/fd"),
                       std::filesystem::directory_iterator());
}

TEST_F(Library, RunsAndResumesAWorkloadValueAndLeavesNoDescriptorOpen) {
  Workload workload = script("test -e mended && printf %s \"$BYTES\"");
  workload.jobs[0].environment = {{"BYTES", "\xff\n"}};
  const auto descriptors = open_descriptors();
  EXPECT_EQ(run(workload, options()).tasks.failed, 1U);
  write("mended", "");
  EXPECT_TRUE(resume(options(), Rerun::failed_too).ok());
  EXPECT_EQ(open_descriptors(), descriptors);
  EXPECT_EQ(logs(), "\xff\n");
}

TEST_F(Library, AStopRequestInterrupts) {
  std::stop_source source;
  RunOptions stoppable = options();
  stoppable.stop = source.get_token();
  auto result = std::async(std::launch::async, [&] { return run(script("touch up; sleep 100"), stoppable); });
  EXPECT_TRUE(appears("up"));
  source.request_stop();
  EXPECT_EQ(result.get().state, RunState::interrupted);
  EXPECT_EQ(processes(), 0U);
}

TEST_F(Library, ATaskOutlivesTheThreadsThatPreparedItsRunAndRanOthers) {
  Workload workload;
  std::thread([&] { workload = script("touch up; until [ -e go ]; do sleep 0.01; done"); }).join();
  auto result = std::async(std::launch::async, [&] { return run(workload, options()); });
  EXPECT_TRUE(appears("up"));
  RunOptions other = options();
  other.folder = path("other");
  std::thread([&] { EXPECT_TRUE(run(script("true"), other).ok()); }).join();
  write("go", "");
  EXPECT_TRUE(result.get().ok());
  EXPECT_THAT(outcomes(), ElementsAre("job0 0 succeeded"));
}

TEST_F(Library, PassesOverABannerAndNamesAnAgentThatDoesNotFit) {
  RunOptions launched = options();
  const auto result_with = [&](const std::string& launcher) {
    launched.agent = {"sh", "-c", launcher, DROVER_COMMAND};
    launched.folder += "x";
    return run(script("true"), launched);
  };
  EXPECT_TRUE(result_with("echo Welcome; exec \"$0\" agent").ok());
  EXPECT_THAT(result_with("echo drover-agent 99").error, HasSubstr("version 99"));
  EXPECT_THAT(result_with("exit 3").error, HasSubstr("agent"));
}

TEST(WorkloadText, KeepsAllThatARunDependsOn) {
  const WorkloadText file{"w.yaml", R"(
pools: [{name: p, nodes: 2, cores: 8, sockets: 2, slots: 4, memory: 1GiB, resources: {gpu: 2}, labels: [x], fill: spread, price: 0.1}]
limits: {active_jobs: 3}
quotas: [{name: a/b, slots: 3, memory: 1MiB, resources: {gpu: 1}, weight: 0.3}]
jobs:
  - {name: "a\"", tasks: 5}
  - {name: b, tasks: 5, persistent: true, quota: a/b, priority: -2, parallelism: 2, retries: 3, retry_on: [3, 4],
     backoff: {initial: 1s, factor: 3, max: 1m}, timeout: 1.5s, estimate: 1s, submit: 2s, after: ["a\""], after_each: ["a\""],
     cores: {min: 2, max: 3}, span: true, ranks: 2, memory: 7, resources: {gpu: 1}, labels: [x], pool: p}
)"};
  const WorkloadText written{"workload", to_text(parse_workload({&file, 1}))};
  const Workload back = parse_workload({&written, 1});
  EXPECT_EQ(to_text(back), written.text);
  const Workload::Job& job = back.jobs.at(1);
  EXPECT_EQ(job.timeout, std::chrono::milliseconds(1500));
  EXPECT_EQ(job.request.unit, Workload::Request::Unit::cores);
  EXPECT_THAT(job.after, ElementsAre("a\""));
  EXPECT_THAT(job.retry_on, ElementsAre(3, 4));
  EXPECT_EQ(back.quotas.at(0).weight, 0.3);
  EXPECT_EQ(back.pools.at(0).slots_per_node(), 4U);
}

}  // namespace
}  // namespace drover::test
