// Numbers, durations and sizes as people write them.
#include "text/units.hpp"

#include <gmock/gmock.h>

#include "support/workload_text.hpp"

namespace drover::test {
namespace {

using namespace std::chrono_literals;

TEST(Units, OneDurationHasManySpellings) {
  for (const char* text :
       {"5400", "5400s", "90m", "90 min", "1h30m", "1h 30m", "1.5h", "1.5 hours", "PT1H30M", "pt90m",
        "P0DT1.5H", "01:30:00", " 1H30M ", "5.4e3", "5_400s", "+5400000ms"}) {
    EXPECT_EQ(detail::parse_duration(text), 90min) << text;
  }
  EXPECT_EQ(detail::parse_duration("P1W2D"), 9 * 24h);
  EXPECT_EQ(detail::parse_duration("0.1us"), 100ns);
  EXPECT_EQ(detail::parse_duration("10.413171"), 10'413'171us);
}

TEST(Units, ADurationThatIsWrongOrAmbiguousIsRefused) {
  for (const char* text : {"", "s", "-1s", "1h-5m", "1h30", "1:30", "P1M", "P1Y", "P", "PT", "inf", ".inf",
                           "nan", "1e999", "1e30s", "40000d", "1,5h", "3 fortnights"}) {
    EXPECT_THROW(static_cast<void>(detail::parse_duration(text)), InvalidRequest) << text;
  }
}

TEST(Units, SizesAreBinaryUnlessWrittenAsDecimal) {
  for (const char* text : {"32GiB", "32G", "32g", "32Gi", "32 GiB", "32768M", "0.03125T", "34359738368"}) {
    EXPECT_EQ(detail::parse_bytes(text), std::uint64_t{32} << 30) << text;
  }
  EXPECT_EQ(detail::parse_bytes("32GB"), 32'000'000'000U);
  for (const char* text : {"G", "-1G", "1X", "1G1", "1e30G"}) {
    EXPECT_THROW(static_cast<void>(detail::parse_bytes(text)), InvalidRequest) << text;
  }
}

TEST(Units, CountsAreWholeAndExact) {
  for (const char* text : {"1000", "1_000", "1e3", "1000.0", "+1000", "01000"}) {
    EXPECT_EQ(detail::parse_count(text), 1000U) << text;
  }
  EXPECT_EQ(detail::parse_count("18446744073709551615"), std::numeric_limits<std::uint64_t>::max());
  EXPECT_EQ(detail::parse_integer("-7"), -7);
  const auto refusal = [](const char* text) { return refusal_of([&] { return detail::parse_count(text); }); };
  EXPECT_THAT(refusal("18446744073709551616"), testing::HasSubstr("above the limit"));
  EXPECT_THAT(refusal("-1"), testing::HasSubstr("negative"));
  EXPECT_THAT(refusal("1.5"), testing::HasSubstr("not a whole number"));
  EXPECT_THAT(refusal("1,000"), testing::HasSubstr("without commas"));
  EXPECT_THROW(static_cast<void>(detail::parse_integer("3000000000")), InvalidRequest);
}

}  // namespace
}  // namespace drover::test
