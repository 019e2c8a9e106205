// All that a node needs to carry out one attempt of a task with steps, or one node task. The driver composes
// it, and it travels inside a Start. Every path in it is absolute, or was written by the user.
#pragma once

#include "process/agent/protocol.hpp"

namespace drover::detail {

struct StepProgram {
  struct Action {
    enum class Kind : std::uint8_t { argv, shell_line, script_file, barrier };

    Kind kind = Kind::argv;
    /// Such as "step 2 'load'". Empty for the one command of a task.
    std::string label{};
    /// Of a script, its path. Of a barrier, the folder in which tasks leave word that they have come.
    std::vector<std::string> words{};
    bool background = false;
    bool always_run = false;
    bool ignore_exit_status = false;
    Duration timeout = forever;
    /// NAME=VALUE.
    std::vector<std::string> environment{};

    static auto fields(auto& self) {
      return std::tie(self.kind, self.label, self.words, self.background, self.always_run,
                      self.ignore_exit_status, self.timeout, self.environment);
    }
  };

  /// If the program needs files in the run's folder, a verdict there that shows whether the node sees it.
  std::string shared_folder_proof{};
  /// Verdicts to wait for first. If one is not a success, the attempt ends as that says.
  std::vector<std::string> gates{};
  /// To be made. With `directory`, the steps work there.
  std::vector<std::string> folders{};
  std::string directory{};
  /// For all the actions, from when the gates have opened.
  Duration timeout = forever;
  bool placeholders = false;
  /// How many tasks a barrier waits for, and the verdict that is posted once one of them will never come.
  std::uint64_t barrier_tasks = 0;
  std::string barrier_broken{};
  /// A node task writes its verdict, as a frame, to standard output and all else to standard error. After a
  /// success it stays for as long as anything that it started does.
  bool is_node_task = false;
  std::uint64_t retries = 0;
  std::vector<Action> actions{};

  static auto fields(auto& self) {
    return std::tie(self.shared_folder_proof, self.gates, self.folders, self.directory, self.timeout,
                    self.placeholders, self.barrier_tasks, self.barrier_broken, self.is_node_task,
                    self.retries);
  }

  [[nodiscard]] std::string encoded() const {
    std::string out;
    const auto add = [&](const auto&... field) { (protocol::encode_field(out, field), ...); };
    std::apply(add, fields(*this));
    for (const Action& action : actions) std::apply(add, Action::fields(action));
    return out;
  }

  [[nodiscard]] static StepProgram decode(std::string_view in) {
    StepProgram program;
    const auto take = [&](auto&... field) { (protocol::decode_field(in, field), ...); };
    std::apply(take, fields(program));
    while (!in.empty()) std::apply(take, Action::fields(program.actions.emplace_back()));
    return program;
  }
};

}  // namespace drover::detail
