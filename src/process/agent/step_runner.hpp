// Carries out a StepProgram, in a process that a slot's keeper forks for it. To the keeper it is a task like
// any other, so whatever befalls the runner, its processes are ended.
#pragma once

#include "process/agent/command_template.hpp"
#include "process/agent/step_program.hpp"

namespace drover::detail {

struct RunnerSetup {
  TemplateValues values{};
  /// From TERM to KILL.
  Duration grace{};
  /// Where a task's verdict is written.
  int verdict = -1;
};

/// Takes over the process, whose standard streams and environment are the task's. Returns an exit status.
[[nodiscard]] int run_steps(std::string_view encoded_program, const RunnerSetup& setup) noexcept;

}  // namespace drover::detail
