// Traces in the Standard Workload Format.
#include <gmock/gmock.h>

#include "support/workload_text.hpp"

namespace drover::test {
namespace {

using namespace std::chrono_literals;

/// `head` is the first nine columns.
std::string swf_line(const std::string& head, int status = 1) {
  return head + " -1 " + std::to_string(status) + " 1 1 -1 -1 -1 -1 -1\r\n";
}

TEST(Swf, AJobAsksForItsRequestedProcessorsAndIsCutToItsEstimate) {
  const Workload trace = workload_of("; MaxProcs: 8\r\n\r\n" + swf_line(" 7 10 0 500 2 -1 -1 4 100") +
                                     swf_line("9\t20 0 30.5 3 -1 -1 -1 100"));
  EXPECT_EQ(trace.pools.at(0).nodes, 8U);
  ASSERT_EQ(trace.jobs.size(), 2U);
  const Workload::Job& cut = trace.jobs[0];
  EXPECT_TRUE(cut.name == "7" && cut.submit == 10s && cut.request.min == 4 && cut.request.span);
  EXPECT_TRUE(cut.duration->mean == 100s && cut.estimate == 100s);
  EXPECT_TRUE(trace.jobs[1].request.min == 3 && trace.jobs[1].duration->mean == 30'500ms);
  EXPECT_TRUE(trace.notes.empty());
}

TEST(Swf, JobsThatCannotBeScheduledAreLeftOutAndCounted) {
  const Workload trace =
      workload_of("; MaxProcs: 8\n" + swf_line("1 0 0 5 1 -1 -1 1 9") + swf_line("2 -1 0 5 1 -1 -1 1 9") +
                  swf_line("3 0 0 0 1 -1 -1 1 9") + swf_line("4 0 0 5 9 -1 -1 1 9") +
                  swf_line("5 0 0 5 -1 -1 -1 -1 9") + swf_line("6 0 0 5 1 -1 -1 1 -1"));
  EXPECT_EQ(trace.jobs.size(), 1U);
  EXPECT_THAT(trace.notes, testing::ElementsAre(testing::HasSubstr("left out 5 of 6 jobs")));
}

TEST(Swf, WithoutAnyEstimateRunTimesStandIn) {
  EXPECT_EQ(workload_of(swf_line("1 0 0 5 1 -1 -1 1 -1")).jobs.at(0).estimate, 5s);
}

TEST(Swf, ThePartsOfACheckpointedJobAreNotJobs) {
  const std::string head = "1 0 0 5 1 -1 -1 1 9";
  EXPECT_EQ(workload_of(swf_line(head) + swf_line(head, 2) + swf_line(head, 3)).jobs.size(), 1U);
}

TEST(Swf, APoolFromAnotherFileReplacesTheTracesMachine) {
  const Workload both =
      parse_workload(std::array{WorkloadText{"t", "; MaxProcs: 8\n" + swf_line("1 0 0 5 1 -1 -1 1 9")},
                                WorkloadText{"p", "pools: [{name: big, nodes: 99}]"}});
  ASSERT_EQ(both.pools.size(), 1U);
  EXPECT_EQ(both.pools[0].name, "big");
}

TEST(Swf, AMalformedLineIsRefusedByNumber) {
  const auto refusal = [](const std::string& line) {
    return refusal_of([&] { return workload_of("; x\n" + line); });
  };
  EXPECT_THAT(refusal("1 0 0 5"), testing::HasSubstr(":2: a line of an SWF trace has 18 numbers"));
  EXPECT_THAT(refusal(swf_line("1 0 0 nan 1 -1 -1 1 9")), testing::HasSubstr(":2: column 4: 'nan'"));
  EXPECT_THAT(refusal(swf_line("1 1e40 0 5 1 -1 -1 1 9")), testing::HasSubstr(":2: column 2: '1e40'"));
  EXPECT_THAT(refusal("; MaxProcs: many"), testing::HasSubstr(":2: MaxProcs: 'many'"));
}

}  // namespace
}  // namespace drover::test
