// One placement and its release on a cluster that is 90% full of tasks of mixed shapes: a running task is
// picked at random and ends, and the next is placed. The peer scans the nodes for the first that fits.
#include <drover/scheduler.hpp>

#include <array>
#include <map>
#include <memory>

#include "timing.hpp"

namespace drover::bench {
namespace {

using namespace std::chrono_literals;

struct Room {
  std::uint64_t slots;
  std::uint64_t memory;
};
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
    misses_ += scheduler_.place(buffer_, now_, 1).empty() ? 1 : 0;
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
  std::array<Placement, 1> buffer_{};
  std::vector<Running> running_;
  Picker picker_;
  std::uint64_t misses_ = 0;
};

// It has no jobs, quotas or order: the shape that has ended is placed again.
class FirstFitScan {
 public:
  explicit FirstFitScan(std::uint32_t nodes) : free_(nodes, node_size) {
    // Each shape holds the same number of slots, as under fair share.
    std::array<std::uint64_t, shapes.size()> held{};
    for (std::uint64_t all = 0; all < nodes * node_size.slots * 9 / 10;) {
      const auto shape = static_cast<std::size_t>(std::ranges::min_element(held) - held.begin());
      place(running_.emplace_back(Running{.shape = static_cast<std::uint32_t>(shape)}));
      held.at(shape) += shapes.at(shape).slots;
      all += shapes.at(shape).slots;
    }
    for (std::size_t turn = 0; turn < running_.size() / 4; ++turn) step();
  }

  void step() {
    Running& task = running_[picker_.below(running_.size())];
    free_[task.node].slots += shapes[task.shape].slots;
    free_[task.node].memory += shapes[task.shape].memory;
    place(task);
  }

 private:
  struct Running {
    std::uint32_t shape = 0;
    std::uint32_t node = 0;
  };

  void place(Running& task) {
    const Room need = shapes[task.shape];
    const auto node = std::ranges::find_if(
        free_, [&](Room room) { return room.slots >= need.slots && room.memory >= need.memory; });
    task.node = static_cast<std::uint32_t>(node - free_.begin());
    free_.at(task.node) = {node->slots - need.slots, node->memory - need.memory};
  }

  std::vector<Room> free_;
  std::vector<Running> running_;
  Picker picker_;
};

// Filling a cluster takes longer than a repetition, so each is filled once.
BusyCluster& busy_cluster(std::uint32_t nodes, Backlog backlog = Backlog::none) {
  static std::map<std::pair<std::uint32_t, Backlog>, BusyCluster> clusters;
  return clusters.try_emplace({nodes, backlog}, nodes, backlog).first->second;
}

// Not inlined, so that callgrind can be told to count this alone.
[[gnu::noinline]] void measured_steps(benchmark::State& state, BusyCluster& cluster) {
  time_mean(state, [&] { cluster.step(); });
}

auto mean_on(std::uint32_t nodes, Backlog backlog = Backlog::none) {
  return [=](benchmark::State& state) {
    BusyCluster& cluster = busy_cluster(nodes, backlog);
    measured_steps(state, cluster);
    cluster.check(state);
  };
}

const bool placement_registered = [] {
  compare("placement", "drover", mean_on(10'000));
  compare("placement", "first_fit_scan", [](benchmark::State& state) {
    static FirstFitScan scan(10'000);
    time_mean(state, [&] { scan.step(); });
  });
  compare("placement_latency", "drover", [](benchmark::State& state) {
    BusyCluster& cluster = busy_cluster(10'000);
    time_each(state, [&] { cluster.step(); });
    cluster.check(state);
  });
  for (const std::uint32_t nodes : {1'000U, 10'000U, 100'000U})
    compare("placement_by_nodes", std::to_string(nodes), mean_on(nodes));
  compare("blocked_backlog", "none", mean_on(1'000));
  compare("blocked_backlog", "at_quota", mean_on(1'000, Backlog::at_quota));
  compare("blocked_backlog", "after_a_job", mean_on(1'000, Backlog::after_a_job));
  compare("blocked_backlog", "no_room", mean_on(1'000, Backlog::no_room));
  // A fixed number of steps, to divide an instruction count by.
  compare("placement_counted", "drover", mean_on(10'000))->Iterations(100'000);
  return true;
}();

}  // namespace
}  // namespace drover::bench
