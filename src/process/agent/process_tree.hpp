// One command and everything that it starts, from spawn until the last of them is reaped.
// The calling process is a subreaper with no other children, so "no children" means that the tree is gone.
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>

#include "system/waiting.hpp"

namespace drover::detail {

/// Of a wait status. After a signal the code is 128 and its number, as in a shell.
[[nodiscard]] std::uint32_t exit_code_of(int status);
[[nodiscard]] std::uint32_t ending_signal_of(int status);

class ProcessTree {
 public:
  /// `grace` is the time from TERM to KILL.
  explicit ProcessTree(Duration grace) : grace_(grace) {}

  struct Streams {
    int input;
    int output;
    int error;
  };
  /// A program that can't be run says so on `streams.error`, and exits as it would in a shell.
  void spawn(char* const* argv, char** environment, Streams streams);
  /// Likewise for a copy of this process, which exits with what `body` returns. Of this process's descriptors
  /// it has only `kept`.
  void fork(char** environment, Streams streams, int kept, const std::function<int()>& body);

  /// Collects the processes that have exited. What outlives the command is given a moment, and then ended.
  void reap(SteadyTime now);
  /// Has the tree ended, starting at `when` if that is sooner than already planned.
  void end_at(SteadyTime when);
  /// Sends the signals that are due.
  void advance(SteadyTime now);
  [[nodiscard]] SteadyTime deadline() const { return alive_ ? next_step_at_ : no_deadline; }

  [[nodiscard]] Duration grace() const { return grace_; }
  [[nodiscard]] bool alive() const { return alive_; }
  [[nodiscard]] bool ending() const { return deadline() != no_deadline; }
  [[nodiscard]] pid_t leader() const { return leader_; }
  /// The command's wait status, once it has exited.
  [[nodiscard]] std::optional<int> status() const { return status_; }
  [[nodiscard]] std::uint32_t exit_code() const { return exit_code_of(status_.value_or(0)); }
  [[nodiscard]] std::uint32_t ending_signal() const { return ending_signal_of(status_.value_or(0)); }
  /// Whether processes had to be ended after the command had exited by itself.
  [[nodiscard]] bool left_processes() const { return left_processes_; }
  [[nodiscard]] Duration cpu() const { return cpu_; }
  /// Of the largest process.
  [[nodiscard]] std::uint64_t peak_bytes() const { return peak_bytes_; }

 private:
  enum class Step : std::uint8_t { term_group, term_others, kill };

  Duration grace_;
  bool alive_ = false;
  pid_t leader_ = 0;
  std::optional<int> status_;
  bool left_processes_ = false;
  Duration cpu_{};
  std::uint64_t peak_bytes_ = 0;
  Step next_step_ = Step::term_group;
  SteadyTime next_step_at_ = no_deadline;
};

/// Starts a command in a process group of its own. It is killed if this process dies.
pid_t spawn_command(char* const* argv, char** environment, const ProcessTree::Streams& streams);

}  // namespace drover::detail
