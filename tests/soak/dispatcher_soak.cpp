// Keeps one Dispatcher under random submits, cancels, changes of limits and failures for the given seconds.
// It fails if a task is lost or passes a quota, if memory grows, or if a thread or descriptor is left.
#include <drover/drover.hpp>

#include <malloc.h>

#include <array>
#include <atomic>
#include <deque>
#include <filesystem>
#include <iostream>
#include <random>
#include <thread>

namespace drover::soak {
namespace {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

constexpr std::uint64_t most_in_a_quota = 3;
constexpr std::array quota_names{"lab/a", "lab/b", "lab/b/deep", "other"};

void require(bool holds, const char* what) {
  if (holds) return;
  std::cerr << "The soak failed: " << what << '\n';
  std::abort();
}

auto entries_in(const char* folder) {
  return std::distance(std::filesystem::directory_iterator(folder), std::filesystem::directory_iterator());
}

std::size_t heap_bytes() {
  const struct mallinfo2 heap = ::mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

struct Totals {
  std::array<std::atomic<std::uint64_t>, quota_names.size()> running{};
  std::atomic<TaskCount> tasks{0};
};

// What the bodies of one job have seen.
struct Witness {
  std::atomic<TaskCount> returned{0};
  std::atomic<int> callbacks{0};
  TaskCount tasks = 0;
};

class Submitter {
 public:
  Submitter(Dispatcher& dispatcher, Totals& totals, std::uint64_t seed)
      : dispatcher_(dispatcher), totals_(totals), random_(seed) {}

  /// Ends with none of its jobs unfinished.
  void run() {
    for (int job = 0; job < 1000; ++job) {
      submit();
      if (below(4) == 0) meddle();
      if (live_.size() > 50) finish_oldest();
    }
    while (!live_.empty()) finish_oldest();
  }

 private:
  struct Live {
    Job job;
    std::shared_ptr<Witness> witness;
  };

  std::uint64_t below(std::uint64_t bound) { return random_() % bound; }

  void submit() {
    const std::uint64_t quota = below(quota_names.size());
    const auto witness = std::make_shared<Witness>();
    witness->tasks = below(below(20) == 0 ? 3000 : 20);
    JobSpec spec{.tasks = witness->tasks,
                 .quota = quota_names.at(quota),
                 .priority = static_cast<Priority>(below(5) == 0 ? below(1000) : 0),
                 .retries = below(3),
                 .timeout = below(10) == 0 ? 1h : forever,
                 .backoff = {.initial = below(10) == 0 ? 100us : 0us}};
    if (!live_.empty() && below(8) == 0) spec.after = {live_.back().job};
    const auto body = [&running = totals_.running.at(quota), witness, fails = below(10) == 0](Task task) {
      require(++running <= most_in_a_quota, "a quota was passed");
      --running;
      if (fails && task.attempt() < 2 && task.index() % 7 == 0) throw std::runtime_error("a planned failure");
      ++witness->returned;
    };

    Job job;
    if (const std::uint64_t form = below(3); form == 0) {
      job = dispatcher_.submit(spec, body);
    } else if (form == 1) {
      Graph graph;
      std::vector<Graph::Node> nodes;
      while (nodes.size() < witness->tasks)
        nodes.push_back(nodes.empty() ? graph.add(body) : graph.add(body, {nodes[below(nodes.size())]}));
      job = dispatcher_.submit(spec, std::move(graph));
    } else {
      job = dispatcher_.open(spec);
      const TaskCount offered = std::exchange(witness->tasks, 0);
      for (TaskCount task = 0; task < offered; ++task) witness->tasks += job.add(body) ? 1 : 0;
      job.close();
    }
    job.on_done([witness](const JobResult&) { ++witness->callbacks; });
    live_.push_back({job, witness});
  }

  void meddle() {
    const Job& job = live_[below(live_.size())].job;
    switch (below(6)) {
      case 0:
        return job.cancel();
      case 1:
        return job.pause();
      case 2:
        return job.set_priority(static_cast<Priority>(below(3)));
      case 3:
        return job.set_parallelism(1 + below(4));
      case 4:
        return dispatcher_.set_slots(1 + below(8));
      default:
        return dispatcher_.set_quota(quota_names.at(below(quota_names.size())),
                                     {.slots = 1 + below(most_in_a_quota), .weight = 1 + below(4)});
    }
  }

  void finish_oldest() {
    const Live oldest = std::move(live_.front());
    live_.pop_front();
    oldest.job.resume();
    const JobResult result = oldest.job.wait();
    require(result.total() == oldest.witness->tasks, "a task was lost, or counted twice");
    require(result.succeeded == oldest.witness->returned, "the successes are not those that the bodies saw");
    require(oldest.witness->callbacks == 1, "a callback did not run once");
    totals_.tasks += result.total();
  }

  Dispatcher& dispatcher_;
  Totals& totals_;
  std::mt19937_64 random_;
  std::deque<Live> live_;
};

// Returns the bytes on the heap after each tenth of the time.
std::vector<std::size_t> soak_dispatcher(Clock::duration length) {
  std::vector<std::size_t> heap;
  std::uint64_t seed = 0;
  Totals totals;
  Dispatcher dispatcher({.slots = 4});
  for (const char* const name : quota_names) dispatcher.set_quota(name, {.slots = most_in_a_quota});
  for (std::uint64_t tenth = 0; tenth < 10; ++tenth) {
    for (const Clock::time_point end = Clock::now() + length / 10; Clock::now() < end;) {
      std::vector<std::jthread> threads;
      while (threads.size() < 3)
        threads.emplace_back([&, own = ++seed] { Submitter(dispatcher, totals, own).run(); });
    }
    require(dispatcher.wait().total() == totals.tasks, "the totals differ from those of the jobs");
    heap.push_back(heap_bytes());
    std::cout << totals.tasks << " tasks so far, " << heap.back() / 1024 << " KiB on the heap" << std::endl;
  }
  return heap;
}

}  // namespace
}  // namespace drover::soak

int main(int argc, char** argv) {
  using namespace drover::soak;
  require(argc == 2, "give the number of seconds");
  std::jthread([] {}).join();  // A sanitizer starts its own thread with the first.
  const auto threads = entries_in("/proc/self/task");
  const auto descriptors = entries_in("/proc/self/fd");
  const std::chrono::seconds length(std::strtol(argv[1], nullptr, 10));
  const std::vector<std::size_t> heap = soak_dispatcher(length);
  // Each submitting thread's cache of lanes takes some tens of seconds to fill.
  if (length >= 100s) require(heap.back() <= heap[4] + heap[4] / 10, "memory grew in the second half");
  // A thread that has been joined may still be listed for a moment.
  for (int tries = 0; tries < 1000 && entries_in("/proc/self/task") > threads; ++tries)
    std::this_thread::sleep_for(10ms);
  require(entries_in("/proc/self/task") <= threads, "a thread is left");
  require(entries_in("/proc/self/fd") == descriptors, "a descriptor is left");
}
