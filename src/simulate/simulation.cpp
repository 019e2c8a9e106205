// The driver for virtual time. It starts what the Scheduler places, draws when and how each attempt ends,
// and reports that when the time comes. All that happens at one instant is applied before anything is placed.
#include <fmt/format.h>

#include <drover/dispatcher.hpp>
#include <drover/simulation.hpp>

#include "report/findings.hpp"
#include "report/tally.hpp"
#include "scheduler/memory.hpp"
#include "simulate/calendar.hpp"
#include "simulate/cpu_sharing.hpp"
#include "simulate/fleet.hpp"
#include "simulate/input_notes.hpp"
#include "text/units.hpp"
#include "text/wording.hpp"
#include "workload/plan.hpp"
#include "workload/retry_rule.hpp"
#include "workload/step_rules.hpp"

namespace drover {
namespace detail {
namespace {

// With the longest duration added, this is still in the range of an Instant.
constexpr Instant end_of_virtual_time{std::chrono::years(150)};

// Files are checked as they are read. This is for workloads that a program has built.
void check_time(const Workload& workload, Duration time, Workload::Place place) {
  if (time < Duration::zero() || time > longest_duration)
    refuse_at(workload, place, "a time is negative or above 100 years");
}

UtcTime start_time_of(const Workload& workload) {
  using namespace std::chrono;
  const UtcTime start = workload.start_time.value_or(sys_days(2024y / January / 1));
  if (start < UtcTime{} || start >= sys_days(2100y / January / 1))
    throw InvalidRequest("start_time must be in the years from 1970 to 2099");
  return start;
}

class Simulation {
 public:
  Simulation(const Workload& workload, const SimulationOptions& options, std::uint32_t default_slots)
      : workload_(workload),
        options_(options),
        plan_(workload, {.name = default_pool_name, .cores = default_slots}, options.policy),
        scheduler_(plan_.scheduler()),
        next_arrival_(next_arrival()),
        zero_(workload.jobs.empty() ? Instant{} : next_arrival_),
        tally_(zero_),
        findings_(plan_, zero_),
        fleet_(plan_, options, tally_, zero_, Chance(options.seed).branch(node_stream),
               {.zero = start_time_of(workload),
                .seed = Chance(options.seed).branch(formula_stream).bits(),
                .busy_cores = [this](PoolId pool) { return cpu_ ? cpu_->busy_cores(pool) : std::nullopt; }}),
        task_chance_(Chance(options.seed).branch(task_stream)),
        unfinished_jobs_(workload.jobs.size()) {
    check_barriers_fit(plan_);
    reserve_in_huge_pages(behaviours_, workload.jobs.size());
    bool some_job_gives_cpu = false;
    for (const Workload::Job& job : workload.jobs) {
      if (!job.duration && job.tasks != 0U) {
        refuse_at(workload, job.place,
                  "job " + in_quotes(job.name) +
                      " needs a 'duration' to be simulated; for files that carry no run times, give "
                      "--duration, such as --duration 5m");
      }
      behaviours_.push_back({job.duration.value_or(Workload::RunTime{}), job.timeout});
      Behaviour& added = behaviours_.back();
      check_time(workload, added.duration.mean, job.place);
      added.all_alike =
          added.duration.distribution == Workload::RunTime::Distribution::constant && !options.script;
      some_job_gives_cpu = some_job_gives_cpu || job.cpu;
    }
    cpu_ = CpuSharing::if_needed(plan_, some_job_gives_cpu);
    for (const Workload::TaskFault& fault : workload.task_faults) {
      if (!(fault.rate >= 0 && fault.rate <= 1)) {
        refuse_at(workload, fault.place, "rate is a probability, from 0 to 1");
      }
      Behaviour& struck = behaviours_[plan_.graph().find(fault.job, fault.place)];
      struck.faults.push_back(&fault);
      struck.all_alike = false;
    }
    for (const Workload::Cancel& cancel : workload.cancels) {
      check_time(workload, cancel.at, cancel.place);
      cancels_.add({Instant(cancel.at), plan_.graph().find(cancel.job, cancel.place)});
    }
    for (const EndRules::Deadline& deadline : plan_.end_rules().deadlines()) {
      for (const JobPosition job : deadline.jobs) cancels_.add({deadline.at, job});
    }
    for (const Workload::NodeFault& fault : workload.node_faults) {
      check_time(workload, fault.at, fault.place);
      check_time(workload, fault.away, fault.place);
    }
    for (const Workload::Pool& pool : plan_.pools()) check_time(workload, pool.boot, pool.place);
  }

  Summary run() {
    fleet_.announce_nodes();
    if (unfinished_jobs_ != 0) fleet_.sizer().evaluate_first({});
    for (Instant next = unfinished_jobs_ == 0 ? Instant::max() : Instant{}; next != Instant::max();) {
      if (next > end_of_virtual_time)
        throw std::overflow_error("the simulation runs for more than 150 years");
      now_ = next;
      apply_what_is_due();
      start_what_fits();
      next = next_instant();
      if (fleet_.needs_update() && next != now_) next = resize_pools(next);
      if (next == now_) continue;  // Some task takes no time, or nodes have changed.
      if (next != Instant::max()) findings_.observe(next, held_slots_);
      if (options_.on_instant) options_.on_instant(now_, scheduler_);
    }

    const Progress tasks = scheduler_.progress();
    Summary summary = tally_.summary(tasks, true);
    summary.notes = notes_on_input(workload_, options_);
    for (std::uint32_t pool = 0; cpu_ && pool < plan_.pools().size(); ++pool)
      fleet_.set_cpu_shortage(PoolId{pool}, cpu_->shortage(PoolId{pool}));
    summary.findings = fleet_.list(summary.makespan_s, tasks.waiting != 0);
    findings_.add_to(summary);
    fleet_.explain_stuck(summary);
    fleet_.demote_harmless_limits(summary);
    fleet_.note_idle_faults(summary);
    return summary;
  }

 private:
  static constexpr std::uint64_t node_stream = 0;
  static constexpr std::uint64_t task_stream = 1;
  static constexpr std::uint64_t formula_stream = 2;
  static constexpr std::size_t most_placements_in_cache = 1024;

  /// Bit i stands for task i of a placement.
  using TaskMask = std::uint64_t;

  /// What starting a task needs to know of its job, in one cache line.
  struct alignas(64) Behaviour {
    Workload::RunTime duration;
    Duration timeout;
    std::vector<const Workload::TaskFault*> faults{};
    /// Whether every attempt takes the mean and succeeds.
    bool all_alike = false;
  };

  struct alignas(64) Running {
    std::uint32_t generation;
    JobPosition job;
    TaskMask unreported;
    TaskIndex first_task;
    Instant ready;
    Instant start;
    std::uint32_t attempt;
    NodeId node;
    std::uint32_t nodes;
    std::uint32_t slots;
  };

  struct DueCancel {
    Instant at;
    JobPosition job;
  };

  static TaskMask mask_of(std::uint64_t first, std::uint64_t count) {
    return (~TaskMask{0} >> (64 - count)) << first;
  }

  [[nodiscard]] Instant next_arrival() const {
    const std::optional<JobPosition> job = plan_.next_job();
    return job ? plan_.graph().arrival(*job) : Instant::max();
  }

  Instant next_instant() {
    if (unfinished_jobs_ == 0) return Instant::max();
    next_deadline_ = scheduler_.next_deadline().value_or(Instant::max());
    next_ending_ = endings_.next();
    const Instant next =
        std::min({next_ending_, next_arrival_, next_deadline_, fleet_.next_change(), cancels_.next()});
    return cpu_ ? std::min(next, cpu_->next_ending()) : next;
  }

  /// `next` is the next instant but for the sizer. Returns it with the sizer: the same again if nodes
  /// changed.
  [[gnu::noinline]] Instant resize_pools(Instant next) {
    if (unfinished_jobs_ == 0) return next;
    if (fleet_.update(now_)) return now_;
    if (!fleet_.sizer().in_a_circle() || is_anything_ahead())
      return std::min(next, fleet_.sizer().next_deadline());
    // What runs now would only be evicted in its turn.
    for (std::uint32_t index = 0; index < running_.size(); ++index)
      end({index, running_[index].generation}, ~TaskMask{0}, Outcome::preempted);
    act_on_events();
    return Instant::max();
  }

  // While tasks run, a deadline is taken for one of their timeouts, and not for the end of a back-off.
  [[nodiscard]] bool is_anything_ahead() const {
    return next_arrival_ != Instant::max() || cancels_.next() != Instant::max() || fleet_.faults_ahead() ||
           (held_slots_ == 0 && next_deadline_ != Instant::max());
  }

  void apply_what_is_due() {
    if (next_ending_ == now_) {
      if (running_.size() > most_placements_in_cache) prefetch(endings_.foresee());
      endings_.take_next([this](const Ending& ending) { end_by_itself(ending); });
    }
    if (cpu_ && cpu_->next_ending() == now_) {
      for (const Ending& ending : cpu_->take_endings(now_)) end_by_itself(ending);
    }
    if (fleet_.next_change() == now_) fleet_.apply_changes(now_);
    while (next_arrival_ == now_) submit(*plan_.next_job());
    if (cancels_.next() == now_) cancels_.take_next([this](const DueCancel& due) { cancel(due.job); });
    // With no room for placements this only fires the deadlines, so that timeouts free their slots first.
    if (next_deadline_ <= now_) static_cast<void>(scheduler_.place({}, now_));
    act_on_events();
  }

  // Random durations end placements in random order, so each would otherwise wait for memory several times.
  void prefetch(std::span<const Ending> endings) {
    if (endings.empty()) return;
    ending_soon_.clear();
    for (const Ending& ending : endings) ending_soon_.push_back(ending.placement);
    for (const PlacementId id : ending_soon_) touch(&running_[id.index]);
    scheduler_.prefetch(ending_soon_);
    for (const PlacementId id : ending_soon_) touch(&behaviours_[running_[id.index].job]);
  }

  void start_what_fits() {
    for (bool more = true; more;) {
      const std::span<const Placement> placed = scheduler_.place(placements_, now_);
      for (const Placement& placement : placed) start(placement);
      more = act_on_events() || placed.size() == placements_.size();
    }
  }

  void submit(JobPosition job) {
    plan_.submit(job, now_);
    findings_.job_submitted(job);
    next_arrival_ = next_arrival();
  }

  void cancel(JobPosition job) {
    if (!plan_.id_of(job)) submit(job);
    if (!plan_.is_retired(job)) scheduler_.cancel(*plan_.id_of(job), now_);
  }

  /// Returns whether tasks were stopped, which may have made room.
  [[gnu::always_inline]] bool act_on_events() {
    const std::optional<SchedulerEvent> first = scheduler_.next_event();
    return first && act_on_events_from(first);
  }

  [[gnu::noinline]] bool act_on_events_from(std::optional<SchedulerEvent> event) {
    bool stopped = false;
    for (; event; event = scheduler_.next_event()) {
      const JobPosition job = plan_.position_of(event->job);
      if (event->kind == SchedulerEvent::Kind::stop) {
        const Running& running = running_[event->placement.index];
        if (running.generation != event->placement.generation) continue;
        end(event->placement, mask_of(event->tasks.begin - running.first_task, event->tasks.size()),
            event->cause);
        stopped = true;
      } else if (event->kind == SchedulerEvent::Kind::tasks_failed) {
        findings_.tasks_failed(job, event->tasks.size(), event->cause);
      } else if (event->kind == SchedulerEvent::Kind::job_finished) {
        --unfinished_jobs_;
        for (const JobPosition other : plan_.end_rules().job_finished(job, scheduler_, event->job))
          cancel(other);
        plan_.retire(job);
      }
    }
    return stopped;
  }

  void start(const Placement& placement) {
    const JobPosition position = plan_.position_of(placement.job);
    const Behaviour& job = behaviours_[position];
    const auto count = static_cast<std::uint8_t>(placement.tasks.size());
    if (placement.id.index >= running_.size()) running_.resize(placement.id.index + std::size_t{1});
    // Built in place: a temporary would be copied in wider pieces than it was written in, which stalls.
    new (&running_[placement.id.index]) Running{.generation = placement.id.generation,
                                                .job = position,
                                                .unreported = mask_of(0, count),
                                                .first_task = placement.tasks.begin,
                                                .ready = placement.ready,
                                                .start = now_,
                                                .attempt = placement.attempt,
                                                .node = placement.node,
                                                .nodes = placement.nodes,
                                                .slots = placement.slots};
    held_slots_ += std::uint64_t{count} * placement.slots;
    if (job.timeout != forever) scheduler_.started(placement.id, placement.tasks, now_);

    const bool shares_cpu = cpu_ && cpu_->start(placement, workload_.jobs[position], now_);

    if (job.all_alike)
      return expect(job, job.duration.mean, {{}, placement.id, 0, count, Outcome::succeeded}, shares_cpu);
    const Chance of_attempt = task_chance_.branch((std::uint64_t{position} << 32) | placement.attempt);
    for (std::uint8_t task = 0; task < count; ++task) {
      Chance chance = of_attempt.branch(placement.tasks.begin + task);
      Duration run_time = chance.draw(job.duration);
      Outcome outcome = draw_outcome(job.faults, chance);
      if (options_.script)
        std::tie(run_time, outcome) =
            follow_script(running_[placement.id.index], placement.tasks.begin + task, run_time, outcome);
      expect(job, run_time, {{}, placement.id, task, 1, outcome}, shares_cpu);
    }
  }

  // A fault that is drawn strikes a scripted attempt too.
  [[nodiscard]] std::pair<Duration, Outcome> follow_script(const Running& running, TaskIndex task,
                                                           Duration drawn, Outcome outcome) const {
    const std::optional<ScriptedAttempt> scripted = options_.script(running.job, task, running.attempt);
    if (!scripted) return {drawn, outcome};
    if (outcome == Outcome::succeeded && scripted->outcome != Outcome::succeeded) outcome = Outcome::failed;
    return {std::clamp(scripted->run_time, Duration::zero(), longest_duration), outcome};
  }

  static Outcome draw_outcome(std::span<const Workload::TaskFault* const> faults, Chance& chance) {
    for (const Workload::TaskFault* fault : faults) {
      if (chance.happens(fault->rate))
        return fault->kind == Workload::TaskFault::Kind::fail ? Outcome::failed : Outcome::lost;
    }
    return Outcome::succeeded;
  }

  void expect(const Behaviour& job, Duration run_time, Ending ending, bool shares_cpu) {
    if (run_time > job.timeout) return;  // The Scheduler will ask for it to be stopped.
    if (shares_cpu) return cpu_->expect(ending, run_time);
    ending.at = now_ + run_time;
    endings_.add(ending);
  }

  void end_by_itself(const Ending& ending) {
    const Running& running = running_[ending.placement.index];
    const TaskMask tasks = mask_of(ending.first, ending.count) & running.unreported;
    if (running.generation != ending.placement.generation || tasks == 0) return;
    if (ending.outcome == Outcome::lost) fleet_.break_node(running.node, now_);
    end(ending.placement, tasks, ending.outcome);
  }

  void end(PlacementId placement, TaskMask tasks, Outcome outcome) {
    Running& running = running_[placement.index];
    tasks &= running.unreported;
    running.unreported &= ~tasks;
    if (tasks == 0) return;
    if (running.nodes != 1 && (options_.on_attempt || fleet_.scales()))
      shares_ = scheduler_.allocation(placement);
    if (options_.on_attempt) name_nodes(running);
    if (cpu_) cpu_->end(placement, static_cast<std::uint32_t>(std::popcount(tasks)), now_);

    while (tasks != 0) {
      const auto first = static_cast<unsigned>(std::countr_zero(tasks));
      const auto count = static_cast<unsigned>(std::countr_one(tasks >> first));
      tasks &= ~mask_of(first, count);
      const IndexRange range{running.first_task + first, running.first_task + first + count};
      const Retry retry =
          outcome == Outcome::succeeded
              ? Retry::if_any_left
              : retry_rule(workload_.jobs[running.job], outcome, exit_code_of(running, range.begin, outcome));
      if (plan_.end_rules().has_rules(running.job))
        plan_.attempt_ends(running.job, outcome, exit_code_of(running, range.begin, outcome));
      const Outcome counted_as = scheduler_.report(placement, range, outcome, now_, retry).value();
      if (fleet_.scales()) tell_sizer(running, counted_as);
      held_slots_ -= std::uint64_t{count} * running.slots;
      tally_.add_attempts(running.ready, running.start, now_, running.slots, count);
      const bool evicted = counted_as == Outcome::preempted && blame_formula(running, count);
      findings_.attempts_ended({.job = running.job,
                                .tasks = range,
                                .attempt = running.attempt,
                                .slots = running.slots,
                                .start = running.start,
                                .end = now_,
                                .outcome = counted_as,
                                .evicted = evicted});
      if (options_.on_attempt) record(running, range, counted_as);
    }
  }

  [[nodiscard]] std::optional<int> exit_code_of(const Running& running, TaskIndex task,
                                                Outcome outcome) const {
    if (outcome != Outcome::failed) return outcome == Outcome::succeeded ? std::optional(0) : std::nullopt;
    if (options_.script) {
      const std::optional<ScriptedAttempt> scripted = options_.script(running.job, task, running.attempt);
      if (scripted && scripted->outcome != Outcome::succeeded && scripted->exit_code)
        return scripted->exit_code;
    }
    return likely_exit_code(workload_.jobs[running.job]);
  }

  /// Returns whether it was a formula that has just stopped these attempts.
  [[gnu::noinline]] bool blame_formula(const Running& running, unsigned attempts) {
    return fleet_.scales() &&
           fleet_.claim_lost_work(scheduler_.status(running.node).pool, attempts,
                                  to_seconds(now_ - running.start) * running.slots * attempts, now_);
  }

  void tell_sizer(const Running& running, Outcome outcome) {
    if (running.nodes == 1) return fleet_.sizer().attempt_ended(running.node, outcome, now_);
    for (const NodeAllocation& share : shares_) fleet_.sizer().attempt_ended(share.node, outcome, now_);
  }

  void name_nodes(const Running& running) {
    node_names_.clear();
    const auto add = [this](NodeId node, std::uint32_t slots) {
      if (!node_names_.empty()) node_names_ += '+';
      node_names_.append(fleet_.name(node)).append(":").append(fmt::format_int(slots).c_str());
    };
    if (running.nodes == 1) return add(running.node, running.slots);
    for (const NodeAllocation& share : shares_) add(share.node, share.slots);
  }

  void record(const Running& running, IndexRange tasks, Outcome outcome) const {
    const Workload::Job& job = workload_.jobs[running.job];
    AttemptRecord attempt{.job = job.name,
                          .attempt = running.attempt,
                          .nodes = node_names_,
                          .ready = running.ready,
                          .start = running.start,
                          .end = now_,
                          .outcome = outcome,
                          .job_position = running.job};
    attempt.exit_code = exit_code_of(running, tasks.begin, outcome);
    for (attempt.task = tasks.begin; attempt.task != tasks.end; ++attempt.task) options_.on_attempt(attempt);
  }

  const Workload& workload_;
  const SimulationOptions& options_;
  Plan plan_;
  Scheduler& scheduler_;
  Instant next_arrival_;
  Instant zero_;
  Tally tally_;
  Findings findings_;
  Fleet fleet_;
  /// Null if no pool needs it.
  std::unique_ptr<CpuSharing> cpu_;
  Chance task_chance_;
  std::size_t unfinished_jobs_;

  Instant now_{};
  Instant next_deadline_ = Instant::max();
  Instant next_ending_ = Instant::max();
  std::uint64_t held_slots_ = 0;
  std::vector<Behaviour> behaviours_;
  Calendar<DueCancel> cancels_;
  Calendar<Ending> endings_;
  /// By PlacementId::index.
  std::pmr::vector<Running> running_{table_memory()};
  std::array<Placement, 256> placements_;
  std::vector<PlacementId> ending_soon_;
  /// Of the placement that is being ended, if it has several nodes.
  std::vector<NodeAllocation> shares_;
  std::string node_names_;
};

}  // namespace
}  // namespace detail

Summary simulate(const Workload& workload, const SimulationOptions& options) {
  const std::uint32_t default_slots = options.slots ? *options.slots : usable_cpus();
  return std::make_unique<detail::Simulation>(workload, options, default_slots)->run();
}

}  // namespace drover
