// An Executor on a oneTBB arena. All of its work is isolated: a body that waits in a TBB algorithm would
// otherwise pick up unrelated tasks of the arena, while it holds a slot and a share of a quota.
#include <drover/tbb.hpp>

#include <oneapi/tbb/task_scheduler_observer.h>

#include <algorithm>
#include <mutex>
#include <thread>
#include <unordered_map>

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

  /// Whether a place is free, and no thread of the host has the one that oneTBB keeps from its workers.
  [[nodiscard]] bool leave_room_among(int places) const {
    const std::scoped_lock lock(mutex_);
    return std::ssize(threads_) < places && std::ranges::all_of(threads_, &IsWorker::value_type::second);
  }

 private:
  using IsWorker = std::unordered_map<std::thread::id, bool>;

  void on_scheduler_entry(bool is_worker) override {
    const std::scoped_lock lock(mutex_);
    threads_.emplace(std::this_thread::get_id(), is_worker);
  }
  void on_scheduler_exit(bool /*is_worker*/) override {
    const std::scoped_lock lock(mutex_);
    threads_.erase(std::this_thread::get_id());
  }

  mutable std::mutex mutex_;
  IsWorker threads_;
};

class ArenaExecutor final : public Executor {
 public:
  explicit ArenaExecutor(tbb::task_arena& arena) : arena_(arena), members_(arena) {}

  void launch(std::function<void()> work) override {
    // The Dispatcher catches what bodies throw, so nothing here reaches TBB, which would abort on it.
    arena_.enqueue([work = std::move(work)]() noexcept { tbb::this_task_arena::isolate(work); });
  }
  void join_in(const std::function<void()>& work) override {
    const auto isolated = [&] { tbb::this_task_arena::isolate(work); };
    if (owns_this_thread()) return arena_.execute(isolated);
    // `execute` waits for a place, and those who have the places may be asleep, waiting for this thread.
    const std::unique_lock only_guest(guest_mutex_, std::try_to_lock);
    if (only_guest && members_.leave_room_among(arena_.max_concurrency())) arena_.execute(isolated);
  }
  [[nodiscard]] bool owns_this_thread() const override { return members_.include_this_thread(); }

 private:
  tbb::task_arena& arena_;
  ArenaMembers members_;
  std::mutex guest_mutex_;
};

}  // namespace

DispatcherOptions in_arena(oneapi::tbb::task_arena& arena) {
  arena.initialize();
  return {.slots = arena.max_concurrency(), .executor = std::make_shared<ArenaExecutor>(arena)};
}

}  // namespace drover
