// The page's timeline by node. A small run shows each attempt in the slots of its node. A larger one shows
// how busy each node, or each group of neighbours in a pool, was in each interval.
#include <fmt/format.h>

#include <cmath>
#include <map>
#include <numeric>

#include "report/attempts_csv.hpp"
#include "report/page_data.hpp"
#include "text/wording.hpp"

namespace drover::detail {
namespace {

constexpr std::size_t most_rows = 120;
constexpr std::size_t most_lanes = 1024;
constexpr std::size_t most_bytes_of_bars = 700'000;

/// Nodes by pool, the pools in the order of their first nodes.
std::vector<std::vector<std::uint32_t>> nodes_by_pool(const History& history) {
  std::vector<std::vector<std::uint32_t>> pools;
  std::map<std::string_view, std::size_t> places;
  std::uint32_t number = 0;
  for (const History::Node& node : history.nodes()) {
    const auto [place, is_new] = places.try_emplace(node.pool, std::min(pools.size(), most_rows / 2));
    pools.resize(std::max(pools.size(), place->second + 1));
    pools[place->second].push_back(number++);
  }
  return pools;
}

struct Rows {
  explicit Rows(const History& history) : row_of(history.nodes().size()) {
    const std::vector<std::vector<std::uint32_t>> pools = nodes_by_pool(history);
    // Each pool may leave one row partly empty.
    if (row_of.size() > most_rows) nodes_each = (row_of.size() - 1) / (most_rows + 1 - pools.size()) + 1;
    for (const std::vector<std::uint32_t>& pool : pools) {
      for (std::size_t at = 0; at < pool.size(); ++at) {
        if (at % nodes_each == 0) nodes.emplace_back();
        nodes.back().push_back(pool[at]);
        row_of[pool[at]] = nodes.size() - 1;
      }
    }
  }

  [[nodiscard]] JsonObject describe(const History& history, std::size_t row) const {
    const History::Node& first = history.nodes()[nodes[row].front()];
    JsonObject object;
    object.add_name("name", first.name).add("nodes", nodes[row].size());
    if (nodes[row].size() > 1) return object.add_name("lastName", history.nodes()[nodes[row].back()].name);
    return object.add_name("host", first.host);
  }

  std::size_t nodes_each = 1;
  std::vector<std::vector<std::uint32_t>> nodes;
  std::vector<std::size_t> row_of;
};

/// One attempt's share of one node.
struct Bar {
  const History::Attempts* attempts;
  const History::Identity* identity;
  std::uint32_t slots;
};

/// By row, in the order of their starts. None if there are too many.
std::optional<std::vector<std::vector<Bar>>> bars_of(const History& history, const Rows& rows) {
  if (rows.nodes_each != 1 || history.identities().size() > History::most_told_apart) return std::nullopt;
  std::vector<std::vector<Bar>> bars(rows.nodes.size());
  auto identity = history.identities().begin();
  auto shares = history.shares().begin();
  std::size_t count = 0;
  for (const History::Attempts& attempts : history.attempts()) {
    count += std::size_t{attempts.count} * attempts.nodes;
    if (count > History::most_told_apart) return std::nullopt;
    for (const auto last = identity + attempts.count; identity != last; ++identity) {
      for (auto share = shares; share != shares + attempts.nodes; ++share)
        bars[rows.row_of[share->node]].push_back({&attempts, &*identity, share->slots});
    }
    shares += attempts.nodes;
  }
  for (std::vector<Bar>& row : bars)
    std::ranges::stable_sort(
        row, {}, [](const Bar& bar) { return std::pair(bar.attempts->start, bar.attempts->end); });
  return bars;
}

/// Takes the first `count` lanes that are free at the bar's start, adding lanes if it must. Returns them as
/// pairs of a first lane and a count.
std::vector<double> take_lanes(std::vector<Instant>& free_at, const Bar& bar, std::size_t count) {
  std::vector<double> pieces;
  for (std::size_t lane = 0, next_in_piece = SIZE_MAX; count != 0; ++lane) {
    if (lane == free_at.size()) free_at.emplace_back();
    if (free_at[lane] > bar.attempts->start) continue;
    free_at[lane] = bar.attempts->end;
    if (lane != next_in_piece) pieces.insert(pieces.end(), {static_cast<double>(lane), 0});
    ++pieces.back();
    next_in_piece = lane + 1;
    --count;
  }
  return pieces;
}

std::string bar_json(const PageSource& source, const Bar& bar, std::span<const double> lanes) {
  const History::Attempts& attempts = *bar.attempts;
  const auto seconds = [](Instant time) { return to_seconds(time.time_since_epoch()); };
  return fmt::format(R"([{},{},{},{},{},{},{},"{}",{},{},[{}]])",
                     json_text(source.history.workload().jobs[attempts.job].name),
                     +source.group_of[attempts.job], bar.identity->task, bar.identity->attempt,
                     seconds(attempts.ready), seconds(attempts.start), seconds(attempts.end),
                     attempts.outcome ? outcome_name(*attempts.outcome) : "running",
                     bar.identity->exit_code.value_or(0), bar.slots, fmt::join(lanes, ","));
}

std::optional<std::string> rows_of_attempts(const PageSource& source, const Rows& rows) {
  const History& history = source.history;
  const std::optional<std::vector<std::vector<Bar>>> bars = bars_of(history, rows);
  if (!bars) return std::nullopt;
  std::vector<JsonList> stays(rows.nodes.size());
  for (const History::Stay& stay : history.stays()) {
    stays[rows.row_of[stay.node]].add(JsonObject()
                                          .add("joined", stay.joined)
                                          .add("broke", stay.broke)
                                          .add("left", stay.left)
                                          .add_name("cause", stay.cause)
                                          .json());
  }

  JsonList list;
  std::size_t lanes = 0;
  for (std::size_t row = 0; row < rows.nodes.size(); ++row) {
    const std::uint32_t slots = std::max(1U, history.nodes()[rows.nodes[row].front()].slots);
    std::uint32_t slots_in_a_lane = slots;
    for (const Bar& bar : (*bars)[row]) slots_in_a_lane = std::gcd(slots_in_a_lane, bar.slots);
    if (slots / slots_in_a_lane > most_lanes) return std::nullopt;
    std::vector<Instant> free_at(slots / slots_in_a_lane);
    JsonList attempts;
    for (const Bar& bar : (*bars)[row]) {
      if (free_at.size() > most_lanes || bar.slots / slots_in_a_lane > most_lanes) return std::nullopt;
      attempts.add(bar_json(source, bar, take_lanes(free_at, bar, bar.slots / slots_in_a_lane)));
    }
    if ((lanes += free_at.size()) > most_lanes) return std::nullopt;
    list.add(rows.describe(history, row)
                 .add("slots", slots)
                 .add("lanes", free_at.size())
                 .add("stays", stays[row].json())
                 .add("attempts", attempts.json())
                 .json());
  }
  std::string json = list.json();
  return json.size() <= most_bytes_of_bars ? std::optional(std::move(json)) : std::nullopt;
}

struct RowUse {
  // The page knows these in the place of a percentage.
  static constexpr double absent = -1;
  static constexpr double all_unusable = -2;

  explicit RowUse(const TimeAxis& axis)
      : held(axis), slots(axis), unusable(axis), went_wrong(axis.intervals()) {}

  [[nodiscard]] std::vector<double> percent_busy() const {
    std::vector<double> cells = held.means();
    const std::vector<double> capacity = slots.means();
    const std::vector<double> broken = unusable.means();
    for (std::size_t i = 0; i < cells.size(); ++i) {
      const double whole = std::max(capacity[i], cells[i]);
      cells[i] = whole == 0      ? (broken[i] == 0 ? absent : all_unusable)
                 : cells[i] == 0 ? 0
                                 : std::max(1.0, std::round(100 * cells[i] / whole));
    }
    return cells;
  }

  Series held;
  Series slots;
  Series unusable;
  std::vector<double> went_wrong;
};

std::string rows_of_use(const PageSource& source, const Rows& rows) {
  const TimeAxis& axis = source.axis;
  std::vector<RowUse> uses(rows.nodes.size(), RowUse(axis));
  for (const History::Stay& stay : source.history.stays()) {
    RowUse& use = uses[rows.row_of[stay.node]];
    use.slots.add(axis.locate(stay.joined), axis.locate(stay.broke), stay.slots);
    use.unusable.add(axis.locate(stay.broke), axis.locate(stay.left), 1);
  }
  auto share = source.history.shares().begin();
  for (const History::Attempts& attempts : source.history.attempts()) {
    const TimeAxis::Point start = axis.locate(attempts.start);
    const TimeAxis::Point end = axis.locate(attempts.end);
    if (attempts.went_wrong() && attempts.nodes != 0)
      uses[rows.row_of[share->node]].went_wrong[end.interval] += attempts.count;
    for (std::uint32_t node = 0; node < attempts.nodes; ++node, ++share)
      uses[rows.row_of[share->node]].held.add(start, end, static_cast<double>(share->slots) * attempts.count);
  }

  JsonList list;
  for (std::size_t row = 0; row < uses.size(); ++row) {
    std::vector<double>& went_wrong = uses[row].went_wrong;
    while (!went_wrong.empty() && went_wrong.back() == 0) went_wrong.pop_back();
    list.add(rows.describe(source.history, row)
                 .add("busy", uses[row].percent_busy())
                 .add("wentWrong", went_wrong)
                 .json());
  }
  return list.json();
}

}  // namespace

std::string timeline_data(const PageSource& source) {
  const Rows rows(source.history);
  const std::optional<std::string> attempts = rows_of_attempts(source, rows);
  return JsonObject()
      .add_name("shows", attempts ? "attempts" : "use")
      .add("nodes", rows.row_of.size())
      .add("nodesInARow", rows.nodes_each)
      .add("rows", attempts ? *attempts : rows_of_use(source, rows))
      .json();
}

}  // namespace drover::detail
