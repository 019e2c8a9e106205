// One placement and its release on a cluster that is 90% full of tasks of mixed shapes: a running task is
// picked at random and ends, and the next is placed. The peer scans the nodes for the first that fits.
#include <drover/scheduler.hpp>

#include <array>
#include <map>
#include <memory>

#include "scheduler/planner.hpp"
#include "timing.hpp"

namespace drover::bench {
namespace {

using namespace std::chrono_literals;

using Room = detail::PlainAmount;
constexpr std::uint64_t gibibyte = std::uint64_t{1} << 30;
constexpr Room node_size{16, 64 * gibibyte};
constexpr std::array<Room, 6> shapes{{{1, 2 * gibibyte},
                                      {1, 6 * gibibyte},
                                      {2, 4 * gibibyte},
                                      {4, 16 * gibibyte},
                                      {8, 24 * gibibyte},
                                      {16, 48 * gibibyte}}};

// Costs a few instructions, so as not to hide what is measured.
class Picker {
 public:
  std::size_t below(std::size_t bound) {
    state_ = state_ * 6364136223846793005U + 1442695040888963407U;
    return (state_ >> 32) * bound >> 32;
  }

 private:
  std::uint64_t state_ = 1;
};

constexpr std::size_t batch_size = 64;

enum class Backlog : std::uint8_t { none, at_quota, after_a_job, no_room };

class BusyCluster {
 public:
  BusyCluster(std::uint32_t nodes, Backlog backlog) {
    scheduler_.add_pool({.nodes = nodes, .cores = node_size.slots, .memory = node_size.memory});
    if (backlog != Backlog::none) add_backlog(backlog);
    for (const Room shape : shapes) {
      scheduler_.submit({.tasks = most_tasks_in_a_job},
                        {.request = {.slots = shape.slots, .memory = shape.memory}}, now_);
    }
    for (std::uint64_t held = 0; held < nodes * node_size.slots * 9 / 10; held += buffer_[0].slots)
      place(running_.emplace_back());
    for (std::size_t turn = 0; turn < 3 * running_.size(); ++turn) step();
  }

  void step() {
    Running& task = running_[picker_.below(running_.size())];
    now_ += 1ms;
    scheduler_.report(task.id, {task.index, task.index + 1}, Outcome::succeeded, now_);
    place(task);
  }

  // As `step`, with one call for all the reports and one for the placements. The tasks are drawn from
  // neighbouring stretches of the table, so that none is drawn twice.
  void step_batch() {
    const std::size_t stretch = running_.size() / batch_size;
    std::array<Running*, batch_size> ended{};
    for (std::size_t i = 0; i < batch_size; ++i) ended[i] = &running_[i * stretch + picker_.below(stretch)];
    for (std::size_t i = 0; i < batch_size; ++i) {
      reports_[i].placement = ended[i]->id;
      reports_[i].tasks = {ended[i]->index, ended[i]->index + 1};
    }
    now_ += batch_size * 1ms;
    scheduler_.report(reports_, now_);
    misses_ += batch_size - scheduler_.place(buffer_, now_, 1).size();
    for (std::size_t i = 0; i < batch_size; ++i) *ended[i] = {buffer_[i].id, buffer_[i].tasks.begin};
  }

  void check(benchmark::State& state) const {
    const PoolStatus pool = scheduler_.status(PoolId{0});
    state.counters["percent_full"] =
        100 - 100 * static_cast<double>(pool.free_slots) / static_cast<double>(pool.slots);
    if (misses_ != 0) state.SkipWithError("a task was not placed");
  }

 private:
  struct Running {
    PlacementId id;
    TaskIndex index = 0;
  };

  void place(Running& task) {
    misses_ += scheduler_.place(std::span(buffer_).first(1), now_, 1).empty() ? 1 : 0;
    task = {buffer_[0].id, buffer_[0].tasks.begin};
  }

  // 10,000 jobs of 100 tasks, each with a request of its own, that rank above the measured ones.
  void add_backlog(Backlog backlog) {
    scheduler_.add_pool({.name = "gpu", .cores = 4, .resources = {{"gpu", 1}}});
    scheduler_.set_quota("full", {.slots = 1});
    const JobId holder = scheduler_.submit({.quota = "full"}, {.request = {.resources = {{"gpu", 1}}}}, now_);
    Running never_ends;
    place(never_ends);
    for (std::uint64_t job = 0; job < 10'000; ++job) {
      Scheduler::JobSpec spec{.tasks = 100, .priority = 1};
      JobOptions options{.request = {.memory = gibibyte + job}};
      if (backlog == Backlog::at_quota) spec.quota = "full";
      if (backlog == Backlog::after_a_job) spec.after = {holder};
      if (backlog == Backlog::no_room) options.request.resources = {{"gpu", 1}};
      scheduler_.submit(spec, options, now_);
    }
  }

  Scheduler scheduler_;
  Instant now_{};
  std::array<Placement, batch_size> buffer_{};
  std::array<PlacementReport, batch_size> reports_{};
  std::vector<Running> running_;
  Picker picker_;
  std::uint64_t misses_ = 0;
};

// The node index of the Scheduler by itself.
class IndexedNodes {
 public:
  explicit IndexedNodes(std::uint32_t nodes) {
    detail::ResourceNames names;
    cluster_.add_nodes(cluster_.add_pool({.cores = node_size.slots, .memory = node_size.memory}, names),
                       nodes);
    for (std::size_t shape = 0; shape < shapes.size(); ++shape) {
      shapes_.at(shape).ask =
          detail::make_ask("", {.slots = shapes.at(shape).slots, .memory = shapes.at(shape).memory}, names);
      shapes_.at(shape).fit_to(cluster_, names);
    }
  }
  std::uint32_t place(std::size_t shape) {
    if (!plan_task(cluster_, shapes_[shape], detail::no_budget, plan_))
      throw std::runtime_error("no node has room");
    cluster_.take(plan_.first.node, shapes[shape]);
    return plan_.first.node;
  }
  void release(std::size_t shape, std::uint32_t node) { cluster_.give(node, shapes[shape]); }

 private:
  detail::Cluster cluster_;
  std::array<detail::Shape, shapes.size()> shapes_;
  detail::NodePlan plan_;
};

class ScannedNodes {
 public:
  explicit ScannedNodes(std::uint32_t nodes) : free_(nodes, node_size) {}
  std::uint32_t place(std::size_t shape) {
    const Room need = shapes[shape];
    const auto node = std::ranges::find_if(
        free_, [&](Room room) { return room.slots >= need.slots && room.memory >= need.memory; });
    if (node == free_.end()) throw std::runtime_error("no node has room");
    *node = {node->slots - need.slots, node->memory - need.memory};
    return static_cast<std::uint32_t>(node - free_.begin());
  }
  void release(std::size_t shape, std::uint32_t node) {
    free_[node] = {free_[node].slots + shapes[shape].slots, free_[node].memory + shapes[shape].memory};
  }

 private:
  std::vector<Room> free_;
};

// The same work with no jobs, quotas or order: the shape that has ended is placed again.
template <class Nodes>
class BusyNodes {
 public:
  explicit BusyNodes(std::uint32_t nodes) : nodes_(nodes) {
    // Each shape holds the same number of slots, as under fair share.
    std::array<std::uint64_t, shapes.size()> held{};
    for (std::uint64_t all = 0; all < nodes * node_size.slots * 9 / 10;) {
      const auto shape = static_cast<std::uint32_t>(std::ranges::min_element(held) - held.begin());
      running_.push_back({.shape = shape, .node = nodes_.place(shape)});
      held.at(shape) += shapes.at(shape).slots;
      all += shapes.at(shape).slots;
    }
    for (std::size_t turn = 0; turn < running_.size(); ++turn) step();
  }

  void step() {
    Running& task = running_[picker_.below(running_.size())];
    nodes_.release(task.shape, task.node);
    task.node = nodes_.place(task.shape);
  }

 private:
  struct Running {
    std::uint32_t shape = 0;
    std::uint32_t node = 0;
  };

  Nodes nodes_;
  std::vector<Running> running_;
  Picker picker_;
};

// Filling a cluster takes longer than a repetition, so each is filled once.
BusyCluster& busy_cluster(std::uint32_t nodes, Backlog backlog = Backlog::none) {
  static std::map<std::pair<std::uint32_t, Backlog>, BusyCluster> clusters;
  return clusters.try_emplace({nodes, backlog}, nodes, backlog).first->second;
}

// Not inlined, so that callgrind can be told to count this alone.
template <class Busy>
[[gnu::noinline]] void measured_steps(benchmark::State& state, Busy& cluster) {
  time_mean(state, [&] { cluster.step(); });
}

auto mean_on(std::uint32_t nodes, Backlog backlog = Backlog::none) {
  return [=](benchmark::State& state) {
    BusyCluster& cluster = busy_cluster(nodes, backlog);
    measured_steps(state, cluster);
    cluster.check(state);
  };
}

struct InBatches : BusyCluster {
  explicit InBatches(std::uint32_t nodes) : BusyCluster(nodes, Backlog::none) {}
  void step() { step_batch(); }
};

template <std::uint32_t nodes>
void mean_in_batches(benchmark::State& state) {
  static InBatches cluster(nodes);
  measured_steps(state, cluster);
  set_tasks(state, batch_size);
  cluster.check(state);
}

template <class Nodes, std::uint32_t nodes>
void mean_of_nodes(benchmark::State& state) {
  static BusyNodes<Nodes> busy(nodes);
  measured_steps(state, busy);
}

const bool placement_registered = [] {
  compare("placement", "in_batches", mean_in_batches<10'000>);
  compare("placement", "index_alone", mean_of_nodes<IndexedNodes, 10'000>);
  compare("placement", "whole_scheduler", mean_on(10'000));
  compare("placement", "first_fit_scan", mean_of_nodes<ScannedNodes, 10'000>);
  compare("index_by_nodes", "1000", mean_of_nodes<IndexedNodes, 1'000>);
  compare("index_by_nodes", "100000", mean_of_nodes<IndexedNodes, 100'000>);
  compare("placement_latency", "drover", [](benchmark::State& state) {
    BusyCluster& cluster = busy_cluster(10'000);
    time_each(state, [&] { cluster.step(); });
    cluster.check(state);
  });
  for (const std::uint32_t nodes : {1'000U, 10'000U, 100'000U})
    compare("placement_by_nodes", std::to_string(nodes), mean_on(nodes));
  compare("batches_by_nodes", "1000", mean_in_batches<1'000>);
  compare("batches_by_nodes", "10000", mean_in_batches<10'000>);
  compare("batches_by_nodes", "100000", mean_in_batches<100'000>);
  compare("blocked_backlog", "none", mean_on(1'000));
  compare("blocked_backlog", "at_quota", mean_on(1'000, Backlog::at_quota));
  compare("blocked_backlog", "after_a_job", mean_on(1'000, Backlog::after_a_job));
  compare("blocked_backlog", "no_room", mean_on(1'000, Backlog::no_room));
  // A fixed number of steps, to divide an instruction count by.
  compare("counted", "whole_scheduler", mean_on(10'000))->Iterations(100'000);
  compare("counted", "in_batches", mean_in_batches<10'000>)->Iterations(100'000 / batch_size);
  compare("counted", "index_alone", mean_of_nodes<IndexedNodes, 10'000>)->Iterations(100'000);
  return true;
}();

}  // namespace
}  // namespace drover::bench
