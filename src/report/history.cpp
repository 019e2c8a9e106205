#include "report/history.hpp"

#include <algorithm>
#include <charconv>
#include <tuple>
#include <utility>

namespace drover::detail {

void History::add(const AttemptRecord& attempt, bool ended) {
  if (attempt.job_position >= workload_.jobs.size())
    throw InvalidRequest("an attempt is of a job that the workload does not have");
  if (identities_.size() <= most_told_apart)
    identities_.push_back({attempt.task, attempt.attempt, attempt.exit_code});
  Attempts entry{.ready = attempt.ready,
                 .start = attempt.start,
                 .end = attempt.end,
                 .job = static_cast<std::uint32_t>(attempt.job_position),
                 .slots = 0,
                 .nodes = 0,
                 .count = 1,
                 .are_first = attempt.attempt == 0,
                 .outcome = ended ? std::optional(attempt.outcome) : std::nullopt};

  const auto key = [](const Attempts& of) {
    return std::tie(of.end, of.start, of.ready, of.job, of.are_first, of.outcome);
  };
  if (!attempts_.empty() && key(attempts_.back()) == key(entry) && last_nodes_ == attempt.nodes &&
      attempts_.back().count != UINT8_MAX) {
    ++attempts_.back().count;
    return;
  }
  for (std::string_view rest = attempt.nodes; !rest.empty(); ++entry.nodes) {
    rest = take_share(rest);
    entry.slots += shares_.back().slots;
  }
  attempts_.push_back(entry);
  last_nodes_ = attempt.nodes;
  last_end_ = std::max(last_end_, attempt.end);
}

// A pool's name may itself hold ':' and '+', so a share ends where the name of a known node does.
std::string_view History::take_share(std::string_view nodes) {
  const char* const end = nodes.data() + nodes.size();
  struct Split {
    std::string_view name;
    std::uint32_t slots;
    std::string_view rest;
  };
  std::optional<Split> first;
  for (std::size_t colon = nodes.find(':'); colon != std::string_view::npos;
       colon = nodes.find(':', colon + 1)) {
    std::uint32_t slots = 0;
    const auto [after, error] = std::from_chars(nodes.data() + colon + 1, end, slots);
    if (error != std::errc() || (after != end && *after != '+')) continue;
    const Split split{nodes.substr(0, colon), slots, {after == end ? end : after + 1, end}};
    if (const auto known = node_numbers_.find(split.name); known != node_numbers_.end()) {
      shares_.push_back({known->second, slots});
      return split.rest;
    }
    if (!first) first = split;
  }
  const Split split = first.value_or(Split{nodes, 1, {}});
  shares_.push_back({number_of(split.name), split.slots});
  return split.rest;
}

std::uint32_t History::number_of(std::string_view node) {
  if (const auto known = node_numbers_.find(node); known != node_numbers_.end()) return known->second;
  const auto number = static_cast<std::uint32_t>(nodes_.size());
  nodes_.push_back({.name = std::string(node)});
  node_numbers_.emplace(nodes_.back().name, number);
  return number;
}

void History::add(const NodeEvent& event) {
  using Kind = NodeEvent::Kind;
  if (event.kind == Kind::pending) {
    const double before = std::exchange(pending_by_pool_[std::string(event.pool)], event.pending);
    return pending_changes_.push_back({event.at, event.pending - before});
  }
  const std::uint32_t number = number_of(event.name);
  Node& node = nodes_[number];
  if (node.open_stay) {
    Stay& stay = stays_[*node.open_stay];
    stay.broke = std::min(stay.broke, event.at);
    if (stay.cause.empty())
      stay.cause = event.cause.empty() && event.kind == Kind::broke ? "unusable" : event.cause;
    if (event.kind == Kind::broke) return;
    stay.left = event.at;
    node.open_stay.reset();
  }
  if (event.kind != Kind::joined) return;
  node.pool = event.pool;
  node.host = event.host;
  node.slots = std::max(node.slots, event.slots);
  node.open_stay = stays_.size();
  stays_.push_back({.node = number, .slots = event.slots, .joined = event.at});
}

}  // namespace drover::detail
