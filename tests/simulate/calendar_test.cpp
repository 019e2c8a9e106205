// The calendar against an ordered map.
#include "simulate/calendar.hpp"

#include <gtest/gtest.h>

#include <map>
#include <random>

namespace drover::test {
namespace {

TEST(Calendar, GivesEventsByTimeAndTiesInOrderOfEntry) {
  struct Numbered {
    Instant at;
    int number;
  };
  detail::Calendar<Numbered> calendar;
  std::map<Instant, std::vector<int>> model;
  std::mt19937_64 random(1);
  Instant now{};
  for (int number = 0; number < 50'000 || !model.empty(); ++number) {
    if (number < 50'000 && (model.empty() || random() % 5 < 3)) {
      const auto shift = 2 + random() % 62;
      const Instant at = now + Duration(random() >> shift);
      calendar.add({at, number});
      model[at].push_back(number);
      continue;
    }
    now = calendar.next();
    ASSERT_EQ(now, model.begin()->first);
    std::vector<int> taken;
    calendar.take_next([&](const Numbered& event) { taken.push_back(event.number); });
    ASSERT_EQ(taken, model.extract(model.begin()).mapped());
  }
  EXPECT_EQ(calendar.next(), Instant::max());
}

}  // namespace
}  // namespace drover::test
