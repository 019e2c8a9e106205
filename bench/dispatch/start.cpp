// The time from before a submission to the first line of its task, one task at a time.
// On a virtual machine that drifts threefold within seconds, so the contenders take turns in short blocks
// of one run, and the ratios are taken within that run.
#include <oneapi/tbb/task_arena.h>

#include <drover/dispatcher.hpp>

#include <atomic>

#include "work.hpp"

namespace drover::bench {
namespace {

using namespace std::chrono_literals;

class StartTimes {
 public:
  template <class Submit>
  void measure_block(std::chrono::microseconds idle, Submit submit) {
    // Lets the last contender's threads fall asleep. The first tasks after that are not counted.
    std::this_thread::sleep_for(2ms);
    const int warm_up = idle == 0us ? 100 : 1;
    const int counted = idle == 0us ? 1000 : 20;
    for (int task = -warm_up; task < counted; ++task) {
      const Clock::duration took = measure_one(idle, submit);
      if (task >= 0) samples_.add(took);
    }
  }

  double nanoseconds_at(double share) { return samples_.nanoseconds_at(share); }

 private:
  template <class Submit>
  Clock::duration measure_one(std::chrono::microseconds idle, Submit submit) {
    std::this_thread::sleep_for(idle);
    for (const Clock::time_point until = Clock::now() + 2us; Clock::now() < until;) {
    }
    const Clock::time_point submitted = Clock::now();
    submit([this] { started_.store(Clock::now()); });
    // The woken thread may have been placed on this CPU.
    while (started_.load() < submitted) {
      if (Clock::now() - submitted > 100us) std::this_thread::yield();
    }
    return started_.load() - submitted;
  }

  Latencies samples_;
  alignas(64) std::atomic<Clock::time_point> started_{};
};

void measure_starts(benchmark::State& state, std::chrono::microseconds idle, bool by_adding) {
  StartTimes ours;
  StartTimes theirs;
  Dispatcher dispatcher({.slots = slots});
  const Job open = dispatcher.open();
  tbb::task_arena arena(slots);
  for (auto _ : state) {
    if (by_adding) {
      ours.measure_block(idle, [&](auto body) { open.add(body); });
    } else {
      ours.measure_block(idle, [&](auto body) { dispatcher.submit({}, body); });
    }
    theirs.measure_block(idle, [&](auto body) { arena.enqueue(body); });
  }
  for (const auto& [name, fraction] : {std::pair("p50", 0.5), std::pair("p99", 0.99)}) {
    state.counters[std::string("drover_ns_") + name] = ours.nanoseconds_at(fraction);
    state.counters[std::string("onetbb_ns_") + name] = theirs.nanoseconds_at(fraction);
    state.counters[std::string("ratio_") + name] =
        theirs.nanoseconds_at(fraction) / ours.nanoseconds_at(fraction);
  }
}

const bool starts_registered = [] {
  for (const bool by_adding : {false, true}) {
    const std::string group = by_adding ? "start/add/" : "start/submit/";
    compare(group + "busy", "drover", [=](auto& state) {
      measure_starts(state, 0us, by_adding);
    })->Iterations(25);
    compare(group + "after_1ms_idle", "drover", [=](auto& state) {
      measure_starts(state, 1ms, by_adding);
    })->Iterations(75);
  }
  return true;
}();

}  // namespace
}  // namespace drover::bench
