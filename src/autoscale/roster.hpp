// Every pool's nodes and requests, and the steps that change them. It keeps the Scheduler's nodes in step,
// and writes the driver's orders. How many nodes a pool should have is not its business.
// No step visits more nodes than it changes, or than have ended a task since the last such step.
#pragma once

#include <deque>
#include <queue>
#include <set>
#include <utility>

#include "autoscale/sizer.hpp"

namespace drover::detail {

class Roster {
 public:
  /// Takes over the nodes that the Scheduler has.
  Roster(Scheduler& scheduler, std::span<const Workload::Pool> pools, const Workload::CoreLimits& limits);

  // What the driver tells. `Sizer` describes these.

  std::optional<NodeId> joined(Ticket ticket, const std::function<NodeId()>& add);
  /// Returns the pool of a node that has just become unusable.
  std::optional<PoolId> fail(NodeId id, Workload::NodeFault::Kind kind);
  void retire(NodeId id);
  void set_aside(NodeId id, bool aside);
  void attempt_ended(NodeId id, Instant now) {
    Node& node = nodes_[static_cast<std::size_t>(id)];
    node.last_end = now;
    if (node.state == State::working) {
      if (!node.may_be_idle) note_may_be_idle(id);
    } else if (node.state != State::gone) {
      leave_if_done(id, now);
    }
  }

  // What the sizer decides

  /// Puts draining nodes back to work, and then requests at most `room` more, until `target` are to stay.
  void grow(PoolId pool, Market market, std::uint32_t target, std::uint64_t room);
  /// Until no more than `target` are to stay it gives up nodes that sit out, requests, idle nodes, busy
  /// nodes from the newest on, and last the unusable ones. Returns on how many it stopped tasks.
  std::uint32_t shrink(PoolId pool, Market market, std::uint32_t target, Deallocation option, Instant now);
  /// Releases the nodes whose retention is over.
  void expire(Instant now);

  /// `wanted`, `limit` and `tasks_wait` are for the sizer to write.
  [[nodiscard]] std::span<Census> censuses() { return censuses_; }
  /// All but the draining nodes that could be put back to work.
  [[nodiscard]] std::uint32_t staying(PoolId pool, Market market) const;
  /// Working nodes that run nothing.
  [[nodiscard]] std::uint32_t count_idle(PoolId pool, Market market);
  /// Those of them that are set aside.
  [[nodiscard]] std::vector<NodeId> sitting_out(PoolId pool, Market market) const;
  /// Those that work or drain.
  [[nodiscard]] std::vector<NodeId> usable_nodes(PoolId pool, Market market) const;
  [[nodiscard]] Instant next_expiry() const {
    return expiries_.empty() ? Instant::max() : expiries_.top().first;
  }
  /// Whether a count has changed since `settle`.
  [[nodiscard]] bool changed() const { return changed_; }
  bool settle() { return std::exchange(changed_, false); }

  [[nodiscard]] std::optional<NodeOrder> next_order();

 private:
  /// A retiring node drains too, but is never put back to work.
  enum class State : std::uint8_t { working, draining, retiring, unusable, gone };
  static constexpr NodeId none{UINT32_MAX};

  struct Node {
    std::uint64_t serial = 0;
    /// `Instant::min()` if it has run nothing.
    Instant last_end = Instant::min();
    /// Its neighbours in the list of its state.
    NodeId older = none;
    NodeId newer = none;
    std::uint8_t pool = 0;
    Market market = Market::dedicated;
    State state = State::gone;
    /// Whether it is in its group's list of that name.
    bool may_be_idle = false;
    /// Whether it drains under `retaineddata`.
    bool retains = false;
  };
  struct Request {
    std::uint64_t serial;
    bool after_preemption;
  };
  /// The dedicated or the spot nodes of one pool.
  struct Group {
    /// By State: the head of its list.
    std::array<NodeId, 4> newest{none, none, none, none};
    std::uint32_t retiring = 0;
    /// Oldest first.
    std::deque<Request> requests;
    /// Every idle node is among these. Nobody says when a task starts, so others may be too.
    std::vector<NodeId> may_be_idle;
    std::set<NodeId> aside;
    /// Nodes that were released whole, oldest first. Those that join take their ids.
    std::deque<NodeId> released;
  };
  using Expiry = std::pair<Instant, NodeId>;

  [[nodiscard]] Node& node_of(NodeId id) { return nodes_[static_cast<std::size_t>(id)]; }
  [[nodiscard]] static std::size_t group_index(PoolId pool, Market market) {
    return 2 * static_cast<std::size_t>(pool) + static_cast<std::size_t>(market);
  }
  [[nodiscard]] Group& group_of(const Node& node) {
    return groups_[group_index(PoolId{node.pool}, node.market)];
  }
  [[nodiscard]] NodeCounts& counts_of(PoolId pool, Market market) {
    return censuses_[static_cast<std::size_t>(pool)][market];
  }
  [[nodiscard]] bool is_empty(NodeId id) const { return scheduler_.load(id) == 0; }

  void enlist(NodeId id, Ticket ticket);
  void move(NodeId id, State state);
  void count(const Node& node, int change);
  void note_may_be_idle(NodeId id);
  void request(PoolId pool, Market market, bool after_preemption);
  void close_request(PoolId pool, Market market, const std::deque<Request>::iterator& request);
  void drain(NodeId id, Deallocation option, Instant now);
  void leave_if_done(NodeId id, Instant now);
  void release(NodeId id, Outcome tasks_end_as, std::optional<Workload::NodeFault::Kind> fault = {});

  Scheduler& scheduler_;
  std::span<const Workload::Pool> pools_;
  std::vector<Node> nodes_;
  std::vector<Group> groups_;
  std::vector<Census> censuses_;
  std::priority_queue<Expiry, std::vector<Expiry>, std::greater<>> expiries_;
  std::vector<NodeOrder> orders_;
  std::size_t orders_taken_ = 0;
  std::uint64_t next_serial_ = 0;
  bool changed_ = true;
};

}  // namespace drover::detail
