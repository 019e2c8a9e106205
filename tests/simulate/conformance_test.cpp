// Real traces of the Parallel Workloads Archive and real workflows of WfInstances, against results that were
// worked out elsewhere. They are not part of the project: DROVER_TEST_DATA names their folder.
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <drover/simulation.hpp>
#include <map>
#include <sstream>

namespace drover::test {
namespace {

class Conformance : public testing::Test {
 protected:
  using Record = std::map<std::string, std::string>;

  void SetUp() override {
    const char* const folder = std::getenv("DROVER_TEST_DATA");
    if (folder == nullptr || *folder == '\0') GTEST_SKIP() << "DROVER_TEST_DATA is not set";
    data_ = folder;
  }

  [[nodiscard]] Workload workload(const std::string& file) const {
    return read_workload(std::array{data_ / file});
  }

  [[nodiscard]] std::vector<Record> table(const std::string& file,
                                          const std::string& missing_header = "") const {
    std::string text = missing_header + read_workload_text(data_ / file).text;
    std::erase(text, '\r');
    std::ranges::replace(text, ',', ' ');
    std::istringstream lines(text);
    std::string header;
    std::getline(lines, header);
    std::istringstream names(header);
    const std::vector<std::string> columns(std::istream_iterator<std::string>(names), {});
    std::vector<Record> records;
    for (Record record; lines >> std::ws && !lines.eof(); records.push_back(record)) {
      for (const std::string& column : columns) lines >> record[column];
    }
    EXPECT_FALSE(records.empty()) << file;
    return records;
  }

  static Policy policy_named(const std::string& name) { return name == "easy" ? Policy::easy : Policy::fcfs; }

 private:
  std::filesystem::path data_;
};

TEST_F(Conformance, EveryStartTimeOfTheKthTraceIsExact) {
  const Workload kth = workload("traces/KTH-SP2-1996-2.swf.gz");
  for (const std::string policy : {"fcfs", "easy"}) {
    std::map<std::string, Duration> starts;
    const auto keep = [&](const AttemptRecord& attempt) {
      starts[std::string(attempt.job)] = attempt.start.time_since_epoch();
    };
    EXPECT_TRUE(simulate(kth, {.policy = policy_named(policy), .on_attempt = keep}).ok());

    const std::vector<Record> expected =
        table("traces/KTH-SP2-1996-2." + policy + ".starts.csv.gz", "job,start\n");
    EXPECT_EQ(starts.size(), expected.size());
    for (const Record& job : expected) {
      ASSERT_EQ(starts[job.at("job")].count(), std::stoll(job.at("start")) * 1'000'000'000)
          << policy << ", job " << job.at("job");
    }
  }
}

TEST_F(Conformance, TheTotalsOfEveryTraceAreExact) {
  for (const Record& expected : table("traces/expected.csv")) {
    SCOPED_TRACE(expected.at("trace") + " under " + expected.at("policy"));
    const Summary summary =
        simulate(workload("traces/" + expected.at("trace")), {.policy = policy_named(expected.at("policy"))});
    EXPECT_EQ(summary.tasks.succeeded, std::stoull(expected.at("jobs")));
    EXPECT_EQ(summary.peak_nodes, std::stoull(expected.at("procs")));
    EXPECT_EQ(std::llround(summary.mean_wait_s * static_cast<double>(summary.attempts)),
              std::stoll(expected.at("sum_wait")));
    EXPECT_NEAR(summary.mean_bounded_slowdown, std::stod(expected.at("mean_bsld")), 1e-6);
    EXPECT_EQ(summary.makespan_s, std::stod(expected.at("makespan")));
  }
}

TEST_F(Conformance, EveryWorkflowMeetsItsThreeBounds) {
  for (const Record& expected : table("workflows/expected.csv")) {
    SCOPED_TRACE(expected.at("file"));
    const Workload workflow = workload("workflows/" + expected.at("file"));
    std::size_t edges = 0;
    for (const Workload::Job& job : workflow.jobs) edges += job.after.size();
    EXPECT_EQ(workflow.jobs.size(), std::stoull(expected.at("tasks")));
    EXPECT_EQ(edges, std::stoull(expected.at("edges")));

    const double path = std::stod(expected.at("critical_path_s"));
    const double work = std::stod(expected.at("total_work_s"));
    const auto makespan_on = [&](std::uint32_t slots) {
      const Summary summary = simulate(workflow, {.slots = slots});
      EXPECT_TRUE(summary.ok());
      return summary.makespan_s;
    };
    EXPECT_NEAR(makespan_on(10'000), path, 1e-6);
    EXPECT_NEAR(makespan_on(1), work, 1e-6);
    for (const std::uint32_t slots : {2U, 3U, 8U, 32U}) {
      EXPECT_LE(makespan_on(slots), work / slots + path * (1 - 1.0 / slots) + 1e-6) << slots << " slots";
    }
  }
}

}  // namespace
}  // namespace drover::test
