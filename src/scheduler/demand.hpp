// Sums of the waiting tasks, by request and quota. They are kept from the first time that they are asked for,
// and then only the jobs that have changed since are counted again.
#pragma once

#include <drover/demand.hpp>

#include <map>
#include <unordered_map>
#include <vector>

#include "scheduler/lanes.hpp"

namespace drover::detail {

class DemandBook {
 public:
  void note_change(ScheduledJob& job) {
    if (job.in_demand_book) [[unlikely]] {
      job.in_demand_book = false;
      changed_.push_back(job.id);
    }
  }
  void note_submission(const ScheduledJob& job) {
    if (kept_) changed_.push_back(job.id);
  }
  [[nodiscard]] std::vector<WaitingTasks> waiting(const JobTable& jobs, const ShareTree& tree,
                                                  const Cluster& cluster);

 private:
  struct Counts {
    TaskCount ready = 0;
    TaskCount runnable = 0;
  };
  struct Group : Counts {
    const Shape* shape = nullptr;
  };
  /// The widest first. It has its own copy of the request, since a shape may go once its jobs have finished.
  struct Key {
    std::uint64_t slots = 0;
    Ask ask;
    QuotaId quota{};

    bool operator<(const Key& other) const {
      return std::tie(other.slots, ask, quota) < std::tie(slots, other.ask, other.quota);
    }
  };
  using Groups = std::map<Key, Group>;
  struct Counted : Counts {
    Groups::iterator group;
  };

  void recount(JobId id, ScheduledJob* job);

  bool kept_ = false;
  std::vector<JobId> changed_;
  Groups groups_;
  // The jobs that have ready tasks, as they were last counted.
  std::unordered_map<JobId, Counted> counted_;
};

}  // namespace drover::detail
