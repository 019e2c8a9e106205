// Looking at a Scheduler: pages of jobs and of tasks, and the use of nodes, pools and quotas.
#pragma once

#include <drover/job_result.hpp>
#include <drover/placement.hpp>

#include <optional>
#include <string>
#include <vector>

namespace drover {

enum class TaskState : std::uint8_t { waiting, running, succeeded, failed, cancelled, skipped };

template <class Row>
struct Page {
  std::vector<Row> rows{};
  /// How many match the filter, over all pages.
  std::uint64_t matches = 0;
};

/// Ties go by submit order.
enum class JobOrder : std::uint8_t { submitted, name, priority, tasks, waiting, running, failed };

struct JobQuery {
  /// Empty: any.
  std::vector<JobState> states{};
  std::string name_prefix{};
  /// Jobs in this quota or below it. Empty: any.
  std::string quota{};
  JobOrder order = JobOrder::submitted;
  bool descending = false;
  Count offset = 0;
  Count limit = 100;
};

struct JobStatus {
  JobId id{};
  std::string name{};
  std::string quota{};
  Priority priority = 0;
  JobState state = JobState::waiting;
  Progress progress{};
  Instant submitted{};
};

/// Ties go by index.
enum class TaskOrder : std::uint8_t { index, state };

struct TaskQuery {
  /// Empty: any.
  std::vector<TaskState> states{};
  TaskOrder order = TaskOrder::index;
  bool descending = false;
  Count offset = 0;
  Count limit = 100;
};

struct TaskStatus {
  TaskIndex index = 0;
  TaskState state = TaskState::waiting;
  /// Where it runs, if it does.
  std::optional<PlacementId> placement{};
};

struct NodeStatus {
  /// The pool's name and the node's number within the pool, such as "general-3".
  std::string name{};
  PoolId pool{};
  NodeState state = NodeState::up;
  std::uint64_t slots = 0;
  std::uint64_t held_slots = 0;
};

/// It counts the nodes that are up.
struct PoolStatus {
  std::uint64_t nodes = 0;
  std::uint64_t slots = 0;
  std::uint64_t free_slots = 0;
};

/// It counts the quotas below this one too.
struct QuotaStatus {
  std::string name{};
  Quota limit{};
  std::uint64_t held_slots = 0;
  TaskCount running_tasks = 0;
  std::uint64_t held_memory = 0;
  Resources held_resources{};
  std::chrono::duration<double> slot_time{};
};

/// Room that is held for a task which does not fit yet.
struct Reservation {
  JobId job{};
  /// The nodes that it waits for. None if any slots of `pool` will do, or if it waits for quota alone.
  std::vector<NodeId> nodes{};
  std::optional<PoolId> pool{};
  std::vector<std::string> quotas{};
  std::optional<Instant> expected_start{};
};

}  // namespace drover
