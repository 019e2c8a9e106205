#include "report/tally.hpp"

namespace drover::detail {

Summary Tally::summary(const Progress& tasks, bool is_over) const {
  Summary summary{.tasks = {.total = tasks.total,
                            .succeeded = tasks.succeeded,
                            .failed = tasks.failed,
                            .cancelled = tasks.cancelled,
                            .skipped = tasks.skipped,
                            .stuck = is_over ? tasks.waiting : 0},
                  .attempts = attempts_,
                  .makespan_s = to_seconds(last_end_ - zero_)};
  if (attempts_ != 0) {
    summary.mean_wait_s = wait_s_ / static_cast<double>(attempts_);
    summary.mean_bounded_slowdown = slowdown_ / static_cast<double>(attempts_);
  }

  std::int64_t nodes = 0;
  double slot_s = 0;
  for (const NodeChange& change : node_changes_) {
    if (change.when > last_end_) break;
    nodes += change.nodes;
    summary.peak_nodes = std::max(summary.peak_nodes, static_cast<std::uint64_t>(nodes));
    const double node_s =
        static_cast<double>(change.nodes) * to_seconds(last_end_ - std::max(change.when, zero_));
    slot_s += node_s * static_cast<double>(change.slots_each);
    summary.node_hours += node_s / 3600;
    summary.cost += node_s / 3600 * change.price_per_hour;
  }
  if (slot_s > 0) summary.utilization = std::min(1.0, busy_slot_s_ / slot_s);
  return summary;
}

}  // namespace drover::detail
