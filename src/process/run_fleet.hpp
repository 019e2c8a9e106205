// The nodes of a real run, and which agent serves each. The Sizer says which nodes there should be; a
// subclass gets and returns the machines. Local nodes all share one agent, and a remote node has its own.
#pragma once

#include "autoscale/sizer.hpp"
#include "process/agents.hpp"
#include "process/console.hpp"
#include "process/formula_notices.hpp"
#include "process/steps/node_tasks.hpp"
#include "record/run_watch.hpp"

namespace drover::detail {

/// What a fleet works with. All of it outlives the fleet.
struct FleetContext {
  Plan& plan;
  Agents& agents;
  NodeTasks& node_tasks;
  RecordWriter& record;
  RunWatch& watch;
  Console& console;
  /// The command that is an agent.
  std::vector<std::string> agent_command;
  Instant now;
};

class RunFleet {
 public:
  RunFleet(const RunFleet&) = delete;
  RunFleet& operator=(const RunFleet&) = delete;
  virtual ~RunFleet() = default;

  /// Launches the agents that are due. A local one inherits `lock`.
  virtual void launch(const Descriptor& lock, Instant now) = 0;
  /// Whether every node that is up has an agent that listens.
  [[nodiscard]] virtual bool takes_tasks() const = 0;
  /// Call it once all that can start has started. Returns whether more may be able to.
  bool resize(Instant now);
  /// When `launch` and `resize` must next be called, if nothing else happens first.
  [[nodiscard]] virtual Instant next_deadline() const { return sizer_.next_deadline(); }
  /// Whether it is in vain to wait for other nodes. Ask after `resize`.
  [[nodiscard]] virtual bool exhausted() const { return !sees_nodes_off() && sizer_.exhausted(); }
  /// Why nodes that are wanted can't be had. Empty if that is not so.
  [[nodiscard]] virtual std::string launch_failure() const { return ""; }
  /// What is being waited for, as a line for the user. Empty: nothing.
  [[nodiscard]] virtual std::string awaited() const { return findings_.awaited(); }
  void save_findings(Instant now, bool is_stuck);

  virtual void agent_ready(const AgentLink& agent, Instant now) = 0;
  /// Returns why the run can't go on, or nothing if it can.
  [[nodiscard]] virtual std::string agent_failed(const AgentLink& agent, const Trouble& trouble,
                                                 Instant now) = 0;
  virtual void agent_exited(AgentId agent, Instant now) = 0;

  /// Where a node is. It stays known after the node has left.
  struct Site {
    AgentId agent{};
    /// As in "general-3".
    std::string name{};
    std::string host = "localhost";
    std::string slurm_job{};
    /// The agent's numbers for the node's core 0 and GPU 0.
    std::uint32_t first_core = 0;
    std::uint32_t first_gpu = 0;
    /// Whether an attempt on it has come to its own end.
    bool has_worked = false;
  };
  [[nodiscard]] const Site& site(NodeId node) const { return sites_[static_cast<std::size_t>(node)]; }
  /// Adds the cores, GPUs and hosts of a task that runs on `first` to `start`. Returns its nodes as
  /// `name:slots+...`.
  [[nodiscard]] std::string describe(NodeId first, std::span<const NodeAllocation> shares,
                                     protocol::Start& start) const;
  void attempt_ended(std::span<const NodeId> nodes, Outcome outcome, Duration took, Instant now);
  void set_aside(NodeId node, bool aside) { sizer_.set_aside(node, aside); }
  /// Those that are asked for, and have not joined.
  [[nodiscard]] std::uint32_t pending_nodes(PoolId pool) const {
    return sizer_.census(pool).sum(&NodeCounts::pending);
  }

 protected:
  explicit RunFleet(FleetContext context);

  /// Before the sizer is updated.
  virtual void review_nodes(Instant /*now*/) {}
  virtual void carry_out(const NodeOrder& order, Instant now) = 0;
  /// Whether a node that joins may take the id of one that was released, which must then have left.
  [[nodiscard]] virtual bool reuses_nodes() const { return false; }
  /// Adds what a task on `own` needs to start processes on all its `hosts`.
  virtual void open_ways(const Site& /*own*/, std::span<const Site* const> /*hosts*/,
                         protocol::Start& /*start*/) const {}

  /// Records that the node has joined. `host` is empty for this machine.
  Site& enrol(NodeId node, Market market, std::string_view host, Instant now);
  void record_node(NodeEvent::Kind kind, NodeId node, std::string_view cause, Instant now);

  /// Whether nodes that the Sizer has released are kept for their release tasks.
  [[nodiscard]] bool sees_nodes_off() const { return !put_off_.empty(); }
  [[nodiscard]] const FleetContext& context() const { return context_; }
  [[nodiscard]] Scheduler& scheduler() const { return context_.plan.scheduler(); }
  [[nodiscard]] Sizer& sizer() { return sizer_; }
  [[nodiscard]] const Sizer& sizer() const { return sizer_; }
  [[nodiscard]] std::span<Workload::Pool> pools() { return pools_; }
  [[nodiscard]] std::span<const Workload::Pool> pools() const { return pools_; }
  [[nodiscard]] std::span<Site> sites() { return sites_; }
  /// Of those that have succeeded.
  [[nodiscard]] Duration longest_attempt() const { return longest_attempt_; }

 private:
  /// Returns whether it was carried out.
  bool carry_out_or_put_off(const NodeOrder& order, Instant now);
  void record_pending(Instant now);

  FleetContext context_;
  // The plan's, but that one which no file gave takes the size of its first machine.
  std::vector<Workload::Pool> pools_;
  FormulaNotices findings_;
  Sizer sizer_;
  std::vector<NodeOrder> put_off_;
  // By NodeId.
  std::vector<Site> sites_;
  // By PoolId, as last recorded.
  std::vector<std::uint32_t> pending_;
  Duration longest_attempt_{};
};

}  // namespace drover::detail
