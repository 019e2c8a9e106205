#include "dispatch/engine.hpp"

#include "dispatch/conclude.hpp"
#include "dispatch/waiting.hpp"

namespace drover::detail {
namespace {

// Applies `change` to each job that is `chosen`, under its lock. Returns whether there was one.
template <class Chosen, class Change>
bool change_jobs(const std::vector<JobRef>& jobs, Chosen chosen, Change change) {
  bool any = false;
  for (const JobRef& job : jobs) {
    job->lock.lock();
    if (!job->ending && chosen(*job)) {
      std::invoke(change, *job);
      any = true;
    }
    conclude(*job);
  }
  return any;
}

bool moves_by_itself(const JobRef& job) {
  {
    const std::scoped_lock lock(job->lock);
    if (!job->ending) return job->extras && job->extras->backing_off != 0 && job->ledger.may_run();
  }
  return !job->engine.waits.holds_up(*job);
}

}  // namespace

Engine::Engine(const DispatcherOptions& options)
    : memory(*options.memory),
      executor(options.executor.get()),
      executor_while_running(options.executor),
      measure_waits(options.measure_waits),
      observes_batches(options.measure_waits || options.trace_events != 0U),
      trace(options.trace_events != 0U ? std::make_unique<Trace>(options.trace_events) : nullptr),
      backlog(options.max_queued,
              [this](const std::function<void()>& wait) {
                const StandIn stand_in(*this, nullptr);
                wait();
              }),
      broker(options.slots, executor, timers),
      executor_owner_(options.executor) {}

bool Engine::called_from_inside() const {
  const ThreadState& thread = this_thread_state();
  for (const Runner* runner = thread.runner; runner != nullptr; runner = runner->outer()) {
    if (&runner->engine == this) return true;
  }
  for (const Ending* ending = thread.ending; ending != nullptr; ending = ending->outer) {
    if (&ending->job->engine == this) return true;
  }
  return false;
}

std::vector<JobRef> Engine::unfinished_jobs() {
  // A job may submit to a shard that has been passed, and then finish before its own shard is reached.
  std::vector<JobRef> jobs;
  for (std::optional<std::uint64_t> admitted_before;;) {
    std::uint64_t admitted = 0;
    for (Shard& shard : shards) admitted += shard.sweep_all(jobs);
    if (!jobs.empty() || std::exchange(admitted_before, admitted) == admitted) return jobs;
  }
}

JobResult Engine::totals() {
  JobResult totals;
  for (Shard& shard : shards) shard.count(totals);
  return totals;
}

// 1. From now on, only tasks and callbacks can submit. A submission that races with this is either refused
//    or found in step 2, since both sides take the shard's lock.
// 2. Until no job is left: cancel them all; or wait until nothing runs, and end what is in the way.
// 3. Take back every slot. Spent tickets may stay queued, but nobody reads them any more.
// 4. Join the threads, and forget the jobs. Handles stay valid.
void Engine::shut_down(Shutdown how) {
  closing.store(true);
  for (std::vector<JobRef> jobs = unfinished_jobs(); !jobs.empty(); jobs = unfinished_jobs()) {
    const StandIn stand_in(*this, nullptr);
    if (how == Shutdown::cancel) {
      change_jobs(
          jobs, [](const JobCore&) { return true; }, &JobCore::cancel);
      broker.open_shut_quotas();
    } else if (unblock()) {
      continue;
    }
    // Tasks may yet submit or get stuck, so this looks again now and then.
    static_cast<void>(jobs.back()->sleep_until_finished(clock_now() + tuning::watchdog));
  }

  const std::scoped_lock lock(shutdown_mutex_);
  broker.stop();
  workers.stop();
  timers.stop();
  for (Shard& shard : shards) shard.clear();
  executor_owner_.reset();
}

// Returns whether anything has changed. Open jobs stay open while a task that could add to them is at work.
bool Engine::unblock() {
  const std::uint64_t grants = broker.wait_until_quiet();
  const std::vector<JobRef> jobs = unfinished_jobs();
  if (jobs.empty()) return true;
  if (waits.any_about_to_resume() || std::ranges::any_of(jobs, moves_by_itself)) return false;
  if (broker.wait_until_quiet() != grants) return true;

  if (change_jobs(
          jobs, [](const JobCore& job) { return !job.ledger.closed(); }, &JobCore::close))
    return true;
  const auto stuck = [](const JobCore& job) {
    return !job.ledger.stopped() && (job.ledger.paused() || job.lane().shut.load());
  };
  const bool cancelled = change_jobs(jobs, stuck, &JobCore::cancel);
  broker.open_shut_quotas();
  return cancelled;
}

std::shared_ptr<Engine> engine_of_unfinished(JobCore& job) {
  // Shutdown waits for every job, and a job is marked finished under this lock.
  const std::scoped_lock lock(job.lock);
  return job.finished() ? nullptr : job.engine.shared_from_this();
}

}  // namespace drover::detail
