// Room held in quotas for wide tasks, and the lanes that wait for room in a quota.
// A quota is claimed by at most one lane. A lane gives way only to claims of higher rank, or of equal rank
// and older than its own, so lanes never wait for each other in a circle.
#pragma once

#include <deque>
#include <optional>

#include "scheduler/forecast.hpp"
#include "scheduler/lanes.hpp"

namespace drover::detail {

class QuotaClaims {
 public:
  QuotaClaims(const ShareTree& tree, Lanes& lanes, Forecaster& forecaster)
      : tree_(tree), lanes_(lanes), forecaster_(forecaster) {}

  /// Sets `budget` to what the lane may take of its quotas now, or returns the one that lacks room for a
  /// task.
  [[nodiscard]] std::optional<QuotaId> check(const JobLane& lane, Instant now, Amount& budget);
  /// The lane waits for the quota that lacks room, which it claims if it may. Returns where to park it.
  [[nodiscard]] Lot& wait(JobLane& lane, QuotaId quota);
  /// Claims each limited quota above a lane that waits for nodes.
  void claim_all(JobLane& lane);
  void drop(JobLane& lane);
  /// Drops all claims and wakes all that wait.
  void reset();

  /// Whether `after_release` has anything to do.
  [[nodiscard]] bool in_use() const { return !states_.empty(); }
  /// Wakes the lanes that a release in `quota` lets start.
  void after_release(QuotaId quota, Instant now);

  /// The quota whose claim, by another lane, this one waits behind.
  [[nodiscard]] std::optional<QuotaId> keeps_out(const JobLane& lane, Instant now);
  /// The lane that the quota is held for, or null.
  [[nodiscard]] const JobLane* claimant(QuotaId quota) const;
  [[nodiscard]] Instant expected_start(QuotaId quota, Instant now);

 private:
  struct State {
    JobLane* claimant = nullptr;
    Lot waiting;
    // Each lane that waits needs at least this.
    Amount least;
  };

  State& state(QuotaId quota);
  void claim(JobLane& lane, QuotaId quota);
  [[nodiscard]] Amount room_for(const JobLane& lane, QuotaId quota, Instant now);

  const ShareTree& tree_;
  Lanes& lanes_;
  Forecaster& forecaster_;
  // By quota. Lanes point into it.
  std::deque<State> states_;
  std::uint64_t turns_ = 0;
};

}  // namespace drover::detail
