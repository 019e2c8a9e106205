#include "simulate/cpu_sharing.hpp"

#include <cmath>

#include "text/units.hpp"
#include "text/wording.hpp"
#include "workload/pool_rules.hpp"

namespace drover::detail {
namespace {

constexpr double microcores_in_a_core = 1e6;
constexpr double most_cpu = 1e6;

/// The cores that fall to the least that a task takes of the pool.
double fair_cores(const Workload::Request& request, const Workload::Pool& pool) {
  const std::array<std::uint32_t, 4> units_on_a_node{pool.slots_per_node(), pool.cores, pool.sockets, 1};
  return static_cast<double>(request.min) * pool.cores /
         units_on_a_node.at(static_cast<std::size_t>(request.unit));
}

/// Of a task that holds `slots`.
double cores_wanted(const Workload::Job& job, const Workload::Pool& pool, double slots) {
  if (job.cpu) return *job.cpu;
  return job.request.unit == Workload::Request::Unit::slots
             ? slots
             : std::min(slots, slots * pool.cores / pool.slots_per_node());
}

bool may_overload(const Workload::Job& job, const Workload::Pool& pool) {
  if (!job.request.pool.empty() && job.request.pool != pool.name) return false;
  if (job.cpu) return *job.cpu > fair_cores(job.request, pool);
  return job.request.unit == Workload::Request::Unit::slots && pool.slots_per_node() > pool.cores;
}

bool asks_for_cpu_percent(const Workload::Pool& pool) {
  if (!has_formula(pool)) return false;
  const Formula formula(pool.autoscale->formula);
  return std::ranges::count(formula.metrics(), Metric::cpu_percent) != 0;
}

Duration scaled(Duration time, std::int64_t times, std::int64_t over) {
  const double ticks =
      static_cast<double>(time.count()) * static_cast<double>(times) / static_cast<double>(over);
  return Duration(
      static_cast<std::int64_t>(std::min(std::round(ticks), static_cast<double>(longest_duration.count()))));
}

}  // namespace

std::unique_ptr<CpuSharing> CpuSharing::if_needed(const Plan& plan, bool some_job_gives_cpu) {
  const std::vector<Workload::Job>& jobs = plan.workload().jobs;
  for (const Workload::Job& job : std::span(jobs).first(some_job_gives_cpu ? jobs.size() : 0)) {
    if (job.cpu && !(*job.cpu >= 0 && *job.cpu <= most_cpu))
      refuse_at(plan.workload(), job.place,
                "job " + in_quotes(job.name) + ": cpu must be from 0 to a million cores");
  }
  std::vector<bool> shared;
  for (const Workload::Pool& pool : plan.pools()) {
    const bool plain = !some_job_gives_cpu && pool.slots_per_node() <= pool.cores;
    shared.push_back(!plain && (asks_for_cpu_percent(pool) || std::ranges::any_of(jobs, [&](const auto& job) {
                                  return may_overload(job, pool);
                                })));
  }
  if (std::ranges::count(shared, true) == 0) return nullptr;
  return std::make_unique<CpuSharing>(plan, shared);
}

CpuSharing::CpuSharing(const Plan& plan, const std::vector<bool>& shared) : plan_(plan) {
  for (std::size_t pool = 0; pool < shared.size(); ++pool)
    pools_.push_back(
        {.shared = shared[pool], .cores = std::llround(plan.pools()[pool].cores * microcores_in_a_core)});
}

bool CpuSharing::start(const Placement& placement, const Workload::Job& job, Instant now) {
  if (placement.id.index >= sharers_.size()) sharers_.resize(placement.id.index + std::size_t{1});
  Sharer& sharer = sharers_[placement.id.index];
  sharer.generation = placement.id.generation;
  sharer.parts_left = placement.nodes;
  sharer.parts.clear();
  const Pool& pool = *node_of(placement.node).pool;
  if (!pool.shared) return false;

  const Workload::Pool& spec = plan_.pools()[static_cast<std::size_t>(&pool - pools_.data())];
  const double of_a_slot = microcores_in_a_core * cores_wanted(job, spec, placement.slots) / placement.slots;
  const auto add_part = [&](NodeId node, std::uint32_t slots) {
    // Rounded down, so that three thirds never overload a core.
    sharer.parts.push_back({node, slots, static_cast<Microcores>(of_a_slot * slots + 1e-3)});
    add_load(sharer.parts.back(), static_cast<std::int64_t>(placement.tasks.size()), now);
  };
  if (placement.nodes == 1) {
    add_part(placement.node, placement.slots);
  } else {
    for (const NodeAllocation& share : plan_.scheduler().allocation(placement.id))
      add_part(share.node, share.slots);
  }
  return true;
}

void CpuSharing::expect(const Ending& ending, Duration work) {
  for (const Part& part : sharers_[ending.placement.index].parts) {
    Node& node = node_of(part.node);
    node.awaited.push_back({node.work + work, ending});
    std::push_heap(node.awaited.begin(), node.awaited.end());
  }
}

void CpuSharing::end(PlacementId placement, std::uint32_t tasks, Instant now) {
  for (const Part& part : sharers_[placement.index].parts) add_load(part, -std::int64_t{tasks}, now);
}

Instant CpuSharing::next_ending() {
  for (const NodeId id : changed_) {
    Node& node = node_of(id);
    node.changed = false;
    Instant at = Instant::max();
    if (!node.awaited.empty()) {
      const Duration left = std::max(node.awaited.front().done_at - node.work, Duration::zero());
      at = node.read_at +
           (node.wanted <= node.pool->cores ? left : scaled(left, node.wanted, node.pool->cores));
    }
    if (std::exchange(node.wakes_at, at) != at && at != Instant::max()) wakes_.add({at, id});
  }
  changed_.clear();
  return wakes_.next();
}

std::span<const Ending> CpuSharing::take_endings(Instant now) {
  due_.clear();
  wakes_.take_next([&](const Wake& wake) {
    Node& node = node_of(wake.node);
    if (node.wakes_at != now) return;
    node.wakes_at = Instant::max();
    read_clock(wake.node, now);
    while (!node.awaited.empty() && node.awaited.front().done_at <= node.work) {
      std::pop_heap(node.awaited.begin(), node.awaited.end());
      const Ending ending = node.awaited.back().ending;
      node.awaited.pop_back();
      Sharer& sharer = sharers_[ending.placement.index];
      if (sharer.generation != ending.placement.generation) continue;
      if (sharer.parts.size() == 1 || --sharer.parts_left == 0) due_.push_back(ending);
    }
  });
  return due_;
}

std::optional<double> CpuSharing::busy_cores(PoolId pool) const {
  const Pool& shared = pools_[static_cast<std::size_t>(pool)];
  if (!shared.shared) return std::nullopt;
  return static_cast<double>(shared.busy) / microcores_in_a_core;
}

CpuSharing::Node& CpuSharing::node_of(NodeId id) {
  const auto index = static_cast<std::size_t>(id);
  if (index >= nodes_.size()) nodes_.resize(index + 1);
  Node& node = nodes_[index];
  if (node.pool == nullptr) node.pool = &pools_[static_cast<std::size_t>(plan_.scheduler().status(id).pool)];
  return node;
}

void CpuSharing::read_clock(NodeId id, Instant now) {
  Node& node = node_of(id);
  if (!std::exchange(node.changed, true)) changed_.push_back(id);
  const Duration passed = now - std::exchange(node.read_at, now);
  if (passed == Duration::zero()) return;
  Pool& pool = *node.pool;
  const Duration done = node.wanted <= pool.cores ? passed : scaled(passed, pool.cores, node.wanted);
  node.work += done;
  const auto slots = static_cast<double>(node.held_slots);
  pool.shortage.held_slot_s += slots * to_seconds(passed);
  pool.shortage.waited_slot_s += slots * to_seconds(passed - done);
  pool.shortage.most_cores_wanted =
      std::max(pool.shortage.most_cores_wanted, static_cast<double>(node.wanted) / microcores_in_a_core);
}

void CpuSharing::add_load(const Part& part, std::int64_t tasks, Instant now) {
  read_clock(part.node, now);
  Node& node = node_of(part.node);
  Pool& pool = *node.pool;
  pool.busy -= std::min(node.wanted, pool.cores);
  node.wanted += tasks * part.cpu;
  pool.busy += std::min(node.wanted, pool.cores);
  node.held_slots += tasks * part.slots;
  if (node.held_slots == 0) node.awaited.clear();
}

}  // namespace drover::detail
