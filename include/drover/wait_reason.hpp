// Why the tasks of a job are not running: as fields for a program, and as a sentence for a person.
#pragma once

#include <drover/values.hpp>

#include <optional>
#include <string>
#include <vector>

namespace drover {

enum class WaitCause : std::uint8_t {
  /// No task waits.
  none,
  /// Nothing is in the way: the tasks start when the driver next asks for work.
  ready,
  paused,
  /// The job is open and has run all that it was given.
  open,
  after,
  after_each,
  /// For other tasks of the same graph.
  graph,
  backoff,
  parallelism,
  quota,
  slots_busy,
  active_jobs,
  /// Slots are free, but no node, or too few, can take the request.
  placement,
  /// There is room, but it is held for a wider task.
  reservation,
  /// There is room, but the policy is `fcfs` and an earlier job does not fit.
  queue_order,
};

struct WaitReason {
  struct Holder {
    std::string job;
    std::uint64_t held = 0;
  };
  struct RuledOut {
    /// Such as "too few free slots".
    std::string condition;
    std::uint64_t nodes = 0;
  };

  WaitCause cause = WaitCause::none;
  /// How many tasks wait.
  TaskCount tasks = 0;

  /// The quota that binds.
  std::string quota{};
  /// What ran out: "slots", "memory", "tasks" or the name of a resource.
  std::string resource{};
  /// How much of the limit that binds is in use, the limit, and how much one task needs.
  std::uint64_t held = 0;
  std::uint64_t limit = 0;
  std::uint64_t needed = 0;
  /// Who holds it, the largest first.
  std::vector<Holder> holders{};
  /// The jobs that this one waits for, or that room is held for.
  std::vector<std::string> jobs{};

  /// What a task asks for, in words; each node under the first condition that rules it out; and the node
  /// that comes nearest, with what it has free.
  std::string request{};
  std::vector<RuledOut> ruled_out{};
  std::string nearest_fit{};
  /// When the next task should start, if that is known, and how long that is from now.
  std::optional<Instant> expected_start{};
  Duration expected_wait{};

  /// Such as "997 tasks wait: quota lab/render holds 4 of 4 slots (frames 3, thumbs 1)".
  [[nodiscard]] std::string text() const;
};

}  // namespace drover
