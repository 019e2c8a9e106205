#include "scheduler/cluster.hpp"

#include <utility>

namespace drover::detail {
namespace {

[[noreturn]] void refuse_pool(const std::string& pool, const std::string& cause) {
  throw InvalidRequest("pool '" + pool + "': " + cause);
}

void check_pool(const PoolSpec& spec) {
  if (spec.name.empty()) throw InvalidRequest("a pool needs a name");
  if (spec.cores == 0U) refuse_pool(spec.name, "a node needs at least one core");
  if (spec.cores > most_slots_on_a_node || spec.slots > most_slots_on_a_node) {
    refuse_pool(spec.name, "a node has at most 2^30 cores and 2^30 slots");
  }
  if (spec.sockets == 0U || spec.cores % spec.sockets != 0) {
    refuse_pool(spec.name,
                plural(spec.cores, "core") + " can't be divided among " + plural(spec.sockets, "socket"));
  }
  for (const auto& [name, count] : spec.resources) {
    if (count > most_slots_on_a_node) refuse_pool(spec.name, "a node has at most 2^30 " + name);
  }
}

Amount capacity_of(const PoolSpec& spec, const ResourceNames& names) {
  Amount capacity{.slots = spec.slots == 0U ? spec.cores : spec.slots, .memory = spec.memory};
  capacity.counts[Amount::pinned_cores] = static_cast<std::uint32_t>(spec.cores);
  names.write(spec.resources, capacity);
  return capacity;
}

PoolSpec with_size(PoolSpec spec, const NodeSize& size) {
  spec.cores = size.cores;
  spec.sockets = size.sockets;
  spec.slots = size.slots;
  spec.memory = size.memory;
  spec.resources = size.resources;
  return spec;
}

std::uint32_t count_unowned(std::span<const std::uint32_t> owners) {
  return static_cast<std::uint32_t>(std::ranges::count(owners, 0U));
}

void own_lowest(std::span<std::uint32_t> owners, std::uint32_t count, std::uint32_t owner) {
  for (auto id = owners.begin(); count != 0; ++id) {
    if (*id != 0) continue;
    *id = owner;
    --count;
  }
}

void own_cores(std::span<std::uint32_t> cores, std::uint32_t in_socket, std::uint32_t count,
               bool whole_sockets, std::uint32_t owner) {
  for (std::size_t first = 0; first < cores.size() && count != 0; first += in_socket) {
    const std::span<std::uint32_t> socket = cores.subspan(first, in_socket);
    const std::uint32_t wanted = whole_sockets ? in_socket : count;
    if (count_unowned(socket) < wanted) continue;
    own_lowest(socket, wanted, owner);
    count -= wanted;
  }
  own_lowest(cores, count, owner);
}

}  // namespace

std::size_t Cluster::add_pool(const PoolSpec& spec, ResourceNames& names) {
  check_pool(spec);
  check_room_for_nodes(spec.name, spec.nodes);
  if (pools_.size() == most_pools) refuse_pool(spec.name, "there may be " + plural(most_pools, "pool"));
  if (std::ranges::any_of(pools_, [&](const Pool& other) { return other.spec.name == spec.name; })) {
    refuse_pool(spec.name, "there is a pool of that name already");
  }
  names.learn(spec.resources);
  pools_.emplace_back(capacity_of(spec, names)).spec = spec;
  return pools_.size() - 1;
}

void Cluster::resize_pool(std::size_t pool, const NodeSize& size, ResourceNames& names) {
  if (!pools_[pool].nodes.empty()) throw Misuse("a pool can't be resized once it has had a node");
  const PoolSpec spec = with_size(pools_[pool].spec, size);
  check_pool(spec);
  names.learn(spec.resources);
  pools_[pool] = Pool(capacity_of(spec, names));
  pools_[pool].spec = spec;
}

std::uint32_t Cluster::add_small_node(std::size_t pool, const NodeSize& granted, const ResourceNames& names) {
  Pool& home = pools_[pool];
  PoolSpec spec = with_size(home.spec, granted);
  spec.sockets = 1;
  check_pool(spec);
  for (const auto& [name, count] : granted.resources) {
    if (!names.find(name)) refuse_pool(spec.name, "its nodes have no " + name);
  }
  const Amount size = capacity_of(spec, names);
  if (const std::optional<std::size_t> dimension = home.capacity.shortfall(size)) {
    refuse_pool(spec.name,
                "a node has at most " + quantity_text(home.capacity[*dimension], names.name(*dimension)));
  }
  const std::uint32_t id = add_nodes(pool, 1);
  if (size == home.capacity) return id;
  take(id, home.capacity.less(size));
  home.slots_up -= home.capacity.slots - size.slots;
  home.uneven = true;
  small_sizes_.emplace(id, size);
  withhold_missing_ids(id);
  return id;
}

const Amount& Cluster::size(std::uint32_t id) const {
  const Pool& home = pools_[nodes_[id].pool];
  const auto small = home.uneven ? small_sizes_.find(id) : small_sizes_.end();
  return small == small_sizes_.end() ? home.capacity : small->second;
}

void Cluster::withhold_missing_ids(std::uint32_t id) {
  constexpr std::uint32_t nobody = std::numeric_limits<std::uint32_t>::max();
  for (std::size_t dimension = 0; dimension <= Amount::pinned_cores; ++dimension) {
    const std::span<std::uint32_t> all = owners(id, dimension);
    if (!all.empty()) std::ranges::fill(all.subspan(size(id).counts[dimension]), nobody);
  }
}

void Cluster::check_room_for_nodes(const std::string& pool, std::uint64_t count) const {
  if (count > most_nodes - nodes_.size()) refuse_pool(pool, "there may be 2^24 nodes in all");
}

std::uint32_t Cluster::add_nodes(std::size_t pool, std::uint64_t count) {
  Pool& home = pools_[pool];
  check_room_for_nodes(home.spec.name, count);
  const auto first = static_cast<std::uint32_t>(nodes_.size());
  const auto end = static_cast<std::uint32_t>(first + count);
  nodes_.resize(end, {.pool = static_cast<std::uint8_t>(pool), .free = home.capacity});
  notes_.resize(end);
  for (std::uint32_t id = first; id < end; ++id) {
    notes_[id].ordinal = static_cast<std::uint32_t>(home.nodes.size());
    home.nodes.push_back(id);
  }
  size_owners(home);
  // A cell gives out its newest node first.
  for (std::uint32_t id = end; id-- > first;) file(id);
  return first;
}

void Cluster::file(std::uint32_t id) {
  const Node& filed = nodes_[id];
  Pool& home = pools_[filed.pool];
  home.index.insert(nodes_.data(), id);
  ++home.nodes_up;
  home.slots_up += size(id).slots;
  home.free_slots += filed.free.slots;
  free_slots_ += filed.free.slots;
}

void Cluster::set_state(std::uint32_t id, NodeState state) {
  Node& changed = nodes_[id];
  Pool& home = pools_[changed.pool];
  const std::uint64_t held = size(id).slots - changed.free.slots;
  if (changed.state != NodeState::up) home.held_off_duty -= held;
  if (state != NodeState::up) home.held_off_duty += held;
  if (changed.state == NodeState::up) {
    home.index.erase(nodes_.data(), id);
    --home.nodes_up;
    home.slots_up -= size(id).slots;
    home.free_slots -= changed.free.slots;
    free_slots_ -= changed.free.slots;
  }
  changed.state = state;
  if (state == NodeState::up) file(id);
}

bool Cluster::number(std::size_t pool, const Amount& need) {
  Pool& home = pools_[pool];
  bool any = false;
  for (std::size_t dimension = 0; dimension < need.counts.size(); ++dimension) {
    const bool can =
        dimension == Amount::pinned_cores || home.capacity.counts[dimension] <= most_ids_on_a_node;
    if (need.counts[dimension] == 0 || !can) continue;
    home.numbered[dimension] = true;
    any = true;
  }
  size_owners(home);
  if (any && home.uneven) {
    for (const std::uint32_t id : home.nodes) withhold_missing_ids(id);
  }
  return any;
}

void Cluster::size_owners(Pool& pool) {
  for (std::size_t dimension = 0; dimension < pool.owners.size(); ++dimension) {
    if (pool.numbered[dimension])
      pool.owners[dimension].resize(pool.nodes.size() * pool.capacity.counts[dimension]);
  }
}

std::span<const std::uint32_t> Cluster::owners(std::uint32_t id, std::size_t dimension) const {
  const Pool& home = pools_[nodes_[id].pool];
  const std::size_t count = home.numbered[dimension] ? home.capacity.counts[dimension] : 0;
  return std::span(home.owners[dimension]).subspan(notes_[id].ordinal * count, count);
}

std::span<std::uint32_t> Cluster::owners(std::uint32_t id, std::size_t dimension) {
  const std::span<const std::uint32_t> found = std::as_const(*this).owners(id, dimension);
  return {const_cast<std::uint32_t*>(found.data()), found.size()};
}

void Cluster::assign_ids(std::uint32_t id, const Amount& amount, bool whole_sockets, std::uint32_t owner) {
  const Pool& home = pools_[nodes_[id].pool];
  for (std::size_t dimension = 0; dimension < amount.counts.size(); ++dimension) {
    const std::uint32_t count = amount.counts[dimension];
    if (count == 0 || !home.numbered[dimension]) continue;
    if (dimension == Amount::pinned_cores) {
      own_cores(owners(id, dimension), home.cores_in_socket(), count, whole_sockets, owner);
    } else {
      own_lowest(owners(id, dimension), count, owner);
    }
  }
}

void Cluster::free_ids(std::uint32_t id, const Amount& amount, std::uint32_t owner) {
  for (std::size_t dimension = 0; dimension < amount.counts.size(); ++dimension) {
    if (amount.counts[dimension] != 0) std::ranges::replace(owners(id, dimension), owner, 0U);
  }
}

std::vector<std::uint32_t> Cluster::ids(std::uint32_t id, std::size_t dimension, std::uint32_t owner) const {
  const std::span<const std::uint32_t> all = owners(id, dimension);
  std::vector<std::uint32_t> owned;
  for (std::uint32_t number = 0; number < all.size(); ++number) {
    if (all[number] == owner) owned.push_back(number);
  }
  return owned;
}

std::uint32_t Cluster::free_sockets(std::uint32_t id) const {
  const std::span<const std::uint32_t> cores = owners(id, Amount::pinned_cores);
  const std::uint32_t in_socket = pools_[nodes_[id].pool].cores_in_socket();
  std::uint32_t sockets = 0;
  for (std::size_t first = 0; first < cores.size(); first += in_socket) {
    if (count_unowned(cores.subspan(first, in_socket)) == in_socket) ++sockets;
  }
  return sockets;
}

std::string Cluster::node_name(std::uint32_t id) const {
  return pools_[nodes_[id].pool].spec.name + "-" + std::to_string(notes_[id].ordinal);
}

}  // namespace drover::detail
