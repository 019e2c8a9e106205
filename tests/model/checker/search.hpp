// Runs a scenario under many schedules. A scenario is the first thread of a small program; it must keep all
// that it changes on its stack or heap, end its threads and free its memory.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

namespace drover::model {

/// Spoils one kind of operation wherever a function of that name makes it.
struct Fault {
  enum class Kind : std::uint8_t { none, drop_fence, drop_wake, split_compare_exchange };

  Kind kind = Kind::none;
  std::string_view function{};
};

struct Scenario {
  std::function<void()> run;
  unsigned cpus = 4;
  /// How often a queue may falsely read empty.
  unsigned lies = 0;
  /// How often a sleep may end unasked while other threads can run: by its deadline, or for no reason.
  unsigned early_wakes = 0;
  /// Whether deadlines pass when no thread can run. If not, no timer can make up for a lost wake-up.
  bool timeouts = false;
  Fault fault{};
};

struct Report {
  /// Empty if all went well.
  std::string failure;
  /// The last steps before the failure.
  std::string schedule;
  std::uint64_t states = 0;
  /// Different schedules from start to end, not counting turns of a loop that changes nothing.
  double interleavings = 0;
};

Report explore_all(const Scenario& scenario);
/// Each schedule with at most so many preemptions. A stale read and an early wake count as one each.
Report explore_bounded(const Scenario& scenario, unsigned preemptions);
Report explore_randomly(const Scenario& scenario, unsigned runs, std::uint64_t seed);

}  // namespace drover::model
