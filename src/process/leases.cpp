// Follows each lease from its Start to the end of its last task.
#include "process/leases.hpp"

#include "workload/retry_rule.hpp"

namespace drover::detail {
namespace {

// A slot is kept about this much work ahead, so that short tasks don't each wait for a round trip.
constexpr Duration work_to_queue = std::chrono::milliseconds(40);
constexpr TaskCount most_queued_tasks = 4096;
constexpr std::size_t most_queued_input_bytes = std::size_t{256} << 10;
// How far `drover logs` can be behind a running task.
constexpr Duration time_to_hold_output = std::chrono::seconds(1);

}  // namespace

Leases::Leases(Plan& plan, RunFleet& fleet, Agents& agents, RunJobs& jobs, RecordWriter& record,
               OutputRouter& output, Staging& staging, bool queues_ahead)
    : plan_(plan),
      scheduler_(plan.scheduler()),
      fleet_(fleet),
      agents_(agents),
      jobs_(jobs),
      record_(record),
      output_(output),
      staging_(staging),
      queues_ahead_(queues_ahead),
      paces_(plan.workload().jobs.size()) {}

void Leases::start_tasks(Instant now) {
  std::array<Placement, 16> buffer;
  for (std::size_t count = buffer.size(); count == buffer.size();) {
    const std::span<Placement> placed = scheduler_.place(buffer, now, 1);
    for (const Placement& placement : placed) open(placement, now);
    count = placed.size();
  }
  for (Lease* lease : hungry_) queue_ahead(*lease, now);
  hungry_.clear();
}

Leases::Lease& Leases::take_slot(AgentId agent, JobPosition job) {
  auto& [leases, free] = slots_[agent];
  ++open_;
  if (free.empty()) {
    const auto slot = static_cast<std::uint32_t>(leases.size());
    return leases.emplace_back(Lease{.agent = agent, .address = {.slot = slot}});
  }
  const auto has_worker = [&all = leases, job](std::uint32_t slot) { return all[slot].job == job; };
  const auto warm = jobs_.spec(job).persistent ? std::ranges::find_if(free, has_worker) : free.end();
  return leases[free.extract(warm != free.end() ? warm : free.begin()).value()];
}

void Leases::open(const Placement& placement, Instant now) {
  Lease& lease = take_slot(fleet_.site(placement.node).agent, plan_.position_of(placement.job));
  Channel& agent = *agents_.channel(lease.agent);
  by_placement_.resize(std::max<std::size_t>(by_placement_.size(), placement.id.index + 1));
  by_placement_[placement.id.index] = &lease;

  lease.address.lease = ++last_lease_;
  lease.placement = placement.id;
  lease.row.job = lease.job = plan_.position_of(placement.job);
  lease.takes_more = queues_ahead_ && placement.tasks.begin >= paces_[lease.job].suspects_end;
  protocol::Start start = start_of(lease.job);
  const std::vector<NodeAllocation> shares = scheduler_.allocation(placement.id);
  lease.nodes.clear();
  for (const NodeAllocation& share : shares) lease.nodes.push_back(share.node);
  lease.row.attempt.nodes = fleet_.describe(placement.node, shares, start);
  lease.row.attempt.slots = placement.slots;
  if (staging_.stage(placement, start)) lease.takes_more = false;
  agent.send(lease.address, start);
  send(lease, placement, agent);
  begin_attempt(lease, now);
}

protocol::Start Leases::start_of(JobPosition job) const {
  const Workload::Job& spec = jobs_.spec(job);
  const auto* script = std::get_if<ShellLine>(&spec.command);
  protocol::Start start{.command = script != nullptr    ? std::vector{script->text}
                                   : spec.steps.empty() ? std::get<Argv>(spec.command)
                                                        : Argv(),
                        .shell = script != nullptr,
                        .persistent = spec.persistent,
                        .has_input = jobs_.input() != RunJobs::Input::none,
                        .timeout = spec.timeout,
                        .environment = {"DROVER_JOB=" + spec.name}};
  // A worker is replaced when its environment changes, as it would at the end of the stream.
  if (const auto count = jobs_.task_count(job); count && !(start.persistent && start.has_input)) {
    start.environment.push_back("DROVER_TASK_COUNT=" + std::to_string(*count));
  }
  for (const auto& [name, value] : spec.environment) start.environment.push_back(name + '=' + value);
  return start;
}

void Leases::send(Lease& lease, const Placement& placement, Channel& agent) {
  lease.sent.push_back(placement);
  lease.sent_tasks += placement.tasks.size();
  if (jobs_.input() == RunJobs::Input::none) {
    return agent.send(lease.address, protocol::Queue{.tasks = placement.tasks, .attempt = placement.attempt});
  }
  std::size_t& longest = paces_[lease.job].longest_input;
  for (TaskIndex next = placement.tasks.begin; next != placement.tasks.end;) {
    protocol::Queue queue{.tasks = {next, next}, .attempt = placement.attempt};
    while (next != placement.tasks.end && queue.inputs.size() < most_queued_input_bytes) {
      const std::string_view input = record_.input(lease.job, next);
      queue.inputs.append(input) += '\0';
      longest = std::max(longest, input.size());
      queue.tasks.end = ++next;
    }
    agent.send(lease.address, queue);
  }
}

void Leases::queue_ahead(Lease& lease, Instant now) {
  lease.is_hungry = false;
  const Pace& pace = paces_[lease.job];
  if (!lease.takes_more || lease.sent.empty() || pace.samples == 0) return;
  const TaskCount wanted =
      std::min({static_cast<TaskCount>(work_to_queue / std::max(pace.usual, Duration(1))), pace.samples,
                most_queued_tasks, most_queued_input_bytes / pace.longest_input});
  // Topping up at three quarters keeps the messages few.
  if (lease.sent_tasks * 4 > wanted * 3) return;
  Channel* agent = agents_.channel(lease.agent);
  if (agent == nullptr) return;
  const auto more = scheduler_.follow_on(lease.placement, wanted - lease.sent_tasks, now);
  if (!more) return;
  if (more->tasks.begin >= pace.suspects_end) return send(lease, *more, *agent);
  scheduler_.give_back(lease.placement, more->tasks.begin, now);
  lease.takes_more = false;
}

void Leases::follow_events() {
  while (const std::optional<SchedulerEvent> event = scheduler_.next_event()) {
    if (event->kind != SchedulerEvent::Kind::stop) {
      if (event->kind == SchedulerEvent::Kind::tasks_failed) failed_ += event->tasks.size();
      jobs_.note(*event);
      continue;
    }
    Lease* lease = by_placement_[event->placement.index];
    if (lease == nullptr || lease->placement != event->placement) continue;
    lease->takes_more = false;
    if (Channel* agent = agents_.channel(lease->agent)) agent->send(lease->address, protocol::Stop{});
  }
}

void Leases::take_report(const protocol::Frame& frame, AgentLink& agent, Instant now) {
  std::deque<Lease>& leases = slots_[agent.id()].leases;
  if (frame.address.slot >= leases.size()) frame.refuse();
  Lease& lease = leases[frame.address.slot];
  const bool is_current = !lease.sent.empty() && !lease.ending && lease.address.lease == frame.address.lease;
  if (frame.kind == protocol::Kind::output) {
    const auto output = frame.as<protocol::Output>();
    const Stream stream = output.is_error_stream ? Stream::error : Stream::output;
    if (!is_current || !output.of_task) return output_.add_loose(stream, output.bytes);
    output_.add(lease.output, stream, output.bytes);
    if (!lease.output.held.empty())
      release_output_at_ = std::min(release_output_at_, now + time_to_hold_output);
    if (lease.output.last != lease.row.output) mark_changed(lease);
    return;
  }
  if (!is_current) return;
  switch (frame.kind) {
    case protocol::Kind::declined:
      return take_back_unstarted(lease, now);
    case protocol::Kind::ended:
      return take_ended(lease, frame.as<protocol::Ended>(), agent, now);
    case protocol::Kind::lost:
      return lose(lease, now);
    default:
      frame.refuse();
  }
}

void Leases::take_back_unstarted(Lease& lease, Instant now) {
  lease.takes_more = false;
  if (lease.sent_tasks == 1) return;
  IndexRange& first = lease.sent.front().tasks;
  scheduler_.give_back(lease.placement, first.size() > 1 ? first.begin + 1 : lease.sent[1].tasks.begin, now);
  first.end = first.begin + 1;
  lease.sent.resize(1);
  lease.sent_tasks = 1;
  jobs_.touch(lease.job);
}

void Leases::take_ended(Lease& lease, protocol::Ended ended, AgentLink& agent, Instant now) {
  if (ended.task != lease.row.task || ended.outcome > Outcome::preempted || ended.start > ended.end) {
    throw protocol::Violation("the agent reported what it was not running");
  }
  RecordedAttempt& attempt = lease.row.attempt;
  // Whatever the two clocks say, it began after it was sent and after the task before it ended.
  const Instant end = agent.run_time(ended.end, now);
  attempt.start = std::max(attempt.start, end - (ended.end - ended.start));
  attempt.end = std::max(attempt.start, end);
  attempt.exit_code = ended.exited ? std::optional(static_cast<int>(ended.exit_code)) : std::nullopt;
  attempt.signal = ended.exited ? static_cast<int>(ended.signal) : 0;
  attempt.cpu = ended.cpu;
  attempt.peak_bytes = ended.peak_bytes;
  attempt.note = std::move(ended.note);

  Pace& pace = paces_[lease.job];
  pace.usual += (ended.end - ended.start - pace.usual) /
                static_cast<Duration::rep>(std::min<TaskCount>(++pace.samples, 16));
  const Retry retry =
      ended.may_retry ? retry_rule(jobs_.spec(lease.job), ended.outcome, attempt.exit_code) : Retry::never;
  conclude(lease, {ended.outcome, retry}, now);
}

void Leases::lose(Lease& lease, Instant now) {
  // Reports may have died with the keeper, so any task that was sent could be the cause. The first is charged
  // this once, and from now on each of them runs alone.
  TaskIndex& suspects_end = paces_[lease.job].suspects_end;
  for (const Placement& sent : lease.sent) suspects_end = std::max(suspects_end, sent.tasks.end);
  take_back_unstarted(lease, now);
  lease.row.attempt.end = std::max(lease.row.attempt.start, now);
  conclude(lease, {Outcome::lost, Retry::if_any_left}, now);
}

void Leases::lose_all(AgentId agent, Instant now) {
  for (Lease& lease : slots_[agent].leases) {
    if (!lease.sent.empty() && !lease.ending) lose(lease, now);
  }
  for (Lease* lease : std::exchange(ending_, {}))
    conclude(*lease, std::exchange(lease->ending, {}).value(), now);
  vacated_.push_back(agent);
  std::erase_if(vacated_, [&](AgentId gone) {
    const auto is_its = [gone](const Lease* lease) { return lease->agent == gone; };
    if (std::ranges::any_of(ending_, is_its)) return false;
    for (auto* list : {&changed_, &hungry_}) std::erase_if(*list, is_its);
    slots_.erase(gone);
    return true;
  });
}

void Leases::conclude(Lease& lease, Ending ending, Instant now) {
  const auto may_still_run_it = [&](NodeId node) {
    const AgentId agent = fleet_.site(node).agent;
    return agent != lease.agent && agents_.is_vacating(agent);
  };
  if (ending.outcome == Outcome::succeeded || std::ranges::none_of(lease.nodes, may_still_run_it))
    return end_attempt(lease, ending.outcome, ending.retry, now);
  lease.ending = ending;
  ending_.push_back(&lease);
}

void Leases::end_attempt(Lease& lease, Outcome outcome, Retry retry, Instant now) {
  AttemptRow& row = lease.row;
  jobs_.attempt_ends(lease.job, outcome, row.attempt.exit_code);
  row.attempt.outcome =
      scheduler_.report(lease.placement, {row.task, row.task + 1}, outcome, now, retry).value();
  fleet_.attempt_ended(lease.nodes, *row.attempt.outcome, row.attempt.end - row.attempt.start, now);
  jobs_.touch(lease.job);
  --lease.sent_tasks;
  if (++lease.sent.front().tasks.begin == lease.sent.front().tasks.end) lease.sent.pop_front();

  const TaskCount failed_before = failed_;
  if (outcome != Outcome::succeeded) follow_events();
  row.standing = failed_ != failed_before ? Standing::last_failure : Standing::counts;
  const bool settles = outcome == Outcome::succeeded || row.standing == Standing::last_failure;
  settled_ += settles ? 1 : 0;
  row.output = output_.finish(lease.output, settles);
  record_.write_attempt(row);

  if (lease.sent.empty()) {
    slots_[lease.agent].free.insert(lease.address.slot);
    by_placement_[lease.placement.index] = nullptr;
    --open_;
  } else {
    begin_attempt(lease, row.attempt.end);
  }
}

void Leases::begin_attempt(Lease& lease, Instant start) {
  const Placement& first = lease.sent.front();
  lease.row.task = first.tasks.begin;
  lease.row.standing = Standing::counts;
  RecordedAttempt& attempt = lease.row.attempt;
  attempt = {.attempt = first.attempt,
             .nodes = std::move(attempt.nodes),
             .slots = attempt.slots,
             .ready = first.ready,
             .start = std::max(start, first.ready)};
  mark_changed(lease);
  jobs_.touch(lease.job);
  if (!std::exchange(lease.is_hungry, true)) hungry_.push_back(&lease);
}

void Leases::mark_changed(Lease& lease) {
  if (!std::exchange(lease.is_changed, true)) changed_.push_back(&lease);
}

void Leases::release_output_if_due(Instant now) {
  if (now < release_output_at_) return;
  release_output_at_ = Instant::max();
  for (auto& [agent, slots] : slots_) {
    for (Lease& lease : slots.leases) {
      if (lease.output.held.empty()) continue;
      output_.release(lease.output);
      mark_changed(lease);
    }
  }
}

void Leases::record_running(Instant now) {
  for (Lease* changed : changed_) {
    Lease& lease = *changed;
    lease.is_changed = false;
    if (lease.sent.empty() || lease.ending) continue;
    lease.row.attempt.end = now;
    lease.row.output = lease.output.last;
    record_.write_attempt(lease.row);
  }
  changed_.clear();
}

}  // namespace drover::detail
