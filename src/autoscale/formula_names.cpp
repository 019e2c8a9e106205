// The table of the names that the language defines.
#include "autoscale/formula_names.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "text/wording.hpp"

namespace drover::detail::formula {
namespace {

constexpr Operand lasting(Interval interval) { return {interval}; }

// A metric's own name comes before its alias.
constexpr auto built_in_table = std::to_array<BuiltIn>({
    {target_names[0], TargetName{Target::dedicated, false}},
    {target_names[1], TargetName{Target::low_priority, false}},
    {"$TargetDedicated", TargetName{Target::dedicated, true}},
    {"$TargetLowPriority", TargetName{Target::low_priority, true}},
    {deallocation_name, DeallocationName{}},

    {"$ActiveTasks", Metric::active_tasks},
    {"$RunningTasks", Metric::running_tasks},
    {"$PendingTasks", Metric::pending_tasks},
    {"$SucceededTasks", Metric::succeeded_tasks},
    {"$FailedTasks", Metric::failed_tasks},
    {"$CPUPercent", Metric::cpu_percent},
    {"$PreemptedNodeCount", Metric::preempted_node_count},
    {"$UsableNodeCount", Metric::usable_node_count},
    {"$CurrentDedicatedNodes", Metric::current_dedicated_nodes},
    {"$CurrentLowPriorityNodes", Metric::current_low_priority_nodes},
    {"$CurrentDedicated", Metric::current_dedicated_nodes},
    {"$TaskSlotsPerNode", Metric::task_slots_per_node},
    {"$SampleNodeCount", Metric::sample_node_count},
    {"$WallClockSeconds", Metric::wall_clock_seconds},
    {"$MemoryBytes", Metric::memory_bytes},
    {"$DiskBytes", Metric::disk_bytes},
    {"$DiskReadBytes", Metric::disk_read_bytes},
    {"$DiskWriteBytes", Metric::disk_write_bytes},
    {"$DiskReadOps", Metric::disk_read_ops},
    {"$DiskWriteOps", Metric::disk_write_ops},
    {"$NetworkInBytes", Metric::network_in_bytes},
    {"$NetworkOutBytes", Metric::network_out_bytes},

    {deallocation_words[0], Operand{deallocation_words[0]}},
    {deallocation_words[1], Operand{deallocation_words[1]}},
    {deallocation_words[2], Operand{deallocation_words[2]}},
    {deallocation_words[3], Operand{deallocation_words[3]}},
    {"TimeInterval_Zero", lasting(Interval(0))},
    {"TimeInterval_100ns", lasting(Interval(1))},
    {"TimeInterval_Microsecond", lasting(std::chrono::microseconds(1))},
    {"TimeInterval_Millisecond", lasting(std::chrono::milliseconds(1))},
    {"TimeInterval_Second", lasting(std::chrono::seconds(1))},
    {"TimeInterval_Minute", lasting(std::chrono::minutes(1))},
    {"TimeInterval_Hour", lasting(std::chrono::hours(1))},
    {"TimeInterval_Day", lasting(std::chrono::days(1))},
    {"TimeInterval_Week", lasting(std::chrono::weeks(1))},
    {"TimeInterval_Year", lasting(std::chrono::days(365))},
});

}  // namespace

std::span<const BuiltIn> built_ins() { return built_in_table; }

const BuiltIn* find_built_in(std::string_view name) {
  const auto row = std::ranges::find(built_in_table, name, &BuiltIn::name);
  return row == built_in_table.end() ? nullptr : &*row;
}

std::string suggestion(std::string_view name, std::span<const std::string_view> candidates) {
  const std::string_view near = nearest(name, candidates);
  return !near.empty() && resembles(name, near) ? fmt::format("did you mean {}?", near) : "";
}

}  // namespace drover::detail::formula

std::string_view drover::to_string(Metric metric) {
  for (const detail::formula::BuiltIn& row : detail::formula::built_ins()) {
    if (const auto* named = std::get_if<Metric>(&row.meaning); named != nullptr && *named == metric) {
      return row.name;
    }
  }
  throw Misuse("there is no such metric");
}

std::string_view drover::to_string(Deallocation option) {
  return detail::formula::deallocation_words.at(static_cast<std::size_t>(option));
}
