// What came of a run, real or simulated: each attempt, and the summary of them all.
#pragma once

#include <drover/values.hpp>

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace drover {

/// One try at one task. The views are valid only during the call that is given the record.
struct AttemptRecord {
  std::string_view job;
  TaskIndex task = 0;
  std::uint32_t attempt = 0;
  /// `name:slots` for each node, joined by `+`.
  std::string_view nodes;
  Instant ready{};
  Instant start{};
  Instant end{};
  Outcome outcome = Outcome::succeeded;
  /// None if the task did not exit by itself.
  std::optional<int> exit_code{};
  /// The job's place in the workload, from 0.
  std::size_t job_position = 0;
};

/// A change to a pool's nodes. The views are valid only during the call that is given the event.
struct NodeEvent {
  enum class Kind : std::uint8_t {
    /// The node can take tasks.
    joined,
    /// It is unusable, and stays in its pool until it leaves.
    broke,
    left,
    /// The number of the pool's nodes that boot or queue has changed. They have no names yet.
    pending,
  };

  Instant at{};
  Kind kind = Kind::joined;
  std::string_view pool{};
  std::string_view name{};
  /// Of a node that joins: the real machine if it is another, its slots, and its price for an hour.
  std::string_view host{};
  std::uint32_t slots = 0;
  double price = 0;
  /// Why it broke or left, such as "preempted".
  std::string_view cause{};
  /// How many boot or queue from now on.
  std::uint32_t pending = 0;
};

/// Something that cost the run time, in plain words.
struct Finding {
  std::string code;
  std::string message;
  /// An estimate of how much of the makespan it explains.
  double cost_s = 0;

  friend bool operator==(const Finding&, const Finding&) = default;
};

struct Summary {
  /// Tasks by final state. Those that are `stuck` could never start.
  struct Tasks {
    TaskCount total = 0;
    TaskCount succeeded = 0;
    TaskCount failed = 0;
    TaskCount cancelled = 0;
    TaskCount skipped = 0;
    TaskCount stuck = 0;
  };

  Tasks tasks{};
  std::uint64_t attempts = 0;
  /// From the first submission to the last end.
  double makespan_s = 0;
  /// From ready to start, over all attempts.
  double mean_wait_s = 0;
  /// The mean over all attempts of max(1, (wait + run) / max(run, 10 s)).
  double mean_bounded_slowdown = 0;
  /// The share of slot time that tasks held, from 0 to 1.
  double utilization = 0;
  std::uint64_t peak_nodes = 0;
  double node_hours = 0;
  double cost = 0;
  /// The most costly first. A healthy run has none.
  std::vector<Finding> findings{};
  /// What was left out of the input, or assumed.
  std::vector<std::string> notes{};

  [[nodiscard]] bool ok() const { return tasks.succeeded == tasks.total; }
};

/// For people: a few aligned lines, then the findings.
[[nodiscard]] std::string to_text(const Summary& summary);
/// For programs: one JSON object.
[[nodiscard]] std::string to_json(const Summary& summary);

}  // namespace drover
