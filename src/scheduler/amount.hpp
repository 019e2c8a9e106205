// A quantity of everything that nodes have and quotas limit, and the table of names that its counts go by.
#pragma once

#include <drover/quota.hpp>

#include <algorithm>
#include <array>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace drover::detail {

struct Amount;

/// All that most tasks take. Code that is generic over the two kinds of amount is much cheaper with this one.
struct PlainAmount {
  std::uint64_t slots = 0;
  std::uint64_t memory = 0;

  [[nodiscard]] bool covers(PlainAmount need) const { return slots >= need.slots && memory >= need.memory; }
  [[nodiscard]] Amount less(PlainAmount taken) const;
  void operator+=(const Amount& other);
  [[nodiscard]] friend PlainAmount operator*(PlainAmount amount, std::uint32_t factor) {
    return {amount.slots * factor, amount.memory * factor};
  }
};

struct Amount {
  /// `counts` holds the named resources, then the cores that tasks are pinned to.
  static constexpr std::size_t pinned_cores = most_resource_names;
  /// For code that treats all alike, a dimension is an index into `counts` or one of these two.
  static constexpr std::size_t slots_dimension = pinned_cores + 1;
  static constexpr std::size_t memory_dimension = pinned_cores + 2;
  static constexpr std::size_t dimensions = pinned_cores + 3;
  static constexpr std::uint32_t unlimited_count = std::numeric_limits<std::uint32_t>::max();

  std::uint64_t slots = 0;
  std::uint64_t memory = 0;
  std::array<std::uint32_t, most_resource_names + 1> counts{};

  [[nodiscard]] static constexpr Amount boundless() {
    Amount all{.slots = unlimited, .memory = unlimited};
    all.counts.fill(unlimited_count);
    return all;
  }

  [[nodiscard]] std::uint64_t operator[](std::size_t dimension) const {
    if (dimension < counts.size()) return counts[dimension];
    return dimension == slots_dimension ? slots : memory;
  }
  /// Whether there is at least `need` of everything.
  [[nodiscard]] bool covers(const Amount& need) const {
    if (slots < need.slots || memory < need.memory) return false;
    std::uint32_t lacking = 0;
    for (std::size_t i = 0; i < counts.size(); ++i) lacking |= counts[i] < need.counts[i] ? ~0U : 0U;
    return lacking == 0;
  }
  [[nodiscard]] bool covers(PlainAmount need) const { return slots >= need.slots && memory >= need.memory; }
  [[nodiscard]] PlainAmount plain() const { return {slots, memory}; }
  [[nodiscard]] bool is_plain() const { return counts == decltype(counts){}; }
  /// A dimension in which there is less than `need`: slots before memory before resources.
  [[nodiscard]] std::optional<std::size_t> shortfall(const Amount& need) const;
  /// The parts of `need` that it lacks, summed over the dimensions.
  [[nodiscard]] double missing(const Amount& need) const;
  /// How many times it covers `need`.
  [[nodiscard]] std::uint64_t times(const Amount& need) const;
  /// What is left of it after `taken`, and nothing where that is more.
  [[nodiscard]] Amount less(const Amount& taken) const;
  /// The lesser of the two in each dimension.
  [[nodiscard]] Amount within(const Amount& bound) const;

  void operator+=(PlainAmount other) {
    slots += other.slots;
    memory += other.memory;
  }
  void operator-=(PlainAmount other) {
    slots -= other.slots;
    memory -= other.memory;
  }
  Amount& operator+=(const Amount& other) {
    slots += other.slots;
    memory += other.memory;
    auto sum = other.counts;
    for (std::size_t i = 0; i < counts.size(); ++i) sum[i] += counts[i];
    counts = sum;
    return *this;
  }
  Amount& operator-=(const Amount& other) {
    slots -= other.slots;
    memory -= other.memory;
    auto rest = counts;
    for (std::size_t i = 0; i < counts.size(); ++i) rest[i] -= other.counts[i];
    counts = rest;
    return *this;
  }
  [[nodiscard]] friend Amount operator*(Amount amount, std::uint32_t factor) {
    amount.slots *= factor;
    amount.memory *= factor;
    for (std::uint32_t& count : amount.counts) count *= factor;
    return amount;
  }
  // NOLINTNEXTLINE(modernize-use-nullptr): clang-tidy 14 misreads a defaulted comparison
  friend auto operator<=>(const Amount&, const Amount&) = default;
};

inline Amount PlainAmount::less(PlainAmount taken) const {
  return {.slots = slots - std::min(slots, taken.slots), .memory = memory - std::min(memory, taken.memory)};
}

inline void PlainAmount::operator+=(const Amount& other) {
  slots += other.slots;
  memory += other.memory;
}

class ResourceNames {
 public:
  /// Gives each new name in `resources` a dimension. Refuses them all if there are too many.
  void learn(const Resources& resources);
  [[nodiscard]] std::optional<std::size_t> find(std::string_view name) const;
  [[nodiscard]] std::size_t size() const { return names_.size(); }
  /// Of any dimension, slots and memory too.
  [[nodiscard]] std::string name(std::size_t dimension) const;
  /// Sets the counts that `resources` names. All its names must be known.
  void write(const Resources& resources, Amount& amount) const;

 private:
  std::vector<std::string> names_;
};

/// Such as "1 slot", "1.5 GiB of memory" or "2 gpu".
[[nodiscard]] std::string quantity_text(std::uint64_t count, std::string_view resource);
[[nodiscard]] std::string bytes_text(std::uint64_t bytes);
/// Such as "1 node" or "2 nodes".
[[nodiscard]] std::string plural(std::uint64_t count, std::string_view noun);

}  // namespace drover::detail
