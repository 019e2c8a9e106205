// The Scheduler on awkward shapes of work. A host ends the oldest running placement at each tick.
#include <drover/scheduler.hpp>

#include <array>
#include <deque>

#include "growth.hpp"

namespace drover::bench {
namespace {

using namespace std::chrono_literals;

class TickingHost {
 public:
  explicit TickingHost(Policy policy) : scheduler({.policy = policy}) {
    scheduler.add_pool({.nodes = 100, .cores = 16, .memory = std::uint64_t{64} << 30});
  }

  JobId submit(const Scheduler::JobSpec& spec, const JobOptions& options = {}) {
    return scheduler.submit(spec, options, now);
  }

  /// False once nothing runs.
  bool tick() {
    std::array<Placement, 64> buffer;
    for (std::size_t placed = buffer.size(); placed == buffer.size();) {
      const std::span<Placement> started = scheduler.place(buffer, now, 1);
      for (const Placement& placement : started) scheduler.started(placement.id, placement.tasks, now);
      running_.insert(running_.end(), started.begin(), started.end());
      placed = started.size();
    }
    bool stopped = false;
    while (const std::optional<SchedulerEvent> event = scheduler.next_event()) {
      if (event->kind != SchedulerEvent::Kind::stop) continue;
      scheduler.report(event->placement, event->tasks, event->cause, now);
      stopped = true;
    }
    if (stopped) return true;
    if (running_.empty()) return false;
    const Placement& oldest = running_.front();
    const bool fails = oldest.attempt < failures;
    scheduler.report(oldest.id, oldest.tasks, fails ? Outcome::failed : Outcome::succeeded, now += 1s);
    running_.pop_front();
    return true;
  }

  Scheduler scheduler;
  Instant now{};
  /// Of each task.
  std::uint32_t failures = 0;

 private:
  std::deque<Placement> running_;
};

template <class Submit>
void on_nodes(const std::string& shape, std::uint64_t usual, Submit submit, Policy policy = Policy::fair) {
  grow("Scheduler: " + shape, usual, [=](std::uint64_t size) {
    TickingHost host(policy);
    submit(host, size);
    while (host.tick()) continue;
    return host.scheduler.all_finished() && host.scheduler.progress().done() >= size;
  });
}

// One job for each unit of the size, as `vary(job, spec, options)` sets it.
template <class Vary>
void job_by_job(const std::string& shape, std::uint64_t usual, Vary vary, Policy policy = Policy::fair) {
  const auto submit = [=](TickingHost& host, std::uint64_t size) {
    for (std::uint64_t job = 0; job < size; ++job) {
      Scheduler::JobSpec spec;
      JobOptions options;
      vary(job, spec, options);
      host.submit(spec, options);
    }
  };
  on_nodes(shape, usual, submit, policy);
}

std::uint64_t scattered(std::uint64_t job, std::uint64_t bound) {
  return (job * 0x9e3779b97f4a7c15 >> 33) % bound;
}

void gang_with_estimate(std::uint64_t job, Scheduler::JobSpec& /*spec*/, JobOptions& options) {
  options = {.request = {.slots = 1 + scattered(job, 200), .span = true},
             .estimate = (1 + scattered(job, 997)) * 1s};
}

void under_deep_quotas(TickingHost& host, std::uint64_t size) {
  for (int branch = 0; branch < 10; ++branch) {
    std::string name = std::to_string(branch);
    for (int depth = 1; depth < 64; ++depth) host.scheduler.set_quota(name += "/q", {.slots = 100});
    host.submit({.tasks = size / 10, .quota = name});
  }
}

void under_own_quotas(TickingHost& host, std::uint64_t size) {
  for (std::uint64_t job = 0; job < size; ++job) {
    const std::string name = "lab/" + std::to_string(job);
    host.scheduler.set_quota(name, {.slots = 2});
    host.submit({.quota = name}, {.request = {.slots = 2}});
    if (job % 4 == 0) host.tick();
  }
}

void own_memory_under_a_quota(TickingHost& host, std::uint64_t size) {
  host.scheduler.set_quota("lab", {.memory = std::uint64_t{100} << 30});
  for (std::uint64_t job = 0; job < size; ++job)
    host.submit({.quota = "lab"}, {.request = {.memory = (1 + scattered(job, 8000)) << 20}});
}

void cancel_everything(TickingHost& host, std::uint64_t size) {
  for (std::uint64_t job = 0; job < size; ++job) host.submit({.tasks = 10});
  host.tick();
  for (std::uint64_t job = 0; job < size; ++job) host.scheduler.cancel(JobId{job}, host.now);
}

void nodes_come_and_go(TickingHost& host, std::uint64_t size) {
  for (std::uint64_t job = 0; job < size; ++job)
    host.submit({},
                {.request = {.slots = 1 + scattered(job, 16)}, .estimate = (1 + scattered(job, 997)) * 1s});
  for (std::uint32_t turn = 0; host.tick(); ++turn) {
    if (turn % 10 != 0) continue;
    host.scheduler.drain_node(NodeId{turn / 10 % 100});
    host.scheduler.restore_node(NodeId{(turn / 10 + 50) % 100});
  }
}

void urgent_stream(TickingHost& host, std::uint64_t size) {
  host.submit({.tasks = size}, {.preemptible = true});
  for (std::uint64_t job = 0; host.tick() && job < size / 2; ++job)
    host.submit({.priority = 1}, {.request = {.slots = 2}});
}

void asked_why(TickingHost& host, std::uint64_t size) {
  for (std::uint64_t job = 0; job < size; ++job) host.submit({.name = "job"});
  for (std::uint64_t turn = 0; host.tick(); ++turn) {
    if (turn % 1000 == 0) benchmark::DoNotOptimize(host.scheduler.why(JobId{size - 1}));
    if (turn % 30 == 0) benchmark::DoNotOptimize(host.scheduler.demand());
  }
}

const bool scheduler_shapes_registered = [] {
  on_nodes("one huge job", 100'000,
           [](TickingHost& host, std::uint64_t size) { host.submit({.tasks = size}); });
  on_nodes("every task fails and is retried", 100'000, [](TickingHost& host, std::uint64_t size) {
    host.failures = 1;
    host.submit({.tasks = size, .retries = 1, .timeout = 100'000h});
  });
  on_nodes("pinned cores", 100'000, [](TickingHost& host, std::uint64_t size) {
    host.submit({.tasks = size}, {.request = {.cores = {1, 3}}});
  });
  job_by_job("jobs of one task", 100'000, [](auto&&...) {});
  job_by_job("a chain of jobs", 100'000, [](std::uint64_t job, auto& spec, auto&) {
    if (job != 0) spec.after = {JobId{job - 1}};
  });
  job_by_job("a priority for each job", 10'000,
             [](std::uint64_t job, auto& spec, auto&) { spec.priority = static_cast<Priority>(job); });
  job_by_job("a memory size for each job", 3'000, [](std::uint64_t job, auto&, auto& options) {
    options.request.memory = (1 + scattered(job, 32'000'000)) << 10;
  });
  job_by_job("a backlog of gangs, fair", 10'000, gang_with_estimate);
  job_by_job("a backlog of gangs, easy", 10'000, gang_with_estimate, Policy::easy);
  on_nodes("quotas 64 deep", 10'000, under_deep_quotas);
  on_nodes("a quota for each job", 10'000, under_own_quotas);
  on_nodes("many memory sizes under one quota", 10'000, own_memory_under_a_quota);
  on_nodes("every job is cancelled", 100'000, cancel_everything);
  on_nodes("nodes come and go beside a backlog", 3'000, nodes_come_and_go);
  on_nodes("urgent jobs preempt", 10'000, urgent_stream);
  on_nodes("the host asks why, and for demand", 100'000, asked_why);
  return true;
}();

}  // namespace
}  // namespace drover::bench
