// Drives a run from its first task to the last byte of its output.
#include "process/run_driver.hpp"

#include <sys/eventfd.h>
#include <sys/stat.h>

#include "process/input_lines.hpp"
#include "process/leases.hpp"
#include "process/progress_bar.hpp"
#include "record/control.hpp"
#include "report/wording.hpp"
#include "scheduler/job_rules.hpp"

namespace drover::detail {
namespace {

using namespace std::chrono_literals;

// With the keepers' 10 ms, this is how old a result can be and still be lost with the driver.
constexpr Duration time_to_commit = 20ms;
constexpr Duration time_between_bars = 100ms;
constexpr Duration time_between_lock_tries = 5ms;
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

class RunDriver {
 public:
  explicit RunDriver(const RunSession& session)
      : session_(session),
        options_(session.options),
        record_(session.record),
        zero_(steady_now() - record_.session_begin().time_since_epoch()),
        now_(record_.session_begin()),
        halt_after_(session.settings.halt_after.value_or(0)),
        console_(session.folder.output_log(), options_),
        output_(session.settings.order.value_or(OutputOrder::grouped), record_, console_),
        jobs_(session.plan, record_, session.input),
        // Tasks that were queued ahead could start after the failure that halts the run.
        leases_(session.plan, jobs_, record_, output_, halt_after_ == 0),
        control_(session.folder),
        stop_event_(checked(::eventfd(0, EFD_CLOEXEC), "cannot make an event")),
        input_complete_(session.input != RunJobs::Input::streaming && !session.input_incomplete) {
    if (session.input == RunJobs::Input::streaming) {
      input_.emplace(*options_.input);
      input_is_file_ = is_regular_file(input_->descriptor());
    }
    for (const std::string& notice : session.notices) console_.notify(notice);
  }

  RunResult drive() {
    const std::stop_callback wake(options_.stop, [this] { ::eventfd_write(stop_event_.get(), 1); });
    try {
      for (const Workload::Pool& pool : session_.plan.pools()) record_.add_nodes(pool);
      launch_agent();
      jobs_.submit_due(now_);
      commit();
      while (take_turn()) wait_and_react();
      if (state_ == RunState::running) state_ = RunState::finished;
      commit(state_);
    } catch (const std::exception& error) {
      agent_.reset();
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
    leases_.follow_events(agent());
    if (state_ == RunState::running && halt_after_ != 0 && !work_is_over() && leases_.failed() >= halt_after_)
      state_ = RunState::halted;
    if (state_ == RunState::halted && leases_.empty())
      cancel_all("the run halted after " + counted(halt_after_, "failure"));
    launch_agent();
    if (may_start_tasks()) start_tasks();
    if (work_is_over()) dismiss_agent();
    if (agent_) agent_->channel().flush();

    leases_.release_output_if_due(now_);
    if (jobs_.has_changes() || leases_.has_changes())
      commit_at_ = std::min(commit_at_, now_ + time_to_commit);
    if (now_ >= commit_at_ || (work_is_over() && commit_at_ != Instant::max())) commit();
    print();
    const bool printed = (console_.idle() && !has_work_put_off_) || now_ >= give_up_printing_at();
    return !(work_is_over() && !agent_ && printed);
  }

  [[nodiscard]] AgentLink* agent() { return agent_ ? &*agent_ : nullptr; }
  [[nodiscard]] bool work_is_over() const { return jobs_.all_ended() || is_stuck_; }
  [[nodiscard]] bool is_streaming() const { return jobs_.input() == RunJobs::Input::streaming; }
  [[nodiscard]] bool may_start_tasks() const {
    // A file is read whole first, so that every task knows how many there are.
    return state_ == RunState::running && agent_ && agent_->ready() && !work_is_over() &&
           console_.backlog() < backlog_that_pauses && !(is_streaming() && input_is_file_);
  }

  void start_tasks() {
    leases_.start_tasks(agent_->channel(), now_);
    leases_.follow_events(agent());
    is_stuck_ =
        leases_.empty() && !is_streaming() && !jobs_.next_arrival() && session_.plan.scheduler().stuck();
    if (is_stuck_) jobs_.record_wait_reasons(now_);
  }

  void launch_agent() {
    if (agent_ || state_ != RunState::running || work_is_over()) return;
    if (!task_lock_) task_lock_ = session_.folder.try_lock_for_tasks();
    if (!task_lock_) return console_.notify("waiting for the tasks of the run's last driver to be ended");
    agent_.emplace(options_.agent, task_lock_,
                   protocol::Setup{.directory = session_.directory,
                                   .grace = session_.settings.kill_after.value_or(1s),
                                   .pins = pins_tasks(session_.plan.workload())});
  }

  void dismiss_agent() {
    if (!agent_) return;
    if (was_cut_off()) return agent_.reset();
    if (!std::exchange(agent_is_finishing_, true)) agent_->channel().send({}, protocol::Finish{});
  }

  void commit(RunState state = RunState::running) {
    leases_.record_running(now_);
    jobs_.record_changes();
    record_.commit(now_, state);
    committed_ = jobs_.totals();
    commit_at_ = Instant::max();
    if (options_.on_progress) options_.on_progress(session_.folder.path(), committed_);
  }

  void print() {
    if (console_.backlog() < backlog_that_pauses) {
      has_work_put_off_ = output_.print_in_order(session_.plan.workload().jobs.size(), [&](std::size_t job) {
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
    const bool waits_for_lock = !agent_ && state_ == RunState::running && !work_is_over();
    return std::min({commit_at_, leases_.release_output_at(), give_up_printing_at(),
                     jobs_.next_arrival().value_or(Instant::max()),
                     may_start_tasks() ? session_.plan.scheduler().next_deadline().value_or(Instant::max())
                                       : Instant::max(),
                     console_.has_bar() ? draw_at_ : Instant::max(),
                     waits_for_lock ? now_ + time_between_lock_tries : Instant::max()});
  }

  void wait_and_react() {
    const bool interruptible = state_ != RunState::interrupted;
    const pollfd nothing = watch_reading(-1);
    const bool takes_reports = console_.backlog() < backlog_that_blocks || was_cut_off();
    watched_ = {watch_reading(stop_event_.get(), interruptible),
                watch_reading(options_.stop_descriptor.value_or(-1), interruptible),
                agent_ ? agent_->channel().reading(takes_reports) : nothing,
                wants_input() ? watch_reading(input_->descriptor()) : nothing,
                console_.writing(),
                agent_ ? agent_->channel().writing() : nothing};
    const auto own_watches = static_cast<std::ptrdiff_t>(watched_.size());
    control_.watch(watched_);
    wait_for_events(watched_, deadline_after(zero_, next_deadline().time_since_epoch()));
    read_clock();

    if (watched_[0].revents != 0 || watched_[1].revents != 0) interrupt();
    if (watched_[2].revents != 0) read_agent();
    if (watched_[3].revents != 0) read_input();
    if (watched_[4].revents != 0) last_read_at_ = now_;
    if (std::any_of(watched_.begin() + own_watches, watched_.end(),
                    [](pollfd watch) { return watch.revents != 0; })) {
      control_.serve([this](ControlVerb verb, std::string_view job) { return answer(verb, job); });
    }
  }

  void read_clock() { now_ = Instant(steady_now() - zero_); }

  void read_agent() {
    const bool open = agent_->channel().receive();
    read_clock();
    while (const protocol::Frame frame = agent_->next_frame(now_)) {
      if (frame.kind == protocol::Kind::fault) {
        abort(printable(frame.as<protocol::Fault>().text));
      } else if (frame.kind == protocol::Kind::notice) {
        console_.notify(printable(frame.as<protocol::Notice>().text));
      } else {
        leases_.take_report(frame, *agent_, now_);
      }
    }
    if (open) return;
    if (!agent_->ready()) abort("the agent ended before it was ready");
    if (!agent_is_finishing_ && !was_cut_off()) console_.notify("the agent was lost; its tasks run again");
    agent_.reset();
    leases_.lose_all(now_);
  }

  [[nodiscard]] bool wants_input() const {
    if (!is_streaming() || state_ != RunState::running || !session_.plan.id_of(0)) return false;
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
    leases_.follow_events(agent());
    if (verb == ControlVerb::why) {
      commit();
      return jobs_.why(jobs_.find(job), now_);
    }
    if (verb != ControlVerb::cancel) throw InvalidRequest("the run's driver does not know this request");
    constexpr std::string_view reason = "'drover cancel' stopped it";
    job.empty() ? jobs_.cancel_all(reason, now_) : jobs_.cancel(jobs_.find(job), reason, now_);
    leases_.follow_events(agent());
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
    leases_.follow_events(agent());
  }

  const RunSession& session_;
  const RunOptions& options_;
  RecordWriter& record_;
  SteadyTime zero_;
  Instant now_;
  std::uint64_t halt_after_;

  Console console_;
  OutputRouter output_;
  RunJobs jobs_;
  Leases leases_;
  ControlServer control_;
  Descriptor stop_event_;
  Descriptor task_lock_;
  std::optional<AgentLink> agent_;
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
  bool agent_is_finishing_ = false;
  bool has_work_put_off_ = false;
  Instant commit_at_ = Instant::max();
  Instant draw_at_ = now_ + time_between_bars;
  Instant last_read_at_{};
};

}  // namespace

RunResult drive(const RunSession& session) { return RunDriver(session).drive(); }

}  // namespace drover::detail
