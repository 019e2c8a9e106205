// Turns the `dependsOn` of one Azure job's tasks into `after`. Where ranges of ids would make too many edges,
// they share joins: jobs of no tasks, each after an aligned block of 4, 16, 64... of the numbered tasks.
// A range then costs a few edges for each digit of its length.
#pragma once

#include "formats/azure_object.hpp"

namespace drover::detail {

class AzureDependencies {
 public:
  AzureDependencies(std::string job_id, std::size_t expected_tasks, Draft& draft);

  /// Call it just before the task's job is added to the draft. Refuses a duplicate.
  void add_task(const InputField& id);
  /// Of the task that was added last. Returns whether there were any.
  bool add_dependencies(AzureObject& depends_on);
  /// Refuses a dependency on a task that is not there.
  void resolve();

 private:
  /// Counts the job's tasks from 0.
  using Task = std::uint32_t;
  static constexpr Task no_task = std::numeric_limits<Task>::max();

  struct IdList {
    Task task;
    InputField ids;
  };
  struct IdRange {
    Task task;
    std::uint32_t line;
    int first;
    int last;
  };
  struct NumberedTask {
    int number;
    Task task;
    /// How many different numbers come before this one.
    std::uint32_t rank = 0;
  };

  [[nodiscard]] Workload::Job& job_of(Task task) { return draft_.workload().jobs[first_job_ + task]; }
  /// The cell of `by_id_` that holds the id, or the empty one where it would go.
  [[nodiscard]] Task& cell_of(std::string_view id);
  void resolve_ids(const IdList& list);
  void number_tasks();
  /// The positions in `numbered_` of the range's tasks.
  [[nodiscard]] IndexRange members_of(const IdRange& range);
  void add_range(const IdRange& range, bool through_joins);
  /// The job that stands for 4^level members from `begin` on: a join, or at level 0 the task itself.
  [[nodiscard]] std::size_t block(unsigned level, std::size_t begin, std::uint32_t line);

  std::string job_id_;
  Draft& draft_;
  std::size_t first_job_;
  std::vector<std::string_view> ids_;
  /// A hash table with open addressing, blind to case.
  std::vector<Task> by_id_;
  std::vector<IdList> lists_;
  std::vector<IdRange> ranges_;
  /// The tasks whose ids are integers, in their order.
  std::vector<NumberedTask> numbered_;
  /// By level and block: the join's position among the workload's jobs, or 0 if it is not made yet.
  std::vector<std::vector<std::size_t>> joins_;
  std::vector<std::size_t> blocks_;
};

}  // namespace drover::detail
