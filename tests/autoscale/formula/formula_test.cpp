// The formula language by example: values, operators, functions, service variables and errors.
#include <gmock/gmock.h>

#include <drover/formula.hpp>

#include "support/workload_text.hpp"

namespace drover::test {
namespace {

using namespace std::chrono_literals;
using testing::EndsWith;
using testing::HasSubstr;
using Examples = std::initializer_list<std::pair<std::string, std::string>>;

class FormulaTest : public testing::Test {
 protected:
  /// The value as the results string prints it, or the error without its place.
  [[nodiscard]] std::string value_of(const std::string& expression) const {
    const FormulaResult result = Formula("z = " + expression).evaluate(pool);
    return result.error ? result.error->cause : result.results.substr(result.results.rfind(";z=") + 3);
  }
  void expect_values(Examples examples) const {
    for (const auto& [expression, value] : examples) EXPECT_EQ(value_of(expression), value) << expression;
  }
  [[nodiscard]] FormulaResult run(const std::string& text) const { return Formula(text).evaluate(pool); }
  [[nodiscard]] FormulaOutlook outlook_of(const std::string& text) const { return run(text).outlook; }
  static std::string syntax_error(const std::string& text) {
    return refusal_of([&] { return Formula(text); });
  }
  static std::string repeated(const std::string& text, std::size_t times) {
    std::string all;
    while (times-- > 0) all += text;
    return all;
  }
  /// 30 s apart, up to now.
  void sample(Metric metric, const std::vector<double>& values) {
    UtcTime time = pool.now - std::ssize(values) * sample_period;
    for (const double value : values) pool.history(metric).add(time += sample_period, value);
  }

  // A Sunday.
  FormulaInputs pool{.now = parse_utc_time("2024-03-10T08:05:09.25Z"),
                     .target_dedicated_nodes = 4,
                     .target_low_priority_nodes = 2};
};

TEST_F(FormulaTest, OperatorsBindAsInC) {
  expect_values({{"1 + 2 * 3", "7"},
                 {"(1 + 2) * 3", "9"},
                 {"8 - 2 - 1", "5"},
                 {"8 / 2 / 2", "2"},
                 {"2 - -1", "3"},
                 {"!0 + 1", "2"},
                 {"1 < 2 == 1", "1"},
                 {"3 > 2 > 1", "0"},
                 {"1 || 0 && 0", "1"},
                 {"2 && 3", "1"},
                 {"0 || 0", "0"},
                 {"2 <= 2 && 2 >= 2 && 2 != 3", "1"},
                 {"0 ? 1 : 0 ? 2 : 3", "3"},
                 {"1 ? 0 ? 4 : 5 : 6", "5"},
                 {"1 ? 1 : 2 + 10", "1"},
                 {".5 + 5. + 1e3", "1005.5"},
                 {"-0", "0"},
                 {"2 / 3", "0.666667"},
                 {"1 / 0", "inf"},
                 {"0 / 0 == 0 / 0", "0"},
                 {R"("a" < "b")", "1"}});
}

TEST_F(FormulaTest, WhatIsNotTakenIsNotEvaluated) {
  expect_values({{"1 ? 2 : absent", "2"},
                 {"0 ? absent() : 3", "3"},
                 {"0 && absent", "0"},
                 {"1 || absent", "1"},
                 {"1 && absent", "Undefined symbol: absent"}});
}

TEST_F(FormulaTest, FunctionsJoinTheirArguments) {
  expect_values({{"avg(vec(1, 2, 3), 7)", "3.25"},
                 {"len(1, vec(2, 3))", "3"},
                 {"min(25, vec(30, 9))", "9"},
                 {"max(-3, -2)", "-2"},
                 {"sum(1, 2, 3)", "6"},
                 {"range(4, -1, 9)", "10"},
                 {"norm(3, 4)", "5"},
                 {"std(2, 4, 4, 4, 5, 5, 7, 9)", "2.13809"},
                 {"std(3)", "0"},
                 {"lg(8)", "3"},
                 {"ln(1)", "0"},
                 {"log(1000)", "3"},
                 {"lg(2, 4)", "[1,2]"},
                 {"log(vec(10))", "[1]"},
                 {"ceil(1.1)", "2"},
                 {"floor(-1.1)", "-2"},
                 {"round(2.5)", "3"},
                 {"round(-2.5)", "-3"},
                 {"val(vec(5, 6), 1.9)", "6"},
                 {"val(vec(5, 6), 2)", "There is no element 2 in a vector of 2"},
                 {"percentile(vec(40, 15, 50, 20, 35), 30)", "20"},
                 {"percentile(vec(2, 1), 0)", "1"},
                 {"percentile(vec(2, 1), 100)", "2"},
                 {"percentile(vec(1), 101)", "A percentile must be from 0 to 100, not 101"},
                 {"max()", "Wrong arguments: max()"},
                 {"ceil(1, time())", "Wrong arguments: ceil(double, timestamp)"}});
}

TEST_F(FormulaTest, AnEmptyVectorReducesToZero) {
  for (const std::string function : {"avg", "len", "min", "max", "sum", "range", "norm", "std"}) {
    EXPECT_EQ(value_of(function + "($ActiveTasks.GetSample(TimeInterval_Minute, 0))"), "0") << function;
  }
}

TEST_F(FormulaTest, OnlyDocumentedOperationsExist) {
  expect_values({{"vec(2, 4) / 2 + vec(1, 1)", "[2,3]"},
                 {"vec(1) + vec(1, 2)", "The vectors differ in length: 1 and 2"},
                 {"2 * vec(1)", "No such operation: double * doubleVec"},
                 {"vec(1) > 0", "No such operation: doubleVec > double"},
                 {"-vec(1)", "No such operation: -doubleVec"},
                 {"vec(1) ? 1 : 2", "A condition must be a double, not a doubleVec"},
                 {"time() - TimeInterval_Hour", "No such operation: timestamp - timeinterval"},
                 {"TimeInterval_Day / TimeInterval_Hour", "No such operation: timeinterval / timeinterval"},
                 {R"("a" + "b")", "No such operation: string + string"},
                 {"(1).hour", "A double has no member hour"}});
}

TEST_F(FormulaTest, TimesAndIntervalsCalculate) {
  expect_values({{"time()", "2024-03-10T08:05:09.250Z"},
                 {R"(time("") == time())", "1"},
                 {"time() + -9 * TimeInterval_Hour", "2024-03-09T23:05:09.250Z"},
                 {"TimeInterval_Year + time()", "2025-03-10T08:05:09.250Z"},
                 {R"(time() - time("2024-03-09"))", "P1DT8H5M9.25S"},
                 {"-TimeInterval_Week / 2", "-P3DT12H"},
                 {"TimeInterval_Microsecond - TimeInterval_100ns", "PT0.0000009S"},
                 {"TimeInterval_Zero", "PT0S"},
                 {"TimeInterval_Second * 600.0 == 10 * TimeInterval_Minute", "1"},
                 {"vec(time().year, time().month, time().day, time().weekday)", "[2024,3,10,0]"},
                 {"vec(time().hour, time().minute, time().second)", "[8,5,9]"},
                 {"(time() + TimeInterval_Day).weekday", "1"},
                 {"TimeInterval_Year * 1e300", "The timeinterval is out of range"},
                 {"TimeInterval_Zero / 0", "The timeinterval is out of range"},
                 {"time() + TimeInterval_Year * 9000", "The timestamp is out of range"}});
}

TEST_F(FormulaTest, TimeReadsBothStandardForms) {
  for (const std::string same : {"2014-10-06T10:20Z", "2014-10-06T10:20:00.0000000Z",
                                 "2014-10-06T12:50:00+02:30", "2014-10-05T23:20:00-11:00", "2014-10-06 10:20",
                                 "Mon, 06 Oct 2014 10:20:00 GMT", "6 Oct 2014 11:20 +0100"}) {
    EXPECT_EQ(value_of("time(\"" + same + "\")"), "2014-10-06T10:20:00.000Z") << same;
  }
  EXPECT_THAT(value_of(R"(time("2023-02-29"))"), EndsWith("there is no such date"));
  EXPECT_THAT(value_of(R"(time("2023-02-28T24:00Z"))"), EndsWith("there is no such time of day"));
  EXPECT_THAT(value_of(R"(time("2023-02-28T01:00:00.123456789Z"))"), EndsWith("at most 7 decimals"));
  EXPECT_THAT(value_of(R"(time("10/06/2014"))"), HasSubstr("is not a time"));
  EXPECT_THAT(refusal_of([] { return parse_utc_time("9999"); }), HasSubstr("1900 to 2100"));
}

TEST_F(FormulaTest, AWindowHoldsItsNewerEndOnly) {
  sample(Metric::active_tasks, {1, 2, 2, 2, 5, 6});
  expect_values(
      {{"$ActiveTasks.GetSample(3)", "[2,5,6]"},
       {"$ActiveTasks.GetSample(99)", "[1,2,2,2,5,6]"},
       {"$ActiveTasks.GetSample(TimeInterval_Minute)", "[5,6]"},
       {"$ActiveTasks.GetSample(15 * TimeInterval_Second)", "[6]"},
       {"$ActiveTasks.GetSample(TimeInterval_Minute, 3 * TimeInterval_Minute)", "[1,2,2,2]"},
       {"$ActiveTasks.GetSample(2 * TimeInterval_Minute, time() + -TimeInterval_Minute, 100)", "[2,2]"},
       {"$ActiveTasks", "6"},
       {"($ActiveTasks).Count()", "6"},
       {"$ActiveTasks.GetSamplePeriod()", "PT30S"},
       {"time() - $ActiveTasks.HistoryBeginTime()", "PT2M30S"},
       {"$ActiveTasks.GetSample()", "Wrong arguments: GetSample()"},
       {"$ActiveTasks.GetSample(-1)", "A count of samples can't be -1"}});
}

TEST_F(FormulaTest, MissingSamplesLowerThePercent) {
  SampleHistory& history = pool.history(Metric::pending_tasks);
  history.add(pool.now - 19 * sample_period, 0, 8);
  history.add(pool.now - 9 * sample_period, 0, 500);  // All but ten are yet to come.
  expect_values({{"$PendingTasks.GetSamplePercent(10 * TimeInterval_Minute)", "90"},
                 {"len($PendingTasks.GetSample(10 * TimeInterval_Minute, 90))", "18"},
                 {"$PendingTasks.GetSample(10 * TimeInterval_Minute, 95)",
                  "Insufficient data from data set: $PendingTasks wanted 95%, received 90%"},
                 {"$PendingTasks.GetSample(15 * TimeInterval_Minute)",
                  "Insufficient data from data set: $PendingTasks wanted 70%, received 60%"},
                 {"$PendingTasks.Count()", "18"}});
  EXPECT_THROW(history.add(pool.now, 1), Misuse);
}

TEST_F(FormulaTest, ANewPoolHasNoSamples) {
  expect_values({{"$RunningTasks.GetSample(5)", "[0]"},
                 {"$RunningTasks.Count()", "0"},
                 {"$RunningTasks", "0"},
                 {"$RunningTasks.GetSamplePercent(TimeInterval_Hour)", "0"},
                 {"$RunningTasks.HistoryBeginTime() == time()", "1"}});
  const FormulaResult result = run("a = 1;\n  b = $CPUPercent.GetSample(TimeInterval_Hour)");
  EXPECT_EQ(result.error.value().code(), "InsufficientSampleData");
  EXPECT_THAT(result.error->text(), testing::StartsWith("Line 2, Col 28: "));
}

TEST_F(FormulaTest, EqualSamplesAreKeptAsOneRun) {
  sample(Metric::running_tasks, std::vector<double>(1000, 7));
  EXPECT_EQ(pool.history(Metric::running_tasks).runs().size(), 1U);
  EXPECT_EQ(pool.history(Metric::running_tasks).size(), 1000U);
}

TEST_F(FormulaTest, ResultsListTheServiceVariablesAndThenTheRestByName) {
  EXPECT_EQ(run("b = 1; $x = terminate; x = 2; B = 3; b = b + .5; $NodeDeallocationOption = $x").results,
            "$TargetDedicatedNodes=4;$TargetLowPriorityNodes=2;$NodeDeallocationOption=terminate;"
            "$x=terminate;B=3;b=1.5;x=2");
}

TEST_F(FormulaTest, TargetsAreCutToWholeNodesOnlyAtTheEnd) {
  const FormulaResult result =
      run("$TargetDedicatedNodes = 2.9; kept = $TargetDedicatedNodes; $TargetLowPriorityNodes = -3");
  EXPECT_EQ(result.target_dedicated_nodes, 2U);
  EXPECT_EQ(result.target_low_priority_nodes, 0U);
  EXPECT_EQ(result.results,
            "$TargetDedicatedNodes=2;$TargetLowPriorityNodes=0;$NodeDeallocationOption=requeue;kept=2.9");
  EXPECT_EQ(run("$TargetDedicatedNodes = 1e99").target_dedicated_nodes, 4'294'967'295U);
}

TEST_F(FormulaTest, TheFullNameOverrulesItsAliasInEitherOrder) {
  EXPECT_EQ(run("$TargetDedicated = $TargetDedicated + 1").target_dedicated_nodes, 5U);
  EXPECT_EQ(run("$TargetDedicatedNodes = 1; $TargetDedicated = 9").target_dedicated_nodes, 1U);
  EXPECT_EQ(run("$TargetLowPriority = 9; $TargetLowPriorityNodes = 1").target_low_priority_nodes, 1U);
}

TEST_F(FormulaTest, StopKeepsWhatWasSet) {
  const FormulaResult result =
      run("$TargetDedicatedNodes = 7; a = 1 ? stop() : 0; $TargetDedicatedNodes = 8");
  EXPECT_FALSE(result.error);
  EXPECT_EQ(result.target_dedicated_nodes, 7U);
}

TEST_F(FormulaTest, AnErrorLeavesThePoolAsItIs) {
  for (const auto& [fault, text] :
       Examples{{"$PendingTasks = 1", "Line 2, Col 1: $PendingTasks is read-only"},
                {"$TargetLowPriorityNodes = 1 / 0",
                 "Line 2, Col 1: $TargetLowPriorityNodes is inf, which is not a number of nodes"},
                {"$TargetDedicated = vec(1)",
                 "Line 2, Col 1: $TargetDedicatedNodes must be a double, not a doubleVec"},
                {"$NodeDeallocationOption = 1",
                 "Line 2, Col 1: $NodeDeallocationOption must be one of requeue, terminate, taskcompletion, "
                 "retaineddata"},
                {"\"é\" == $pendingTasks", "Line 2, Col 8: Undefined symbol: $pendingTasks"}}) {
    const FormulaResult result =
        run("$TargetDedicatedNodes = 9; $NodeDeallocationOption = terminate;\r\n" + fault);
    EXPECT_EQ(result.error.value().text(), text);
    EXPECT_EQ(result.results,
              "$TargetDedicatedNodes=4;$TargetLowPriorityNodes=2;$NodeDeallocationOption=requeue");
  }
  EXPECT_EQ(run("$pendingTasks").error.value().hint, "did you mean $PendingTasks?");
}

TEST_F(FormulaTest, RandDependsOnTheSeedAndTheTime) {
  const std::string first = value_of("rand()");
  EXPECT_EQ(value_of("rand()"), first);
  EXPECT_EQ(value_of("rand() != rand() && rand() > 0 && rand() < 1"), "1");
  pool.seed = 1;
  const std::string reseeded = value_of("rand()");
  pool.now += 5min;
  EXPECT_NE(reseeded, first);
  EXPECT_NE(value_of("rand()"), reseeded);
}

TEST_F(FormulaTest, TextIsReadAsEditorsSaveIt) {
  EXPECT_EQ(run("\xef\xbb\xbf// \"$ note\r\n;a\u00a0=\t1 +\r2;; // end").results, run("a=3").results);
}

TEST_F(FormulaTest, SyntaxErrorsNameThePlaceAndTheCause) {
  for (const auto& [text, error] :
       Examples{{"a = 1\nb = 2",
                 "Line 2, Col 1: Expected ';', but found 'b'; a line break does not end a statement, so end "
                 "line 1"},
                {"a = (1 + \n\n", "Line 1, Col 9: Expected a value, but found the end of the formula"},
                {"a = b = 1", "Line 1, Col 7: Expected ';', but found '='"},
                {"max(1 2)", "Line 1, Col 7: Expected ',' or ')', but found '2'"},
                {"1 ? 2", "Line 1, Col 6: Expected ':'"},
                {"time(\"x\n\")", "Line 1, Col 6: The string has no closing quote"},
                {"5 % 2", "Line 1, Col 3: Unexpected '%'; there is no remainder"},
                {"/* a */", "Line 1, Col 1: Unexpected '/*'"},
                {"1e999", "Line 1, Col 1: The number is out of range"},
                {" ; // nothing", "Line 1, Col 1: The formula is empty"}}) {
    EXPECT_THAT(syntax_error(text), testing::StartsWith(error));
  }
}

TEST_F(FormulaTest, LimitsAreExact) {
  EXPECT_FALSE(run("1" + std::string(Formula::most_bytes - 1, ' ')).error);
  EXPECT_THAT(syntax_error("1" + std::string(Formula::most_bytes, ' ')), HasSubstr("longer than 8 KB"));
  EXPECT_FALSE(run(repeated("a = 1;\n", 100)).error);
  EXPECT_EQ(syntax_error(repeated("a = 1;\n", 101)),
            "Line 101, Col 1: The formula has more than 100 statements");
  EXPECT_EQ(value_of(repeated("(", 128) + "1" + repeated(")", 128)), "1");
  for (const std::string opener : {"(", "-", "!", "max(", "1?"}) {
    EXPECT_THAT(syntax_error(repeated(opener, 2000)), HasSubstr("nested more than 128 deep")) << opener;
  }
}

TEST_F(FormulaTest, LongChainsAreNotNesting) {
  EXPECT_EQ(value_of(repeated("1+", 4000) + "1"), "4001");
  EXPECT_EQ(value_of(repeated("0?0:", 2000) + "7"), "7");
}

TEST_F(FormulaTest, AVectorCannotBeDoubledForEver) {
  const FormulaDecision decision = Formula("v = vec(1);" + repeated("v = vec(v, v);", 99)).decide(pool);
  EXPECT_THAT(decision.error.value().cause, HasSubstr("vector elements"));
}

TEST_F(FormulaTest, AFormulaSaysWhatItMayRead) {
  const Formula formula(
      R"(0 ? $CPUPercent : $ActiveTasks.Count() + $CurrentDedicatedNodes + time("2020").year)");
  EXPECT_THAT(std::vector(formula.metrics().begin(), formula.metrics().end()),
              testing::ElementsAre(Metric::cpu_percent, Metric::active_tasks));
}

TEST_F(FormulaTest, TheOutlookTellsWaitingFromBeingStuck) {
  EXPECT_EQ(outlook_of("w = 9 * TimeInterval_Minute; $ActiveTasks.GetSample(w)").look_back, 9min);
  EXPECT_EQ(outlook_of("$ActiveTasks.GetSample(4)").look_back, 2min);
  EXPECT_EQ(outlook_of("time().hour").calendar_cycle, 24h);
  EXPECT_EQ(outlook_of("t = time() + TimeInterval_Hour; t.weekday + t.minute").calendar_cycle, 7 * 24h);
  EXPECT_EQ(outlook_of(R"(time("2020").weekday)").calendar_cycle, 0h);
  EXPECT_FALSE(outlook_of("0 ? rand() : 1").random);
  EXPECT_TRUE(outlook_of("rand()").random);

  const std::string warming_up = R"((time() - time("2024-03-10")) * 2 <= TimeInterval_Day)";
  pool.now = outlook_of(warming_up).last_deadline.value();
  EXPECT_EQ(pool.now, parse_utc_time("2024-03-10T12:00:00.0000001Z"));
  EXPECT_EQ(value_of(warming_up), "0");
  EXPECT_FALSE(outlook_of(warming_up).last_deadline);
  EXPECT_GE(outlook_of("$ActiveTasks.Count() > 120").last_deadline.value(), pool.now + 1h);
}

}  // namespace
}  // namespace drover::test
