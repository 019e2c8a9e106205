#include "scheduler/node_index.hpp"

#include "scheduler/invariant.hpp"

namespace drover::detail {
namespace {

// Together they keep a pool's cells to about a megabyte.
constexpr std::uint32_t most_planes = 9;
constexpr std::uint32_t most_level_bits = 10;
constexpr std::uint32_t most_cells = 1U << 16;

std::uint32_t bits_beyond(std::uint64_t value, std::uint32_t kept) {
  return std::max(static_cast<std::uint32_t>(std::bit_width(value)), kept) - kept;
}

}  // namespace

NodeIndex::NodeIndex(const Amount& capacity) {
  for (std::size_t resource = 0; resource < most_resource_names && last_plane_ == 0; ++resource) {
    plane_resource_ = resource;
    last_plane_ = std::min(capacity.counts[resource], most_planes - 1);
  }
  slot_shift_ = bits_beyond(capacity.slots, most_level_bits);
  slot_rounding_ = (std::uint64_t{1} << slot_shift_) - 1;
  rows_in_plane_ = (level_of(capacity.slots) / 64 + 1) * 64;

  const std::uint32_t rows = (last_plane_ + 1) * rows_in_plane_;
  if (capacity.memory != unlimited) {
    column_bits_ = 6;
    while (rows << column_bits_ > most_cells) --column_bits_;
    column_mask_ = (1U << column_bits_) - 1;
    memory_shift_ = bits_beyond(capacity.memory, column_bits_);
  }
  cells_.resize(std::size_t{rows} << column_bits_);
  columns_.resize(rows);
  rows_.resize(rows / 64);
}

std::uint64_t NodeIndex::audit(const Node* nodes) const {
  std::uint64_t filed = 0;
  walk(nodes, {}, [&](std::uint32_t id) {
    const Node& node = nodes[id];
    const std::uint32_t row = plane_of(node.free) * rows_in_plane_ + level_of(node.free.slots);
    invariant(node.cell == (row << column_bits_ | column_of(node.free.memory)),
              "a node is in the cell for its room");
    invariant(node.free.memory <= cells_[node.cell].most_memory, "a cell knows its most memory");
    invariant(node.state == NodeState::up, "only nodes that are up are filed");
    ++filed;
    return false;
  });
  return filed;
}

}  // namespace drover::detail
