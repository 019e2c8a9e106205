#include "scheduler/amount.hpp"

#include <cmath>

namespace drover::detail {

std::optional<std::size_t> Amount::shortfall(const Amount& need) const {
  for (std::size_t i = 0; i < dimensions; ++i) {
    const std::size_t dimension = (slots_dimension + i) % dimensions;
    if ((*this)[dimension] < need[dimension]) return dimension;
  }
  return std::nullopt;
}

double Amount::missing(const Amount& need) const {
  double sum = 0;
  const auto add = [&](std::uint64_t have, std::uint64_t wanted) {
    if (have < wanted) sum += static_cast<double>(wanted - have) / static_cast<double>(wanted);
  };
  add(slots, need.slots);
  add(memory, need.memory);
  for (std::size_t i = 0; i < counts.size(); ++i) add(counts[i], need.counts[i]);
  return sum;
}

std::uint64_t Amount::times(const Amount& need) const {
  std::uint64_t most = unlimited;
  for (std::size_t dimension = 0; dimension < dimensions; ++dimension) {
    if (need[dimension] != 0) most = std::min(most, (*this)[dimension] / need[dimension]);
  }
  return most;
}

Amount Amount::less(const Amount& taken) const {
  Amount rest = *this;
  rest -= within(taken);
  return rest;
}

Amount Amount::within(const Amount& bound) const {
  Amount least{.slots = std::min(slots, bound.slots), .memory = std::min(memory, bound.memory)};
  for (std::size_t i = 0; i < counts.size(); ++i) least.counts[i] = std::min(counts[i], bound.counts[i]);
  return least;
}

void ResourceNames::learn(const Resources& resources) {
  std::vector<std::string> names = names_;
  for (const auto& [name, count] : resources) {
    if (name.empty() || name == "slots" || name == "memory" || name == "cores") {
      throw InvalidRequest("a resource can't be named '" + name + "'");
    }
    if (find(name)) continue;
    if (names.size() == most_resource_names) {
      throw InvalidRequest("resource '" + name + "' is one too many: there may be " +
                           std::to_string(most_resource_names) + " kinds");
    }
    names.push_back(name);
  }
  names_ = std::move(names);
}

std::optional<std::size_t> ResourceNames::find(std::string_view name) const {
  const auto found = std::ranges::find(names_, name);
  if (found == names_.end()) return std::nullopt;
  return static_cast<std::size_t>(found - names_.begin());
}

std::string ResourceNames::name(std::size_t dimension) const {
  switch (dimension) {
    case Amount::slots_dimension:
      return "slots";
    case Amount::memory_dimension:
      return "memory";
    case Amount::pinned_cores:
      return "cores";
    default:
      return names_[dimension];
  }
}

void ResourceNames::write(const Resources& resources, Amount& amount) const {
  for (std::size_t i = 0; i < names_.size(); ++i) {
    const auto found = resources.find(names_[i]);
    if (found == resources.end()) continue;
    amount.counts[i] =
        static_cast<std::uint32_t>(std::min<std::uint64_t>(found->second, Amount::unlimited_count));
  }
}

std::string bytes_text(std::uint64_t bytes) {
  static constexpr std::array units{"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
  auto size = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; size >= 1024; ++unit) size /= 1024;
  const auto tenths = std::llround(size * 10);
  const std::string fraction = tenths % 10 == 0 ? "" : std::string(".") + std::to_string(tenths % 10);
  return std::to_string(tenths / 10) + fraction + " " + units.at(unit);
}

std::string plural(std::uint64_t count, std::string_view noun) {
  return std::to_string(count) + " " + std::string(noun) + (count == 1 ? "" : "s");
}

std::string quantity_text(std::uint64_t count, std::string_view resource) {
  if (resource == "memory") return bytes_text(count) + " of memory";
  if (resource == "slots") return plural(count, "slot");
  if (resource == "tasks") return plural(count, "task");
  if (resource == "cores") return plural(count, "core");
  return std::to_string(count) + " " + std::string(resource);
}

}  // namespace drover::detail
