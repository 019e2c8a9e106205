#include "scheduler/shape.hpp"

#include "scheduler/job_rules.hpp"

namespace drover::detail {
namespace {

constexpr std::array unit_names{"slot", "core", "socket", "node"};
const char* name_of(Unit unit) { return unit_names.at(static_cast<std::size_t>(unit)); }

void read_extent(std::string_view job, Unit unit, Extent extent, Ask& ask) {
  if (extent.min == 0U || extent.min > extent.max) {
    refuse_job(job, std::string(name_of(unit)) + "s: min must be at least 1 and at most max, but min is " +
                        std::to_string(extent.min) + " and max is " + std::to_string(extent.max));
  }
  if (extent.min > most_slots_on_a_node)
    refuse_job(job, std::string("a task takes at most 2^30 ") + name_of(unit) + "s");
  ask.unit = unit;
  ask.min = static_cast<std::uint32_t>(extent.min);
  ask.max = static_cast<std::uint32_t>(std::min<std::uint64_t>(extent.max, most_slots_on_a_node));
}

std::uint32_t cores_in(Unit unit, const Pool& pool) {
  switch (unit) {
    case Unit::slot:
      return 0;
    case Unit::core:
      return 1;
    case Unit::socket:
      return pool.cores_in_socket();
    case Unit::node:
      return pool.cores();
  }
  return 0;
}

std::uint32_t units_in_a_node(Unit unit, const Pool& pool) {
  return unit == Unit::slot ? static_cast<std::uint32_t>(pool.capacity.slots)
                            : pool.cores() / cores_in(unit, pool);
}

}  // namespace

std::size_t Ask::Hash::operator()(const Ask& ask) const noexcept {
  std::uint64_t hash = std::uint64_t{ask.min} << 32 | ask.max;
  const auto mix = [&](std::uint64_t value) { hash = (std::rotl(hash, 23) ^ value) * 0x9e3779b97f4a7c15; };
  mix(ask.each_node.memory);
  mix(ask.ranks);
  mix(static_cast<std::uint64_t>(ask.length.count()));
  if (!ask.each_node.is_plain()) std::ranges::for_each(ask.each_node.counts, mix);
  if (!ask.pool.empty()) mix(std::hash<std::string>{}(ask.pool));
  for (const std::string& label : ask.labels) mix(std::hash<std::string>{}(label));
  return hash;
}

Ask make_ask(std::string_view job, const Request& request, const ResourceNames& names) {
  Ask ask{.each_node = {.memory = request.memory}, .pool = request.pool, .labels = request.labels};
  const std::array extents{request.slots, request.cores, request.sockets, request.nodes};
  bool given = false;
  for (std::size_t unit = 0; unit < extents.size(); ++unit) {
    if (extents[unit].min == 0U && extents[unit].max == 0U) continue;
    if (given) refuse_job(job, "a task asks for only one of slots, cores, sockets and nodes");
    given = true;
    read_extent(job, static_cast<Unit>(unit), extents[unit], ask);
  }

  if (request.ranks > most_slots_on_a_node) refuse_job(job, "a task has at most 2^30 ranks");
  ask.ranks = static_cast<std::uint32_t>(request.ranks);
  if (ask.unit == Unit::node && ask.ranks != 0) {
    if (ask.ranks < ask.min)
      refuse_job(job, plural(ask.ranks, "rank") + " can't fill " + plural(ask.min, "node"));
    ask.max = std::min(ask.max, ask.ranks);
  }
  ask.gang = (request.span || ask.unit == Unit::node) && ask.max > 1;

  for (const auto& [name, count] : request.resources) {
    if (count != 0U && !names.find(name)) refuse_job(job, "no pool has the resource '" + name + "'");
  }
  names.write(request.resources, ask.each_node);
  std::ranges::sort(ask.labels);
  return ask;
}

std::string units_text(std::uint64_t count, Unit unit) { return plural(count, name_of(unit)); }

std::string describe_extras(const Amount& amount, const Amount& need, const ResourceNames& names) {
  std::string text;
  const auto add = [&](std::size_t dimension) {
    if (need[dimension] != 0)
      text.append(", ").append(quantity_text(amount[dimension], names.name(dimension)));
  };
  add(Amount::memory_dimension);
  for (std::size_t resource = 0; resource < names.size(); ++resource) add(resource);
  return text;
}

std::string describe(const Ask& ask, const ResourceNames& names) {
  const std::string least = ask.min == ask.max ? "" : std::to_string(ask.min) + " to ";
  return least + units_text(ask.max, ask.unit) + describe_extras(ask.each_node, ask.each_node, names);
}

std::optional<std::string> rules_out(const Ask& ask, const Pool& pool, const ResourceNames& names) {
  if (!ask.pool.empty() && ask.pool != pool.spec.name) return "outside pool " + ask.pool;
  for (const std::string& label : ask.labels) {
    if (std::ranges::count(pool.spec.labels, label) == 0) return "lacking label " + label;
  }
  const std::uint32_t units = units_in_a_node(ask.unit, pool);
  if (!ask.gang && units < ask.min) return "of only " + plural(units, name_of(ask.unit));
  if (const std::optional<std::size_t> dimension = pool.capacity.shortfall(ask.each_node)) {
    const std::string resource = names.name(*dimension);
    if (pool.capacity[*dimension] == 0) return "without " + resource;
    return "with only " + quantity_text(pool.capacity[*dimension], resource);
  }
  return std::nullopt;
}

Fit::Fit(const Ask& ask, const Pool& in, std::size_t pool_id)
    : least(ask.each_node),
      home(&in),
      pool(static_cast<std::uint32_t>(pool_id)),
      cores_in_unit(cores_in(ask.unit, in)),
      node_slots(static_cast<std::uint32_t>(in.capacity.slots)),
      node_cores(in.cores()),
      units_in_node(units_in_a_node(ask.unit, in)),
      nodes_needed((ask.min + units_in_node - 1) / units_in_node) {
  least = amount_for(ask.gang ? 1 : ask.min);
  total = amount_for(units_in_node) * (nodes_needed - 1);
  total += amount_for(ask.min - (nodes_needed - 1) * units_in_node);
  const bool unit_is_slot = cores_in_unit == 0 || (cores_in_unit == 1 && node_slots == node_cores);
  by_count = unit_is_slot && (ask.gang || ask.max == 1) && ask.each_node == Amount{};
  one_slot = by_count && ask.min == 1;
  by_count = by_count && ask.length == Duration::zero();
}

std::uint32_t Fit::units_in(const Amount& room) const {
  if (!room.covers(least)) return 0;
  const std::uint64_t slots = std::min<std::uint64_t>(room.slots, node_slots);
  if (cores_in_unit == 0) return static_cast<std::uint32_t>(slots);
  const auto cores = static_cast<std::uint32_t>(slots * node_cores / node_slots);
  return std::min(cores, room.counts[Amount::pinned_cores]) / cores_in_unit;
}

void Shape::fit_to(Cluster& cluster, const ResourceNames& names) {
  fits.clear();
  pools = 0;
  demand = Amount::boundless();
  for (std::size_t pool = 0; pool < cluster.pools().size(); ++pool) {
    if (rules_out(ask, cluster.pool(pool), names)) continue;
    const Fit& fit = fits.emplace_back(ask, cluster.pool(pool), pool);
    pools |= pool_bit(pool);
    demand = demand.within(fit.total);
    needs_ids |= cluster.number(pool, fit.least);
  }
  if (fits.empty()) demand = {.slots = 1};
  fixed = !ask.gang && ask.min == ask.max && ask.unit != Unit::socket;
  narrow = std::ranges::all_of(fits, &Fit::one_slot);
  plain = ask.unit == Unit::slot && ask.each_node.is_plain();
  beyond_slots = ask.each_node != Amount{};
}

bool Shape::needs_at_least(const Shape& other) const {
  const bool comparable = other.ask.min == 1 || other.ask.gang || !ask.gang;
  return comparable && ask.unit == other.ask.unit && ask.min >= other.ask.min &&
         ask.length >= other.ask.length && (pools & ~other.pools) == 0 &&
         ask.each_node.covers(other.ask.each_node);
}

bool Shape::feasible(const Cluster& cluster) const {
  return std::ranges::any_of(fits, [&](const Fit& fit) { return feasible_in(cluster, fit); });
}

bool Shape::feasible_in(const Cluster& cluster, const Fit& fit) const {
  if (fit.home->nodes_up < fit.nodes_needed) return false;
  if (!fit.home->uneven && ask.length == Duration::zero()) return true;
  std::uint64_t units = 0;
  fit.home->index.walk(cluster.nodes().data(), {}, [&](std::uint32_t node) {
    units = most_units_on(cluster, fit, node) + (ask.gang ? units : 0);
    return units >= ask.min;
  });
  return units >= ask.min;
}

std::uint32_t Shape::most_units_on(const Cluster& cluster, const Fit& fit, std::uint32_t node) const {
  return cluster.lasts(node, ask.length) ? fit.units_in(cluster.size(node)) : 0;
}

}  // namespace drover::detail
