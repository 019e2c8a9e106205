#include "dispatch/waiting.hpp"

#include <algorithm>

#include "dispatch/conclude.hpp"
#include "dispatch/engine.hpp"
#include "dispatch/runner.hpp"

namespace drover::detail {
namespace {

// While it lives, a task's slot and quota are lent out.
class Loan {
 public:
  explicit Loan(Runner& runner) : runner_(runner), lane_(*runner.lane) {
    share_all_forks(runner);
    runner.vacate();
    runner.engine.broker.lend(runner);
  }
  Loan(const Loan&) = delete;
  Loan& operator=(const Loan&) = delete;
  ~Loan() { runner_.resume_in(lane_); }

 private:
  Runner& runner_;
  Lane& lane_;
};

// `work(runner)` gets a runner for the calling thread, and returns whether it did anything.
template <class Work>
bool as_guest(Engine& engine, Work work) {
  bool worked = false;
  const auto run = [&] {
    Runner guest(engine, Holder::Kind::guest);
    const Runner::Scope scope(guest);
    worked = work(guest);
  };
  if (engine.executor == nullptr) {
    run();
  } else if (const std::shared_ptr<Executor> executor = engine.executor_while_running.lock()) {
    executor->join_in(run);
  }
  return worked;
}

bool is_executor_thread(const Engine& engine) {
  const std::shared_ptr<Executor> executor = engine.executor_while_running.lock();
  return executor && executor->owns_this_thread();
}

void help_with_job(Engine& engine, JobCore& job) {
  const Runner* const outer = this_thread_state().runner;
  if (outer != nullptr && !outer->has_stack_room()) return;
  job.lock.lock();
  Lane& lane = job.lane();
  const bool has_work = !job.ending && job.wants_slot();
  job.lock.unlock();
  // Jobs that are queued ahead of it keep their turn.
  if (!has_work || lane.queued() > 1) return;
  as_guest(engine, [&](Runner& guest) {
    if (!engine.broker.borrow(guest, &lane)) return false;
    guest.help_with(job);
    engine.broker.release(guest);
    return true;
  });
}

bool help_with_any_job(Engine& engine) {
  return engine.broker.has_dormant_grant() && as_guest(engine, [&](Runner& guest) {
           if (!engine.broker.borrow(guest, nullptr)) return false;
           do {
             guest.serve_lane();
           } while (engine.broker.trade(guest));
           return true;
         });
}

bool sleep_on(Engine& engine, JobCore& job, Instant deadline) {
  const StandIn stand_in(engine, nullptr);
  return job.sleep_until_finished(deadline);
}

template <class Done>
bool spin_briefly(const Engine& engine, Instant deadline, Done done) {
  if (engine.cpus == 1) return done();
  const Duration limit =
      deadline == no_deadline ? tuning::search : std::min(tuning::search, deadline - clock_now());
  return spin_until(limit, done, engine.time_between_yields());
}

bool wait_without_slot(Engine& engine, JobCore& job, Instant deadline) {
  if (deadline == no_deadline) help_with_job(engine, job);
  return spin_briefly(engine, deadline, [&] { return job.finished(); }) || sleep_on(engine, job, deadline);
}

[[gnu::noinline]] bool wait_slowly(JobCore& job, Instant deadline) {
  const ThreadState& thread = this_thread_state();
  if (deadline != no_deadline && deadline <= clock_now()) return job.finished();
  const std::shared_ptr<Engine> engine = engine_of_unfinished(job);
  if (!engine) return true;
  if (thread.runner == nullptr && thread.ending == nullptr) return wait_without_slot(*engine, job, deadline);

  Engine& own_engine = thread.runner != nullptr ? thread.runner->engine : *engine;
  const WaitGraph::Edge edge(own_engine.waits, job, deadline == no_deadline);
  if (runner_with_slot() == nullptr) return wait_without_slot(*engine, job, deadline);
  const StandIn stand_in(own_engine, thread.runner);
  const Loan loan(*thread.runner);
  return wait_without_slot(*engine, job, deadline);
}

}  // namespace

bool wait_for_job(JobCore& job, Instant deadline) {
  const ThreadState& thread = this_thread_state();
  for (const Ending* ending = thread.ending; ending != nullptr; ending = ending->outer) {
    if (ending->job == &job) return true;
  }
  if (thread.ending != nullptr) conclude_postponed();
  if (thread.runner != nullptr && deadline == no_deadline && thread.runner->run_awaited(job)) return true;
  return wait_slowly(job, deadline);
}

void wait_or_cancel(const Job& job) noexcept {
  try {
    static_cast<void>(job.wait());
  } catch (const std::exception&) {
    job.cancel();
    // What has started has a thread of its own, but may need this slot.
    std::optional<Loan> loan;
    if (Runner* const runner = runner_with_slot(); runner != nullptr && !job.done()) loan.emplace(*runner);
    static_cast<void>(JobAccess::core(job)->sleep_until_finished(no_deadline));
  }
}

bool wait_for_all_jobs(Engine& engine, Instant deadline) {
  const bool helps = deadline == no_deadline;
  for (;;) {
    if (helps) help_with_any_job(engine);
    std::vector<JobRef> jobs = engine.unfinished_jobs();
    if (jobs.empty()) return true;
    // The newest first: when that has finished, most of the others have.
    std::reverse(jobs.begin(), jobs.end());
    for (const JobRef& job : jobs) {
      const auto finished_or_needed = [&] {
        return job->finished() || (helps && engine.broker.has_dormant_grant());
      };
      while (spin_briefly(engine, deadline, finished_or_needed) && !job->finished() &&
             help_with_any_job(engine)) {
      }
      if (!job->finished() && !sleep_on(engine, *job, deadline)) return false;
    }
    if (!helps && clock_now() >= deadline) return engine.unfinished_jobs().empty();
  }
}

bool give_way_within_task(Runner& runner) noexcept {
  try {
    const StandIn stand_in(runner.engine, &runner);
    runner.vacate();
    runner.resume_in(*runner.lane);
    return true;
  } catch (const std::exception&) {
    // The wait goes on by way of a loan, which reports the cause if it persists.
    return false;
  }
}

StandIn::StandIn(Engine& engine, const Runner* runner)
    : engine_(engine),
      for_worker_(runner != nullptr && runner->kind == Holder::Kind::worker),
      for_host_(!for_worker_ && engine.executor != nullptr &&
                (runner != nullptr || is_executor_thread(engine))) {
  if (for_worker_ || for_host_) engine.workers.begin_sleep(for_worker_);
  // A worker that stands in for a host thread needs others to stand in for it in turn.
  if (engine.executor != nullptr && (for_worker_ || for_host_)) engine.broker.add_blocked_hosts(1);
}

StandIn::~StandIn() {
  if (!for_worker_ && !for_host_) return;
  if (engine_.executor != nullptr) engine_.broker.add_blocked_hosts(-1);
  engine_.workers.end_sleep(for_worker_);
}

}  // namespace drover::detail
