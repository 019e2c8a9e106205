// The runner's one loop: whatever it waits for, it also reaps steps, keeps their time limits and the task's,
// and heeds a request to terminate.
#include "process/agent/step_runner.hpp"

#include <fmt/format.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <cstdio>
#include <fstream>
#include <list>
#include <map>

#include "process/agent/descendants.hpp"
#include "process/agent/process_tree.hpp"
#include "process/agent/signal_queue.hpp"
#include "process/agent/verdict_file.hpp"
#include "scheduler/deadline_after.hpp"
#include "system/subprocess.hpp"

namespace drover::detail {
namespace {

using StepAction = StepProgram::Action;

// Files give no notice across machines, so they are looked for: often at first, and then at this pace.
constexpr Duration most_time_between_looks = std::chrono::milliseconds(100);
constexpr Duration time_for_strays = std::chrono::milliseconds(500);
constexpr Duration time_between_sweeps = std::chrono::milliseconds(20);
constexpr Duration most_time_between_retries = std::chrono::seconds(1);

/// As the kernel reads a #! line: a program and at most one argument. The file need not be executable.
std::vector<std::string> script_argv(const std::string& path) {
  constexpr std::string_view blanks = " \t\r";
  std::array<char, 256> head{};
  std::ifstream(path).read(head.data(), head.size() - 1);
  std::string_view line(head.data());
  line = line.substr(0, line.find('\n'));
  const std::size_t start = line.find_first_not_of(blanks, 2);
  const std::string operand = path.starts_with('/') ? path : "./" + path;
  if (!line.starts_with("#!") || start == std::string_view::npos) return {"/bin/sh", operand};

  line = line.substr(start, line.find_last_not_of(blanks) + 1 - start);
  const std::size_t gap = line.find_first_of(blanks);
  std::vector<std::string> argv{std::string(line.substr(0, gap))};
  if (gap != std::string_view::npos) argv.emplace_back(line.substr(line.find_first_not_of(blanks, gap)));
  argv.push_back(operand);
  return argv;
}

/// This process's own variables and then `more`. Of two with one name, the later stays.
std::vector<std::string> environment_with(std::span<const std::string> more) {
  std::map<std::string_view, std::string_view> by_name;
  const auto set = [&](std::string_view entry) { by_name[entry.substr(0, entry.find('='))] = entry; };
  for (char** entry = environ; *entry != nullptr; ++entry) set(*entry);
  std::ranges::for_each(more, set);
  std::vector<std::string> entries;
  entries.reserve(by_name.size());
  for (const auto& [name, entry] : by_name) entries.emplace_back(entry);
  return entries;
}

StepVerdict verdict_of_status(int status) {
  return {.outcome = status == 0 ? Outcome::succeeded : Outcome::failed,
          .exit_code = exit_code_of(status),
          .signal = ending_signal_of(status)};
}

StepVerdict out_of_time() { return {.outcome = Outcome::timeout, .exited = false}; }

class StepRunner {
 public:
  StepRunner(StepProgram program, const RunnerSetup& setup) : program_(std::move(program)), setup_(setup) {
    become_subreaper();
  }

  int run() {
    pass_gates();
    if (!failure_) enter_directory();
    if (!failure_) run_with_retries();
    const bool stays = program_.is_node_task && !failure_;
    if (!stays && !terminated_) end_processes();
    const bool gives_verdict = !terminated_;
    if (gives_verdict) {
      write_all(program_.is_node_task ? STDOUT_FILENO : setup_.verdict,
                encode_verdict(failure_.value_or(StepVerdict{})), "cannot report");
    }
    // The keeper signals them all, and they would be killed at once if their parent left.
    while (reap()) wait_until(no_deadline);
    if (!gives_verdict) return 128 + SIGTERM;
    return failure_ ? std::max(static_cast<int>(failure_->exit_code), 1) : 0;
  }

 private:
  struct Running {
    const StepAction* action;
    pid_t leader;
    /// Of the next signal.
    SteadyTime deadline;
    bool timed_out = false;
  };

  [[nodiscard]] bool cut_short() const { return terminated_ || steady_now() >= deadline_; }

  void pass_gates() {
    if (!program_.shared_folder_proof.empty() && !read_verdict(program_.shared_folder_proof)) {
      failure_ = {.outcome = Outcome::failed,
                  .exited = false,
                  .note = "its node does not see the run's folder; give --dir a place that all nodes share",
                  .may_retry = false};
      return;
    }
    for (const std::string& gate : program_.gates) {
      std::optional<StepVerdict> verdict;
      if (!look_until([&] { return (verdict = read_verdict(gate)).has_value(); }, no_deadline)) return;
      if (verdict->outcome == Outcome::succeeded) continue;
      failure_ = verdict;
      return;
    }
  }

  void enter_directory() const {
    for (const std::string& folder : program_.folders) std::filesystem::create_directories(folder);
    if (!program_.directory.empty()) std::filesystem::current_path(program_.directory);
  }

  void run_with_retries() {
    Duration pause = time_between_sweeps;
    for (std::uint64_t retry = 0; !terminated_; ++retry) {
      failure_.reset();
      deadline_ = deadline_after(steady_now(), program_.timeout);
      run_actions();
      deadline_ = no_deadline;
      if (!failure_ || retry == program_.retries) return;
      end_processes();
      look_until([] { return false; }, steady_now() + pause);
      pause = std::min(2 * pause, most_time_between_retries);
    }
  }

  void run_actions() {
    // An earlier attempt may have been killed while it waited.
    for (const StepAction& action : program_.actions) {
      if (action.kind == StepAction::Kind::barrier) withdraw_from(action);
    }
    // The others may be waiting at the barrier that was missed, and would never come to a later one.
    bool missed_barrier = false;
    for (const StepAction& action : program_.actions) {
      reap();
      const bool is_due = !failure_ || action.always_run;
      if (is_due && cut_short()) return time_out(action);
      if (action.kind == StepAction::Kind::barrier) {
        missed_barrier = missed_barrier || !is_due || (!meet_at(action) && !action.ignore_exit_status);
      } else if (is_due) {
        execute(action);
      }
    }
    reap();
  }

  /// For the limit on the whole task.
  void time_out(const StepAction& action) {
    if (failure_) return;
    failure_ = out_of_time();
    if (!action.label.empty()) failure_->note = "during " + action.label;
  }

  [[nodiscard]] std::vector<std::string> argv_of(const StepAction& action) const {
    if (action.kind == StepAction::Kind::script_file) return script_argv(action.words.at(0));
    std::vector<std::string> argv;
    CommandTemplate(action.words, {.shell = action.kind == StepAction::Kind::shell_line,
                                   .placeholders = program_.placeholders})
        .expand(setup_.values, argv);
    return argv;
  }

  void execute(const StepAction& action) {
    std::vector<std::string> argv = argv_of(action);
    std::vector<std::string> environment = environment_with(action.environment);
    const pid_t leader = spawn_command(pointers_to(argv).data(), pointers_to(environment).data(),
                                       {.input = STDIN_FILENO,
                                        .output = program_.is_node_task ? STDERR_FILENO : STDOUT_FILENO,
                                        .error = STDERR_FILENO});
    running_.push_back({&action, leader, deadline_after(steady_now(), action.timeout)});
    const auto is_running = [&] { return std::ranges::count(running_, leader, &Running::leader) != 0; };
    while (!action.background && is_running()) {
      if (cut_short()) return time_out(action);
      wait_until(deadline_);
    }
  }

  [[nodiscard]] std::filesystem::path arrival_at(const StepAction& barrier) const {
    return std::filesystem::path(barrier.words.at(0)) / std::to_string(setup_.values.index);
  }

  void withdraw_from(const StepAction& barrier) const { ::unlink(arrival_at(barrier).c_str()); }

  /// Each task counts the arrivals after its own, so the last one sees them all, and opens the barrier for
  /// good: a retry passes through. Returns whether it opened.
  bool meet_at(const StepAction& barrier) {
    const std::string& folder = barrier.words.at(0);
    const std::string opened = folder + ".open";
    std::filesystem::create_directories(folder);
    Descriptor(checked(::creat(arrival_at(barrier).c_str(), S_IRUSR | S_IWUSR), "cannot write in " + folder))
        .close();
    const auto arrivals = std::distance(std::filesystem::directory_iterator(folder), {});
    if (static_cast<std::uint64_t>(arrivals) >= program_.barrier_tasks) post_file(opened, encode_verdict({}));

    std::optional<StepVerdict> broken;
    bool is_open = false;
    const auto is_decided = [&] {
      // In this order, since a task that passed may have failed afterwards.
      broken = read_verdict(program_.barrier_broken);
      is_open = read_verdict(opened).has_value();
      return is_open || broken;
    };
    look_until(is_decided, deadline_after(steady_now(), barrier.timeout));
    if (is_open) return true;
    withdraw_from(barrier);
    !broken&& cut_short() ? time_out(barrier) : judge(barrier, broken.value_or(out_of_time()));
    return false;
  }

  void judge(const StepAction& action, StepVerdict verdict) {
    if (failure_ || action.ignore_exit_status || verdict.outcome == Outcome::succeeded) return;
    if (!action.label.empty()) {
      verdict.note = fmt::format("{} {}{}{}", action.label,
                                 verdict.outcome == Outcome::timeout ? "ran out of time" : "failed",
                                 verdict.note.empty() ? "" : ": ", verdict.note);
    }
    failure_ = std::move(verdict);
  }

  template <class Condition>
  bool look_until(Condition condition, SteadyTime deadline) {
    for (Duration pause = std::chrono::milliseconds(1); !condition();
         pause = std::min(pause + pause / 2, most_time_between_looks)) {
      if (cut_short() || steady_now() >= deadline) return false;
      wait_until(std::min({steady_now() + pause, deadline, deadline_}));
    }
    return true;
  }

  /// Returns sooner if anything happens.
  void wait_until(SteadyTime deadline) {
    for (const Running& step : running_) deadline = std::min(deadline, step.deadline);
    std::array watched{signals_.reading()};
    wait_for_events(watched, deadline);
    if (signals_.take_termination()) terminated_ = true;
    reap();
    const SteadyTime now = steady_now();
    for (Running& step : running_) {
      if (now < step.deadline) continue;
      ::kill(-step.leader, step.timed_out ? SIGKILL : SIGTERM);
      ::kill(-step.leader, SIGCONT);
      step.deadline = step.timed_out ? no_deadline : deadline_after(now, setup_.grace);
      step.timed_out = true;
    }
  }

  /// Returns whether any process is left.
  bool reap() {
    int status = 0;
    pid_t child = 0;
    while ((child = ::waitpid(-1, &status, WNOHANG | __WALL)) > 0) {
      const auto step = std::ranges::find(running_, child, &Running::leader);
      if (step == running_.end()) continue;
      judge(*step->action, step->timed_out ? out_of_time() : verdict_of_status(status));
      running_.erase(step);
    }
    return child == 0;
  }

  /// Steps that still run are ended at once, and without blame. Other processes get a moment to finish.
  void end_processes() {
    for (const Running& step : std::exchange(running_, {})) {
      if (step.timed_out) judge(*step.action, out_of_time());
      ::kill(-step.leader, SIGTERM);
      ::kill(-step.leader, SIGCONT);
    }
    const auto all_end_by = [&](SteadyTime deadline) {
      while (reap()) {
        if (steady_now() >= deadline) return false;
        wait_until(deadline);
      }
      return true;
    };
    if (all_end_by(steady_now() + std::min(time_for_strays, setup_.grace))) return;
    signal_descendants(SIGTERM);
    for (Duration time = setup_.grace; !all_end_by(deadline_after(steady_now(), time));
         time = time_between_sweeps) {
      signal_descendants(SIGKILL);
    }
  }

  StepProgram program_;
  RunnerSetup setup_;
  SignalQueue signals_;
  std::list<Running> running_;
  /// The first one.
  std::optional<StepVerdict> failure_;
  SteadyTime deadline_ = no_deadline;
  bool terminated_ = false;
};

}  // namespace

int run_steps(std::string_view encoded_program, const RunnerSetup& setup) noexcept {
  try {
    return StepRunner(StepProgram::decode(encoded_program), setup).run();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "drover: %s\n", error.what());
    return 1;
  }
}

}  // namespace drover::detail
