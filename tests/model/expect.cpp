#include "expect.hpp"

#include <gtest/gtest.h>

#include <cstdio>
#include <cstdlib>

namespace drover::model {
namespace {

constexpr std::uint64_t seed = 1;

unsigned deeper() {
  const char* const text = std::getenv("DROVER_MODEL_DEEPER");
  return text != nullptr ? static_cast<unsigned>(std::stoul(text)) : 0;
}

void expect_clean(const std::string& search, const Report& report) {
  std::printf("%13s%s: %.0f states, %.3g interleavings\n", "", search.c_str(),
              static_cast<double>(report.states), report.interleavings);
  EXPECT_EQ(report.failure, "") << report.schedule;
}

}  // namespace

void expect_holds_always(const Scenario& scenario) { expect_clean("exhaustive", explore_all(scenario)); }

void expect_holds_within(unsigned preemptions, const Scenario& scenario) {
  preemptions += deeper();
  expect_clean("preemptions <= " + std::to_string(preemptions), explore_bounded(scenario, preemptions));
  if (!testing::Test::HasFailure()) expect_holds_at_random(1000, scenario);
}

void expect_holds_at_random(unsigned runs, const Scenario& scenario) {
  for (unsigned level = deeper(); level != 0; --level) runs *= 10;
  const Report report = explore_randomly(scenario, runs, seed);
  EXPECT_EQ(report.failure, "") << "in random schedule " << report.interleavings << '\n' << report.schedule;
}

void expect_caught(Fault fault, std::string_view failure, Scenario scenario) {
  scenario.fault = fault;
  constexpr unsigned most_preemptions = 5;
  unsigned preemptions = 0;
  Report report = explore_bounded(scenario, preemptions);
  while (report.failure.empty() && preemptions < most_preemptions) {
    report = explore_bounded(scenario, ++preemptions);
  }
  std::printf("%13sfault in %s, preemptions <= %u: %s\n", "", std::string(fault.function).c_str(),
              preemptions, report.failure.c_str());
  EXPECT_EQ(report.failure, failure) << "with a fault in " << fault.function << '\n' << report.schedule;
}

}  // namespace drover::model
