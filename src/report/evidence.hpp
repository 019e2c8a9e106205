// What is known of where a run's time went, as one plain value. Findings gathers it, `conclude` words it,
// and a real run keeps it in its record, so that a resume goes on from there.
#pragma once

#include <drover/summary.hpp>

#include <map>

namespace drover::detail {

/// What kept slots idle. The record stores the numbers.
enum class Holdup : std::uint8_t {
  quota = 0,
  parallelism = 1,
  active_jobs = 2,
  /// Nodes had slots free, but not memory or a named resource.
  resource = 3,
  /// Too few slots were free together.
  packing = 4,
  queue_order = 5,
  dependency = 6,
  backoff = 7,
  /// The slots were in pools that the job's `pool` or `labels` rule out.
  pool = 8,
};

struct Evidence {
  /// The time in which one holdup kept tasks from slots that were idle, or that a scaler would have added.
  struct Idling {
    double seconds = 0;
    /// The same, with each moment weighed by the share of the slots that was idle.
    double cost_s = 0;
    double idle_slot_s = 0;
    double slot_s = 0;
    /// Whether some of those slots did not exist.
    bool counts_growth = false;
    /// Of `resource`: the limit, if there is one, and what a task needs. For `pool`, it is the keys to blame.
    std::string resource{};
    std::uint64_t limit = 0;
    std::uint64_t needed = 0;
  };
  /// With the name of the quota or job that is to blame.
  using Culprit = std::pair<Holdup, std::string>;

  /// Attempts that ended in one way, and had to be made again.
  struct Waste {
    std::uint64_t attempts = 0;
    double slot_s = 0;
    /// The job with most of that time.
    std::string job{};
  };

  /// The task whose length, against the others of its job, left slots idle for longest.
  struct Straggler {
    std::string job{};
    TaskIndex task = 0;
    double run_s = 0;
    double usual_s = 0;
    double cost_s = 0;
  };

  /// The time since a task last waited or arrived, and the task that ended last.
  struct Tail {
    /// That task was longer than most, or it was not and had waited for slots, or neither.
    enum class Cause : std::uint8_t { long_task, last_round, ready_late };

    double seconds = 0;
    double cost_s = 0;
    double idle_slot_s = 0;
    double slot_s = 0;
    std::string job{};
    TaskIndex task = 0;
    double run_s = 0;
    Cause cause = Cause::long_task;
  };

  /// Of a real run. It is crowded while tasks hold more slots than the machines have CPUs.
  struct Cpu {
    double used_s = 0;
    double crowded_s = 0;
    double crowded_cpu_s = 0;
    double crowded_slot_s = 0;
    double uncrowded_slot_s = 0;
  };

  std::map<Culprit, Idling> idling{};
  std::map<Outcome, Waste> waste{};
  /// Attempts that were not their task's first.
  std::uint64_t repeats = 0;
  double busy_slot_s = 0;
  /// The time in which tasks may have waited for slots.
  double full_s = 0;
  std::uint64_t peak_held_slots = 0;
  std::uint64_t peak_slots = 0;
  /// Whether the user set the number of slots, and not a scaler or the size of this machine.
  bool slots_were_chosen = true;
  Straggler straggler{};
  Tail tail{};
  Cpu cpu{};
  /// What the driver had to say of its pools.
  std::vector<Finding> of_pools{};
};

/// The findings that the evidence bears out, in no order.
[[nodiscard]] std::vector<Finding> conclude(const Evidence& evidence, double makespan_s);
/// The most costly first, but for `stuck`, which follows its causes. Drops what another finding contradicts.
void rank(std::vector<Finding>& findings);

}  // namespace drover::detail
