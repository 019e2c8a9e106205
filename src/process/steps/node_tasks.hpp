// A pool's start task, and a group's preparation and release tasks: when each runs on a node, and what
// follows if it fails. Tasks are sent at once, and wait on the node for the verdicts that are posted here.
#pragma once

#include <set>

#include "process/steps/conventions.hpp"
#include "process/steps/errands.hpp"
#include "workload/plan.hpp"

namespace drover::detail {

/// What steps and node tasks need of the driver.
struct StagingHost {
  Errands::ChannelOf channel_of;
  /// What other nodes reach a node by.
  std::function<std::string(NodeId)> host_of;
  std::function<void(const std::string&)> notify;
  /// Keeps tasks off a node, or lets them on again.
  std::function<void(NodeId, bool)> set_aside;
  /// How many nodes of a pool have yet to join.
  std::function<std::uint32_t(PoolId)> pending_nodes;
};

class NodeTasks {
 public:
  struct Folders {
    /// Holds one for each node, which lasts as long as the run's own.
    std::filesystem::path nodes;
    /// For the verdicts of this session.
    std::filesystem::path session;
  };

  NodeTasks(Plan& plan, StagingHost host, OutputRouter& output, Folders folders);

  [[nodiscard]] NodeFacts facts(NodeId node) const;
  [[nodiscard]] const Workload::Group* group_of(JobPosition job) const;

  /// Has the program fail on a node that does not see the run's folder, where it would wait for ever.
  void require_shared_folder(StepProgram& program);

  void node_joined(NodeId node);
  /// The node takes no more tasks, and is about to leave. Its groups are released there once it is empty.
  void see_off(NodeId node) { leavers_.insert(node); }
  /// Whether a release task has yet to run, or to end, on the node.
  [[nodiscard]] bool owes_release(NodeId node) const;
  void node_left(NodeId node);
  /// The agent of these nodes is gone, with all that it ran. Those that get another are set up again.
  void agent_lost(const std::function<bool(NodeId)>& was_served);
  /// Sets a node up for a job's task, if that has not begun. Returns the verdicts that the task must await.
  [[nodiscard]] std::vector<std::string> set_up(NodeId node, JobPosition job);
  /// Runs one node's coordination command for as long as `placement` lasts. Returns the verdict to await.
  [[nodiscard]] std::string coordinate(NodeId node, const Placement& placement, Stage stage);

  /// Releases what ended groups and tasks have held, and sends what is due. Returns whether a node may
  /// take tasks again.
  bool advance();
  /// For when no other node will come. If tasks wait for a pool whose nodes all sit out, puts one back whose
  /// preparation failed, as the pool's last. Returns whether it did.
  bool recall_last_node();
  /// Names a failed start task in a pool that tasks wait for and that has no node left. Empty if there is
  /// none.
  [[nodiscard]] std::string start_failure() const;
  /// Once no task will start or end any more: releases every group, and then ends all that is left running.
  /// Returns whether nothing is left.
  [[nodiscard]] bool wind_down();
  void take_report(const protocol::Frame& frame) { errands_.take_report(frame); }

 private:
  /// One run of a start or preparation task.
  struct Setting {
    Errands::Id errand = Errands::Id::none;
    /// Empty if tasks need not wait for it, or no longer.
    std::string gate{};
    /// The failure for which it keeps tasks off its node. Empty if it does not.
    std::string bar{};
  };
  struct GroupState {
    std::vector<JobPosition> unended_jobs{};
    std::map<NodeId, Setting> nodes{};
  };

  void welcome(NodeId node);
  [[nodiscard]] std::string new_gate();
  [[nodiscard]] protocol::Start start_of(Stage stage);
  [[nodiscard]] Errands::Id run(const NodeTask& task, const AzureTask& identity, NodeId node,
                                std::vector<std::string> gates, Errands::OnVerdict on_verdict);
  [[nodiscard]] std::vector<std::string> start(NodeId node);
  void prepare(std::size_t group, NodeId node, Setting& setting);
  void take_failed_preparation(std::size_t group, NodeId node, Setting& setting, StepVerdict& verdict);
  [[nodiscard]] bool tasks_lack_nodes(PoolId pool) const;
  void bar(NodeId node, Setting& setting, std::string failure);
  void lift_bar(NodeId node);
  [[nodiscard]] bool has_ended(GroupState& group) const;
  void release(std::size_t group);
  void release_on(NodeId node, std::size_t group, const Setting& setting);
  /// It is there from a group's first task on a node until its release, so that a resumed run knows.
  [[nodiscard]] std::filesystem::path release_mark(std::size_t group, NodeId node) const;

  Plan& plan_;
  Scheduler& scheduler_;
  const Workload& workload_;
  StagingHost host_;
  Errands errands_;
  Folders folders_;

  std::map<std::string_view, std::size_t> group_by_name_;
  std::vector<GroupState> groups_;
  // Those that have nodes to release.
  std::set<std::size_t> active_groups_;
  std::set<NodeId> nodes_;
  // Those that have joined, and have had no agent since.
  std::set<NodeId> newcomers_;
  // Those that are seen off, until they have left.
  std::set<NodeId> leavers_;
  std::map<NodeId, Setting> started_;
  // How many settings bar each node that is set aside.
  std::map<NodeId, std::size_t> bars_;
  std::multimap<NodeId, Errands::Id> releases_;
  std::vector<std::pair<PlacementId, Errands::Id>> coordinations_;
  std::uint64_t gates_ = 0;
  std::string shared_folder_proof_;
};

/// Of a command that is not empty.
[[nodiscard]] StepProgram::Action action_of(const Command& command);

}  // namespace drover::detail
