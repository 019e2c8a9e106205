// The simulated cloud: it boots the machines that the Sizer asks for, strikes them with faults, and keeps
// the bill. A node is paid for from its request to its release, but not while it is preempted.
#pragma once

#include <drover/simulation.hpp>

#include "report/pool_findings.hpp"
#include "report/tally.hpp"
#include "simulate/calendar.hpp"
#include "workload/chance.hpp"
#include "workload/plan.hpp"

namespace drover::detail {

/// It hears what the sizer tells on behalf of the findings, and bills by the same news.
class Fleet final : public PoolFindings {
 public:
  /// Refuses a fault that names an unknown pool, or more nodes than there can be.
  Fleet(Plan& plan, const SimulationOptions& options, Tally& tally, Instant zero, Chance chance,
        SizerOptions sizer_options);
  /// Tells `on_node` of the nodes that are there from the start.
  void announce_nodes();

  /// When a fault strikes or a node joins next. `Instant::max()` if never.
  [[nodiscard]] Instant next_change() const { return next_change_; }
  [[nodiscard]] bool faults_ahead() const { return faults_ahead_ != 0; }
  void apply_changes(Instant now);
  void break_node(NodeId node, Instant now);
  /// Adds notes on the node faults that struck nothing.
  void note_idle_faults(Summary& summary) const;

  /// Whether any pool has `autoscale`. If none has, the sizer need not hear of attempts.
  [[nodiscard]] bool scales() const { return scales_; }
  [[nodiscard]] bool needs_update() const { return needs_update_; }
  /// `Sizer::update`, with its orders carried out.
  bool update(Instant now) {
    needs_update_ = scales_;
    if (!sizer_.update(now)) return false;
    carry_out_orders(now);
    return true;
  }
  [[nodiscard]] Sizer& sizer() { return sizer_; }
  [[nodiscard]] const std::string& name(NodeId node);

  void pool_changed(PoolId pool, const Census& census, Instant now) override;

 private:
  struct Change {
    Instant at;
    /// Null: machines have booted.
    const Workload::NodeFault* fault;
    /// The first of those, and how many have the serials from its on.
    Ticket first;
    std::uint32_t count;
  };
  struct Account {
    /// By Market.
    std::array<std::int64_t, 2> paid{};
    std::uint32_t pending = 0;
    bool uses_spot = false;
  };

  void carry_out_orders(Instant now, Duration away = {});
  void strike(const Workload::NodeFault& fault, Instant now);
  void fail(NodeId node, Workload::NodeFault::Kind kind, Instant now);
  [[nodiscard]] std::vector<PoolId> pools_struck_by(const Workload::NodeFault& fault) const;
  void tell_joined(NodeId node, PoolId pool, Market market, Instant now);
  void schedule(const Change& change);

  Plan& plan_;
  const SimulationOptions& options_;
  Tally& tally_;
  Chance chance_;
  std::vector<Account> accounts_;
  bool scales_;
  bool needs_update_ = true;
  std::size_t faults_ahead_ = 0;
  /// When faults found no node to strike.
  std::vector<Instant> misses_;
  std::vector<std::string> names_;
  Calendar<Change> changes_;
  std::vector<Change> due_;
  Instant next_change_ = Instant::max();
  /// Last, since it tells of the first nodes as it is made.
  Sizer sizer_;
};

}  // namespace drover::detail
