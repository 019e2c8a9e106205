#include "dispatch/conclude.hpp"

#include "dispatch/engine.hpp"
#include "dispatch/runner.hpp"

namespace drover::detail {
namespace {

// Jobs that are still to be concluded. It stands in for recursion, so chains of any length are safe.
using Worklist = std::vector<JobRef>;

// Under the follower's lock.
void block_rest(JobCore& follower, std::size_t gate_input) {
  if (follower.ending) return;
  const TaskCount tasks = follower.ledger.progress().total;
  for (const IndexRange range : follower.edges()->gate->block_rest(gate_input, tasks, follower.ledger)) {
    block_followers(follower, range);
  }
}

// Followers hear of a batch when it ends. If a task holds that up, those before it are settled from here.
void settle_returned_tasks(const JobRef& job) {
  job->lock.lock();
  if (JobEdges* const edges = job->edges()) edges->batches_watched = false;
  if (job->frames != nullptr && !job->ledger.stopped()) {
    job->interrupt_frames();
    heavy_fence();
    for (Frame* frame = job->frames; frame != nullptr; frame = frame->sibling) {
      const IndexRange returned = frame->cut_returned();
      job->ledger.succeed(returned.size());
      record_success(*job, returned);
      job->ledger.give_back(frame->cut_unstarted());
    }
  }
  conclude(*job);
}

void watch_batches(JobCore& job, JobEdges& edges) {
  if (edges.followers.empty() || edges.batches_watched) return;
  for (const Frame* frame = job.frames; frame != nullptr && !edges.batches_watched; frame = frame->sibling) {
    edges.batches_watched = frame->span.range.size() > 1;
  }
  if (!edges.batches_watched) return;
  job.engine.timers.at(clock_now() + tuning::watchdog, [held = JobRef(job)] { settle_returned_tasks(held); });
}

void spread(JobEdges& edges, Worklist& further) {
  for (const IndexRange dead_end : std::exchange(edges.dead_ends, {})) {
    for (const JobEdges::Follower& follower : edges.followers) {
      const std::scoped_lock lock(follower.job->lock);
      if (follower.job->ending) continue;
      for (const IndexRange range : follower.job->edges()->gate->block(dead_end, follower.job->ledger)) {
        block_followers(*follower.job, range);
      }
      further.push_back(follower.job);
    }
  }
  for (JobRef& touched : edges.touched) further.push_back(std::move(touched));
  edges.touched.clear();
}

void tell_dependents(JobEdges& edges, bool succeeded, Worklist& further) {
  // In reverse, since the worklist is taken from its end.
  for (auto dependent = edges.dependents.rbegin(); dependent != edges.dependents.rend(); ++dependent) {
    const std::scoped_lock lock((*dependent)->lock);
    if ((*dependent)->ending) continue;
    (*dependent)->ledger.prerequisite_ended(succeeded);
    further.push_back(*dependent);
  }
  for (const JobEdges::Follower& follower : edges.followers) {
    const std::scoped_lock lock(follower.job->lock);
    block_rest(*follower.job, follower.gate_input);
    further.push_back(follower.job);
  }
}

// Locked before and after. Callbacks may be added meanwhile.
void run_callbacks(JobCore& job) {
  while (job.extras && !job.extras->callbacks.empty()) {
    std::exception_ptr error;
    {
      const auto callbacks = std::exchange(job.extras->callbacks, {});
      const JobResult result = job.result();
      job.lock.unlock();
      for (const auto& callback : callbacks) {
        try {
          callback(result);
        } catch (...) {
          if (!error && !result.error) error = std::current_exception();
        }
      }
    }
    job.lock.lock();
    if (error) job.extras->error = std::move(error);
  }
}

// Locked before and after. The timers of a cancelled job would keep it until they are due.
void cancel_back_off(JobCore& job) {
  const std::vector<Timers::Key> timers = std::exchange(job.extras->timers, {});
  job.lock.unlock();
  for (const Timers::Key& timer : timers) job.engine.timers.cancel(timer);
  job.lock.lock();
}

// The job is pinned and unlocked.
void finish(JobCore& job, Worklist& further) {
  ThreadState& thread = this_thread_state();
  const Ending ending{.job = &job, .further = &further, .outer = thread.ending};
  thread.ending = &ending;
  job.discard_bodies();
  job.lock.lock();
  if (job.extras && !job.extras->timers.empty()) cancel_back_off(job);
  run_callbacks(job);
  thread.ending = ending.outer;

  const std::unique_ptr<JobEdges> edges = job.extras ? std::move(job.extras->edges) : nullptr;
  const bool succeeded = job.ledger.all_succeeded();
  const Futex* const phase = &job.phase;
  const bool sleepers = job.mark_finished();
  --job.pins;
  job.lock.unlock();
  if (sleepers) futex_wake(phase);
  if (edges) tell_dependents(*edges, succeeded, further);
}

void leave_backlog(JobCore& job, bool ends) {
  if (job.kind != JobCore::Kind::open) return job.engine.backlog.leave(ends ? 1 : 0);
  const TaskCount done = job.ledger.progress().done();
  job.engine.backlog.leave(done - std::exchange(job.ensure_extras().left_backlog, done));
}

void hand_out_ticket(JobCore& job, Route route) {
  Runner* const runner = this_thread_state().runner;
  if (route == Route::nearest && runner != nullptr && runner->lane == &job.lane()) return runner->keep(job);
  post_ticket(job);
}

[[gnu::always_inline]] inline void conclude_one(JobCore& job, Route route, Worklist& further) {
  if (job.ending) return job.lock.unlock();
  if (JobEdges* const edges = job.edges()) {
    watch_batches(job, *edges);
    spread(*edges, further);
  }
  if (job.ledger.stopped()) job.close();

  const bool ends = job.frames == nullptr && job.ledger.finished();
  if (job.engine.backlog.bounded()) leave_backlog(job, ends);
  if (!ends) {
    const bool lists = !job.listed.load(std::memory_order_relaxed) && job.wants_slot();
    if (lists) {
      job.listed.store(true, std::memory_order_relaxed);
      ++job.pins;
    }
    job.lock.unlock();
    if (lists) hand_out_ticket(job, route);
    return;
  }

  job.ending = true;
  if (job.extras || job.source || job.array->object.destroy != nullptr) {
    ++job.pins;
    job.lock.unlock();
    return finish(job, further);
  }
  const Futex* const phase = &job.phase;
  const bool sleepers = job.mark_finished();
  job.lock.unlock();
  if (sleepers) futex_wake(phase);
}

[[gnu::noinline]] void conclude_all(Worklist& further) {
  while (!further.empty()) {
    const JobRef job = std::move(further.back());
    further.pop_back();
    job->lock.lock();
    conclude_one(*job, Route::nearest, further);
  }
}

}  // namespace

void conclude(JobCore& job, Route route) noexcept {
  Worklist further;
  conclude_one(job, route, further);
  if (!further.empty()) conclude_all(further);
}

void conclude_postponed() noexcept {
  for (const Ending* ending = this_thread_state().ending; ending != nullptr; ending = ending->outer) {
    conclude_all(*ending->further);
  }
}

void post_ticket(JobCore& job) {
  Broker& broker = job.engine.broker;
  broker.announce(job.inlet.load(std::memory_order_acquire)->shard.push(job));
}

void pass_to_followers(JobEdges& edges, IndexRange range) {
  // Done under the prerequisite's lock, so that all its successes arrive before word of its end.
  for (const JobEdges::Follower& follower : edges.followers) {
    const std::scoped_lock lock(follower.job->lock);
    if (follower.job->ending) continue;
    follower.job->edges()->gate->pass(follower.gate_input, range, follower.job->ledger);
    edges.touched.push_back(follower.job);
  }
}

void tie_to_prerequisites(JobCore& job, const JobSpec& spec) noexcept {
  for (const Job& handle : spec.after) {
    JobCore& prerequisite = *JobAccess::core(handle);
    const std::scoped_lock older(prerequisite.lock);
    const std::scoped_lock newer(job.lock);
    if (job.ending) break;
    if (prerequisite.finished()) {
      job.ledger.prerequisite_ended(prerequisite.ledger.all_succeeded());
    } else {
      prerequisite.ensure_edges().dependents.emplace_back(job);
      job.ensure_edges().after.emplace_back(prerequisite);
      if (job.engine.backlog.bounded()) job.engine.backlog.wake_sleepers();
    }
  }
  for (std::size_t input = 0; input < spec.after_each.size(); ++input) {
    JobCore& prerequisite = *JobAccess::core(spec.after_each[input]);
    const std::scoped_lock older(prerequisite.lock);
    const std::scoped_lock newer(job.lock);
    if (job.ending) break;
    prerequisite.succeeded.partition({0, spec.tasks}, [&](IndexRange range, bool succeeded) {
      if (succeeded) job.edges()->gate->pass(input, range, job.ledger);
    });
    if (prerequisite.finished()) {
      block_rest(job, input);
    } else {
      prerequisite.ensure_edges().followers.push_back({JobRef(job), input});
      watch_batches(prerequisite, *prerequisite.edges());
      job.edges()->after_each.emplace_back(prerequisite);
    }
  }
  job.lock.lock();
  conclude(job);
}

}  // namespace drover::detail
