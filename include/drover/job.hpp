// The handle to a job of a Dispatcher.
#pragma once

#include <drover/detail/body.hpp>
#include <drover/job_result.hpp>
#include <drover/job_spec.hpp>
#include <drover/wait_reason.hpp>

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <utility>

namespace drover {

namespace detail {
struct JobCore;
struct JobAccess;
enum class WhenFull : std::uint8_t { wait, refuse };
std::size_t shard_of_caller();
}  // namespace detail

/// Cheap to copy, safe to use from any thread, and valid after the Dispatcher is gone.
/// Dropping it does not cancel the job. A finished job is forgotten once it has no handle.
class Job {
 public:
  /// Refers to no job: every other call throws `Misuse`.
  Job() = default;
  Job(const Job& other) noexcept;
  Job(Job&& other) noexcept : core_(std::exchange(other.core_, nullptr)) {}
  Job& operator=(Job other) noexcept {
    std::swap(core_, other.core_);
    return *this;
  }
  ~Job() {
    if (core_ != nullptr) drop();
  }

  explicit operator bool() const { return core_ != nullptr; }
  friend bool operator==(const Job&, const Job&) = default;

  /// Adds a task to an open job, and waits for room if `max_queued` is reached.
  /// Returns false, and leaves `closure` alone, if the job was cancelled or skipped.
  /// Throws `Misuse` if the job is not open.
  template <TaskBody F>
  bool add(F&& closure) const {  // NOLINT(modernize-use-nodiscard): few callers cancel what they add to
    using Closure = std::decay_t<F>;
    detail::Movable<F> movable = std::forward<F>(closure);
    if constexpr (detail::travels_as_words<Closure>) {
      const detail::Words words = detail::words_of(movable);
      // Looked up here, since thread-local data costs a call in position-independent code.
      static thread_local const std::size_t shard = detail::shard_of_caller();
      return add_words(detail::closure_type<Closure>, words[0], words[1], words[2], shard);
    } else {
      return add(detail::closure_type<Closure>, std::addressof(movable), detail::WhenFull::wait);
    }
  }
  /// Like `add`, but also returns false if `max_queued` is reached.
  template <TaskBody F>
  [[nodiscard]] bool try_add(F&& closure) const {
    detail::Movable<F> movable = std::forward<F>(closure);
    return add(detail::closure_type<std::decay_t<F>>, std::addressof(movable), detail::WhenFull::refuse);
  }
  /// No more tasks will be added, so the job can finish. Dropping the last handle does this too.
  void close() const;

  /// Returns when every task has ended, the bodies are destroyed and the callbacks have run.
  /// The caller may run tasks of this job meanwhile. A task that waits lends out its slot and quota.
  /// Throws `Misuse` if this wait could never end because the job itself waits for the calling task.
  [[nodiscard]] JobResult wait() const;
  /// Empty if the time ran out. A timed wait runs no tasks.
  [[nodiscard]] std::optional<JobResult> wait_for(Duration limit) const;
  [[nodiscard]] std::optional<JobResult> wait_until(std::chrono::steady_clock::time_point deadline) const;

  /// Called once, by the thread that ends the job; or here and now, if it has ended.
  void on_done(std::function<void(const JobResult&)> callback) const;

  /// No more tasks start, and running ones see `Task::stop_requested`. Closes an open job.
  void cancel() const;
  /// No more tasks start until `resume`. Running ones go on.
  void pause() const;
  void resume() const;
  void set_priority(Priority priority) const;
  /// A lowered limit drains: running tasks finish.
  void set_parallelism(Count parallelism) const;

  [[nodiscard]] const std::string& name() const;
  [[nodiscard]] bool done() const;
  [[nodiscard]] JobState state() const;
  [[nodiscard]] Progress progress() const;
  /// Why tasks of this job are waiting right now.
  [[nodiscard]] WaitReason why() const;

 private:
  friend struct detail::JobAccess;
  explicit Job(detail::JobCore* core) : core_(core) {}

  bool add(const detail::ClosureType& type, void* closure, detail::WhenFull when_full) const;
  bool add_words(const detail::ClosureType& type, std::uintptr_t first, std::uintptr_t second,
                 std::uintptr_t third, std::size_t shard) const;
  void drop() noexcept;
  [[nodiscard]] detail::JobCore& core() const;

  detail::JobCore* core_ = nullptr;
};

using JobSpec = BasicJobSpec<Job>;

}  // namespace drover
