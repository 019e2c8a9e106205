// `Dispatcher::join`. A fork is a record on the stack, and becomes a job only if another slot may want it.
// The oldest goes first, since in a recursion that is the largest.
#pragma once

#include <drover/dispatcher.hpp>

#include <exception>

namespace drover::detail {

class Runner;
struct Frame;

struct Fork {
  Branch branch;
  /// The task that joins it, which can't end before it does.
  const Frame* parent = nullptr;
  Fork* older = nullptr;
  Fork* newer = nullptr;
  Job job{};
  // Written by whoever runs the branch.
  bool ran = false;
  std::exception_ptr error{};

  void run() noexcept {
    ran = true;
    try {
      branch.call(branch.callable);
    } catch (...) {
      error = std::current_exception();
    }
  }
};

/// The body of every job whose origin is a fork.
struct ForkBody {
  void operator()() const { fork->run(); }
  Fork* fork;
};

/// The forks on one runner's stack that are not jobs yet. Only that runner's thread uses it.
struct PendingForks {
  Fork* oldest = nullptr;
  Fork* newest = nullptr;
};

/// From inside a task that runs on `runner`.
void join_on(Runner& runner, Branch first, Branch second);
/// Makes jobs of all the runner's forks, since its task is about to sleep.
void share_all_forks(Runner& runner);

}  // namespace drover::detail
