// The keeper's event loop. A task is either a process tree of its own, which ends when the tree is gone, or
// one line to a persistent worker, which ends with the answer. A worker is never handed a line ahead of time,
// so when it dies there is no doubt which task to charge.
#include "process/agent/slot_keeper.hpp"

#include <deque>
#include <thread>

#include "process/agent/channel.hpp"
#include "process/agent/descendants.hpp"
#include "process/agent/node_survey.hpp"
#include "process/agent/task_pipes.hpp"
#include "process/agent/task_setting.hpp"
#include "process/agent/worker_meter.hpp"
#include "scheduler/deadline_after.hpp"

namespace drover::detail {
namespace {

// While more tasks are queued, reports wait this long for company.
constexpr Duration time_to_gather_reports = std::chrono::milliseconds(10);
// A task that runs this long sends those queued behind it back, for other slots to take.
constexpr Duration time_to_hold_queue = std::chrono::milliseconds(20);
// So does a queue of tasks that are each quick, but far slower than the driver had reason to expect.
constexpr Duration time_to_clear_queue = std::chrono::milliseconds(100);
// When Slurm ends a job it signals the processes one by one, and a task may die before its keeper is told.
constexpr Duration time_to_share_a_signal = std::chrono::milliseconds(500);
constexpr Duration time_to_share_a_failure = std::chrono::milliseconds(5);
constexpr Duration time_for_worker_to_exit = std::chrono::seconds(10);
constexpr Duration time_for_first_answer = std::chrono::seconds(10);
constexpr std::size_t pipe_read_bytes = std::size_t{64} << 10;

class SlotKeeper {
 public:
  explicit SlotKeeper(const KeeperSetup& setup, Channel& channel)
      : address_{.slot = setup.slot},
        signals_(setup.signals),
        permit_(setup.permit),
        channel_(&channel),
        setting_(setup.slot, *setup.topology),
        tree_(setup.grace),
        empty_input_(checked(::open("/dev/null", O_RDONLY | O_CLOEXEC), "cannot open /dev/null")) {}

  void serve() {
    while (true) {
      start_tasks();
      if (phase_ != Phase::serving && !tree_.alive()) return;
      flush_if_due();
      wait_and_react();
      check_clock();
    }
  }

  /// For when the loop can't go on. It needs no descriptor but those that it frees.
  void end_tree() {
    pipes_ = {};
    for (tree_.end_at(steady_now()); tree_.alive(); tree_.reap(steady_now())) {
      tree_.advance(steady_now());
      std::this_thread::sleep_for(time_to_gather_reports);
    }
  }

 private:
  enum class Phase : std::uint8_t { serving, finishing, abandoned };

  struct Task {
    TaskIndex index = 0;
    std::uint32_t attempt = 0;
    SteadyTime start{};
    /// Set when the keeper, and not the task's own exit status, decides how it ends.
    std::optional<Outcome> verdict{};
    std::string_view note{};
    bool may_retry = true;
  };

  struct Batch : protocol::Queue {
    SteadyTime arrival;
  };

  [[nodiscard]] bool persistent() const { return setting_.start().persistent; }

  void start_tasks() {
    if (task_) return;
    if (tree_.alive() && (worker_outdated_ || phase_ == Phase::finishing)) retire_worker();
    while (!task_ && !queue_.empty() && !tree_.ending()) {
      const bool is_overdue = now_ >= queue_.front().arrival + time_to_clear_queue;
      take_task();
      if (is_overdue) decline();
      if (!persistent()) {
        spawn();
      } else if (input_.find('\n') != std::string::npos) {
        end_unstarted(Outcome::failed,
                      "the input holds a newline, so it can't be handed to a worker as a line");
      } else {
        hand_to_worker();
      }
    }
  }

  void take_task() {
    protocol::Queue& batch = queue_.front();
    task_ = Task{.index = batch.tasks.begin++, .attempt = batch.attempt, .start = now_};
    if (setting_.start().has_input) {
      const std::size_t end = batch.inputs.find('\0', next_input_at_);
      if (end == std::string::npos) throw protocol::Violation("a task came without its input");
      input_.assign(batch.inputs, next_input_at_, end - next_input_at_);
      next_input_at_ = end + 1;
    } else {
      input_ = std::to_string(task_->index);
    }
    if (batch.tasks.empty()) {
      queue_.pop_front();
      next_input_at_ = 0;
    }
  }

  void spawn() {
    pipes_ = {.input = persistent() ? Pipe::open() : Pipe(), .output = Pipe::open(), .error = Pipe::open()};
    task_->start = now_ = steady_now();
    setting_.spawn(tree_, task_->index, task_->attempt, input_,
                   {.input = persistent() ? pipes_.input.read_end() : empty_input_.get(),
                    .output = pipes_.output.write_end(),
                    .error = pipes_.error.write_end()});
    worker_outdated_ = false;
    worker_answered_ = false;
    meter_ = persistent() ? WorkerMeter(tree_.leader()) : WorkerMeter();
  }

  void hand_to_worker() {
    if (!tree_.alive()) {
      spawn();
      make_nonblocking(pipes_.input.write_end());
    }
    line_.assign(input_) += '\n';
    line_written_ = 0;
    write_line();
  }

  void write_line() {
    const ssize_t size =
        ::write(pipes_.input.write_end(), &line_[line_written_], line_.size() - line_written_);
    if (size > 0) line_written_ += static_cast<std::size_t>(size);
  }

  void retire_worker() {
    pipes_.input.close_write_end();
    tree_.end_at(steady_now() + time_for_worker_to_exit);
  }

  void flush_if_due() {
    if (!channel_->has_unsent()) return;
    flush_at_ = std::min(flush_at_, now_ + time_to_gather_reports);
    if (task_ && now_ < flush_at_ && !channel_->congested()) return;
    channel_->flush();
    flush_at_ = no_deadline;
  }

  void wait_and_react() {
    // While the agent is behind, the task's own pipes fill up and hold it back.
    const bool takes_output = !channel_->congested();
    std::array watched{watch_reading(pipes_.output.read_end(), takes_output),
                       watch_reading(pipes_.error.read_end(), takes_output),
                       signals_->reading(),
                       channel_->reading(phase_ != Phase::abandoned),
                       watch_writing(pipes_.input.write_end(), line_written_ < line_.size()),
                       flush_at_ == no_deadline ? channel_->writing() : watch_writing(-1, false)};
    wait_for_events(watched, std::min({flush_at_, tree_.deadline(), timeout_at(), decline_at(), warn_at(),
                                       permit_end()}));
    now_ = steady_now();
    const auto& [output, error, signals, messages, input, unsent] = watched;
    if (unsent.revents != 0) channel_->flush();
    if (input.revents != 0) write_line();
    // Errors first, so that they go to the task which a worker's answer ends.
    if (error.revents != 0) read_error();
    if (output.revents != 0) read_output();
    if (signals.revents != 0) {
      if (signals_->take_termination()) abandon();
      reap();
    }
    if (messages.revents != 0) read_messages();
  }

  [[nodiscard]] bool undecided() const {
    return task_ && !task_->verdict && (persistent() || !tree_.status());
  }
  [[nodiscard]] SteadyTime timeout_at() const {
    return undecided() ? deadline_after(task_->start, setting_.start().timeout) : no_deadline;
  }
  [[nodiscard]] SteadyTime decline_at() const {
    return task_ && !queue_.empty() ? task_->start + time_to_hold_queue : no_deadline;
  }
  [[nodiscard]] SteadyTime permit_end() const {
    return permit_ != nullptr && phase_ != Phase::abandoned ? permit_->until() : no_deadline;
  }
  [[nodiscard]] SteadyTime warn_at() const {
    const bool silent = task_ && persistent() && !worker_answered_ && !warned_of_silence_;
    return silent ? task_->start + time_for_first_answer : no_deadline;
  }

  void check_clock() {
    if (now_ >= permit_end()) abandon();
    // A task that finished in time while this process was held up has not timed out.
    if (now_ >= timeout_at()) reap();
    if (now_ >= timeout_at()) interrupt(Outcome::timeout);
    if (now_ >= decline_at()) decline();
    if (now_ >= warn_at()) {
      warned_of_silence_ = true;
      notify("a worker has given no answer in 10 s; it must write one line for each task, and flush it");
    }
    tree_.advance(now_);
  }

  void read_messages() {
    if (!channel_->receive()) return abandon();
    while (const protocol::Frame frame = channel_->next_frame()) {
      // A lease that came in the same turn would start a task that no permit binds.
      if (phase_ == Phase::abandoned) return;
      switch (frame.kind) {
        case protocol::Kind::start:
          if (task_ || !queue_.empty()) frame.refuse();
          address_ = frame.address;
          declined_ = false;
          if (setting_.adopt(frame.as<protocol::Start>())) worker_outdated_ = true;
          break;
        case protocol::Kind::queue:
          if (!declined_) queue_.push_back({frame.as<protocol::Queue>(), now_});
          if (!declined_ && queue_.back().tasks.empty()) frame.refuse();
          break;
        case protocol::Kind::stop:
          stop();
          break;
        case protocol::Kind::finish:
          if (phase_ == Phase::serving) phase_ = Phase::finishing;
          break;
        default:
          frame.refuse();
      }
    }
  }

  void stop() {
    if (task_) {
      reap();
      if (task_) return interrupt(Outcome::cancelled);
    }
    if (queue_.empty()) return;
    take_task();
    end_unstarted(Outcome::cancelled, "");
  }

  void abandon() {
    phase_ = Phase::abandoned;
    queue_.clear();
    declined_ = true;
    task_.reset();
    tree_.end_at(now_);
  }

  void interrupt(Outcome outcome, std::string_view note = "") {
    // What lingers after the command, such as the gzip in `cmd > >(gzip)`, is cut short too.
    if (undecided() || (task_ && !task_->verdict && !tree_.left_processes())) {
      task_->verdict = outcome;
      task_->note = note;
    }
    decline();
    tree_.end_at(now_);
  }

  void decline() {
    if (std::exchange(declined_, true)) return;
    queue_.clear();
    next_input_at_ = 0;
    channel_->send(address_, protocol::Declined{});
  }

  std::size_t read_error() {
    const std::string_view bytes = pipes_.error.read(buffer_);
    send_output(true, bytes);
    return bytes.size();
  }

  std::size_t read_output() {
    const std::string_view bytes = pipes_.output.read(buffer_);
    send_output(false, bytes);
    if (phase_ == Phase::abandoned || (task_ && !persistent())) return bytes.size();
    const std::size_t newline = bytes.find('\n');
    if (!task_) {
      refuse_stray_output();
    } else if (newline != std::string_view::npos && !task_->verdict) {
      if (line_written_ != line_.size() || pipes_.input.unread_bytes() != 0) {
        refuse_answer("the worker wrote a line before it had read its task");
      } else if (newline + 1 != bytes.size()) {
        refuse_answer("the worker answered with more than one line");
      } else {
        end_answered();
      }
    }
    return bytes.size();
  }

  /// This may be the true answer to the last task, and then some other line was taken for an answer.
  void refuse_stray_output() {
    tree_.end_at(now_);
    if (std::exchange(refused_stray_output_, true)) return;
    channel_->send(
        address_,
        protocol::Fault{
            .text = "a worker wrote output that answers no task, so its answers may have gone to the wrong "
                    "tasks; have it write all else to standard error, and start a new run"});
  }

  void refuse_answer(std::string_view note) {
    // The worker's earlier answers are in doubt too, which a retry that succeeded would hide.
    task_->may_retry = !worker_answered_;
    interrupt(Outcome::failed, note);
  }

  void send_output(bool is_error_stream, std::string_view bytes) {
    if (phase_ == Phase::abandoned) return;
    channel_->send(
        address_,
        protocol::Output{.is_error_stream = is_error_stream, .of_task = task_.has_value(), .bytes = bytes});
  }

  void reap() {
    if (!tree_.alive()) return;
    tree_.reap(now_);
    if (tree_.alive()) return;
    // Only what is there now: a process outside the tree may have been handed the pipe, and write for ever.
    for (std::size_t left = pipes_.error.unread_bytes(); left > 0;) left -= std::min(left, read_error());
    for (std::size_t left = pipes_.output.unread_bytes(); left > 0;) left -= std::min(left, read_output());
    const bool left_between_tasks =
        task_ && !task_->verdict && worker_answered_ && pipes_.input.unread_bytes() == line_written_;
    pipes_ = {};
    line_.clear();
    if (left_between_tasks) {
      hand_to_worker();
    } else if (task_ && node_is_to_blame()) {
      abandon();
    } else if (task_) {
      end_with_tree();
    } else if (phase_ != Phase::abandoned && tree_.status() != 0) {
      notify("a worker ended with status " + std::to_string(tree_.exit_code()) + " while it had no task");
    }
  }

  /// Whether the task that has just failed did so because its remote node is being taken away, or is full.
  [[nodiscard]] bool node_is_to_blame() {
    if (permit_ == nullptr || task_->verdict || (tree_.exit_code() == 0 && !persistent())) return false;
    if (std::string cause = full_disk(); !cause.empty()) {
      channel_->send(address_, protocol::Unusable{.text = std::move(cause)});
      return true;
    }
    const bool was_ended = tree_.exit_code() == 128 + SIGTERM || tree_.exit_code() == 128 + SIGKILL;
    const SteadyTime limit = now_ + (was_ended ? time_to_share_a_signal : time_to_share_a_failure);
    while (!signals_->take_termination()) {
      if (steady_now() >= limit) return false;
      std::array watched{signals_->reading()};
      wait_for_events(watched, limit);
    }
    return true;
  }

  void end_with_tree() {
    const bool exited = !task_->verdict;
    if (!task_->verdict && persistent()) {
      task_->verdict = Outcome::failed;
      task_->note = "the worker ended without answering";
    } else if (!task_->verdict && tree_.left_processes()) {
      task_->note = "left processes behind, which were ended";
      notify("a task left processes behind, which were ended; a task must wait for what it starts");
    }
    end_task(
        {.outcome = task_->verdict.value_or(tree_.exit_code() == 0 ? Outcome::succeeded : Outcome::failed),
         .exited = exited,
         .exit_code = tree_.exit_code(),
         .signal = tree_.ending_signal(),
         .cpu = meter_.take_cpu(tree_.cpu()),
         .peak_bytes = tree_.peak_bytes()});
  }

  void end_answered() {
    worker_answered_ = true;
    end_task({.cpu = meter_.take_cpu(), .peak_bytes = meter_.peak_bytes(now_)});
  }

  void end_unstarted(Outcome outcome, std::string_view note) {
    task_->note = note;
    end_task({.outcome = outcome, .exited = false});
  }

  void end_task(protocol::Ended ended) {
    ended.task = task_->index;
    ended.start = task_->start.time_since_epoch();
    ended.end = now_.time_since_epoch();
    ended.note = task_->note;
    ended.may_retry = task_->may_retry;
    setting_.apply_verdict(ended);
    // What should run after a failure is for the scheduler to say.
    if (ended.outcome != Outcome::succeeded) decline();
    channel_->send(address_, ended);
    task_.reset();
  }

  void notify(std::string text) { channel_->send(address_, protocol::Notice{.text = std::move(text)}); }

  protocol::Address address_;
  const SignalQueue* signals_;
  const Permit* permit_;
  Channel* channel_;
  Phase phase_ = Phase::serving;
  SteadyTime now_ = steady_now();
  SteadyTime flush_at_ = no_deadline;

  std::deque<Batch> queue_;
  std::size_t next_input_at_ = 0;
  // Also true before the first lease, so that tasks which come without one are dropped.
  bool declined_ = true;
  std::optional<Task> task_;
  std::string input_;

  TaskSetting setting_;
  ProcessTree tree_;
  Descriptor empty_input_;
  TaskPipes pipes_;
  std::vector<char> buffer_ = std::vector<char>(pipe_read_bytes);

  // Of a persistent worker.
  std::string line_;
  std::size_t line_written_ = 0;
  WorkerMeter meter_;
  bool worker_outdated_ = false;
  bool worker_answered_ = false;
  bool warned_of_silence_ = false;
  bool refused_stray_output_ = false;
};

}  // namespace

void keep_slot(const KeeperSetup& setup) {
  Channel channel(setup.socket, setup.socket);
  std::optional<SlotKeeper> keeper;
  try {
    become_subreaper();
    keeper.emplace(setup, channel).serve();
  } catch (const std::exception& error) {
    channel.send({.slot = setup.slot}, protocol::Unusable{.text = error.what()});
    if (keeper) keeper->end_tree();
  }
  channel.drain();
}

}  // namespace drover::detail
