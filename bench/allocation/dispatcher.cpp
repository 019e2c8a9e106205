// The latency of each step by which the Dispatcher gets work to a slot: a submit, a grant, a wake and a
// steal. Every sample includes one reading of the clock, which is also timed alone.
#include <drover/dispatcher.hpp>

#include <atomic>
#include <thread>

#include "dispatch/broker.hpp"
#include "dispatch/shard.hpp"
#include "harness.hpp"

namespace drover::bench {
namespace {

using namespace std::chrono_literals;
using namespace detail;

// Long enough for an idle worker to give up its slot and sleep.
constexpr Duration time_to_park = 4 * tuning::search;

template <class Step>
Duration time_of(Step step) {
  const Instant start = clock_now();
  step();
  return clock_now() - start;
}

// `sample()` does whatever one sample needs, and returns the part of its time that counts.
template <class Sample>
void take_samples(benchmark::State& state, Sample sample) {
  Latencies latencies;
  for (auto _ : state) {
    const Duration latency = sample();
    latencies.add(latency);
    state.SetIterationTime(std::chrono::duration<double>(latency).count());
  }
  latencies.report(state);
}

void clock_alone(benchmark::State& state) {
  take_samples(state, [] { return time_of([] {}); });
}

void submit_after(benchmark::State& state, Duration pause) {
  Dispatcher dispatcher({.slots = 1});
  take_samples(state, [&] {
    if (pause != 0ns) std::this_thread::sleep_for(pause);
    return time_of([&] { dispatcher.submit({}, [] {}); });
  });
  if (dispatcher.wait().succeeded != static_cast<TaskCount>(state.iterations())) {
    state.SkipWithError("a task did not run");
  }
}

// One slot goes round lanes that all have work: each sample gives it back and gets the next grant.
void grant_among(benchmark::State& state, int lanes) {
  Timers timers;
  Broker broker(1, nullptr, timers);
  Shard shard;
  for (int lane = 0; lane < lanes; ++lane) {
    const std::string quota = "quota" + std::to_string(lane);
    broker.set_quota(quota, {});
    Inlet& inlet = broker.link(shard, "", quota, 0);
    inlet.push(nullptr);
    broker.announce(inlet.lane);
  }
  Holder holder(Holder::Kind::guest);
  take_samples(state, [&] {
    bool granted = false;
    const Duration latency = time_of([&] { granted = broker.trade(holder); });
    invariant(granted, "a lane with work gets the free slot");
    holder.lane->signal.stop_searching();
    return latency;
  });
  broker.release(holder);
  timers.stop();
}

// From the post to the sleeper's first instruction.
void wake(benchmark::State& state) {
  Mailbox there;
  Mailbox back;
  Instant woken{};
  const auto post = [](Mailbox& mailbox) {
    if (mailbox.post()) futex_wake(mailbox.word());
  };
  const std::jthread sleeper([&] {
    while (there.wait()) {
      woken = clock_now();
      post(back);
    }
  });
  take_samples(state, [&] {
    std::this_thread::sleep_for(time_to_park);
    const Instant posted = clock_now();
    post(there);
    static_cast<void>(back.wait());
    return woken - posted;
  });
  there.close();
}

// The ticket was just put there by another thread, so the thief misses the cache as it would in earnest.
void steal_ticket(benchmark::State& state) {
  Lane lane;
  Seats seats;
  Seat& victim = seats.take();
  const Seat& thief = seats.take();
  victim.lane.store(&lane);
  Dispatcher dispatcher({.slots = 1});
  const Job job = dispatcher.open();

  alignas(cache_line) std::atomic<bool> on_offer{false};
  const std::jthread owner([&](const std::stop_token& stop) {
    while (!stop.stop_requested()) {
      if (!spin_until(tuning::search, [&] { return !on_offer.load(); })) continue;
      victim.tickets.push_back(JobAccess::core(job));
      on_offer.store(true);
    }
  });
  take_samples(state, [&] {
    back_off_until([&] { return on_offer.load(); });
    const JobCore* ticket = nullptr;
    const Duration latency = time_of([&] { ticket = seats.steal(lane, thief); });
    invariant(ticket != nullptr, "the ticket is there");
    on_offer.store(false);
    return latency;
  });
}

// From a slot running dry to its start of a task that another slot has claimed, but is too busy to start.
// That includes the time for which a thief waits before it forces a steal.
Duration force_one_steal(Dispatcher& dispatcher) {
  enum class Phase : std::uint8_t { start, thief_busy, victim_stuck, stolen };
  std::atomic<Phase> phase{Phase::start};
  const auto reach = [&](Phase reached, Phase awaited) {
    phase.store(reached);
    back_off_until([&] { return phase.load() == awaited; });
  };
  Instant dry{};
  Instant started{};
  const Job busy = dispatcher.submit({}, [&] {
    reach(Phase::thief_busy, Phase::victim_stuck);
    dry = clock_now();
  });
  back_off_until([&] { return phase.load() == Phase::thief_busy; });
  // The first batch is one task, and the second is the other two.
  const Job array = dispatcher.submit({.tasks = 3}, [&](Task task) {
    if (task.index() == 1) reach(Phase::victim_stuck, Phase::stolen);
    if (task.index() != 2) return;
    started = clock_now();
    phase.store(Phase::stolen);
  });
  array.wait().rethrow();
  busy.wait().rethrow();
  return started - dry;
}

void steal_from_batch(benchmark::State& state) {
  Dispatcher dispatcher({.slots = 2});
  const auto victim = [&] { take_samples(state, [&] { return force_one_steal(dispatcher); }); };
  dispatcher.submit({}, victim).wait().rethrow();
}

template <class Run>
void add(const std::string& name, benchmark::IterationCount samples, Run run) {
  benchmark::RegisterBenchmark((name + "/drover").c_str(), run)->UseManualTime()->Iterations(samples);
}

const bool registered = [] {
  add("clock alone", 100'000, clock_alone);
  add("submit/in a stream", 100'000, [](benchmark::State& state) { submit_after(state, 0ns); });
  add("submit/to a sleeping worker", 1000,
      [](benchmark::State& state) { submit_after(state, time_to_park); });
  add("grant/1 lane", 100'000, [](benchmark::State& state) { grant_among(state, 1); });
  add("grant/1000 lanes", 100'000, [](benchmark::State& state) { grant_among(state, 1000); });
  add("wake", 1000, wake);
  add("steal/a ticket", 100'000, steal_ticket);
  add("steal/from a running batch", 5000, steal_from_batch);
  return true;
}();

}  // namespace
}  // namespace drover::bench
