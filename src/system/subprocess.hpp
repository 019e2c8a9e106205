// The programs that carry agents, and those that are asked a question, such as squeue.
#pragma once

#include <sys/types.h>

#include <optional>
#include <vector>

#include "system/posix.hpp"

namespace drover::detail {

struct Inheritance {
  /// Becomes standard input and output.
  int stream = -1;
  /// Becomes standard error. -1: this process's own.
  int errors = -1;
  /// One more descriptor to keep open. -1: none.
  int lock = -1;
  /// What it gets when the calling thread dies. 0: nothing.
  int parting_signal = 0;
};

/// As exec takes them, with a null at the end.
[[nodiscard]] std::vector<char*> pointers_to(std::vector<std::string>& texts);

/// Starts `command` in a session of its own, where the terminal's signals and a KILL of the caller's group do
/// not reach it. Throws std::system_error if it can't be run.
[[nodiscard]] pid_t start_in_own_session(std::vector<std::string> command, const Inheritance& inheritance);

/// Waits for `command`, and returns its standard output. None unless it exits with 0.
[[nodiscard]] std::optional<std::string> output_of(const std::vector<std::string>& command);

/// A file with no name, which lasts as long as a descriptor of it.
[[nodiscard]] Descriptor memory_file(const char* purpose);

}  // namespace drover::detail
