#include "record/run_overview.hpp"

#include "record/task_walk.hpp"
#include "report/attempts_csv.hpp"
#include "report/page.hpp"
#include "report/tally.hpp"
#include "text/wording.hpp"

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
  Summary summary = tally.summary(run.tasks, run.state == RunState::finished);
  summary.findings = read_findings(database);
  if (run.input_incomplete && run.state != RunState::running)
    summary.notes.push_back("standard input was cut short after " + counted(run.tasks.total, "line"));
  return summary;
}

void replay_nodes(const Database& database, std::span<const RecordedNode> nodes, History& history) {
  using Kind = NodeEvent::Kind;
  for (const RecordedNode& node : nodes) {
    history.add(NodeEvent{
        .at = node.joined, .pool = node.pool, .name = node.name, .host = node.host, .slots = node.slots});
    for (const auto& [time, kind] : {std::pair{node.broke, Kind::broke}, {node.left, Kind::left}}) {
      if (time) history.add(NodeEvent{.at = *time, .kind = kind, .name = node.name, .cause = node.cause});
    }
  }
  Statement row = database.prepare("SELECT at_ns, pool, nodes FROM pending_nodes ORDER BY rowid");
  while (row.step()) {
    history.add(NodeEvent{.at = row.instant(0),
                          .kind = Kind::pending,
                          .pool = row.bytes(1),
                          .pending = row.number<std::uint32_t>(2)});
  }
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

RunReport read_report(const Database& database, const RunStatus& run, std::string title) {
  const Workload workload = read_stored_workload(database);
  const std::vector<RecordedNode> nodes = read_nodes(database);
  const Instant now = present(database, run);
  const bool live = run.state == RunState::running;
  History history(workload);
  replay_nodes(database, nodes, history);
  Tally tally = tally_of_nodes(nodes);

  Statement row = database.prepare(
      "SELECT job, task, attempt, nodes, ready_ns, start_ns, end_ns, outcome, exit_code, slots FROM "
      "attempts");
  while (row.step()) {
    const std::string_view outcome = row.bytes(7);
    AttemptRecord attempt{.job = {},
                          .task = row.number(1),
                          .attempt = row.number<std::uint32_t>(2),
                          .nodes = row.bytes(3),
                          .ready = row.instant(4),
                          .start = row.instant(5),
                          .end = outcome.empty() ? std::max(now, row.instant(6)) : row.instant(6),
                          .outcome = outcome.empty()
                                         ? Outcome::lost
                                         : stored_value(database, outcome, Outcome::lost, outcome_name),
                          .job_position = row.number(0)};
    if (attempt.job_position >= workload.jobs.size()) database.damaged("an attempt is of no job");
    if (attempt.outcome == Outcome::failed && !row.is_null(8)) attempt.exit_code = row.number<int>(8);
    history.add(attempt, !(live && outcome.empty()));
    tally.add_attempts(attempt.ready, attempt.start, attempt.end, row.number(9));
  }

  PageHeading heading{.title = std::move(title),
                      .state = std::string(name_of(run.state)),
                      .created = run.created,
                      .present = live ? now : Instant{}};
  Statement resume = database.prepare("SELECT begin_ns FROM sessions WHERE id > 0 ORDER BY id");
  while (resume.step()) heading.resumes.push_back(resume.instant(0));
  RunReport report{.summary = finish_summary(database, run, tally)};
  report.html = page_html(history, report.summary, heading);
  return report;
}

}  // namespace drover::detail
