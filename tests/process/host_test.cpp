// Lists of hosts, the back-off after failed launches, and Slurm's way to write a time.
#include <gmock/gmock.h>

#include "process/agent/slurm_queries.hpp"
#include "process/host_book.hpp"
#include "process/host_list.hpp"

namespace drover::detail {
namespace {

using namespace std::chrono_literals;

TEST(HostList, ExpandsRangesAsSlurmWritesThem) {
  EXPECT_THAT(expand_hosts("login,gpu[08-10,3]-ib r[1-2]n[1-2]\r\nme@far,"),
              ::testing::ElementsAre("login", "gpu08-ib", "gpu09-ib", "gpu10-ib", "gpu3-ib", "r1n1", "r1n2",
                                     "r2n1", "r2n2", "me@far"));
}

TEST(HostList, RefusesWhatIsMalformedHugeOrNotAName) {
  for (const char* list : {"", " ,", "n[1-", "n[]", "n[1,]", "n[3-1]", "n[a]", "n]", "n[0-4294967295]",
                           "a[1-999]b[1-999]", "a;b", "$(x)", "-oProxyCommand"}) {
    EXPECT_THROW(static_cast<void>(expand_hosts(list)), InvalidRequest) << list;
  }
}

TEST(SlurmTime, IsReadInEachOfItsForms) {
  EXPECT_EQ(parse_slurm_time("0:59"), 59s);
  EXPECT_EQ(parse_slurm_time("1:02:03"), 1h + 2min + 3s);
  EXPECT_EQ(parse_slurm_time("12-00:00:01"), 12 * 24h + 1s);
  EXPECT_EQ(parse_slurm_time("UNLIMITED"), forever);
  EXPECT_EQ(parse_slurm_time(""), forever);
}

TEST(HostBook, RequestsThatFailTogetherCountOnceAndAreThenSentOneAtATime) {
  const std::vector<Workload::Pool> pools{{.name = "p"}};
  HostBook book({}, pools, true);
  book.provide({}, 3);
  Instant now(1s);
  std::vector<HostBook::Host> wave;
  while (auto host = book.take({}, now)) wave.push_back(*host);
  ASSERT_EQ(wave.size(), 3U);
  for (HostBook::Host& host : wave) {
    book.note_failure({}, host, "no", false, now, now + 1ms);
    book.give_back({}, host);
  }
  now += 1ms;

  std::vector<Duration> pauses;
  while (book.has_hope({})) {
    pauses.push_back(book.next_due({}) - now);
    now = book.next_due({});
    HostBook::Host host = book.take({}, now).value();
    EXPECT_FALSE(book.take({}, now));
    book.note_failure({}, host, "still no", false, now, now);
    book.give_back({}, host);
  }
  EXPECT_THAT(pauses, ::testing::ElementsAre(500ms, 1s, 2s, 4s));
  EXPECT_EQ(book.last_failure({}), "still no");
}

TEST(HostBook, NodesThatAreLostAsTheyJoinLengthenThePauseUntilOneIsOfUse) {
  const std::vector<Workload::Pool> pools{{.name = "p"}};
  HostBook book({}, pools, true);
  book.provide({}, 2);
  Instant now(1s);
  const auto pause_after_losing_both = [&](bool were_of_use) {
    std::vector<HostBook::Host> wave;
    while (auto host = book.take({}, now)) book.note_success({}, wave.emplace_back(*host));
    EXPECT_EQ(wave.size(), 2U);
    if (were_of_use) book.note_service({}, wave.front());
    for (HostBook::Host& host : wave) {
      book.note_early_loss({}, host, "lost", now, now + 1ms);
      book.give_back({}, host);
    }
    const Instant lost_at = now + 1ms;
    now = book.next_due({});
    return now - lost_at;
  };
  for (const Duration pause : {500ms, 1000ms, 2000ms}) EXPECT_EQ(pause_after_losing_both(false), pause);
  EXPECT_EQ(pause_after_losing_both(true), 500ms);
}

TEST(HostBook, AHostThatFailsDoesNotHoldUpTheOthers) {
  const std::vector<Workload::Pool> pools{{.name = "p"}};
  const std::vector<std::string> listed{"bad", "good"};
  HostBook book(listed, pools, true);
  const Instant now(1s);
  HostBook::Host bad = book.take({}, now).value();
  EXPECT_TRUE(book.note_failure({}, bad, "old version", true, now, now));
  book.give_back({}, bad);
  EXPECT_EQ(book.take({}, now).value().name, "good");
  EXPECT_FALSE(book.take({}, now));
  EXPECT_FALSE(book.has_hope({}));
}

}  // namespace
}  // namespace drover::detail
