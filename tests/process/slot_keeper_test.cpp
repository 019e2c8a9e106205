// A slot's keeper by itself, with all its messages and signals waiting when it wakes.
#include "process/agent/slot_keeper.hpp"

#include <sys/wait.h>

#include "process/agent/channel.hpp"
#include "process/sandbox.hpp"

namespace drover::detail {
namespace {

class KeptSlot : public test::Sandbox {
 protected:
  /// Returns once a keeper that was sent one task, and `signal`, has exited.
  void keep_with_signal(int signal) const {
    const auto [near, far] = connected_sockets("cannot reach a keeper");
    Channel agent(near.get(), near.get());
    agent.send({}, protocol::Start{.command = {"touch", path("ran")}});
    agent.send({}, protocol::Queue{.tasks = {0, 1}});
    agent.send({}, protocol::Finish{});
    agent.flush();
    const pid_t keeper = checked(::fork(), "cannot start a keeper");
    if (keeper == 0) {
      const SignalQueue signals;
      const Topology topology;
      ::kill(::getpid(), signal);
      keep_slot({.socket = far.get(), .topology = &topology, .signals = &signals});
      ::_exit(0);
    }
    int status = -1;
    ::waitpid(keeper, &status, 0);
    EXPECT_EQ(status, 0);
  }
};

TEST_F(KeptSlot, NoTaskStartsOnceTheKeeperWasToldToEnd) {
  keep_with_signal(SIGTERM);
  EXPECT_FALSE(exists("ran"));
  keep_with_signal(SIGCHLD);
  EXPECT_TRUE(exists("ran"));
}

}  // namespace
}  // namespace drover::detail
