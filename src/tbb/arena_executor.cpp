// An Executor on a oneTBB arena. All of its work is isolated: a body that waits in a TBB algorithm would
// otherwise pick up unrelated tasks of the arena, while it holds a slot and a share of a quota.
#include <drover/tbb.hpp>

#include <oneapi/tbb/task_scheduler_observer.h>

#include <mutex>
#include <thread>
#include <unordered_set>

namespace drover {
namespace {

namespace tbb = oneapi::tbb;

// Which threads are in an arena.
class ArenaMembers final : tbb::task_scheduler_observer {
 public:
  explicit ArenaMembers(tbb::task_arena& arena) : task_scheduler_observer(arena) { observe(true); }
  ArenaMembers(const ArenaMembers&) = delete;
  ArenaMembers& operator=(const ArenaMembers&) = delete;
  // The base class would stop the calls only after the members are gone.
  ~ArenaMembers() override { observe(false); }

  [[nodiscard]] bool include_this_thread() const {
    const std::scoped_lock lock(mutex_);
    return threads_.contains(std::this_thread::get_id());
  }

 private:
  void on_scheduler_entry(bool /*is_worker*/) override {
    const std::scoped_lock lock(mutex_);
    threads_.insert(std::this_thread::get_id());
  }
  void on_scheduler_exit(bool /*is_worker*/) override {
    const std::scoped_lock lock(mutex_);
    threads_.erase(std::this_thread::get_id());
  }

  mutable std::mutex mutex_;
  std::unordered_set<std::thread::id> threads_;
};

class ArenaExecutor final : public Executor {
 public:
  explicit ArenaExecutor(tbb::task_arena& arena) : arena_(arena), members_(arena) {}

  void launch(std::function<void()> work) override {
    // The Dispatcher catches what bodies throw, so nothing here reaches TBB, which would abort on it.
    arena_.enqueue([work = std::move(work)]() noexcept { tbb::this_task_arena::isolate(work); });
  }
  void join_in(const std::function<void()>& work) override {
    arena_.execute([&] { tbb::this_task_arena::isolate(work); });
  }
  [[nodiscard]] bool owns_this_thread() const override { return members_.include_this_thread(); }

 private:
  tbb::task_arena& arena_;
  ArenaMembers members_;
};

}  // namespace

DispatcherOptions in_arena(oneapi::tbb::task_arena& arena) {
  arena.initialize();
  return {.slots = arena.max_concurrency(), .executor = std::make_shared<ArenaExecutor>(arena)};
}

}  // namespace drover
