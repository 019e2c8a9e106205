// Parses any text as a formula, evaluates it for a new pool and a busy one, and checks what is promised of
// every result.
#include <algorithm>
#include <drover/formula.hpp>

#include "fuzzer.hpp"

namespace drover::test {
namespace {

FormulaInputs busy_pool() {
  FormulaInputs pool{.now = parse_utc_time("2024-02-29T23:59:30.5Z"),
                     .target_dedicated_nodes = 7,
                     .target_low_priority_nodes = 3,
                     .current_dedicated_nodes = 5};
  for (SampleHistory& history : pool.histories) {
    history.add(pool.now - 40 * sample_period, 0, 10);
    history.add(pool.now - 25 * sample_period, 12.5, 20);
    for (int ago = 4; ago >= -2; --ago) history.add(pool.now - ago * sample_period, ago * ago);
  }
  return pool;
}

void check_place(const FormulaError& error, std::string_view text) {
  const auto breaks = std::ranges::count(text, '\n') + std::ranges::count(text, '\r');
  require(error.line >= 1 && error.line <= breaks + 1, "an error is on a line of the text");
  require(error.column >= 1 && error.column <= text.size() + 1, "an error is in a column of the text");
  require(!error.cause.empty(), "an error has a cause");
}

void check_evaluation(const Formula& formula, std::string_view text, const FormulaInputs& pool) {
  const FormulaResult result = formula.evaluate(pool);
  require(result.results.starts_with(
              "$TargetDedicatedNodes=" + std::to_string(result.target_dedicated_nodes) + ";"),
          "the results start with the target");
  require(!result.outlook.last_deadline || *result.outlook.last_deadline > pool.now, "a deadline lies ahead");
  if (result.error) {
    check_place(*result.error, text);
    require(result.target_dedicated_nodes == pool.target_dedicated_nodes &&
                result.target_low_priority_nodes == pool.target_low_priority_nodes,
            "an error leaves the targets alone");
  }

  FormulaInputs sampled = pool;
  sampled.histories = {};
  for (const Metric metric : formula.metrics()) sampled.history(metric) = pool.history(metric);
  require(formula.evaluate(sampled).results == result.results, "only the listed metrics matter");
}

}  // namespace
}  // namespace drover::test

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace drover;
  static const FormulaInputs new_pool;
  static const FormulaInputs busy_pool = test::busy_pool();
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  try {
    const Formula formula(text);
    test::check_evaluation(formula, text, new_pool);
    test::check_evaluation(formula, text, busy_pool);
  } catch (const InvalidFormula& refusal) {
    test::check_place(refusal.error(), text);
  }
  return 0;
}
