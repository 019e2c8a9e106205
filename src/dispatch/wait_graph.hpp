// Who sleeps on which job from inside a task or callback. It turns a wait that could never end into an error.
#pragma once

#include <unordered_map>
#include <vector>

#include "dispatch/job_core.hpp"

namespace drover::detail {

/// Each of them needs a thread.
inline constexpr std::size_t most_waiting_tasks = 4096;

class WaitGraph {
 public:
  /// The calling thread's wait for one job.
  class Edge {
   public:
    /// Throws `Misuse` if too many wait, or if the wait is `endless` and the job waits for this thread.
    Edge(WaitGraph& graph, JobCore& awaited, bool endless);
    Edge(const Edge&) = delete;
    Edge& operator=(const Edge&) = delete;
    ~Edge();

   private:
    friend class WaitGraph;
    WaitGraph& graph_;
    JobCore& awaited_;
    /// Where the waiter needs a slot to go on, if it is a task.
    const Lane* lane_ = nullptr;
    /// The jobs that can't finish before this wait ends.
    std::vector<JobCore*> held_up_;
  };

  /// Whether some waiter's job has finished and its quota is not shut, so that it is about to go on.
  [[nodiscard]] bool any_about_to_resume();

  /// Whether a task or callback of that job sleeps in a wait with no end.
  [[nodiscard]] bool holds_up(const JobCore& job);

 private:
  [[nodiscard]] bool closes_cycle(const Edge& edge) const;

  Mutex mutex_;  // taken before any job's lock
  std::unordered_multimap<const JobCore*, const Edge*> by_awaited_;
};

}  // namespace drover::detail
