// Workflows in WfFormat.
#include <gmock/gmock.h>

#include "support/workload_text.hpp"

namespace drover::test {
namespace {

std::string wfformat(const std::string& tasks, const std::string& runs) {
  return R"({"schemaVersion": "1.5", "workflow": {"specification": {"tasks": [)" + tasks +
         "]},\n\"execution\": {\"tasks\": [" + runs + "]}}}";
}

TEST(WfFormat, AnEdgeCountsOnceFromEitherEnd) {
  const Workload workflow = workload_of(wfformat(
      R"({"id": "a", "children": ["c"]}, {"id": "b", "children": ["c"]}, {"id": "c", "parents": ["a"]})",
      R"({"id": "c", "runtimeInSeconds": 0.25, "coreCount": 1.5}, {"id": "a", "runtimeInSeconds": 0})"));
  const Workload::Job& last = workflow.jobs.at(2);
  EXPECT_THAT(last.after, testing::ElementsAre("a", "b"));
  EXPECT_EQ(last.duration->mean, std::chrono::milliseconds(250));
  EXPECT_EQ(last.request.min, 2U);
}

TEST(WfFormat, ABrokenInstanceIsRefusedWithTheCause) {
  const auto refusal = [](const std::string& text) { return refusal_of([&] { return workload_of(text); }); };
  EXPECT_THAT(refusal(wfformat(R"({"id": "a", "parents": ["z"]})", "")),
              testing::HasSubstr("has no task 'z'"));
  EXPECT_THAT(refusal(wfformat(R"({"id": "a"}, {"id": "a"})", "")), testing::HasSubstr("duplicate task 'a'"));
  EXPECT_THAT(refusal(wfformat(R"({"id": "a"})", R"({"id": "a", "runtimeInSeconds": -1})")),
              testing::HasSubstr(":2: runtimeInSeconds: '-1' is negative"));
  EXPECT_THAT(refusal(R"({"workflow": {"tasks": []}})"), testing::HasSubstr("from version 1.5"));
}

}  // namespace
}  // namespace drover::test
