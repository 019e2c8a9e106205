// How many nodes a pool has and wants at one time. The sizer writes it; findings and reports read it.
#pragma once

#include <array>
#include <cstdint>

namespace drover::detail {

/// The most nodes of one kind that a pool is given, whatever its formula asks for.
inline constexpr std::uint32_t most_nodes_in_a_scaled_pool = 100'000;

enum class Market : std::uint8_t { dedicated, spot };
inline constexpr std::array markets{Market::dedicated, Market::spot};

/// The difference of two counts of nodes, or 0 if that would be negative.
[[nodiscard]] constexpr std::uint32_t less(std::uint32_t nodes, std::uint32_t taken) {
  return nodes > taken ? nodes - taken : 0;
}
[[nodiscard]] constexpr std::uint32_t at_most(std::uint32_t nodes, std::uint64_t most) {
  return nodes < most ? nodes : static_cast<std::uint32_t>(most);
}

/// Which of the workload's core limits keeps a pool from its target.
enum class CoreLimit : std::uint8_t { none, cores, spot_cores, family };

/// Of the dedicated or of the spot nodes of one pool.
struct NodeCounts {
  /// Asked for, and not there yet.
  std::uint32_t pending = 0;
  /// Those of `pending` that stand for preempted nodes.
  std::uint32_t preempted = 0;
  /// They take tasks.
  std::uint32_t working = 0;
  /// They take none, and leave once their tasks have ended and any retention has passed.
  std::uint32_t draining = 0;
  /// Broken, and kept in the pool.
  std::uint32_t unusable = 0;
  /// What the pool would have, were there no core limits.
  std::uint32_t wanted = 0;
  CoreLimit limit = CoreLimit::none;

  /// All that counts against the core limits.
  [[nodiscard]] std::uint32_t held() const { return pending + working + draining + unusable; }
  friend bool operator==(const NodeCounts&, const NodeCounts&) = default;
};

struct Census {
  NodeCounts dedicated{};
  NodeCounts spot{};
  /// Whether tasks wait while nodes are pending.
  bool tasks_wait = false;

  [[nodiscard]] NodeCounts& operator[](Market market) { return market == Market::spot ? spot : dedicated; }
  [[nodiscard]] const NodeCounts& operator[](Market market) const {
    return market == Market::spot ? spot : dedicated;
  }
  /// Over both kinds, as in `sum(&NodeCounts::working)`.
  [[nodiscard]] std::uint32_t sum(std::uint32_t NodeCounts::*count) const {
    return dedicated.*count + spot.*count;
  }
  [[nodiscard]] std::uint32_t held() const { return dedicated.held() + spot.held(); }
  friend bool operator==(const Census&, const Census&) = default;
};

}  // namespace drover::detail
