// Where tasks go: pools, fill, cores, sockets, whole nodes, resource ids and gangs.
#include <random>

#include "scheduler/virtual_host.hpp"

namespace drover::testing {
namespace {

std::vector<std::uint32_t> slots_by_node(const LoggedAttempt& attempt) {
  std::vector<std::uint32_t> slots;
  for (const NodeAllocation& part : attempt.nodes) slots.push_back(part.slots);
  return slots;
}

std::vector<std::uint64_t> held_by_node(const VirtualHost& host, std::uint32_t nodes) {
  std::vector<std::uint64_t> held;
  for (std::uint32_t node = 0; node < nodes; ++node)
    held.push_back(host.scheduler.status(NodeId{node}).held_slots);
  return held;
}

TEST(Placing, PackFillsANodeAndSpreadLevelsThem) {
  for (const Fill fill : {Fill::pack, Fill::spread}) {
    VirtualHost host({.nodes = 3, .cores = 200, .fill = fill});
    host.submit({.tasks = 300}, 1s);
    host.step();
    const std::vector<std::uint64_t> packed{200, 100, 0};
    EXPECT_EQ(held_by_node(host, 3), fill == Fill::pack ? packed : std::vector<std::uint64_t>(3, 100));
  }
}

TEST(Placing, CoresThatSpanTakeAsMuchAsIsFreeUpToTheMaximum) {
  VirtualHost host({.nodes = 10, .cores = 8});
  host.submit({.tasks = 5}, 10s, {.request = {.cores = {12, 18}, .span = true}});
  host.step();
  ASSERT_EQ(host.log.size(), 4U);
  EXPECT_THAT(slots_by_node(host.log[0]), ElementsAre(8, 8, 2));
  EXPECT_THAT(host.log[0].nodes[2].cores, ElementsAre(0, 1));
  EXPECT_EQ(host.log[0].nodes[2].first_rank, 16U);
  // The second remainder shares the first one's node.
  EXPECT_THAT(host.log[1].nodes[2].cores, ElementsAre(2, 3));

  VirtualHost tight({.nodes = 4, .cores = 8});
  tight.submit({.tasks = 3}, 10s, {.request = {.cores = {12, 18}, .span = true}});
  tight.step();
  ASSERT_EQ(tight.log.size(), 2U);
  EXPECT_THAT(slots_by_node(tight.log[1]), ElementsAre(8, 6));
}

TEST(Placing, WholeNodesShareTheRanksAndRunNothingElse) {
  VirtualHost host({.nodes = 10, .cores = 8});
  host.submit({.priority = 1}, 10s, {.request = {.nodes = {2, 3}, .ranks = 12}});
  const JobId filler = host.submit({.tasks = 100}, 10s);
  host.step();
  EXPECT_THAT(slots_by_node(host.log[0]), ElementsAre(8, 8, 8));
  for (const NodeAllocation& part : host.log[0].nodes) EXPECT_EQ(part.ranks, 4U);
  EXPECT_EQ(host.running(filler), 56U);
}

TEST(Placing, AQuotaCutsATaskDownTowardsItsMinimum) {
  VirtualHost host({.nodes = 4, .cores = 8});
  host.scheduler.set_quota("a", {.slots = 14});
  host.scheduler.set_quota("b", {.slots = 5});
  const JobId gang = host.submit({.quota = "a"}, 1s, {.request = {.cores = {12, 18}, .span = true}});
  const JobId single = host.submit({.quota = "b"}, 1s, {.request = {.cores = {2, 8}}});
  host.step();
  EXPECT_EQ(host.attempts(gang).at(0).placement.slots, 14U);
  EXPECT_EQ(host.attempts(single).at(0).placement.slots, 5U);
}

TEST(Placing, ASocketIsGivenWhole) {
  VirtualHost host({.cores = 8, .sockets = 2});
  host.submit({.priority = 1}, 10s, {.request = {.cores = 1}});
  const JobId socket = host.submit({.tasks = 2}, 20s, {.request = {.sockets = 1}});
  host.run();
  EXPECT_THAT(host.starts(socket), ElementsAre(0, 10));
  EXPECT_THAT(host.attempts(socket)[0].nodes[0].cores, ElementsAre(4, 5, 6, 7));
}

TEST(Placing, CoresTakeTheirShareOfTheSlotsRoundedUp) {
  VirtualHost host({.cores = 4, .slots = 10});
  const JobId job = host.submit({.tasks = 4}, 10s, {.request = {.cores = 1}});
  host.step();
  EXPECT_EQ(host.running(job), 3U);
  EXPECT_EQ(host.log[0].placement.slots, 3U);
}

TEST(Placing, GpusGoByIdInThePoolThatHasThem) {
  VirtualHost host({.name = "cpu", .cores = 8});
  host.scheduler.add_pool({.name = "gpu", .cores = 8, .resources = {{"gpu", 4}}, .labels = {"rdma"}});
  host.submit({.priority = 1}, 10s, {.request = {.resources = {{"gpu", 1}}}});
  const JobId pairs =
      host.submit({.tasks = 2}, 20s, {.request = {.resources = {{"gpu", 2}}, .labels = {"rdma"}}});
  host.run();
  EXPECT_EQ(host.scheduler.status(host.log[0].placement.node).name, "gpu-0");
  EXPECT_THAT(host.attempts(pairs)[0].nodes[0].resources.at("gpu"), ElementsAre(1, 2));
  EXPECT_THAT(host.attempts(pairs)[1].nodes[0].resources.at("gpu"), ElementsAre(0, 3));
}

TEST(Placing, TheIndexFindsANodeWheneverAScanWould) {
  constexpr std::uint64_t memory = 100'000;
  Scheduler scheduler;
  scheduler.add_pool({.nodes = 40, .cores = 3000, .memory = memory, .resources = {{"gpu", 12}}});
  std::vector<std::array<std::uint64_t, 3>> free(40, {3000, memory, 12});
  std::mt19937_64 random(7);
  for (int round = 0; round < 3000; ++round) {
    const std::uint64_t scale = 1 + static_cast<std::uint64_t>(round) / 60;
    const std::array need{1 + random() % (1500 / scale), random() % (memory / 2 / scale), random() % 3};
    const bool fits = std::ranges::any_of(free, [&](const auto& room) {
      return room[0] >= need[0] && room[1] >= need[1] && room[2] >= need[2];
    });
    const JobId job = scheduler.submit(
        {}, {.request = {.slots = need[0], .memory = need[1], .resources = {{"gpu", need[2]}}}}, zero);
    std::array<Placement, 2> buffer;
    ASSERT_EQ(scheduler.place(buffer, zero).size(), fits ? 1U : 0U) << round;
    if (!fits) scheduler.cancel(job, zero);
    for (std::size_t i = 0; fits && i < need.size(); ++i)
      free[static_cast<std::size_t>(buffer[0].node)].at(i) -= need.at(i);
  }
  scheduler.audit();
}

TEST(Gangs, TwoThatDoNotFitTogetherRunOneAfterTheOther) {
  VirtualHost host({.nodes = 4, .cores = 2});
  const JobId first = host.submit({}, 10s, {.request = {.nodes = 3}});
  const JobId second = host.submit({}, 10s, {.request = {.cores = 6, .span = true}});
  host.step();
  EXPECT_EQ(host.scheduler.status(PoolId{0}).free_slots, 2U);
  host.run();
  EXPECT_THAT(host.starts(first), ElementsAre(0));
  EXPECT_THAT(host.starts(second), ElementsAre(10));
}

TEST(Gangs, OneThatLosesANodeIsRequeuedWholeAndAheadOfNewcomers) {
  VirtualHost host({.nodes = 2});
  const JobId gang = host.submit({}, 10s, {.request = {.nodes = 2}});
  host.run(5s);
  host.scheduler.fail_node(NodeId{1});
  host.step();
  EXPECT_THAT(held_by_node(host, 2), ElementsAre(0, 0));
  const JobId single = host.submit({.tasks = 3}, 4s);
  host.run(6s);
  host.scheduler.restore_node(NodeId{1});
  host.run();
  EXPECT_THAT(host.starts(gang), ElementsAre(0, 9));
  EXPECT_THAT(host.starts(single), ElementsAre(5, 19, 19));
}

TEST(Gangs, ATimeoutAndANodeLossTogetherEndItOnce) {
  Scheduler scheduler;
  scheduler.add_pool({.nodes = 3});
  scheduler.set_quota("lab", {.slots = 2});
  scheduler.submit({.quota = "lab", .retries = 1, .timeout = 5s}, {.request = {.nodes = 2}}, zero);
  std::array<Placement, 2> buffer;
  const Placement first = scheduler.place(buffer, zero).front();
  scheduler.started(first.id, first.tasks, zero);
  scheduler.fail_node(first.node);
  EXPECT_THAT(scheduler.place(buffer, zero + 5s), IsEmpty());
  EXPECT_EQ(scheduler.next_event().value().cause, Outcome::lost);
  EXPECT_FALSE(scheduler.next_event());
  EXPECT_EQ(scheduler.report(first.id, first.tasks, Outcome::timeout, zero + 5s), Outcome::lost);
  EXPECT_FALSE(scheduler.report(first.id, first.tasks, Outcome::lost, zero + 5s));
  EXPECT_EQ(scheduler.quotas()[0].held_slots, 0U);
  EXPECT_EQ(scheduler.place(buffer, zero + 5s).size(), 1U);
}

TEST(Gangs, AreFoundRoomOnUnevenNodes) {
  VirtualHost host({.nodes = 2, .cores = 64});
  host.submit({.priority = 2}, 1h, {.request = {.slots = 33}});
  host.submit({.priority = 1}, 1s, {.request = {.slots = 31}});
  host.submit({}, 1h, {.request = {.slots = 11}});
  host.run(1s);
  ASSERT_THAT(held_by_node(host, 2), ElementsAre(33, 11));
  host.submit({}, 1s, {.request = {.cores = 80, .span = true}});
  host.step();
  EXPECT_THAT(slots_by_node(host.log.back()), ElementsAre(53, 27));
}

}  // namespace
}  // namespace drover::testing
