// A job's life on a Scheduler: submit, dependencies, the limit on active jobs, cancel and finish.
#include "scheduler/core.hpp"
#include "scheduler/job_rules.hpp"

namespace drover::detail {
namespace {

using Stage = ScheduledJob::Stage;
using Kind = SchedulerEvent::Kind;

bool would_fit_across_nodes(const SchedulerCore& core, Ask ask) {
  if (std::exchange(ask.gang, true)) return false;
  return std::ranges::any_of(core.cluster.pools(), [&](const Pool& pool) {
    return !rules_out(ask, pool, core.tree.resource_names()) &&
           pool.nodes_up >= Fit(ask, pool, 0).nodes_needed;
  });
}

[[noreturn]] void refuse_unfit(const SchedulerCore& core, std::string_view job, const Ask& ask) {
  const std::vector<Pool>& pools = core.cluster.pools();
  if (pools.empty()) refuse_job(job, "there is no pool to run it on");
  const auto named = [&](const Pool& pool) { return ask.pool.empty() || pool.spec.name == ask.pool; };
  if (std::ranges::none_of(pools, named)) refuse_job(job, "there is no pool '" + ask.pool + "'");

  const ResourceNames& names = core.tree.resource_names();
  std::string cause = "a task needs " + describe(ask, names);
  std::string_view separator = ", but ";
  for (const Pool& pool : pools) {
    if (!named(pool)) continue;
    cause.append(separator).append("pool ").append(pool.spec.name).append(" has ");
    if (const std::optional<std::string> condition = rules_out(ask, pool, names)) {
      cause.append("nodes ").append(*condition);
    } else {
      cause.append(plural(pool.nodes_up, "node")).append(" of ").append(plural(pool.cores(), "core"));
    }
    separator = ", and ";
  }
  if (would_fit_across_nodes(core, ask)) cause += "; with 'span: true' a task may use several nodes";
  refuse_job(job, cause);
}

SharedShape& shape_for(SchedulerCore& core, std::string_view job, const Request& request,
                       Duration estimate = forever) {
  if (core.lanes.needs_sweep()) {
    core.placer.start_over();
    core.lanes.sweep_shapes();
  }
  Ask ask = make_ask(job, request, core.tree.resource_names());
  if (core.options.node_deadlines && estimate != forever) ask.length = estimate;
  SharedShape* const shape = core.lanes.intern(ask);
  if (shape == nullptr) refuse_unfit(core, job, ask);
  return *shape;
}

QuotaId quota_for(const SchedulerCore& core, const Scheduler::JobSpec& spec, const Shape& shape) {
  if (spec.quota.empty()) return root_quota;
  const QuotaId quota = core.tree.quota_for(spec.name, spec.quota, shape.demand);
  const auto allowed = [&](const Fit& fit) { return !core.tree.too_small_for(quota, fit.total); };
  if (std::ranges::any_of(shape.fits, allowed)) return quota;
  return core.tree.quota_for(spec.name, spec.quota, shape.fits.front().total);
}

void check_prerequisites(const SchedulerCore& core, const Scheduler::JobSpec& spec, bool open) {
  const auto prerequisite = [&](JobId id) -> const ScheduledJob& {
    if (core.jobs.find(id) == nullptr) {
      refuse_job(spec.name, "it comes after job " + std::to_string(static_cast<std::uint64_t>(id)) +
                                ", which was never submitted or is forgotten");
    }
    return core.job(id);
  };
  for (const JobId id : spec.after) prerequisite(id);
  for (const JobId id : spec.after_each) {
    const ScheduledJob& other = prerequisite(id);
    if (open || !other.ledger.closed())
      refuse_job(spec.name, "after_each pairs tasks by index, so neither job may be open");
    check_after_each(spec.name, spec.tasks, other.name, other.progress().total);
  }
}

std::vector<TaskHistory> sorted_history(const Scheduler::JobSpec& spec, std::vector<TaskHistory> history) {
  std::erase_if(history, [](const TaskHistory& past) { return past.tasks.empty(); });
  std::ranges::sort(history, {}, [](const TaskHistory& past) { return past.tasks.begin; });
  TaskIndex end = 0;
  for (const TaskHistory& past : history) {
    if (past.tasks.begin < end || past.tasks.end < past.tasks.begin || past.tasks.end > spec.tasks) {
      refuse_job(spec.name, "its history names task " + std::to_string(past.tasks.begin) +
                                " twice, or tasks that it does not have");
    }
    end = past.tasks.end;
  }
  return history;
}

void restore(SchedulerCore& core, ScheduledJob& job, const TaskHistory& past) {
  const auto count_if = [&](TaskState state) { return past.state == state ? past.tasks.size() : 0; };
  const Progress done{.succeeded = count_if(TaskState::succeeded),
                      .failed = count_if(TaskState::failed),
                      .cancelled = count_if(TaskState::cancelled),
                      .skipped = count_if(TaskState::skipped)};
  EachGate* const gate = job.links && job.links->gate ? &*job.links->gate : nullptr;
  if (done.done() != 0) {
    job.ledger.restore(done);
    core.conclude(job, past.tasks, past.state);
  } else if (gate != nullptr && past.attempts == 0) {
    return;
  } else {
    job.ledger.release({.range = past.tasks,
                        .attempt = past.attempts,
                        .failures = past.failures,
                        .losses = past.losses,
                        .ready = core.now});
  }
  if (gate != nullptr) gate->exclude(past.tasks);
}

void add_first_tasks(SchedulerCore& core, ScheduledJob& job, const Scheduler::JobSpec& spec,
                     const std::vector<TaskHistory>& history) {
  if (!spec.after_each.empty()) job.ensure_links().gate.emplace(spec.after_each.size());
  job.ledger.add_held(spec.tasks);
  TaskIndex next = 0;
  const auto fresh_up_to = [&](TaskIndex end) {
    if (spec.after_each.empty() && next != end) job.ledger.release({.range = {next, end}, .ready = core.now});
  };
  for (const TaskHistory& past : history) {
    fresh_up_to(past.tasks.begin);
    restore(core, job, past);
    next = past.tasks.end;
  }
  fresh_up_to(spec.tasks);
}

void link_prerequisites(SchedulerCore& core, ScheduledJob& job, const Scheduler::JobSpec& spec) {
  if (spec.after.empty() && spec.after_each.empty()) return;
  job.ensure_links().after = spec.after;
  job.links->after_each = spec.after_each;
  for (std::size_t place = 0; place < spec.after_each.size(); ++place) {
    ScheduledJob& other = core.job(spec.after_each[place]);
    for (const TaskRun& run : core.task_runs(other)) {
      if (run.state == TaskState::waiting || run.state == TaskState::running) continue;
      core.pass_on(job, place, run.tasks, run.state == TaskState::succeeded);
    }
    if (other.stage != Stage::finished) other.ensure_links().each_dependents.push_back({job.id, place});
  }
  for (const JobId id : spec.after) {
    ScheduledJob& other = core.job(id);
    if (other.stage == Stage::finished) {
      core.prerequisite_ended(job, other.lets_dependents_run());
    } else {
      other.ensure_links().dependents.push_back(job.id);
    }
  }
}

void set_paused(SchedulerCore& core, ScheduledJob& job, bool paused) {
  if (job.stage == Stage::finished) return;
  job.ledger.set_paused(paused);
  job.idle_state = paused ? JobState::paused : JobState::waiting;
  core.refresh(job);
}

void settle(SchedulerCore& core, ScheduledJob& job) {
  core.refresh(job);
  core.propagate();
}

}  // namespace

bool SchedulerCore::activate(ScheduledJob& job) {
  if (job.stage != Stage::dormant) return false;
  if (active_jobs == options.active_jobs) {
    job.stage = Stage::in_line;
    line_.push_back(job.id);
    return false;
  }
  job.stage = Stage::active;
  ++active_jobs;
  return true;
}

void SchedulerCore::refresh(ScheduledJob& job) {
  requeue(job);
  if (job.queued()) {
    placer.after_growing(*job.lane);
    placer.after_shrinking(*job.lane);
  } else if (job.ledger.finished() && job.stage != Stage::finished) {
    finish(job);
  }
}

void SchedulerCore::finish(ScheduledJob& job) {
  if (job.stage == Stage::active) --active_jobs;
  job.stage = Stage::finished;
  job.idle_state = job.ledger.state();
  --unfinished_jobs;
  if (job.lane != nullptr) lanes.leave(*std::exchange(job.lane, nullptr));
  --std::exchange(job.shape, nullptr)->users;
  if (job.preemptible) placer.preemption().remove(job);
  events.push_back({.kind = Kind::job_finished, .job = job.id});
  if (job.links) finished_.push_back(&job);

  for (; !line_.empty() && active_jobs < options.active_jobs; line_.pop_front()) {
    ScheduledJob* const next = jobs.find(line_.front());
    if (next == nullptr || next->stage != Stage::in_line) continue;
    next->stage = Stage::dormant;
    requeue(*next);
  }
}

void SchedulerCore::conclude(ScheduledJob& job, IndexRange tasks, TaskState state) {
  if (state != TaskState::succeeded) {
    TaskRun* const last = job.unsuccessful.empty() ? nullptr : &job.unsuccessful.back();
    if (last != nullptr && last->state == state && last->tasks.end == tasks.begin) {
      last->tasks.end = tasks.end;
    } else {
      job.unsuccessful.push_back({.tasks = tasks, .state = state});
    }
  }
  if (job.links && !job.links->each_dependents.empty())
    concluded_.push_back({&job, tasks, state == TaskState::succeeded});
}

void SchedulerCore::conclude_waiting(ScheduledJob& job, TaskState state) {
  for (const IndexRange tasks : waiting_tasks(job)) {
    conclude(job, tasks, state);
    if (state == TaskState::skipped)
      events.push_back({.kind = Kind::tasks_skipped, .job = job.id, .tasks = tasks});
  }
}

std::vector<IndexRange> SchedulerCore::waiting_tasks(const ScheduledJob& job) const {
  std::vector<IndexRange> waiting;
  TaskCount held = job.ledger.held();
  if (held != 0 && job.links && job.links->gate) waiting = job.links->gate->held(job.progress().total);
  for (const IndexRange tasks : waiting) held -= tasks.size();
  if (held != 0) {
    pauses.for_each([&](Instant, const Pause& pause) {
      if (pause.job == job.id) waiting.push_back(pause.again.range);
    });
  }
  job.ledger.for_each_ready([&](const TaskSpan& span) { waiting.push_back(span.range); });
  return waiting;
}

void SchedulerCore::prerequisite_ended(ScheduledJob& job, bool succeeded) {
  if (!succeeded) conclude_waiting(job, TaskState::skipped);
  job.ledger.prerequisite_ended(succeeded);
  job.unblocked = now;
}

void SchedulerCore::pass_on(ScheduledJob& dependent, std::size_t place, IndexRange tasks, bool succeeded) {
  if (dependent.ledger.stopped() || dependent.stage == Stage::finished) return;
  EachGate& gate = *dependent.links->gate;
  if (succeeded) {
    gate.pass(place, tasks, dependent.ledger, now);
    return;
  }
  for (const IndexRange skipped : gate.block(tasks, dependent.ledger)) {
    conclude(dependent, skipped, TaskState::skipped);
    events.push_back({.kind = Kind::tasks_skipped, .job = dependent.id, .tasks = skipped});
  }
}

void SchedulerCore::propagate() {
  // Both lists grow as they are read. Tasks go first: a job's links are dropped once it is passed on.
  for (std::size_t next_tasks = 0, next_job = 0;
       next_tasks < concluded_.size() || next_job < finished_.size();) {
    if (next_tasks < concluded_.size()) {
      const Concluded ended = concluded_[next_tasks++];
      for (const JobLinks::EachDependent& link : ended.job->links->each_dependents) {
        ScheduledJob* const dependent = jobs.find(link.job);
        if (dependent == nullptr) continue;
        pass_on(*dependent, link.place, ended.tasks, ended.succeeded);
        refresh(*dependent);
      }
      continue;
    }
    ScheduledJob& ended = *finished_[next_job++];
    for (const JobId id : ended.links->dependents) {
      ScheduledJob* const dependent = jobs.find(id);
      if (dependent == nullptr || dependent->stage == Stage::finished) continue;
      prerequisite_ended(*dependent, ended.lets_dependents_run());
      refresh(*dependent);
    }
    ended.links.reset();
  }
  concluded_.clear();
  finished_.clear();
}

}  // namespace drover::detail

namespace drover {

using detail::ScheduledJob;

JobId Scheduler::submit(const JobSpec& spec, const JobOptions& options, Instant now) {
  detail::SchedulerCore& core = *core_;
  detail::check_job_spec(spec);
  if (options.estimate <= Duration::zero()) detail::refuse_job(spec.name, "the estimate must be above zero");
  detail::check_prerequisites(core, spec, options.open);
  const std::vector<TaskHistory> history = detail::sorted_history(spec, options.history);
  const Duration estimate = std::min(options.estimate, spec.timeout);
  detail::SharedShape& shape = detail::shape_for(core, spec.name, options.request, estimate);
  const detail::QuotaId quota = detail::quota_for(core, spec, shape);

  core.advance(now);
  ScheduledJob& job = core.jobs.add(spec);
  job.shape = &shape;
  job.quota = quota;
  job.dependents = options.dependents;
  job.ledger.set_free_reruns(options.free_reruns);
  job.estimate = estimate;
  job.submitted = job.unblocked = core.now;
  job.preemptible = options.preemptible && core.options.policy == Policy::fair;
  if (job.preemptible) core.placer.preemption().add(job);
  ++shape.users;
  ++core.unfinished_jobs;
  core.demand.note_submission(job);

  detail::add_first_tasks(core, job, spec, history);
  if (!options.open) job.ledger.close();
  detail::link_prerequisites(core, job, spec);
  detail::settle(core, job);
  return job.id;
}

void Scheduler::check_fits_now(std::string_view job_name, const Request& request) const {
  const detail::SharedShape& shape = detail::shape_for(*core_, job_name, request);
  if (!shape.feasible(core_->cluster)) detail::refuse_unfit(*core_, job_name, shape.ask);
}

IndexRange Scheduler::add_tasks(JobId id, Count count, Instant now) {
  ScheduledJob& job = core_->job(id);
  if (job.ledger.closed()) throw Misuse("tasks can't be added to a job that is closed");
  const TaskIndex first = job.progress().total;
  if (count > most_tasks_in_a_job - first) detail::refuse_job(job.name, "a job has at most 2^48 tasks");
  const IndexRange added{first, first + count};
  core_->advance(now);
  if (added.empty()) return added;

  job.ledger.add_held(count);
  job.ledger.release({.range = added, .ready = core_->now});
  if (job.ledger.stopped()) {
    core_->conclude(job, added, TaskState::skipped);
    core_->events.push_back({.kind = SchedulerEvent::Kind::tasks_skipped, .job = id, .tasks = added});
  }
  detail::settle(*core_, job);
  return added;
}

void Scheduler::close(JobId id, Instant now) {
  ScheduledJob& job = core_->job(id);
  core_->advance(now);
  job.ledger.close();
  detail::settle(*core_, job);
}

void Scheduler::cancel(JobId id, Instant now) {
  ScheduledJob& job = core_->job(id);
  core_->advance(now);
  core_->conclude_waiting(job, TaskState::cancelled);
  job.ledger.cancel();
  job.ledger.close();
  for (detail::Attempt* attempt = core_->attempts.first_of(job); attempt != nullptr;
       attempt = attempt->next) {
    core_->ask_to_stop(*attempt, attempt->live, Outcome::cancelled);
  }
  detail::settle(*core_, job);
}

void Scheduler::pause(JobId id) { detail::set_paused(*core_, core_->job(id), true); }

void Scheduler::resume(JobId id) { detail::set_paused(*core_, core_->job(id), false); }

void Scheduler::set_priority(JobId id, Priority priority) {
  detail::SchedulerCore& core = *core_;
  ScheduledJob& job = core.job(id);
  const bool preemptible = job.preemptible && job.stage != ScheduledJob::Stage::finished;
  if (preemptible) core.placer.preemption().remove(job);
  if (job.queued()) core.dequeue(job);
  if (job.lane != nullptr) core.lanes.leave(*std::exchange(job.lane, nullptr));
  job.priority = priority;
  if (preemptible) {
    core.placer.preemption().add(job);
    core.placer.start_over();
  }
  core.refresh(job);
}

void Scheduler::set_parallelism(JobId id, Count parallelism) {
  ScheduledJob& job = core_->job(id);
  detail::check_parallelism(job.name, parallelism);
  job.ledger.set_parallelism(parallelism);
  core_->refresh(job);
}

void Scheduler::set_dependents(JobId id, Dependents dependents) { core_->job(id).dependents = dependents; }

void Scheduler::forget(JobId id) {
  const ScheduledJob& job = core_->job(id);
  if (job.stage != ScheduledJob::Stage::finished)
    throw Misuse("a job can't be forgotten before it has finished");
  detail::add_to(core_->forgotten, job.progress());
  core_->jobs.erase(id);
}

}  // namespace drover
