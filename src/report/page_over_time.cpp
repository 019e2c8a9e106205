// The page's data on nodes, slots and tasks over time.
#include <map>

#include "report/page_data.hpp"

namespace drover::detail {
namespace {

constexpr std::size_t most_causes = 6;

/// How many nodes stopped working for each cause, the most common first.
std::string departures(const PageSource& source) {
  std::map<std::string_view, std::uint64_t> by_cause;
  for (const History::Stay& stay : source.history.stays()) {
    if (!stay.cause.empty() && stay.broke <= source.axis.end()) ++by_cause[stay.cause];
  }
  std::vector<std::pair<std::string_view, std::uint64_t>> causes(by_cause.begin(), by_cause.end());
  std::ranges::stable_sort(causes, std::greater{}, [](const auto& cause) { return cause.second; });
  for (; causes.size() > most_causes; causes.pop_back())
    causes[causes.size() - 2] = {"other causes", causes[causes.size() - 2].second + causes.back().second};
  JsonList list;
  for (const auto& [cause, nodes] : causes)
    list.add(JsonObject().add_name("cause", cause).add("nodes", nodes).json());
  return list.json();
}

void add_nodes(const PageSource& source, JsonObject& data) {
  const TimeAxis& axis = source.axis;
  Series working(axis);
  Series unusable(axis);
  Series pending(axis);
  Series capacity(axis);
  for (const History::Stay& stay : source.history.stays()) {
    working.add(axis.locate(stay.joined), axis.locate(stay.broke), 1);
    capacity.add(axis.locate(stay.joined), axis.locate(stay.broke), stay.slots);
    unusable.add(axis.locate(stay.broke), axis.locate(stay.left), 1);
  }
  for (const History::PendingChange& change : source.history.pending_changes())
    pending.raise(axis.locate(change.at), change.nodes);
  data.add("workingNodes", working.means())
      .add("unusableNodes", unusable.means())
      .add("pendingNodes", pending.means())
      .add("slots", capacity.means())
      .add("departures", departures(source));
}

/// Tasks that had not started by the end, from their submission on.
std::vector<double> unstarted(const PageSource& source) {
  Series tasks(source.axis);
  const std::vector<Workload::Job>& jobs = source.history.workload().jobs;
  for (std::size_t job = 0; job < jobs.size(); ++job) {
    if (jobs[job].tasks > source.jobs[job].started) {
      tasks.raise(source.axis.locate(Instant(jobs[job].submit)),
                  static_cast<double>(jobs[job].tasks - source.jobs[job].started));
    }
  }
  return tasks.means();
}

void add_tasks(const PageSource& source, JsonObject& data) {
  const TimeAxis& axis = source.axis;
  std::vector<Series> held(source.groups.size(), Series(axis));
  Series running(axis);
  Series waiting(axis);
  Series succeeded(axis);
  Series went_wrong(axis);
  for (const History::Attempts& attempts : source.history.attempts()) {
    const TimeAxis::Point start = axis.locate(attempts.start);
    const TimeAxis::Point end = axis.locate(attempts.end);
    const double count = attempts.count;
    waiting.add(axis.locate(attempts.ready), start, count);
    running.add(start, end, count);
    held[source.group_of[attempts.job]].add(start, end, count * attempts.slots);
    if (attempts.outcome) (attempts.went_wrong() ? went_wrong : succeeded).raise(end, count);
  }
  JsonList groups;
  for (std::size_t group = 0; group < held.size(); ++group)
    groups.add(JsonObject().add_name("name", source.groups[group]).add("slots", held[group].means()).json());
  data.add("groups", groups.json())
      .add("running", running.means())
      .add("waiting", waiting.means())
      .add("unstarted", unstarted(source))
      .add("succeeded", succeeded.levels())
      .add("wentWrong", went_wrong.levels());
}

}  // namespace

std::string over_time_data(const PageSource& source) {
  JsonObject data;
  add_nodes(source, data);
  add_tasks(source, data);
  return data.json();
}

}  // namespace drover::detail
