// A record of every released format opens whole, and resumes. The fixtures are never edited.
#include "record/format.hpp"

#include "process/sandbox.hpp"

namespace drover::test {
namespace {

class FormatOne : public Sandbox {
 protected:
  /// The fixture's tasks run in "/", and leave nothing there.
  void restore(const std::string& name) {
    const std::string fixture = std::string(DROVER_RECORD_FIXTURES) + "/format-1-" + name;
    ASSERT_EQ(sh("mkdir run && : >run/record.db && base64 -d '" + fixture + ".output.base64' >run/output.log")
                  .status,
              0);
    execute(read_file(fixture + ".sql"));
  }
  void execute(const std::string& sql) const {
    detail::Database(path("run/record.db"), detail::Database::Access::write).execute(sql.c_str());
  }
  [[nodiscard]] std::string schema(const std::string& folder) const {
    const detail::Database database = detail::open_record(detail::RunFolder::open(path(folder)));
    return std::string(
        database.one_row("SELECT group_concat(sql) FROM (SELECT sql FROM sqlite_schema ORDER BY name)")
            .bytes(0));
  }
};

TEST_F(FormatOne, AKilledWorkloadOpensAndResumes) {
  restore("workload");
  EXPECT_EQ(record().status().state, RunState::killed);
  EXPECT_EQ(record().workload().quotas.at(0).name, "lab");
  EXPECT_THAT(outcomes(), ElementsAre("a 0 succeeded", "a 1 failed", "a 1 failed", "a 2 succeeded",
                                      "b 0 succeeded", "b 2 lost"));
  EXPECT_EQ(record().tasks({.state = TaskState::skipped}).rows.at(0).index, 1U);
  EXPECT_EQ(record().summary().attempts, 6U);
  const Finished logs = sh("drover logs run");
  EXPECT_EQ(logs.output, "a0\na1\na2\nb0\nb2\n");
  EXPECT_EQ(logs.error, "no\n");

  const Finished again = sh("drover resume run --failed");
  EXPECT_EQ(again.status, 0) << again.error;
  EXPECT_EQ(again.output, "a1\nb1\nb2\n");
}

TEST_F(FormatOne, InputsAndCommandKeepTheirBytes) {
  restore("inputs");
  EXPECT_EQ(record().status().state, RunState::halted);
  EXPECT_EQ(record().tasks().rows.at(2).input, "new\nline \xff");
  EXPECT_EQ(sh("drover resume run").output, "\xfe new\nline \xff");
}

TEST_F(FormatOne, IsStillWhatANewRunWrites) {
  restore("inputs");
  sh("drover run --dir new --tasks 1 -- true");
  ASSERT_EQ(detail::record_format, 1);
  EXPECT_EQ(schema("new"), schema("run")) << "a change to the tables needs a new format; see docs/record.md";
}

TEST_F(FormatOne, ANewerFormatIsRefusedByItsNumber) {
  restore("inputs");
  execute("PRAGMA user_version = 99");
  const Finished again = sh("drover resume run");
  EXPECT_EQ(again.status, 2);
  EXPECT_THAT(again.error, HasSubstr("format 99"));
}

}  // namespace
}  // namespace drover::test
