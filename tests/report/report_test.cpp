// The summary and the attempts as they are printed.
#include <gmock/gmock.h>

#include "report/attempts_csv.hpp"
#include "text/wording.hpp"

namespace drover::test {
namespace {

using namespace std::chrono_literals;

std::string csv_row_of(const AttemptRecord& attempt) {
  std::string row;
  detail::append_csv_row(row, attempt);
  return row;
}

TEST(AttemptsCsv, TimesAreExactAndShort) {
  EXPECT_EQ(csv_row_of({"j", 7, 1, "p-0:8+p-1:2", Instant(10s), Instant(10'500ms), Instant(99s + 1ns),
                        Outcome::failed, 3}),
            "j,7,1,p-0:8+p-1:2,10,10.5,99.000000001,failed,3\n");
}

TEST(AttemptsCsv, ANameStaysTextInASpreadsheet) {
  const std::vector<std::pair<std::string, std::string>> cells{
      {"=1+1", "'=1+1"}, {"+x", "'+x"},         {"-x", "'-x"},        {" @x", "' @x"},
      {"a-b", "a-b"},    {"\t=x", "\"'\t=x\""}, {"a;=b", "\"a;=b\""}, {"a,\"b\"\n", "\"a,\"\"b\"\"\n\""}};
  for (const auto& [name, cell] : cells) {
    EXPECT_EQ(csv_row_of({.job = name, .nodes = name, .outcome = Outcome::lost}),
              cell + ",0,0," + cell + ",0,0,0,lost,\n");
  }
}

TEST(AttemptsCsv, AFullDiskIsAnError) {
  detail::AttemptsCsv file("/dev/full");
  file.write({.job = "j", .nodes = "n:1"});
  EXPECT_THROW(file.close(), std::system_error);
}

TEST(Summary, UsersTextCannotSteerATerminalOrBreakJson) {
  const Summary summary{.findings = {{"code", "\x1b[2J \"\xff"}}};
  EXPECT_THAT(to_text(summary), testing::HasSubstr("code: \\x1b[2J"));
  EXPECT_THAT(to_json(summary), testing::HasSubstr("\"message\": \"\\u001b[2J \\\"\xef\xbf\xbd\""));
}

TEST(Wording, TimesRoundIntoTheNextUnit) {
  const std::vector<std::pair<double, std::string>> times{
      {0, "0 s"},      {850e-9, "850 ns"}, {0.9999, "1 s"},   {59.99, "1m"},
      {200, "3m 20s"}, {3599.9, "1h"},     {187'200, "2d 4h"}};
  for (const auto& [seconds, text] : times) EXPECT_EQ(detail::readable_seconds(seconds), text);
}

}  // namespace
}  // namespace drover::test
