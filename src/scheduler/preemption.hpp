// Chooses the tasks to stop so that a lane of higher priority can start: the lowest priority first, then
// those that have run for the shortest time, and none whose room would not be used.
#pragma once

#include <set>
#include <vector>

#include "scheduler/attempt.hpp"
#include "scheduler/reservations.hpp"

namespace drover::detail {

struct Victim {
  Attempt* attempt = nullptr;
  /// One bit.
  TaskMask task = 0;

  [[nodiscard]] bool stopping() const { return (attempt->stopping() & task) != 0; }
};

class Preemption {
 public:
  Preemption(const Cluster& cluster, const ShareTree& tree, const AttemptTable& attempts,
             Reservations& reservations)
      : cluster_(cluster), tree_(tree), attempts_(attempts), reservations_(reservations) {}

  /// An unfinished job that may be preempted. It must be removed before its priority changes.
  void add(ScheduledJob& job) { jobs_.insert(&job); }
  void remove(ScheduledJob& job) { jobs_.erase(&job); }
  [[nodiscard]] bool threatens(const JobLane& lane) const {
    return !jobs_.empty() && (*jobs_.begin())->priority < lane.rank;
  }

  /// Victims whose slots are enough for `tasks` more of a narrow lane, or for as many as can be.
  [[nodiscard]] std::vector<Victim> for_narrow(const JobLane& lane, TaskCount tasks) const;
  /// Victims for one task, whose room it reserves so that they can't come back first. Nothing if none will
  /// do.
  [[nodiscard]] std::optional<std::vector<Victim>> for_wide(JobLane& lane, const Amount& budget, Instant now);

  /// Victims that leave room in the lane's quotas: for `tasks` of a narrow lane, or else for one. None if its
  /// quotas have room.
  [[nodiscard]] std::vector<Victim> for_quotas(const JobLane& lane, TaskCount tasks) const;
  /// Whether a task of the lane would fit, were all that it may preempt stopped.
  [[nodiscard]] bool nodes_could_take(const JobLane& lane) const;

 private:
  struct LowestFirst {
    bool operator()(const ScheduledJob* a, const ScheduledJob* b) const {
      return std::tie(a->priority, b->id) < std::tie(b->priority, a->id);
    }
  };

  [[nodiscard]] std::vector<Victim> candidates(const JobLane& lane, PoolSet pools) const;
  [[nodiscard]] std::vector<Victim> relieve_quotas(const JobLane& lane, PoolSet pools, TaskCount tasks) const;
  [[nodiscard]] bool choose_nodes(const Shape& shape, const Fit& fit, std::vector<Victim>& victims,
                                  std::vector<NodePlan::Part>& parts) const;

  const Cluster& cluster_;
  const ShareTree& tree_;
  const AttemptTable& attempts_;
  Reservations& reservations_;
  std::set<ScheduledJob*, LowestFirst> jobs_;
};

}  // namespace drover::detail
