#include "record/run_overview.hpp"

#include "record/task_walk.hpp"
#include "report/tally.hpp"
#include "report/wording.hpp"

namespace drover::detail {
namespace {

/// When the attempts that have no outcome are taken to end.
Instant present(const Database& database, const RunStatus& run) {
  const Instant last_commit = database.one_row("SELECT max(end_ns) FROM sessions").instant(0);
  return run.state == RunState::running ? std::max(last_commit, live_clock(database)) : last_commit;
}

Tally tally_of_nodes(std::span<const RecordedNode> nodes) {
  // At one instant, those that leave go first.
  std::vector<std::tuple<Instant, std::int64_t, const RecordedNode*>> changes;
  for (const RecordedNode& node : nodes) {
    if (node.left && *node.left <= node.joined) continue;
    changes.emplace_back(node.joined, 1, &node);
    if (node.left) changes.emplace_back(*node.left, -1, &node);
  }
  std::ranges::sort(changes);
  Tally tally;
  for (const auto& [when, count, node] : changes) tally.change_nodes(when, count, node->slots, node->price);
  return tally;
}

Summary finish_summary(const Database& database, const RunStatus& run, const Tally& tally) {
  Summary summary = tally.summary({.total = run.tasks.total,
                                   .succeeded = run.tasks.succeeded,
                                   .failed = run.tasks.failed,
                                   .cancelled = run.tasks.cancelled,
                                   .skipped = run.tasks.skipped,
                                   .stuck = run.state == RunState::finished ? run.tasks.waiting : 0});
  summary.findings = read_findings(database);
  if (run.input_incomplete && run.state != RunState::running)
    summary.notes.push_back("standard input was cut short after " + counted(run.tasks.total, "line"));
  return summary;
}

}  // namespace

std::vector<RecordedNode> read_nodes(const Database& database) {
  Statement row = database.prepare(
      "SELECT name, pool, host, slots, price, joined_ns, broke_ns, left_ns, cause FROM nodes ORDER BY rowid");
  const auto instant_if_any = [&](int column) {
    return row.is_null(column) ? std::nullopt : std::optional(row.instant(column));
  };
  std::vector<RecordedNode> nodes;
  while (row.step()) {
    nodes.push_back({.name = std::string(row.bytes(0)),
                     .pool = std::string(row.bytes(1)),
                     .host = std::string(row.bytes(2)),
                     .slots = row.number<std::uint32_t>(3),
                     .price = row.real(4),
                     .joined = row.instant(5),
                     .broke = instant_if_any(6),
                     .left = instant_if_any(7),
                     .cause = std::string(row.bytes(8))});
  }
  return nodes;
}

std::vector<Finding> read_findings(const Database& database) {
  std::vector<Finding> findings;
  Statement row = database.prepare("SELECT code, message, cost_s FROM findings ORDER BY rowid");
  while (row.step()) findings.push_back({std::string(row.bytes(0)), std::string(row.bytes(1)), row.real(2)});
  return findings;
}

Summary read_summary(const Database& database, const RunStatus& run) {
  Tally tally = tally_of_nodes(read_nodes(database));
  Statement row = database.prepare(
      "SELECT ready_ns, start_ns, iif(outcome IS NULL, max(?, end_ns), end_ns), slots FROM attempts");
  for (row.with(present(database, run)); row.step();)
    tally.add_attempts(row.instant(0), row.instant(1), row.instant(2), row.number(3));
  return finish_summary(database, run, tally);
}

}  // namespace drover::detail
