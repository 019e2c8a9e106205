// An attempt's life on a Scheduler: placed, started, asked to stop, and reported. What a placement holds is
// taken in `start` and given back in `vacate`, and nowhere else.
#include "scheduler/core.hpp"
#include "scheduler/deadline_after.hpp"

namespace drover::detail {

[[gnu::always_inline]] inline void SchedulerCore::occupy(const Shape& shape, Share& share,
                                                         NodePlan::Part part, std::uint32_t tasks) {
  share.node = part.node;
  if (!shape.plain) return occupy_with_ids(shape, share, part.units, tasks);
  share.slots = part.units;
  share.cores = 0;
  cluster.take(part.node, PlainAmount{part.units, shape.ask.each_node.memory} * tasks);
}

void SchedulerCore::occupy_with_ids(const Shape& shape, Share& share, std::uint32_t units,
                                    std::uint32_t tasks) {
  const Amount each = placer.plan().fit->amount_for(units);
  share.slots = static_cast<std::uint32_t>(each.slots);
  share.cores = each.counts[Amount::pinned_cores];
  cluster.take(share.node, each * tasks);
  cluster.assign_ids(share.node, each, shape.ask.unit == Unit::socket, share.attempt->owner());
}

[[gnu::noinline]] void SchedulerCore::occupy_others(Attempt& attempt) {
  const std::vector<NodePlan::Part>& parts = placer.plan().others;
  Attempt::Rare& rare = attempt.ensure_rare();
  const Shape& shape = *attempt.lane->shape;
  rare.others.reserve(parts.size());
  for (const NodePlan::Part part : parts) {
    Share& share = rare.others.emplace_back();
    share.attempt = &attempt;
    occupy(shape, share, part, 1);
    rare.other_slots += share.slots;
  }
}

[[gnu::always_inline]] inline void SchedulerCore::record(JobLane& lane, ScheduledJob& job,
                                                         const TaskSpan& span, Placement& placement) {
  const NodePlan& plan = placer.plan();
  const auto tasks = static_cast<std::uint32_t>(span.range.size());
  Attempt& attempt = attempts.allocate();
  attempt.job = &job;
  attempt.lane = &lane;
  attempt.placed = now;
  attempt.set_span(span);
  occupy(*lane.shape, attempt.share, plan.first, tasks);
  placement = {.id = attempt.id,
               .job = job.id,
               .tasks = span.range,
               .ready = span.ready,
               .attempt = span.attempt,
               .node = NodeId{plan.first.node},
               .slots = attempt.share.slots};
  if (!plan.others.empty()) [[unlikely]] {
    occupy_others(attempt);
    placement.nodes = attempt.nodes();
    placement.slots = attempt.slots();
  }
  attempts.enlist(attempt);
  if (lane.holds_quota_beyond_slots) tree.add_held(lane.quota, attempt.total() * tasks);
  placer.forecaster().add(attempt, tasks);
}

[[gnu::always_inline]] inline Placement* SchedulerCore::start(JobLane& lane, std::uint32_t most_tasks_each,
                                                              Placement* const first, const Placement* end) {
  ScheduledJob& job = lane.jobs.front();
  TaskSpan span = job.ledger.next();
  span.ready = std::max(span.ready, job.unblocked);
  const TaskIndex begin = span.range.begin;
  const bool takes_more = most_tasks_each > 1 || end - first > 1;
  const TaskIndex last = begin + (takes_more ? placer.turn_length(lane, job) : 1);

  Placement* next = first;
  do {
    span.range.end = span.range.begin + placer.tasks_on_node(lane, last - span.range.begin, most_tasks_each);
    record(lane, job, span, *next++);
    span.range.begin = span.range.end;
  } while (span.range.end != last && next != end && placer.plan_again(lane));

  // The job, the lane and the quotas are charged once for the whole turn.
  const TaskCount tasks = span.range.end - begin;
  std::ignore = job.ledger.take(tasks);
  job.running += tasks;
  lane.users += static_cast<std::uint32_t>(next - first);
  cluster.pool(placer.plan().fit->pool).running_tasks += tasks;
  demand.note_change(job);
  if (job.runnable()) {
    lane.jobs.after_start(job);
  } else {
    lanes.dequeue(job);
  }
  std::ignore = tree.acquire(lane.id, now, first->slots * tasks, tasks);
  placer.after_start(lane, now);
  placer.after_shrinking(lane);
  return next;
}

[[gnu::always_inline]] inline void SchedulerCore::release(const Shape& shape, const Share& share,
                                                          std::uint32_t tasks) {
  if (!shape.plain) return release_with_ids(share, tasks);
  cluster.give(share.node, PlainAmount{share.slots, shape.ask.each_node.memory} * tasks);
}

void SchedulerCore::release_with_ids(const Share& share, std::uint32_t tasks) {
  const Amount each = share.attempt->amount(share);
  cluster.give(share.node, each * tasks);
  cluster.free_ids(share.node, each, share.attempt->owner());
}

void SchedulerCore::release_rare(Attempt& attempt) {
  // The memory of a very large gang is not kept for the next use.
  constexpr std::size_t most_kept = 1024;
  Attempt::Rare& rare = *attempt.rare;
  const Shape& shape = *attempt.lane->shape;
  for (const Share& share : rare.others) release(shape, share, 1);
  rare.others.clear();
  rare.other_slots = 0;
  rare.stopping = rare.timed_out = 0;
  if (rare.others.capacity() > most_kept) attempt.rare.reset();
}

// The next task that follows on takes the place of the one that has ended.
void SchedulerCore::move_up(Attempt& attempt) {
  Attempt::Rare& rare = *attempt.rare;
  TaskSpan& next = rare.following.front();
  TaskSpan one = next;
  one.range.end = ++next.range.begin;
  attempt.set_span(one);
  if (next.range.empty()) rare.following.erase(rare.following.begin());
  // A timeout is the task's own; any other stop is for those that follow too.
  rare.stopping = rare.stopping != 0 && rare.cause != Outcome::timeout ? 1 : 0;
  rare.timed_out = 0;
}

[[gnu::always_inline]] inline void SchedulerCore::vacate(Attempt& attempt, TaskMask mask,
                                                         std::uint32_t count) {
  ScheduledJob& job = *attempt.job;
  demand.note_change(job);
  if (attempt.followed()) [[unlikely]]
    return move_up(attempt);
  JobLane& lane = *attempt.lane;
  attempt.live ^= mask;
  job.running -= count;
  cluster.home_of(attempt.share.node).running_tasks -= count;
  if (job.queued()) job.lane->jobs.after_end(job);
  if (lane.returned.slots == 0) lane.returned.next = std::exchange(returning_, &lane);
  lane.returned.slots += std::uint64_t{attempt.slots()} * count;
  lane.returned.tasks += count;
  lane.returned.since = attempt.placed;
  if (lane.holds_quota_beyond_slots) tree.remove_held(lane.quota, attempt.total() * count);
  release(*lane.shape, attempt.share, count);
  placer.after_release(attempt, count);
  if (attempt.live != 0) return;
  attempts.free(attempt);
  if (attempt.rare) release_rare(attempt);
  ++lane.returned.placements;
}

[[gnu::always_inline]] inline void SchedulerCore::credit_lanes() {
  while (returning_ != nullptr) {
    JobLane& lane = *returning_;
    const JobLane::Returned returned = std::exchange(lane.returned, {});
    returning_ = returned.next;
    tree.release({.lane = lane.id, .slots = returned.slots, .since = returned.since, .tasks = returned.tasks},
                 now);
    placer.after_credit(lane, now);
    lanes.leave(lane, returned.placements);
  }
}

[[gnu::noinline]] void SchedulerCore::follow_up(ScheduledJob& job) {
  credit_lanes();
  refresh(job);
  if (job.links) propagate();
}

[[gnu::always_inline]] inline void SchedulerCore::end(Attempt& attempt, IndexRange tasks, TaskMask mask,
                                                      Outcome outcome, Retry retry) {
  ScheduledJob& job = *attempt.job;
  if (outcome == Outcome::succeeded) [[likely]] {
    job.ledger.succeed(tasks.size());
    if (job.links) conclude(job, tasks, TaskState::succeeded);
  } else {
    end_unsuccessfully(job, attempt.span(tasks, now), outcome, retry);
  }
  vacate(attempt, mask, static_cast<std::uint32_t>(tasks.size()));
  if (!job.queued() || job.lane->lot != nullptr || job.lane->reservations != 0 || job.links) follow_up(job);
}

void SchedulerCore::end_unsuccessfully(ScheduledJob& job, const TaskSpan& span, Outcome outcome,
                                       Retry retry) {
  const Verdict verdict = job.ledger.end_attempt(span, outcome, retry == Retry::if_any_left);
  switch (verdict.kind) {
    case Verdict::Kind::failed:
      conclude(job, span.range, TaskState::failed);
      events.push_back(
          {.kind = SchedulerEvent::Kind::tasks_failed, .cause = outcome, .job = job.id, .tasks = span.range});
      break;
    case Verdict::Kind::cancelled:
      conclude(job, span.range, TaskState::cancelled);
      break;
    case Verdict::Kind::delayed: {
      Pause pause{.job = job.id, .again = verdict.again};
      pause.again.ready = deadline_after(now, backoff_after(job.backoff, verdict.again.failures));
      pauses.set(pause.again.ready, pause, [&](const Pause& other) { return matters(other); });
      break;
    }
    case Verdict::Kind::succeeded:
    case Verdict::Kind::requeued:
      break;
  }
}

void SchedulerCore::ask_to_stop(Attempt& attempt, TaskMask tasks, Outcome cause) {
  Attempt::Rare& rare = attempt.ensure_rare();
  const TaskMask fresh = tasks & ~rare.stopping;
  const bool only_timed_out = rare.stopping == 0 || rare.cause == Outcome::timeout;
  // The first cause stands, except that a cancel overrides a preemption or a loss.
  if (only_timed_out || cause == Outcome::cancelled ||
      (fresh != 0 && cause == Outcome::lost && rare.cause != Outcome::cancelled))
    rare.cause = cause;
  if (cause == Outcome::timeout) rare.timed_out |= fresh;
  rare.stopping |= fresh;
  const bool news_for_followers = attempt.followed() && only_timed_out && cause != Outcome::timeout;
  for_each_run(attempt.first, news_for_followers ? tasks : fresh, [&](IndexRange run) {
    events.push_back({.kind = SchedulerEvent::Kind::stop,
                      .cause = cause,
                      .job = attempt.job->id,
                      .tasks = run,
                      .placement = attempt.id});
  });
}

bool SchedulerCore::matters(const Timeout& timeout) const {
  const Attempt* const attempt = attempts.find(timeout.placement);
  return attempt != nullptr && attempt->number == timeout.attempt &&
         (attempt->live_in(timeout.tasks) & ~attempt->stopping()) != 0;
}

bool SchedulerCore::matters(const Pause& pause) const {
  const ScheduledJob* const paused = jobs.find(pause.job);
  return paused != nullptr && !paused->ledger.stopped();
}

void SchedulerCore::fire_deadlines() {
  while (timeouts.any_due(now)) {
    const Timeout timeout = timeouts.pop();
    if (!matters(timeout)) continue;
    Attempt& late = *attempts.find(timeout.placement);
    ask_to_stop(late, late.live_in(timeout.tasks), Outcome::timeout);
  }
  while (pauses.any_due(now)) {
    const Pause pause = pauses.pop();
    if (!matters(pause)) continue;
    job(pause.job).ledger.release(pause.again);
    refresh(job(pause.job));
  }
}

namespace {

constexpr std::size_t fetched_at_once = 64;

Outcome outcome_that_counts(const Attempt& attempt, TaskMask task, Outcome reported) {
  if (reported == Outcome::succeeded || (attempt.stopping() & task) == 0) return reported;
  return (attempt.rare->timed_out & task) != 0 ? Outcome::timeout : attempt.rare->cause;
}

// Task by task, for a report that has gaps, stopped tasks or tasks that follow on.
[[gnu::noinline]] std::optional<Outcome> report_each(SchedulerCore& core, PlacementId id, IndexRange tasks,
                                                     Outcome outcome, Retry retry) {
  std::optional<Outcome> counted;
  for (Attempt* attempt = core.attempts.find(id); attempt != nullptr; attempt = core.attempts.find(id)) {
    const TaskMask named = attempt->live_in(tasks);
    if (named == 0) break;
    const TaskMask task = named & ~(named - 1);
    const TaskIndex index = attempt->first + static_cast<TaskIndex>(std::countr_zero(task));
    tasks.begin = index + 1;
    counted = outcome_that_counts(*attempt, task, outcome);
    core.end(*attempt, {index, index + 1}, task, *counted, retry);
  }
  return counted;
}

// `record` is the one that the report's id had, or null.
[[gnu::always_inline]] inline std::optional<Outcome> take_report(SchedulerCore& core, Attempt* record,
                                                                 const PlacementReport& report) {
  if (record == nullptr || record->id.generation != report.placement.generation) return std::nullopt;
  const TaskIndex offset = report.tasks.begin - record->first;
  const TaskCount count = report.tasks.size();
  if ((offset | (count - 1)) < most_tasks_in_a_placement && offset + count <= most_tasks_in_a_placement) {
    const TaskMask mask = ~TaskMask{0} >> (most_tasks_in_a_placement - count) << offset;
    if ((record->live & ~record->stopping() & mask) == mask) [[likely]] {
      core.end(*record, report.tasks, mask, report.outcome, report.retry);
      return report.outcome;
    }
  }
  return report_each(core, report.placement, report.tasks, report.outcome, report.retry);
}

// How many more tasks can follow on a placement, if each takes as long as it may.
TaskCount most_before_deadline(SchedulerCore& core, const Attempt& attempt) {
  const Duration length = attempt.lane->shape->ask.length;
  Instant deadline = never;
  attempt.for_each_share(
      [&](const Share& share) { deadline = std::min(deadline, core.cluster.notes(share.node).deadline); });
  if (length == Duration::zero() || deadline == never) return unlimited;
  TaskCount ahead = 1;
  if (attempt.rare) {
    for (const TaskSpan& span : attempt.rare->following) ahead += span.range.size();
  }
  const auto all = deadline > core.now ? static_cast<TaskCount>((deadline - core.now) / length) : 0;
  return all - std::min(all, ahead);
}

// Whether the room that a placement holds would go to its own job again.
bool would_get_it_again(SchedulerCore& core, const Attempt& attempt) {
  const ScheduledJob& job = *attempt.job;
  const JobLane& lane = *attempt.lane;
  if (attempt.stopping() != 0 || job.lane != &lane || job.running > job.ledger.parallelism()) return false;
  bool up = true;
  attempt.for_each_share(
      [&](const Share& share) { up = up && core.cluster.node(share.node).state == NodeState::up; });
  if (!up || core.tree.over_limit(lane.id) || !core.placer.reservations().empty()) return false;
  if (core.lanes.parked() > (lane.lot != nullptr ? 1U : 0U)) return false;
  if (!lane.jobs.empty() && lane.jobs.front().running < job.running) return false;

  // The room is given back in thought. That also charges the lane for it so far.
  core.tree.release({.lane = lane.id, .slots = attempt.slots(), .since = attempt.placed}, core.now);
  const JobLane* const best = core.lanes.next();
  std::ignore = core.tree.acquire(lane.id, core.now, attempt.slots());
  return best == nullptr || best == &lane || best->rank < lane.rank;
}

}  // namespace
}  // namespace drover::detail

namespace drover {

using detail::Attempt;
using detail::SchedulerCore;
using detail::TaskSpan;

std::span<Placement> Scheduler::place(std::span<Placement> out, Instant now, std::uint32_t most_tasks_each) {
  SchedulerCore& core = *core_;
  core.advance(now);
  if (core.timeouts.any_due(core.now) || core.pauses.any_due(core.now)) core.fire_deadlines();
  most_tasks_each = std::min(most_tasks_each, most_tasks_in_a_placement);
  Placement* next = out.data();
  for (const Placement* const end = next + out.size(); next != end;) {
    detail::JobLane* const lane = core.placer.choose(core.now);
    if (lane == nullptr) {
      core.placer.after_pass();
      break;
    }
    next = core.start(*lane, most_tasks_each, next, end);
  }
  if (std::vector<detail::Victim>& victims = core.placer.victims(); !victims.empty()) [[unlikely]] {
    for (const detail::Victim& victim : victims)
      core.ask_to_stop(*victim.attempt, victim.task, Outcome::preempted);
    victims.clear();
  }
  return {out.data(), next};
}

void Scheduler::started(PlacementId placement, IndexRange tasks, Instant now) {
  SchedulerCore& core = *core_;
  core.advance(now);
  const Attempt* const attempt = core.attempts.find(placement);
  if (attempt == nullptr || attempt->job->timeout == forever) return;
  core.timeouts.set(detail::deadline_after(core.now, attempt->job->timeout),
                    {.placement = placement, .tasks = tasks, .attempt = attempt->number},
                    [&](const SchedulerCore::Timeout& other) { return core.matters(other); });
}

std::optional<Outcome> Scheduler::report(PlacementId placement, IndexRange tasks, Outcome outcome,
                                         Instant now, Retry retry) {
  SchedulerCore& core = *core_;
  core.advance(now);
  const std::optional<Outcome> counted =
      detail::take_report(core, core.attempts.record(placement), {placement, tasks, outcome, retry});
  core.credit_lanes();
  return counted;
}

void Scheduler::report(std::span<PlacementReport> reports, Instant now) {
  SchedulerCore& core = *core_;
  core.advance(now);
  std::array<Attempt*, detail::fetched_at_once> records;  // NOLINT(*-member-init): written before it is read
  for (; !reports.empty(); reports = reports.subspan(std::min(reports.size(), records.size()))) {
    const std::size_t count = std::min(reports.size(), records.size());
    for (std::size_t i = 0; i < count; ++i) records[i] = core.attempts.fetch(reports[i].placement);
    for (std::size_t i = 0; i < count; ++i) core.fetch_node_and_job(records[i]);
    for (std::size_t i = 0; i < count; ++i)
      reports[i].counted = detail::take_report(core, records[i], reports[i]);
  }
  core.credit_lanes();
}

// In rounds, so that the misses of one round overlap, and each reads only what the one before has fetched.
void Scheduler::prefetch(std::span<const PlacementId> placements) const noexcept {
  const SchedulerCore& core = *core_;
  for (const PlacementId id : placements) std::ignore = core.attempts.fetch(id);
  for (const PlacementId id : placements) {
    const Attempt* const attempt = core.attempts.find(id);
    if (attempt == nullptr) continue;
    core.fetch_node_and_job(attempt);
    core.attempts.prefetch_neighbours(*attempt);
  }
  for (const PlacementId id : placements) {
    const Attempt* const attempt = core.attempts.find(id);
    if (attempt == nullptr) continue;
    const detail::Node& node = core.cluster.node(attempt->share.node);
    for (const std::uint32_t neighbour : {node.next, node.previous}) {
      if (neighbour != detail::no_node) detail::touch(&core.cluster.node(neighbour));
    }
  }
}

std::optional<Placement> Scheduler::follow_on(PlacementId placement, Count most, Instant now) {
  SchedulerCore& core = *core_;
  core.advance(now);
  Attempt* const attempt = core.attempts.find(placement);
  if (attempt == nullptr || most == 0U || !attempt->job->ledger.has_ready()) return std::nullopt;
  if (attempt->tasks() != 1) throw Misuse("tasks can follow only on a placement of one task");
  most = std::min<TaskCount>(most, detail::most_before_deadline(core, *attempt));
  if (most == 0U || !detail::would_get_it_again(core, *attempt)) return std::nullopt;

  detail::ScheduledJob& job = *attempt->job;
  const TaskSpan span = attempt->ensure_rare().following.emplace_back(job.ledger.take(most));

  core.refresh(job);
  return Placement{.id = placement,
                   .job = job.id,
                   .tasks = span.range,
                   .ready = std::max(span.ready, job.unblocked),
                   .attempt = span.attempt,
                   .node = NodeId{attempt->share.node},
                   .nodes = attempt->nodes(),
                   .slots = attempt->slots()};
}

void Scheduler::give_back(PlacementId placement, TaskIndex first, Instant now) {
  SchedulerCore& core = *core_;
  core.advance(now);
  Attempt* const attempt = core.attempts.find(placement);
  if (attempt == nullptr) return;
  detail::ScheduledJob& job = *attempt->job;
  const auto unstart = [&](const TaskSpan& span) {
    if (job.ledger.stopped()) core.conclude(job, span.range, TaskState::cancelled);
    job.ledger.give_back(span);
  };

  std::vector<TaskSpan>& following = attempt->ensure_rare().following;
  const auto has_first = [&](const TaskSpan& span) {
    return span.range.begin <= first && first < span.range.end;
  };
  const bool from_current = attempt->tasks() == 1 && attempt->live_in({first, first + 1}) != 0;
  if (!from_current && std::ranges::none_of(following, has_first)) return;
  for (bool reached = false; !reached && !following.empty();) {
    TaskSpan tail = following.back();
    reached = has_first(tail);
    if (reached) tail.range.begin = first;
    following.back().range.end = tail.range.begin;
    if (following.back().range.empty()) following.pop_back();
    unstart(tail);
  }
  if (from_current) {
    unstart(attempt->span({first, first + 1}, core.now));
    core.vacate(*attempt, attempt->live, 1);
    core.credit_lanes();
  }
  core.refresh(job);
  core.propagate();
}

Instant Scheduler::first_deadline() const {
  const auto matters = [&](const auto& subject) { return core_->matters(subject); };
  return std::min(core_->timeouts.next(matters), core_->pauses.next(matters));
}

}  // namespace drover
