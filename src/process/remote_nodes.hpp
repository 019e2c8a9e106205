// Nodes on other machines, each under an agent of its own that a Launcher carries there.
// A request waits for a host, is launched, and becomes a node when its agent is ready. It is launched again
// until then.
#pragma once

#include "process/host_book.hpp"
#include "process/launcher.hpp"
#include "process/run_fleet.hpp"

namespace drover::detail {

class RemoteNodes final : public RunFleet {
 public:
  /// `slots`: as the user chose them for the default pool.
  RemoteNodes(const FleetContext& context, const Launcher& launcher, std::optional<std::uint32_t> slots);

  void launch(const Descriptor& lock, Instant now) override;
  [[nodiscard]] bool takes_tasks() const override { return true; }
  [[nodiscard]] Instant next_deadline() const override;
  [[nodiscard]] bool exhausted() const override;
  [[nodiscard]] std::string launch_failure() const override;
  [[nodiscard]] std::string awaited() const override;

  void agent_ready(const AgentLink& agent, Instant now) override;
  [[nodiscard]] std::string agent_failed(const AgentLink& agent, const Trouble& trouble,
                                         Instant now) override;
  void agent_exited(AgentId agent, Instant now) override;

 private:
  /// From its launch until its process has exited.
  struct Machine {
    enum class Stage : std::uint8_t { queued, working, leaving };

    Ticket ticket{};
    HostBook::Host host{};
    Instant launched{};
    Stage stage = Stage::queued;
    NodeId node{};
    Instant joined{};
    Instant time_limit = Instant::max();
    /// Whether tasks were too long for it even when it had just joined. None until that is known.
    std::optional<bool> was_always_outlasted{};
    bool is_retired = false;
  };

  void review_nodes(Instant now) override;
  void carry_out(const NodeOrder& order, Instant now) override;
  void open_ways(const Site& own, std::span<const Site* const> hosts, protocol::Start& start) const override;

  void request(Ticket ticket);
  void drop(Ticket ticket, Instant now);
  void release(NodeId node, Instant now);
  void launch_one(Ticket ticket, HostBook::Host host, Instant now);
  [[nodiscard]] NodeId add_node(PoolId pool, const protocol::Machine& granted);
  void note_failed_launch(Machine& machine, const std::string& host, const Trouble& trouble, Instant now);
  [[nodiscard]] bool nears_its_limit(Machine& machine, Instant now);
  void count_cpus(const protocol::Machine& granted, int change);
  [[nodiscard]] bool can_get_no_more() const;
  [[nodiscard]] bool is_slurm() const { return !launcher_.slurm_name().empty(); }

  const Launcher& launcher_;
  std::optional<std::uint32_t> slots_;
  bool awaits_first_size_;
  HostBook hosts_;
  // By PoolId, and then by serial: requests that have no launch under way.
  std::vector<std::map<std::uint64_t, Ticket>> waiting_;
  // By serial: those that have.
  std::map<std::uint64_t, AgentId> queued_;
  std::map<AgentId, Machine> machines_;
  std::size_t leaving_ = 0;
  // Machines that were unusable, and until when Slurm is asked for others.
  std::map<std::string, Instant> shunned_;
  std::string last_unusable_;
  // How many nodes share each grant or host, so that its CPUs are counted once.
  std::map<std::string, int> sharers_;
  std::uint64_t cpus_ = 0;
  Instant launch_at_ = Instant::max();
  Instant review_at_ = Instant::max();
  Instant tell_of_wait_at_ = Instant::max();
};

}  // namespace drover::detail
