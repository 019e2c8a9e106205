// Cuts a stream into the inputs of tasks, a block at a time.
#pragma once

#include <drover/run.hpp>

namespace drover::detail {

class InputLines {
 public:
  explicit InputLines(TaskInput input) : input_(input) {}

  struct Block {
    /// Each followed by a NUL. Valid until the next read.
    std::string_view lines;
    TaskCount count = 0;
  };
  /// Reads once, which waits if nothing has arrived. Lines that come before a bad one are still returned.
  [[nodiscard]] Block read();

  [[nodiscard]] int descriptor() const { return input_.descriptor; }
  [[nodiscard]] bool ended() const { return ended_; }
  /// Why it ended early.
  [[nodiscard]] const std::string& error() const { return error_; }

 private:
  void add_line(std::string_view line);
  void refuse_line(std::string_view cause);

  TaskInput input_;
  std::string unfinished_;
  std::string lines_;
  TaskCount count_ = 0;
  std::uint64_t line_number_ = 1;
  bool ended_ = false;
  std::string error_;
};

}  // namespace drover::detail
