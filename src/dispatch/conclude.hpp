// The consequences of a change to a job: a ticket for new work, word to the jobs that follow it, and its end.
#pragma once

#include "dispatch/job_core.hpp"

namespace drover::detail {

enum class Route : std::uint8_t {
  /// A ticket stays with the calling thread's slot, if that is in the job's lane.
  nearest,
  /// It goes to the back of the lane's queue.
  through_lane,
};

/// Takes a locked job, and unlocks it. May run destructors and callbacks, so no other lock may be held.
/// Unless the caller has a reference, pin or frame, the job may be gone afterwards.
void conclude(JobCore& job, Route route = Route::nearest) noexcept;

/// For a callback that is about to wait: concludes the jobs that were to follow it on this thread.
void conclude_postponed() noexcept;

/// Puts a ticket, for which the job is already pinned, in the job's lane.
void post_ticket(JobCore& job);

/// Ties a new job to those in its spec's `after` and `after_each`, and concludes it.
void tie_to_prerequisites(JobCore& job, const JobSpec& spec) noexcept;

/// Under the job's lock: tasks of an array have succeeded, or never will.
void pass_to_followers(JobEdges& edges, IndexRange range);
inline void record_success(JobCore& job, IndexRange range) {
  if (job.kind != JobCore::Kind::array || range.empty()) return;
  job.succeeded.insert(range);
  if (JobEdges* const edges = job.edges()) pass_to_followers(*edges, range);
}
inline void block_followers(JobCore& job, IndexRange range) {
  JobEdges* const edges = job.edges();
  if (edges != nullptr && !edges->followers.empty()) edges->dead_ends.push_back(range);
}

}  // namespace drover::detail
