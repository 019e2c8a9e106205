// Drives a run from its first task to the last byte of its output.
#include "process/run_driver.hpp"

#include <sys/eventfd.h>
#include <sys/stat.h>

#include "process/earlier_tasks.hpp"
#include "process/input_lines.hpp"
#include "process/leases.hpp"
#include "process/local_nodes.hpp"
#include "process/node_size.hpp"
#include "process/progress_bar.hpp"
#include "process/remote_nodes.hpp"
#include "record/control.hpp"
#include "scheduler/deadline_after.hpp"
#include "text/wording.hpp"

namespace drover::detail {
namespace {

using namespace std::chrono_literals;

// With the keepers' 10 ms, this is how old a result can be and still be lost with the driver.
constexpr Duration time_to_commit = 20ms;
constexpr Duration time_between_bars = 100ms;
constexpr Duration time_between_lock_tries = 5ms;
constexpr Duration default_patience = 30s;
// After an interrupt, how long output waits for a reader that takes none.
constexpr Duration time_for_stalled_reader = 250ms;
// With this many pieces of output unread no task starts, and with many more the running ones are held back.
constexpr std::size_t backlog_that_pauses = std::size_t{1} << 14;
constexpr std::size_t backlog_that_blocks = std::size_t{1} << 18;
// Input is read far ahead, so that a crash finds it in the record, but an endless stream must not fill the
// disk.
constexpr TaskCount most_tasks_read_ahead = TaskCount{1} << 22;
constexpr std::uint64_t most_bytes_read_ahead = std::uint64_t{256} << 20;
constexpr int most_input_reads_in_a_turn = 16;

bool is_readable_now(int descriptor) {
  pollfd watch = watch_reading(descriptor);
  return ::poll(&watch, 1, 0) > 0;
}

bool is_regular_file(int descriptor) {
  struct stat status {};
  return ::fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode);
}

protocol::Setup agent_setup(const RunSession& session) {
  const bool is_remote = session.plan.launcher() != nullptr;
  return {.directory = session.directory,
          .grace = session.settings.kill_after.value_or(1s),
          .pins = pins_tasks(session.plan.plan().workload()),
          .patience = is_remote ? session.settings.lost_after.value_or(default_patience) : Duration::zero()};
}

std::unique_ptr<RunFleet> make_fleet(const RunSession& session, FleetContext context) {
  const Launcher* launcher = session.plan.launcher();
  if (launcher == nullptr) return std::make_unique<LocalNodes>(context);
  if (session.settings.remote_drover) context.agent_command.front() = *session.settings.remote_drover;
  return std::make_unique<RemoteNodes>(context, *launcher, session.settings.slots);
}

class RunDriver final : AgentListener {
 public:
  explicit RunDriver(const RunSession& session)
      : session_(session),
        options_(session.options),
        plan_(session.plan.plan()),
        record_(session.record),
        zero_(steady_now() - record_.session_begin().time_since_epoch()),
        now_(record_.session_begin()),
        halt_after_(session.settings.halt_after.value_or(0)),
        console_(session.folder.output_log(), options_),
        output_(session.settings.order.value_or(OutputOrder::grouped), record_, console_),
        jobs_(plan_, record_, session.input),
        watch_(plan_, record_, session.settings.slots || !plan_.workload().pools.empty()),
        earlier_tasks_(session.folder),
        agents_(agent_setup(session), *this),
        staging_(plan_, session.folder,
                 {.channel_of = [this](NodeId node) { return agents_.channel(fleet_->site(node).agent); },
                  .host_of = [this](NodeId node) { return fleet_->site(node).host; },
                  .notify = [this](const std::string& text) { console_.notify(text); },
                  .set_aside = [this](NodeId node, bool aside) { set_aside(node, aside); },
                  .pending_nodes = [this](PoolId pool) { return fleet_->pending_nodes(pool); }},
                 output_),
        fleet_(make_fleet(session, {plan_, agents_, staging_.node_tasks(), record_, watch_, console_,
                                    options_.agent, now_})),
        // Tasks that were queued ahead could start after the failure that halts the run.
        leases_(plan_, *fleet_, agents_, jobs_, record_, output_, staging_, halt_after_ == 0),
        control_(session.folder),
        stop_event_(checked(::eventfd(0, EFD_CLOEXEC), "cannot make an event")),
        input_complete_(session.input != RunJobs::Input::streaming && !session.input_incomplete) {
    if (session.input == RunJobs::Input::streaming) {
      input_.emplace(*options_.input);
      input_is_file_ = is_regular_file(input_->descriptor());
    }
    for (const std::string& notice : session.plan.notices()) console_.notify(notice);
  }

  RunResult drive() {
    const std::stop_callback wake(options_.stop, [this] { ::eventfd_write(stop_event_.get(), 1); });
    try {
      launch_agents();
      jobs_.submit_due(now_);
      commit();
      while (take_turn()) wait_and_react();
      if (state_ == RunState::running) state_ = RunState::finished;
      commit(state_);
      earlier_tasks_.remove_note();
    } catch (const std::exception& error) {
      agents_.abandon_all();
      record_.abort();
      state_ = RunState::aborted;
      error_ = error.what();
    }
    console_.erase_bar();
    return {.folder = session_.folder.path(),
            .state = state_,
            .tasks = committed_,
            .input_incomplete = !input_complete_,
            .error = error_};
  }

 private:
  /// Does all that can be done without waiting. False once nothing is left.
  bool take_turn() {
    jobs_.submit_due(now_);
    leases_.follow_events();
    if (state_ == RunState::running && halt_after_ != 0 && !work_is_over() && leases_.failed() >= halt_after_)
      state_ = RunState::halted;
    if (state_ == RunState::halted && leases_.empty())
      cancel_all("the run halted after " + counted(halt_after_, "failure"));
    launch_agents();
    if (!was_cut_off()) staging_.review();
    if (may_start_tasks()) start_tasks();
    if (state_ == RunState::halted) staging_.barriers().break_if_deadlocked(leases_.size());
    if (work_is_over() && was_cut_off()) agents_.dismiss_all(now_);
    if (work_is_over() && !was_cut_off() && staging_.node_tasks().wind_down()) agents_.finish_all(now_);
    agents_.flush();

    leases_.release_output_if_due(now_);
    if (jobs_.has_changes() || leases_.has_changes() || std::exchange(nodes_changed_, false))
      commit_at_ = std::min(commit_at_, now_ + time_to_commit);
    if (now_ >= std::min(commit_at_, watch_.save_at()) || (work_is_over() && commit_at_ != Instant::max()))
      commit();
    print();
    const bool printed = (console_.idle() && !has_work_put_off_) || now_ >= give_up_printing_at();
    return !(work_is_over() && !agents_.any_running() && printed);
  }

  [[nodiscard]] bool work_is_over() const { return jobs_.all_ended() || is_stuck_; }
  [[nodiscard]] bool is_streaming() const { return jobs_.input() == RunJobs::Input::streaming; }
  [[nodiscard]] bool wants_agents() const { return state_ == RunState::running && !work_is_over(); }
  [[nodiscard]] bool may_start_tasks() const {
    // A file is read whole first, so that every task knows how many there are.
    return wants_agents() && earlier_tasks_.lock() && fleet_->takes_tasks() &&
           console_.backlog() < backlog_that_pauses && !(is_streaming() && input_is_file_);
  }

  void start_tasks() {
    for (bool again = true; again;) {
      leases_.start_tasks(now_);
      leases_.follow_events();
      again = !work_is_over() && fleet_->resize(now_);
      nodes_changed_ = nodes_changed_ || again;
      again = staging_.review() || again;
      again = again || (is_at_a_standstill() && staging_.node_tasks().recall_last_node());
    }
    leases_.follow_events();
    if (staging_.barriers().any() && !plan_.scheduler().next_deadline() && fleet_->exhausted())
      staging_.barriers().break_if_deadlocked(leases_.size());
    if (!is_at_a_standstill()) return;
    const std::string failure = fleet_->launch_failure();
    if (!failure.empty() && !plan_.scheduler().demand().waiting.empty()) return abort(failure);
    is_stuck_ = !is_streaming() && !jobs_.next_arrival();
    if (!is_stuck_) return;
    jobs_.record_wait_reasons(now_);
    if (error_.empty()) error_ = staging_.node_tasks().start_failure();
  }

  [[nodiscard]] bool is_at_a_standstill() const {
    return leases_.empty() && plan_.scheduler().stuck() && fleet_->exhausted();
  }

  void set_aside(NodeId node, bool aside) {
    // Winding down lifts every bar, and the last record of why tasks wait would then say that there is room.
    if (!is_stuck_) fleet_->set_aside(node, aside);
  }

  void launch_agents() {
    if (!wants_agents()) return;
    if (!earlier_tasks_.lock()) {
      if (!earlier_tasks_.are_gone())
        return console_.notify("waiting for the tasks of the run's last driver to be ended");
      renew_note();
    }
    fleet_->launch(earlier_tasks_.lock(), now_);
  }

  /// Before any permit goes out that the note would not cover.
  void renew_note() {
    if (const Launcher* launcher = session_.plan.launcher())
      earlier_tasks_.leave_note(agents_.longest_survival(), launcher->slurm_name());
  }

  void commit(RunState state = RunState::running) {
    leases_.record_running(now_);
    jobs_.record_changes();
    if (state != RunState::running || now_ >= watch_.save_at()) fleet_->save_findings(now_, is_stuck_);
    watch_.save(now_, state);
    record_.commit(now_, state);
    committed_ = jobs_.totals();
    commit_at_ = Instant::max();
    if (options_.on_progress) options_.on_progress(session_.folder.path(), committed_);
  }

  void print() {
    if (console_.backlog() < backlog_that_pauses) {
      has_work_put_off_ = output_.print_in_order(plan_.workload().jobs.size(), [&](std::size_t job) {
        return is_stuck_ || jobs_.has_ended(static_cast<JobPosition>(job));
      });
    } else {
      // This turn has neither started tasks nor looked for ordered output, and the write may end the pause.
      has_work_put_off_ = true;
    }
    if (!console_.idle()) {
      record_.log().flush();
      console_.write();
      if (!console_.error().empty()) abort(console_.error());
    }
    if (console_.has_bar() && now_ >= draw_at_) {
      console_.draw_bar(progress_bar({.tasks = committed_,
                                      .ran = leases_.settled(),
                                      .elapsed = now_ - record_.session_begin(),
                                      .open_ended = is_streaming()},
                                     console_.bar_width()));
      draw_at_ = now_ + time_between_bars;
    }
  }

  [[nodiscard]] bool was_cut_off() const {
    return state_ == RunState::interrupted || state_ == RunState::aborted;
  }
  [[nodiscard]] Instant give_up_printing_at() const {
    return state_ == RunState::interrupted && work_is_over() ? last_read_at_ + time_for_stalled_reader
                                                             : Instant::max();
  }

  [[nodiscard]] Instant next_deadline() const {
    const bool can_catch_up = has_work_put_off_ && console_.backlog() < backlog_that_pauses;
    if (can_catch_up || console_.can_go_on()) return now_;
    // An abort while printing leaves changes that this turn has not seen.
    if (jobs_.has_changes() && commit_at_ == Instant::max()) return now_;
    const bool waits_for_lock = wants_agents() && !earlier_tasks_.lock();
    return std::min({commit_at_, watch_.save_at(), agents_.next_check(), leases_.release_output_at(),
                     give_up_printing_at(), jobs_.next_arrival().value_or(Instant::max()),
                     may_start_tasks() ? std::min(plan_.scheduler().next_deadline().value_or(Instant::max()),
                                                  fleet_->next_deadline())
                                       : Instant::max(),
                     console_.has_bar() ? draw_at_ : Instant::max(),
                     waits_for_lock ? now_ + time_between_lock_tries : Instant::max()});
  }

  void wait_and_react() {
    const bool interruptible = state_ != RunState::interrupted;
    const bool takes_reports = console_.backlog() < backlog_that_blocks || was_cut_off();
    watched_ = {watch_reading(stop_event_.get(), interruptible),
                watch_reading(options_.stop_descriptor.value_or(-1), interruptible),
                wants_input() ? watch_reading(input_->descriptor()) : watch_reading(-1), console_.writing()};
    agents_.watch(watched_, takes_reports);
    const auto own_watches = static_cast<std::ptrdiff_t>(watched_.size());
    control_.watch(watched_);
    wait_for_events(watched_, deadline_after(zero_, next_deadline().time_since_epoch()));
    watch_.observe(read_clock());

    if (watched_[0].revents != 0 || watched_[1].revents != 0) interrupt();
    if (watched_[2].revents != 0) read_input();
    if (watched_[3].revents != 0) last_read_at_ = now_;
    if (watched_[4].revents != 0) agents_.read([this] { return read_clock(); });
    if (now_ >= agents_.next_check()) {
      renew_note();
      agents_.check(now_, takes_reports);
    }
    if (std::any_of(watched_.begin() + own_watches, watched_.end(),
                    [](pollfd watch) { return watch.revents != 0; })) {
      control_.serve([this](ControlVerb verb, std::string_view job) { return answer(verb, job); });
    }
  }

  Instant read_clock() { return now_ = Instant(steady_now() - zero_); }

  void agent_ready(AgentLink& agent) override {
    renew_note();
    fleet_->agent_ready(agent, now_);
    nodes_changed_ = true;
  }

  void agent_reported(AgentLink& agent, const protocol::Frame& frame) override {
    if (frame.kind == protocol::Kind::fault) {
      abort(printable(frame.as<protocol::Fault>().text));
    } else if (frame.kind == protocol::Kind::notice) {
      console_.notify(printable(frame.as<protocol::Notice>().text));
    } else if (Errands::is_for_errand(frame)) {
      staging_.node_tasks().take_report(frame);
    } else {
      leases_.take_report(frame, agent, now_);
    }
  }

  void agent_failed(AgentLink& agent, const Trouble& trouble) override {
    if (const std::string cause = fleet_->agent_failed(agent, trouble, now_); !cause.empty()) abort(cause);
    nodes_changed_ = true;
  }

  void agent_vacated(AgentId agent) override {
    leases_.lose_all(agent, now_);
    staging_.node_tasks().agent_lost([&](NodeId node) { return fleet_->site(node).agent == agent; });
  }
  void agent_exited(AgentId agent) override { fleet_->agent_exited(agent, now_); }

  [[nodiscard]] bool wants_input() const {
    if (!is_streaming() || state_ != RunState::running || !plan_.id_of(0)) return false;
    const TaskCount ahead = lines_read_ - leases_.settled();
    return input_is_file_ || ahead == 0 ||
           (ahead < most_tasks_read_ahead && bytes_read_ / lines_read_ * ahead < most_bytes_read_ahead);
  }

  void read_input() {
    for (int reads = 0;
         reads < most_input_reads_in_a_turn && wants_input() && is_readable_now(input_->descriptor());
         ++reads) {
      const InputLines::Block block = input_->read();
      // The Ctrl-C that is meant for this run also kills the stream's writer, whose last line may be half a
      // line.
      if (input_->ended() && is_readable_now(options_.stop_descriptor.value_or(-1))) return interrupt();
      jobs_.add_inputs(block.lines, block.count, now_);
      lines_read_ += block.count;
      bytes_read_ += block.lines.size();
      if (!input_->ended()) continue;
      error_ = input_->error();
      input_complete_ = error_.empty();
      jobs_.end_input(input_complete_, now_);
      commit_at_ = now_;
    }
  }

  std::string answer(ControlVerb verb, std::string_view job) {
    leases_.follow_events();
    if (verb == ControlVerb::why) {
      commit();
      const JobPosition position = jobs_.find(job);
      const std::string reason = jobs_.why(position, now_);
      const std::string awaited = reason.empty() ? "" : fleet_->awaited();
      return awaited.empty() ? reason : reason + "; the run is " + awaited;
    }
    if (verb != ControlVerb::cancel) throw InvalidRequest("the run's driver does not know this request");
    constexpr std::string_view reason = "'drover cancel' stopped it";
    job.empty() ? jobs_.cancel_all(reason, now_) : jobs_.cancel(jobs_.find(job), reason, now_);
    leases_.follow_events();
    commit();
    return "";
  }

  void interrupt() {
    state_ = RunState::interrupted;
    last_read_at_ = now_;
    cancel_all("the run was interrupted");
  }

  /// For faults that leave the record usable, so that the tasks can be stopped in order and recorded.
  void abort(const std::string& cause) {
    if (was_cut_off()) return;
    state_ = RunState::aborted;
    error_ = cause;
    cancel_all(cause);
  }

  void cancel_all(const std::string& reason) {
    if (!std::exchange(all_cancelled_, true)) jobs_.cancel_all(reason, now_);
    leases_.follow_events();
  }

  const RunSession& session_;
  const RunOptions& options_;
  Plan& plan_;
  RecordWriter& record_;
  SteadyTime zero_;
  Instant now_;
  std::uint64_t halt_after_;

  Console console_;
  OutputRouter output_;
  RunJobs jobs_;
  RunWatch watch_;
  EarlierTasks earlier_tasks_;
  Agents agents_;
  Staging staging_;
  std::unique_ptr<RunFleet> fleet_;
  Leases leases_;
  ControlServer control_;
  Descriptor stop_event_;
  std::vector<pollfd> watched_;

  std::optional<InputLines> input_;
  bool input_is_file_ = false;
  bool input_complete_;
  TaskCount lines_read_ = 0;
  std::uint64_t bytes_read_ = 0;

  RunState state_ = RunState::running;
  std::string error_;
  Progress committed_{};
  bool all_cancelled_ = false;
  bool is_stuck_ = false;
  bool nodes_changed_ = false;
  bool has_work_put_off_ = false;
  Instant commit_at_ = Instant::max();
  Instant draw_at_ = now_ + time_between_bars;
  Instant last_read_at_{};
};

}  // namespace

RunResult drive(const RunSession& session) { return RunDriver(session).drive(); }

}  // namespace drover::detail
