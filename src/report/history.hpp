// The attempts and nodes of a run, kept compactly for the report's charts. Names become numbers, and attempts
// that differ only in their task become one entry.
#pragma once

#include <drover/summary.hpp>
#include <drover/workload.hpp>

#include <deque>
#include <unordered_map>

namespace drover::detail {

class History {
 public:
  /// So many attempts at most are told apart by their task.
  static constexpr std::size_t most_told_apart = 4000;

  struct Attempts {
    Instant ready;
    Instant start;
    Instant end;
    std::uint32_t job;
    /// What each holds, over all its nodes.
    std::uint32_t slots;
    std::uint32_t nodes;
    std::uint8_t count;
    /// Whether each is the first attempt at its task.
    bool are_first;
    /// None while they run.
    std::optional<Outcome> outcome;

    [[nodiscard]] bool went_wrong() const { return outcome && outcome != Outcome::succeeded; }
  };
  struct Share {
    std::uint32_t node;
    std::uint32_t slots;
  };
  struct Identity {
    TaskIndex task;
    std::uint32_t attempt;
    std::optional<int> exit_code;
  };
  /// A node works from `joined` to `broke`, and is unusable from then to `left`. `Instant::max()`: never.
  struct Stay {
    std::uint32_t node;
    std::uint32_t slots;
    Instant joined;
    Instant broke = Instant::max();
    Instant left = Instant::max();
    std::string cause{};
  };
  struct Node {
    std::string name;
    std::string pool{};
    std::string host{};
    /// The most that it had in any stay.
    std::uint32_t slots = 0;
    std::optional<std::size_t> open_stay{};
  };
  struct PendingChange {
    Instant at;
    double nodes;
  };

  explicit History(const Workload& workload) : workload_(workload) {}

  /// `ended`: if not, `end` is the present and `outcome` means nothing.
  void add(const AttemptRecord& attempt, bool ended = true);
  void add(const NodeEvent& event);

  [[nodiscard]] const Workload& workload() const { return workload_; }
  [[nodiscard]] const std::deque<Attempts>& attempts() const { return attempts_; }
  /// Those of each entry of `attempts` in turn.
  [[nodiscard]] const std::deque<Share>& shares() const { return shares_; }
  /// Of each attempt in turn, until there are more than `most_told_apart`.
  [[nodiscard]] const std::vector<Identity>& identities() const { return identities_; }
  [[nodiscard]] const std::deque<Node>& nodes() const { return nodes_; }
  [[nodiscard]] const std::vector<Stay>& stays() const { return stays_; }
  [[nodiscard]] const std::vector<PendingChange>& pending_changes() const { return pending_changes_; }
  [[nodiscard]] Instant last_end() const { return last_end_; }

 private:
  std::uint32_t number_of(std::string_view node);
  /// Adds the first share in a list of `name:slots`, and returns the rest.
  std::string_view take_share(std::string_view nodes);

  const Workload& workload_;
  std::deque<Attempts> attempts_;
  std::deque<Share> shares_;
  std::vector<Identity> identities_;
  std::string last_nodes_;
  Instant last_end_{};
  std::deque<Node> nodes_;
  /// Its keys lie in `nodes_`.
  std::unordered_map<std::string_view, std::uint32_t> node_numbers_;
  std::vector<Stay> stays_;
  std::unordered_map<std::string, std::uint32_t> pending_by_pool_;
  std::vector<PendingChange> pending_changes_;
};

}  // namespace drover::detail
