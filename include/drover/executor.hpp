// How a Dispatcher borrows the threads of a host's own pool. <drover/tbb.hpp> has the one for oneTBB.
#pragma once

#include <functional>

namespace drover {

class Executor {
 public:
  Executor() = default;
  Executor(const Executor&) = delete;
  Executor& operator=(const Executor&) = delete;
  virtual ~Executor() = default;

  /// Has `work` called soon on a thread of the pool, though nobody waits for it. Must not call it here.
  virtual void launch(std::function<void()> work) = 0;
  /// Calls `work` as a part of the pool, if possible on this thread, and returns when it has returned.
  /// If the pool has no room, it returns without the call: the pool's threads may be waiting for this one.
  virtual void join_in(const std::function<void()>& work) = 0;
  /// Whether the pool would be a thread short if this thread slept.
  [[nodiscard]] virtual bool owns_this_thread() const = 0;
};

}  // namespace drover
