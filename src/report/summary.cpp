// Prints a Summary for people and for programs.
#include <drover/summary.hpp>

#include <fmt/format.h>

#include "text/wording.hpp"

namespace drover {
namespace {

std::string task_states(const Summary::Tasks& tasks) {
  std::string text = detail::readable_count(tasks.succeeded) + " succeeded";
  const auto add = [&](TaskCount count, std::string_view state) {
    if (count != 0) text += fmt::format(", {} {}", detail::readable_count(count), state);
  };
  add(tasks.failed, "failed");
  add(tasks.cancelled, "cancelled");
  add(tasks.skipped, "skipped");
  add(tasks.stuck, "stuck");
  add(tasks.total - tasks.succeeded - tasks.failed - tasks.cancelled - tasks.skipped - tasks.stuck,
      "not ended");
  return text;
}

}  // namespace

std::string to_text(const Summary& summary) {
  using namespace detail;
  std::string text;
  const auto row = [&](std::string_view label, const std::string& value) {
    text += fmt::format("{:<13}{}\n", label, value);
  };
  row("Tasks", fmt::format("{}: {}", readable_count(summary.tasks.total), task_states(summary.tasks)));
  if (summary.attempts > summary.tasks.succeeded + summary.tasks.failed) {
    row("Attempts", readable_count(summary.attempts));
  }
  row("Makespan", readable_seconds(summary.makespan_s));
  row("Mean wait", fmt::format("{} (bounded slowdown {:.2f})", readable_seconds(summary.mean_wait_s),
                               summary.mean_bounded_slowdown));
  row("Utilization", fmt::format("{:.1f}%", 100 * summary.utilization));
  row("Nodes", fmt::format("{} at the peak, {:.2f} node-hours", readable_count(summary.peak_nodes),
                           summary.node_hours));
  if (summary.cost != 0) row("Cost", fmt::format("{:.2f}", summary.cost));
  for (const std::string& note : summary.notes) row("Note", printable(note));
  for (const Finding& finding : summary.findings) {
    text += fmt::format("\n{}: {}\n", finding.code, printable(finding.message));
  }
  return text;
}

std::string to_json(const Summary& summary) {
  std::vector<std::string> findings;
  findings.reserve(summary.findings.size());
  for (const Finding& finding : summary.findings) {
    findings.push_back(fmt::format(R"({{"code": {}, "message": {}}})", detail::json_string(finding.code),
                                   detail::json_string(finding.message)));
  }
  std::vector<std::string> notes;
  notes.reserve(summary.notes.size());
  for (const std::string& note : summary.notes) notes.push_back(detail::json_string(note));

  const Summary::Tasks& tasks = summary.tasks;
  return fmt::format(R"({{
  "tasks": {{"total": {}, "succeeded": {}, "failed": {}, "cancelled": {}, "skipped": {}, "stuck": {}}},
  "attempts": {},
  "makespan_s": {},
  "mean_wait_s": {},
  "mean_bounded_slowdown": {},
  "utilization": {},
  "peak_nodes": {},
  "node_hours": {},
  "cost": {},
  "findings": [{}],
  "notes": [{}]
}}
)",
                     tasks.total, tasks.succeeded, tasks.failed, tasks.cancelled, tasks.skipped, tasks.stuck,
                     summary.attempts, summary.makespan_s, summary.mean_wait_s, summary.mean_bounded_slowdown,
                     summary.utilization, summary.peak_nodes, summary.node_hours, summary.cost,
                     fmt::join(findings, ", "), fmt::join(notes, ", "));
}

}  // namespace drover
