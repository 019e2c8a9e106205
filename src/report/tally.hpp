// Adds up attempts and node time into the figures of a Summary, in constant memory.
// Real and simulated runs both use it, so their figures mean the same.
#pragma once

#include <drover/job_result.hpp>
#include <drover/summary.hpp>

#include <algorithm>

#include "text/wording.hpp"

namespace drover::detail {

class Tally {
 public:
  /// `zero` is when the first job is submitted. Node time counts from then to the end of the last attempt.
  explicit Tally(Instant zero = {}) : zero_(zero), last_end_(zero) {}

  /// `count` attempts with the same times, each of which held `slots`.
  void add_attempts(Instant ready, Instant start, Instant end, std::uint64_t slots, std::uint64_t count = 1) {
    const double wait_s = to_seconds(start - ready);
    const double run_s = to_seconds(end - start);
    const auto times = static_cast<double>(count);
    attempts_ += count;
    wait_s_ += times * wait_s;
    slowdown_ += times * std::max(1.0, (wait_s + run_s) / std::max(run_s, shortest_run_s));
    busy_slot_s_ += times * run_s * static_cast<double>(slots);
    last_end_ = std::max(last_end_, end);
  }

  /// Like nodes join, or with a negative `nodes` leave. Calls come in order of time.
  void change_nodes(Instant when, std::int64_t nodes, std::uint64_t slots_each, double price_per_hour = 0) {
    node_changes_.push_back({when, nodes, slots_each, price_per_hour});
  }

  /// Tasks that still wait when the run `is_over` are stuck.
  [[nodiscard]] Summary summary(const Progress& tasks, bool is_over) const;

 private:
  // Bounded slowdown takes a shorter run to be this long, so that tiny tasks don't swamp the mean.
  static constexpr double shortest_run_s = 10;

  struct NodeChange {
    Instant when;
    std::int64_t nodes;
    std::uint64_t slots_each;
    double price_per_hour;
  };

  Instant zero_;
  Instant last_end_;
  std::uint64_t attempts_ = 0;
  double wait_s_ = 0;
  double slowdown_ = 0;
  double busy_slot_s_ = 0;
  std::vector<NodeChange> node_changes_;
};

}  // namespace drover::detail
