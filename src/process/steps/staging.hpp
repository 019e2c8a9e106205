// What a task needs beyond one command and its variables: steps, a cloud's conventions, and a node that has
// been set up. This is the driver's one way in to all of that.
#pragma once

#include "process/steps/barriers.hpp"
#include "process/steps/node_tasks.hpp"
#include "record/run_folder.hpp"

namespace drover::detail {

class Staging {
 public:
  Staging(Plan& plan, const RunFolder& run, StagingHost host, OutputRouter& output);
  Staging(const Staging&) = delete;
  Staging& operator=(const Staging&) = delete;
  ~Staging();

  /// For a placement of one task, whose `start` holds its job's variables. Returns whether it has given
  /// `start` a program, which is then good for this attempt alone.
  bool stage(const Placement& placement, protocol::Start& start);

  /// Call it before and after tasks are placed. Returns whether the Scheduler may now place more.
  bool review() {
    const bool has_freed_a_node = node_tasks_.advance();
    return barriers_.review() || has_freed_a_node;
  }

  [[nodiscard]] Barriers& barriers() { return barriers_; }
  [[nodiscard]] NodeTasks& node_tasks() { return node_tasks_; }

 private:
  /// The nodes that a job with Google's convention has had tasks on, in the order of their first.
  struct JobNodes {
    std::map<NodeId, std::size_t> positions{};
    std::string hosts{};
  };

  [[nodiscard]] Stage stage_on_node(const Placement& placement, std::span<const NodeFacts> nodes,
                                    std::size_t own, const protocol::Start& start);
  void add_google_variables(const Placement& placement, const NodeFacts& node, Stage& stage);
  [[nodiscard]] StepProgram::Action action_of_step(JobPosition job, std::size_t position);

  Plan& plan_;
  bool has_node_tasks_;
  std::filesystem::path run_;
  std::filesystem::path session_;
  Barriers barriers_;
  NodeTasks node_tasks_;
  std::map<JobPosition, JobNodes> job_nodes_;
  std::set<std::filesystem::path> written_scripts_;
};

}  // namespace drover::detail
