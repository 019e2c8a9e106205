// Finds a node with room, in a time that does not depend on how many nodes there are.
// The nodes of a pool are filed in cells by what they have free: of one named resource (the plane), of slots
// (the row) and of memory (the column). Bitmaps say which rows and cells have a node in them.
#pragma once

#include <drover/placement.hpp>

#include <bit>
#include <vector>

#include "scheduler/amount.hpp"

namespace drover::detail {

inline constexpr std::uint32_t no_node = std::numeric_limits<std::uint32_t>::max();

/// What every placement uses of a node. The rest is in `NodeNotes`.
struct alignas(64) Node {
  std::uint32_t previous = no_node;
  std::uint32_t next = no_node;
  std::uint32_t cell = 0;
  std::uint8_t pool = 0;
  NodeState state = NodeState::up;
  bool claimed = false;
  /// It has gained room since the reservations were last brought up to date.
  bool gained = false;
  /// What any task may take. Room that a reservation withholds is not in it.
  Amount free;
};
static_assert(sizeof(Node) == 64, "one cache line");

class NodeIndex {
 public:
  explicit NodeIndex(const Amount& capacity);

  /// `nodes` is the table that ids index. A node's `free` must not change while it is filed.
  [[gnu::always_inline]] void insert(Node* nodes, std::uint32_t id) {
    Node& node = nodes[id];
    std::uint32_t row = level_of(node.free.slots);
    if (last_plane_ != 0) row += plane_of(node.free) * rows_in_plane_;
    const std::uint32_t column = column_of(node.free.memory);
    node.cell = row << column_bits_ | column;
    Cell& cell = cells_[node.cell];
    node.previous = no_node;
    node.next = cell.first;
    if (cell.first == no_node) {
      cell.most_memory = node.free.memory;
      columns_[row] |= bit(column);
      rows_[row / 64] |= bit(row);
    } else {
      cell.most_memory = std::max(cell.most_memory, node.free.memory);
      nodes[cell.first].previous = id;
    }
    cell.first = id;
  }

  [[gnu::always_inline]] void erase(Node* nodes, std::uint32_t id) {
    const Node& node = nodes[id];
    if (node.next != no_node) nodes[node.next].previous = node.previous;
    if (node.previous != no_node) {
      nodes[node.previous].next = node.next;
      return;
    }
    cells_[node.cell].first = node.next;
    if (node.next != no_node) return;
    const std::uint32_t row = node.cell >> column_bits_;
    columns_[row] ^= bit(node.cell & column_mask_);
    if (columns_[row] == 0) rows_[row / 64] ^= bit(row);
  }

  /// The first node, in the order of `fill`, that covers `need` and that `accept(id)` takes; or `no_node`.
  template <Fill fill, class Accept>
  [[nodiscard]] std::uint32_t find(const Node* nodes, const Amount& need, Accept accept) const {
    // A cell at the edge of `need` may be full of near misses. Look past it first, and through it only if
    // there is nothing else.
    for (std::uint32_t most_probes = 4;; most_probes = no_node) {
      std::uint32_t found = no_node;
      bool cut_short = false;
      walk_cells<fill>(need, [&](const Cell& cell) {
        if (cell.most_memory < need.memory) return false;
        std::uint64_t most_memory = 0;
        std::uint32_t probes = 0;
        for (std::uint32_t id = cell.first; id != no_node; id = nodes[id].next) {
          if (nodes[id].free.covers(need) && accept(id)) {
            found = id;
            return true;
          }
          if (++probes == most_probes) {
            cut_short = true;
            return false;
          }
          most_memory = std::max(most_memory, nodes[id].free.memory);
        }
        cell.most_memory = most_memory;
        return false;
      });
      if (found != no_node || !cut_short) return found;
    }
  }

  /// The node that `find` would come to first, if it is enough; or else `no_node`, which proves nothing.
  [[nodiscard, gnu::always_inline]] std::uint32_t first_for(const Node* nodes, PlainAmount need,
                                                            Fill fill) const {
    if (rows_.size() != 1) return no_node;
    const std::uint64_t enough_memory = ~std::uint64_t{0} << column_of(need.memory);
    for (std::uint64_t rows = rows_[0] & ~std::uint64_t{0} << level_of(need.slots); rows != 0;) {
      const std::uint32_t row =
          fill == Fill::pack ? take_bit<Fill::pack>(rows) : take_bit<Fill::spread>(rows);
      std::uint64_t columns = columns_[row] & enough_memory;
      if (columns == 0) continue;
      const std::uint32_t column =
          fill == Fill::pack ? take_bit<Fill::pack>(columns) : take_bit<Fill::spread>(columns);
      const std::uint32_t id = cells_[row << column_bits_ | column].first;
      return nodes[id].free.covers(need) ? id : no_node;
    }
    return no_node;
  }

  /// Visits the nodes that may cover `need`, the emptiest first, until `visit(id)` returns true.
  template <class Visit>
  void walk(const Node* nodes, const Amount& need, Visit visit) const {
    walk_cells<Fill::spread>(need, [&](const Cell& cell) {
      if (cell.most_memory < need.memory) return false;
      for (std::uint32_t id = cell.first; id != no_node; id = nodes[id].next) {
        if (visit(id)) return true;
      }
      return false;
    });
  }

  /// Aborts unless each filed node is in the right cell. Returns how many there are.
  [[nodiscard]] std::uint64_t audit(const Node* nodes) const;

 private:
  struct Cell {
    std::uint32_t first = no_node;
    // No node in the cell has more free. A search that fails tightens it.
    mutable std::uint64_t most_memory = 0;
  };

  static constexpr std::uint64_t bit(std::uint32_t place) { return std::uint64_t{1} << (place % 64); }
  template <Fill fill>
  static std::uint32_t take_bit(std::uint64_t& bits) {
    const int place = fill == Fill::pack ? std::countr_zero(bits) : 63 - std::countl_zero(bits);
    bits = fill == Fill::pack ? bits & (bits - 1) : bits ^ std::uint64_t{1} << place;
    return static_cast<std::uint32_t>(place);
  }

  [[nodiscard]] std::uint32_t plane_of(const Amount& amount) const {
    return std::min(amount.counts[plane_resource_], last_plane_);
  }
  // Rounded up, so that row 0 has only the nodes that are full.
  [[nodiscard]] std::uint32_t level_of(std::uint64_t slots) const {
    return static_cast<std::uint32_t>((slots + slot_rounding_) >> slot_shift_);
  }
  [[nodiscard]] std::uint32_t column_of(std::uint64_t memory) const {
    return static_cast<std::uint32_t>(memory >> memory_shift_) & column_mask_;
  }

  template <Fill fill, class Visit>
  void walk_cells(const Amount& need, Visit visit) const {
    const auto nth = [](std::uint32_t n, std::uint32_t first, std::uint32_t last) {
      return fill == Fill::pack ? n : first + last - n;
    };
    const std::uint32_t first_plane = plane_of(need);
    const std::uint32_t level = level_of(need.slots);
    const std::uint64_t enough_memory = ~std::uint64_t{0} << column_of(need.memory);
    for (std::uint32_t p = first_plane; p <= last_plane_; ++p) {
      const std::uint32_t first_row = nth(p, first_plane, last_plane_) * rows_in_plane_;
      const std::uint32_t first_word = (first_row + level) / 64;
      const std::uint32_t last_word = (first_row + rows_in_plane_ - 1) / 64;
      for (std::uint32_t w = first_word; w <= last_word; ++w) {
        const std::uint32_t word = nth(w, first_word, last_word);
        std::uint64_t rows = rows_[word];
        if (word == first_word) rows &= ~std::uint64_t{0} << (level % 64);
        while (rows != 0) {
          const std::uint32_t row = word * 64 + take_bit<fill>(rows);
          for (std::uint64_t columns = columns_[row] & enough_memory; columns != 0;) {
            if (visit(cells_[row << column_bits_ | take_bit<fill>(columns)])) return;
          }
        }
      }
    }
  }

  std::vector<Cell> cells_;
  // A bit for each cell of a row, and a bit for each row.
  std::vector<std::uint64_t> columns_;
  std::vector<std::uint64_t> rows_;
  std::size_t plane_resource_ = 0;
  std::uint64_t slot_rounding_ = 0;
  std::uint32_t last_plane_ = 0;
  // A multiple of 64.
  std::uint32_t rows_in_plane_ = 0;
  std::uint32_t slot_shift_ = 0;
  std::uint32_t memory_shift_ = 0;
  std::uint32_t column_bits_ = 0;
  std::uint32_t column_mask_ = 0;
};

}  // namespace drover::detail
