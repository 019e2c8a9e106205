// The trace, as a strict JSON parser reads it.
#include <nlohmann/json.hpp>

#include <algorithm>
#include <sstream>

#include "dispatch/support.hpp"

namespace drover::test {
namespace {

std::vector<nlohmann::json> traced_batches(const Dispatcher& dispatcher) {
  std::stringstream text;
  dispatcher.write_trace(text);
  std::vector<nlohmann::json> events = nlohmann::json::parse(text).at("traceEvents");
  std::erase_if(events, [](const nlohmann::json& event) { return event.at("ph") != "X"; });
  return events;
}

TEST(TraceFile, CoversEveryTaskOfAnArrayOnce) {
  Dispatcher dispatcher({.slots = 2, .trace_events = 10'000});
  EXPECT_TRUE(traced_batches(dispatcher).empty());
  dispatcher.set_quota("lab", {});
  finish(dispatcher.submit({.name = "frames", .tasks = 5000, .quota = "lab"}, nothing));

  std::vector<int> covered(5000);
  for (const nlohmann::json& batch : traced_batches(dispatcher)) {
    EXPECT_TRUE(batch.at("name") == "frames" && batch.at("args").at("quota") == "lab");
    EXPECT_TRUE(batch.at("pid").is_number() && batch.at("tid").is_number() && batch.at("ts") >= 0);
    const std::size_t first = batch.at("args").at("first_index");
    const std::size_t tasks = batch.at("args").at("tasks");
    for (std::size_t index = first; index < first + tasks; ++index) ++covered.at(index);
  }
  EXPECT_EQ(std::ranges::count(covered, 1), 5000);
}

TEST(TraceFile, KeepsTheLatestAttemptsWithTheirLengthsInMicroseconds) {
  const Clock::time_point start = Clock::now();
  Dispatcher dispatcher({.slots = 1, .trace_events = 2});
  finish(dispatcher.submit({.retries = 4}, [](Task task) {
    std::this_thread::sleep_for(1ms);
    if (task.attempt() < 4) failing();
  }));
  const std::vector<nlohmann::json> batches = traced_batches(dispatcher);
  ASSERT_EQ(batches.size(), 2U);
  EXPECT_EQ(batches[0].at("args").value("last_task", ""), "failed");
  EXPECT_EQ(batches[1].at("args").value("attempt", 0), 4);
  EXPECT_GE(batches[1].value("dur", 0.0), 1000);
  EXPECT_LE(batches[1].value("ts", 0.0) * 1us, Clock::now() - start);
}

TEST(TraceFile, KeepsAnyNameAsText) {
  const std::vector<std::pair<std::string, std::string>> names = {
      {"a \"b\" \\ \n\t\x01 }]", "a \"b\" \\ \n\t\x01 }]"},
      {"caf\u00e9 \u20ac \U0001F402", "caf\u00e9 \u20ac \U0001F402"},
      {"Latin-1 caf\xe9.txt", "Latin-1 caf\ufffd.txt"},
      {"cut short \xe2\x82", "cut short \ufffd\ufffd"},
      {"surrogate \xed\xa0\x80", "surrogate \ufffd\ufffd\ufffd"},
  };
  Dispatcher dispatcher({.slots = 1, .trace_events = 1});
  for (const auto& [given, shown] : names) {
    finish(dispatcher.submit({.name = given}, nothing));
    EXPECT_EQ(traced_batches(dispatcher).at(0).value("name", ""), shown);
  }
}

}  // namespace
}  // namespace drover::test
