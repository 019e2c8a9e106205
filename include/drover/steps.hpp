// What the tasks of a Workload do when they are run: one command or a list of steps, and the commands that
// set a node up for them.
#pragma once

#include <drover/values.hpp>

#include <string>
#include <utility>
#include <variant>
#include <vector>

namespace drover {

/// For /bin/sh.
struct ShellLine {
  std::string text;
};
using Argv = std::vector<std::string>;
using Command = std::variant<std::monostate, ShellLine, Argv>;

/// Names and values. Of two with the same name, the later counts.
using Environment = std::vector<std::pair<std::string, std::string>>;

/// What a process finds beyond Drover's own variables.
enum class Convention : std::uint8_t {
  drover,
  /// The BATCH_* variables of Google Batch.
  google,
  /// The AZ_BATCH_* variables of Azure Batch, and a working directory of its own.
  azure,
};

/// A part of a task. Steps run in order. After one has failed only those with `always_run` do, and the task
/// ends as its first failure did.
struct Step {
  /// Run as it is written: by the program on its #! line, or else by /bin/sh.
  struct Script {
    std::string text;
  };
  /// The same, from a file on the node.
  struct ScriptFile {
    std::string path;
  };
  /// Waits until every task of the job has come this far. It fails once one of them never will.
  struct Barrier {};

  /// For messages.
  std::string name{};
  std::variant<Command, Script, ScriptFile, Barrier> action{};
  /// The next step starts at once. This one is ended, without blame, when the last step has ended.
  bool background = false;
  bool always_run = false;
  bool ignore_exit_status = false;
  Duration timeout = forever;
  Environment environment{};
};

/// A command that runs once on a node, takes no slot and has no placeholders. What it leaves running is ended
/// with the run, or with the group that it prepared for.
struct NodeTask {
  Command command{};
  Environment environment{};
  Convention convention = Convention::drover;
  /// For each attempt.
  Duration timeout = forever;
  Count retries = 0;
  /// Whether tasks wait for it, and keep off the node if it fails.
  bool wait = true;
};

/// Stand-ins for an exit code, for attempts that end without one.
struct NoExitCode {
  static constexpr int timeout = -1;
  static constexpr int preempted = -2;
  static constexpr int lost = -3;
};

}  // namespace drover
