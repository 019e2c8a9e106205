// What placeholders give, and which commands are refused.
#include "process/agent/command_template.hpp"

#include <gmock/gmock.h>

namespace drover::detail {
namespace {

using ::testing::ElementsAre;
using Words = std::vector<std::string>;

Words expanded(const Words& words, std::string_view input, CommandTemplate::Form form = {.has_input = true}) {
  Words argv;
  CommandTemplate(words, form).expand({.index = 6, .slot = 2, .input = input}, argv);
  return argv;
}

// The answers are those of GNU parallel 20221122.
TEST(CommandTemplate, PathPlaceholdersMatchGnuParallel) {
  const Words all{"x", "{.}", "{/}", "{//}", "{/.}"};
  EXPECT_THAT(expanded(all, "a/b/c.tar.gz"), ElementsAre("x", "a/b/c.tar", "c.tar.gz", "a/b", "c.tar"));
  EXPECT_THAT(expanded(all, "a.d/c"), ElementsAre("x", "a.d/c", "c", "a.d", "c"));
  EXPECT_THAT(expanded(all, "c."), ElementsAre("x", "c", "c.", ".", "c"));
  EXPECT_THAT(expanded(all, ".rc"), ElementsAre("x", "", ".rc", ".", ""));
  EXPECT_THAT(expanded(all, "/c"), ElementsAre("x", "/c", "c", "/", "c"));
  EXPECT_THAT(expanded(all, "/"), ElementsAre("x", "/", "", "/", ""));
  EXPECT_THAT(expanded(all, "a/b/"), ElementsAre("x", "a/b/", "", "a", ""));
  EXPECT_THAT(expanded(all, "a//b"), ElementsAre("x", "a//b", "b", "a", "b"));
}

TEST(CommandTemplate, IndexCountsFromZeroAndTheOthersFromOne) {
  EXPECT_THAT(expanded({"x", "{index}-{#}-{%}"}, "in"), ElementsAre("x", "6-7-3"));
}

TEST(CommandTemplate, InputIsTheLastArgumentWithoutAPlaceholder) {
  EXPECT_THAT(expanded({"x", "{print $1}"}, "a b"), ElementsAre("x", "{print $1}", "a b"));
}

TEST(CommandTemplate, RefusesAColumnNumberInPlaceOfAPlaceholder) {
  const auto refused =
      ::testing::ThrowsMessage<InvalidRequest>(::testing::HasSubstr("{1} is not a placeholder"));
  EXPECT_THAT([] { expanded({"x", "{1}", "{2}"}, "in"); }, refused);
  EXPECT_THAT([] { expanded({"x {1} | y"}, "in", {.shell = true, .has_input = true}); }, refused);
  EXPECT_THAT(expanded({"x", "{1}", "{}"}, "in"), ElementsAre("x", "{1}", "in"));
  EXPECT_THAT(expanded({"x", "a{2}", "{1,2}"}, "in"), ElementsAre("x", "a{2}", "{1,2}", "in"));
  EXPECT_THAT(expanded({"x", "{1}"}, "", {}), ElementsAre("x", "{1}"));
}

TEST(CommandTemplate, PlaceholdersInAnInputStayText) {
  EXPECT_THAT(expanded({"x", "{}{#}"}, "{#}{}"), ElementsAre("x", "{#}{}7"));
}

TEST(CommandTemplate, BracesAreTextInAJobWithoutInputs) {
  EXPECT_THAT(expanded({"find", "-exec", "{}", "{index}"}, "", {}), ElementsAre("find", "-exec", "{}", "6"));
}

TEST(CommandTemplate, ShellKeepsItsOwnBraces) {
  EXPECT_THAT(expanded({"echo ${#} ${index} {index}"}, "", {.shell = true}),
              ::testing::Contains("echo ${#} ${index} 6"));
}

TEST(CommandTemplate, RefusesAScriptInWhichAnInputCouldBeRun) {
  for (const char* script :
       {"echo $(( {} + 1 ))", "(( {} ))", "cat <<E\n{}\nE", "true;", "true |", "echo # note"}) {
    EXPECT_THROW(expanded({script}, "x", {.shell = true, .has_input = true}), InvalidRequest) << script;
  }
}

TEST(CommandTemplate, RefusesToAppendAnInputWhereItWouldBeTheProgram) {
  for (const char* script :
       {"cd d; X=1", "X='a b' Y=$(c d) Z=${e:-f g}", "!", "true && ! X=1", "true\nX=1", "time", "true; >out",
        "X=1 2>&1", "true &>/dev/null", "X=1 \\\n Y=2", " ", "("}) {
    EXPECT_THROW(expanded({script}, "x", {.shell = true, .has_input = true}), InvalidRequest) << script;
  }
}

TEST(CommandTemplate, RefusesAnInputThatBashWouldEvaluate) {
  for (const char* script : {"[[ {} -gt 1 ]]", "true&&[[ 1 -lt \"{}\" ]]", "echo $[ {} ]",
                             "echo \"$[a[1]+{}]\"", "echo ${a[{}]}", "echo \"${#a[{}]}\"", "echo ${a:0:{}}",
                             "a[{}]=1", "x={}; echo $((x+1))", "x=\"{/}\"; [[ ${x} -gt 1 ]]"}) {
    EXPECT_THROW(expanded({script}, "x", {.shell = true, .has_input = true}), InvalidRequest) << script;
  }
}

TEST(CommandTemplate, AcceptsScriptsThatOnlyResembleThose) {
  for (const char* script :
       {"X=1 echo", "make X=1", "echo !", "echo ';'", "echo >&2", "2>err cat", "cat <", "[ {} -gt 1 ]",
        "[[ a ]] && echo {}", "echo ${a[1]} $[1] a[0-9] {}", "echo \"${a:-it's {}}\"", "grep [[:alpha:]] {}",
        "n=$(wc -l <{}); echo $((n+1))", "x={}; echo $x $((x1+1))"}) {
    EXPECT_NO_THROW(expanded({script}, "x", {.shell = true, .has_input = true})) << script;
  }
}

TEST(CommandTemplate, RefusesWhatAPersistentCommandCannotKnow) {
  const CommandTemplate::Form persistent{.has_input = true, .persistent = true};
  EXPECT_THROW(expanded({"x", "{index}"}, "in", persistent), InvalidRequest);
  EXPECT_THAT(expanded({"x", "{%}", "seen = {}"}, "in", persistent), ElementsAre("x", "3", "seen = {}"));
}

}  // namespace
}  // namespace drover::detail
