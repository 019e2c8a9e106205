// The autoscale formula language of Azure Batch: parse a formula once, then evaluate it against a time, a
// pool's state and its sample histories. Evaluation is a pure function, and safe from any number of threads.
#pragma once

#include <drover/values.hpp>

#include <array>
#include <chrono>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace drover {

namespace detail {
struct FormulaProgram;
}

using UtcTime = std::chrono::sys_time<Duration>;

/// Reads what `time("...")` reads: "2024-01-15T10:00:00Z" or "Mon, 15 Jan 2024 10:00:00 GMT".
/// Throws InvalidRequest with the cause.
[[nodiscard]] UtcTime parse_utc_time(std::string_view text);

/// The service variables that have a history of samples.
enum class Metric : std::uint8_t {
  /// Tasks that are ready and wait to start.
  active_tasks,
  running_tasks,
  /// Active and running.
  pending_tasks,
  succeeded_tasks,
  failed_tasks,
  /// From 0 to 1.
  cpu_percent,
  preempted_node_count,
  usable_node_count,
  current_dedicated_nodes,
  current_low_priority_nodes,
  task_slots_per_node,
  sample_node_count,
  wall_clock_seconds,
  memory_bytes,
  disk_bytes,
  disk_read_bytes,
  disk_write_bytes,
  disk_read_ops,
  disk_write_ops,
  network_in_bytes,
  network_out_bytes,
};
inline constexpr std::size_t metric_count = static_cast<std::size_t>(Metric::network_out_bytes) + 1;

/// As a formula writes it: "$ActiveTasks".
[[nodiscard]] std::string_view to_string(Metric metric);

inline constexpr Duration sample_period = std::chrono::seconds(30);

/// One metric's samples. Equal neighbours are stored as one run, so a history need never be trimmed.
class SampleHistory {
 public:
  /// Samples of one value, `sample_period` apart.
  struct Run {
    UtcTime first;
    double value;
    /// How many samples the history holds up to the end of this run.
    std::uint64_t end;
  };

  /// Appends `count` samples, `sample_period` apart from `first` on, in constant time. A gap before `first`
  /// counts as missing samples. Throws Misuse unless `first` is after the newest sample.
  void add(UtcTime first, double value, std::uint64_t count = 1);

  [[nodiscard]] std::uint64_t size() const { return runs_.empty() ? 0 : runs_.back().end; }
  /// Oldest first.
  [[nodiscard]] std::span<const Run> runs() const { return runs_; }

 private:
  std::vector<Run> runs_;
};

/// What becomes of the tasks on a node that is chosen for removal.
enum class Deallocation : std::uint8_t { requeue, terminate, task_completion, retained_data };

/// As a formula writes it: "taskcompletion".
[[nodiscard]] std::string_view to_string(Deallocation option);

/// All that a formula can see. Keep one for each pool, and update it between evaluations.
struct FormulaInputs {
  /// Samples that are later than this are not seen.
  UtcTime now{};
  std::uint32_t target_dedicated_nodes = 0;
  std::uint32_t target_low_priority_nodes = 0;
  // What these three give as plain numbers. Any other metric gives its latest sample.
  std::uint32_t current_dedicated_nodes = 0;
  /// Preempted nodes included.
  std::uint32_t current_low_priority_nodes = 0;
  std::uint32_t task_slots_per_node = 1;
  /// With `now`, it settles what `rand()` draws.
  std::uint64_t seed = 0;
  std::array<SampleHistory, metric_count> histories{};

  [[nodiscard]] SampleHistory& history(Metric metric) { return histories[static_cast<std::size_t>(metric)]; }
  [[nodiscard]] const SampleHistory& history(Metric metric) const {
    return histories[static_cast<std::size_t>(metric)];
  }
};

struct FormulaError {
  enum class Kind : std::uint8_t { syntax, too_long, evaluation, insufficient_samples };

  Kind kind = Kind::evaluation;
  /// From 1.
  std::uint32_t line = 1;
  std::uint32_t column = 1;
  /// "Undefined symbol: nodes"
  std::string cause{};
  /// Drover's advice, such as the nearest known name. May be empty.
  std::string hint{};

  /// Azure's code for the kind: "InsufficientSampleData".
  [[nodiscard]] std::string_view code() const;
  /// In Azure's form: "Line 1, Col 1: Undefined symbol: nodes".
  [[nodiscard]] std::string text() const;
};

/// A text that is no formula, or is past a limit. `what()` is the error's text and hint.
class InvalidFormula : public InvalidRequest {
 public:
  explicit InvalidFormula(FormulaError error);
  [[nodiscard]] const FormulaError& error() const { return *error_; }

 private:
  std::shared_ptr<const FormulaError> error_;
};

/// What could make a later evaluation end otherwise than this one did, while the pool and the values of its
/// metrics stay as they are. It describes the branches that were taken, and is also set after an error.
struct FormulaOutlook {
  /// How far back samples were read. Once the metrics have been steady for this long, they bring no news.
  Duration look_back{};
  /// Zero unless the calendar was read. Otherwise the time in which what was read comes round: a day for
  /// `hour`, a week for `weekday`, and a year for a date.
  Duration calendar_cycle{};
  /// The time by which every comparison that time alone will reverse, such as `time() - start < warm_up`,
  /// has been reversed. None if there is no such comparison.
  std::optional<UtcTime> last_deadline{};
  /// Whether `rand()` was called.
  bool random = false;
};

struct FormulaDecision {
  /// Cut to whole numbers, and at least 0. After an error they are the targets that the pool had.
  std::uint32_t target_dedicated_nodes = 0;
  std::uint32_t target_low_priority_nodes = 0;
  Deallocation deallocation = Deallocation::requeue;
  std::optional<FormulaError> error{};
  FormulaOutlook outlook{};
};

struct FormulaResult : FormulaDecision {
  /// Azure's results string: "$TargetDedicatedNodes=3;$TargetLowPriorityNodes=0;...".
  std::string results{};
};

/// A parsed formula: a cheap, copyable handle.
class Formula {
 public:
  static constexpr std::size_t most_bytes = 8192;
  static constexpr std::size_t most_statements = 100;
  /// Of parentheses, calls, conditions and signs within each other.
  static constexpr std::size_t most_nesting = 128;

  /// Throws InvalidFormula.
  explicit Formula(std::string_view text);

  /// An error in the formula is part of the result, and is not thrown.
  [[nodiscard]] FormulaResult evaluate(const FormulaInputs& inputs) const;
  /// The same without the results string, which costs more than the evaluation does.
  [[nodiscard]] FormulaDecision decide(const FormulaInputs& inputs) const;

  /// The metrics whose histories some branch may read. The others need not be sampled.
  [[nodiscard]] std::span<const Metric> metrics() const;

 private:
  std::shared_ptr<const detail::FormulaProgram> program_;
};

}  // namespace drover
