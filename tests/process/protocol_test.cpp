// The agent protocol: its encoding, and a real agent spoken to over plain pipes.
#include "process/agent/protocol.hpp"

#include "process/sandbox.hpp"

namespace drover::test {
namespace {

namespace protocol = detail::protocol;

TEST(Protocol, AMessageSurvivesAndIsNotSeenUntilWhole) {
  const protocol::Start start{.command = {"a", "", std::string("\xff\0\n", 3)},
                              .shell = true,
                              .environment = {"A=b"},
                              .cores = {0, 300, UINT32_MAX},
                              .hosts = std::string(70'000, 'h')};
  std::string bytes;
  protocol::encode(bytes, {.slot = 70'000, .lease = UINT32_MAX}, start);
  for (std::size_t size = 0; size < bytes.size(); ++size) {
    ASSERT_FALSE(protocol::first_frame(std::string_view(bytes).substr(0, size)));
  }
  const protocol::Frame frame = protocol::first_frame(bytes);
  EXPECT_EQ(frame.address.slot, 70'000U);
  EXPECT_EQ(frame.address.lease, UINT32_MAX);
  EXPECT_EQ(frame.as<protocol::Start>(), start);
}

TEST(Protocol, VersionOneHasTheseBytes) {
  std::string bytes;
  protocol::encode(bytes, {.slot = 1, .lease = 2},
                   protocol::Queue{.tasks = {5, 300}, .attempt = 1, .inputs = "ab"});
  EXPECT_EQ(protocol::version, 1U);
  EXPECT_THAT(bytes, ElementsAre(7, 0, 0, 0, 3, 1, 0, 0, 0, 2, 0, 0, 0, 5, '\xAC', 2, 1, 2, 'a', 'b'));
}

TEST(Protocol, RefusesSizesThatCannotBeRight) {
  EXPECT_THROW(protocol::first_frame(std::string(protocol::header_size, '\xff')), protocol::Violation);
  std::string bytes;
  protocol::encode(bytes, {}, protocol::Notice{.text = "four"});
  bytes[protocol::header_size] = 100;
  EXPECT_THROW(static_cast<void>(protocol::first_frame(bytes).as<protocol::Notice>()), protocol::Violation);
}

using Agent = Sandbox;

TEST_F(Agent, RunsATaskForWhoeverSpeaksTheProtocolOverPipes) {
  std::string request;
  protocol::encode(request, {}, protocol::Setup{.directory = path("")});
  protocol::encode(request, {.lease = 9}, protocol::Start{.command = {"echo"}, .has_input = true});
  protocol::encode(request, {.lease = 9}, protocol::Queue{.tasks = {4, 5}, .inputs = std::string("hi\0", 3)});
  protocol::encode(request, {}, protocol::Finish{});
  write("request", request);
  const Finished agent = sh("{ cat request; await left; } | { drover agent; touch left; } | cat");

  std::string_view answer = agent.output;
  ASSERT_TRUE(answer.starts_with("drover-agent 1\n"));
  answer.remove_prefix(answer.find('\n') + 1);
  std::vector<protocol::Frame> frames;
  while (const auto frame = protocol::first_frame(answer))
    answer.remove_prefix(frames.emplace_back(frame).bytes.size());
  ASSERT_EQ(frames.size(), 3U);
  EXPECT_EQ(frames[0].kind, protocol::Kind::ready);
  EXPECT_EQ(frames[1].as<protocol::Output>().bytes, "hi\n");
  EXPECT_EQ(frames[2].address.lease, 9U);
  EXPECT_EQ(frames[2].as<protocol::Ended>().task, 4U);
  EXPECT_EQ(frames[2].as<protocol::Ended>().outcome, Outcome::succeeded);
}

TEST_F(Agent, RefusesInputThatIsNotTheProtocol) {
  const Finished agent = sh("echo 'this is not a frame at all' | drover agent | cat");
  EXPECT_EQ(agent.status, 1);
  EXPECT_THAT(agent.output, HasSubstr("broken agent protocol"));
}

}  // namespace
}  // namespace drover::test
