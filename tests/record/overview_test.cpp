// The figures and findings of a whole run, as its record gives them.
#include "process/sandbox.hpp"
#include "record/record_writer.hpp"

namespace drover::test {
namespace {

using namespace std::chrono_literals;
using Kind = NodeEvent::Kind;

class Overview : public Sandbox {
 protected:
  detail::RunFolder new_record() {
    const std::array texts{WorkloadText{"w.yaml", "jobs: [{name: j, tasks: 2, command: 'true'}]"}};
    const Workload workload = parse_workload(texts);
    detail::RunFolder folder = detail::RunFolder::create(path("run"));
    detail::create_record(folder,
                          {.documents = texts, .workload = &workload, .directory = "/", .settings = {}});
    return folder;
  }
  static NodeEvent joined(Duration at, std::string_view name, std::uint32_t slots, double price) {
    return {.at = Instant(at), .pool = "p", .name = name, .host = "h", .slots = slots, .price = price};
  }
  static detail::AttemptRow attempt(TaskIndex task, Duration start, Duration end,
                                    std::optional<Outcome> outcome) {
    return {
        .task = task,
        .attempt = {
            .nodes = "p-0:2", .slots = 2, .start = Instant(start), .end = Instant(end), .outcome = outcome}};
  }
};

TEST_F(Overview, NodesCountForTheTimeThatTheyWereHeld) {
  detail::RecordWriter writer(new_record(), {}, false);
  writer.write_node_event({.kind = Kind::pending, .pool = "p", .pending = 9});
  writer.write_node_event(joined(1h, "p-0", 2, 1));
  writer.write_node_event(joined(1h, "p-1", 4, 10));
  writer.write_node_event({.at = Instant(90min), .kind = Kind::broke, .name = "p-1", .cause = "full disk"});
  writer.write_node_event(joined(2h, "p-2", 1, 100));
  writer.write_node_event({.at = Instant(2h), .kind = Kind::left, .name = "p-1", .cause = "replaced"});
  writer.write_node_event({.at = Instant(3h), .kind = Kind::left, .name = "p-1", .cause = "again"});
  writer.write_attempt(attempt(0, 1h, 4h, Outcome::succeeded));
  writer.commit(Instant(4h), RunState::finished);

  const Summary summary = record().summary();
  EXPECT_EQ(summary.peak_nodes, 2U);
  EXPECT_DOUBLE_EQ(summary.node_hours, 3 + 1 + 2);
  EXPECT_DOUBLE_EQ(summary.cost, 3 + 10 + 200);
  EXPECT_DOUBLE_EQ(summary.utilization, 6.0 / (6 + 4 + 2));
  EXPECT_EQ(record().nodes().at(1).cause, "full disk");
  EXPECT_EQ(to_json(record().report().summary), to_json(summary));
}

TEST_F(Overview, AKilledDriversNodesAndAttemptsEndWithItsLastCommit) {
  const detail::RunFolder folder = new_record();
  {
    detail::RecordWriter writer(folder, {}, false);
    writer.write_node_event(joined(0h, "p-0", 2, 1));
    writer.write_attempt(attempt(0, 0h, 0h, std::nullopt));
    writer.commit(Instant(1h));
  }
  EXPECT_DOUBLE_EQ(record().summary().node_hours, 1);
  detail::RecordWriter writer(folder, {}, false);
  writer.write_node_event({.at = Instant(2h), .pool = "p", .name = "p-0", .host = "other", .slots = 2});
  writer.write_attempt(attempt(1, 2h, 3h, Outcome::succeeded));
  writer.commit(Instant(3h), RunState::finished);

  const Summary summary = record().summary();
  EXPECT_EQ(summary.peak_nodes, 1U);
  EXPECT_DOUBLE_EQ(summary.node_hours, 2);
  EXPECT_DOUBLE_EQ(summary.utilization, 1);
  EXPECT_EQ(sh("drover tasks run | awk '{print $5}'").output, "HOST\nh\nother\n");
}

TEST_F(Overview, ARunSaysItsFindingsAndAResumeKeepsThem) {
  write("w.yaml", R"(
quotas: [{name: lab, slots: 1}]
jobs: [{tasks: 6, quota: lab, command: 'sleep 0.1; test -e fixed -o {index} != 5'}])");
  EXPECT_THAT(sh("drover run w.yaml -j8 --dir run").error, HasSubstr("\nquota_bound: "));
  EXPECT_THAT(sh("touch fixed; drover resume run --failed --json").output,
              HasSubstr("quota 'lab' (1 slot) while on average 7 of 8"));
}

TEST_F(Overview, IdleCpusOfThisMachineAreNoFindingUnlessSlotsWereAskedFor) {
  EXPECT_THAT(sh("drover run --tasks 1 --json -- sleep 0.6").output, HasSubstr(R"("findings": [])"));
  EXPECT_THAT(sh("drover run --tasks 1 --json -j8 -- sleep 0.6").output, HasSubstr("too_few_tasks"));
}

}  // namespace
}  // namespace drover::test
