// When enough will be free, if running tasks last as long as their estimates, and what is then left over.
// The same question is put to a node, a pool and a quota.
#pragma once

#include <map>
#include <memory_resource>
#include <vector>

#include "scheduler/attempt.hpp"

namespace drover::detail {

struct Outlook {
  /// `never` if it depends on a task that has no estimate.
  Instant start = never;
  /// What may be taken now and kept past `start`.
  Amount spare{};
};

/// `endings` are pairs of a time and an amount, the earliest first. `Quantity` is `Amount` or `PlainAmount`.
template <class Quantity, class Endings>
[[nodiscard]] Outlook forecast(const Quantity& free, const Quantity& need, const Endings& endings,
                               Instant now) {
  Quantity then = free;
  Instant start = now;
  bool enough = free.covers(need);
  if (enough) return {.start = now, .spare = free.less(need)};
  for (const auto& [end, amount] : endings) {
    if (end == never || (enough && end > start)) break;
    then += amount;
    start = std::max(start, end);
    enough = then.covers(need);
  }
  return enough ? Outlook{.start = start, .spare = then.less(need)} : Outlook{.spare = free.less(need)};
}

class Forecaster {
 public:
  Forecaster(const Cluster& cluster, const ShareTree& tree, const AttemptTable& attempts)
      : cluster_(cluster), tree_(tree), attempts_(attempts) {}

  [[nodiscard]] Outlook on_node(std::uint32_t node, const Amount& free, const Amount& need, Instant now);
  /// It counts slots only.
  [[nodiscard]] Outlook in_pool(std::size_t pool, std::uint64_t slots, Instant now);
  [[nodiscard]] Outlook in_quota(QuotaId quota, const Amount& need, Instant now);

  /// Some of a placement's tasks start, or end.
  void add(const Attempt& attempt, std::uint32_t tasks) {
    if (any_kept_ && attempt.lane->estimate != forever) change(attempt, tasks, true);
  }
  void remove(const Attempt& attempt, std::uint32_t tasks) {
    if (any_kept_ && attempt.lane->estimate != forever) change(attempt, tasks, false);
  }

 private:
  // What comes free when. It is kept for a pool or a quota from the first time that it is asked for.
  using Timeline = std::pmr::map<Instant, Amount>;
  using Timelines = std::vector<std::optional<Timeline>>;

  template <class Covers>
  const Timeline& timeline(Timelines& all, std::size_t place, Covers covers);
  void change(const Attempt& attempt, std::uint32_t tasks, bool starts);

  const Cluster& cluster_;
  const ShareTree& tree_;
  const AttemptTable& attempts_;
  Recycler memory_;
  Timelines of_pools_;
  Timelines of_quotas_;
  bool any_kept_ = false;
  std::vector<std::pair<Instant, Amount>> node_endings_;
};

}  // namespace drover::detail
