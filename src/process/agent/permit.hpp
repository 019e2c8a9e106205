// The time until which a remote node may run tasks. The driver keeps extending it, and starts a node's tasks
// elsewhere only once it has passed. Keepers read it from shared memory, so it binds them even if the agent
// hangs.
#pragma once

#include <sys/mman.h>

#include <atomic>
#include <new>

#include "system/waiting.hpp"

namespace drover::detail {

class Permit {
 public:
  explicit Permit(SteadyTime until) {
    void* page = ::mmap(nullptr, sizeof(Shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (page == MAP_FAILED) throw_errno("cannot share memory with the slots");
    until_ = new (page) Shared(until);  // NOLINT(*-owning-memory)
  }
  Permit(const Permit&) = delete;
  Permit& operator=(const Permit&) = delete;
  ~Permit() { ::munmap(until_, sizeof(Shared)); }

  [[nodiscard]] SteadyTime until() const { return until_->load(std::memory_order_relaxed); }
  /// Agent only.
  void extend(SteadyTime to) { until_->store(std::max(to, until()), std::memory_order_relaxed); }

 private:
  // Written by the agent. It publishes nothing else, and a stale value only ends tasks early.
  using Shared = std::atomic<SteadyTime>;
  static_assert(Shared::is_always_lock_free);

  Shared* until_;
};

}  // namespace drover::detail
