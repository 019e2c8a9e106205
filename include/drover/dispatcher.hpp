// Runs jobs on thread slots, under quotas.
#pragma once

#include <drover/executor.hpp>
#include <drover/future.hpp>
#include <drover/graph.hpp>
#include <drover/job.hpp>
#include <drover/quota.hpp>
#include <drover/snapshot.hpp>

#include <iosfwd>
#include <memory>
#include <memory_resource>
#include <optional>
#include <string_view>

namespace drover {

namespace detail {
struct Engine;
}

/// The CPUs that this process may use: its affinity mask, cut down to its cgroup's CPU quota.
[[nodiscard]] unsigned usable_cpus();

inline constexpr unsigned most_slots = 16384;

struct DispatcherOptions {
  /// Tasks that run at once. Each slot has a thread, so there may be more slots than CPUs.
  Count slots = usable_cpus();
  /// Back-pressure: the most unfinished arrays, graphs and added closures, each counted as one.
  Count max_queued = unlimited;
  /// For jobs and closures. It must be thread-safe, and outlive the Dispatcher and every `Job`.
  std::pmr::memory_resource* memory = std::pmr::get_default_resource();
  /// Runs the slots on the host's threads. Null: on the Dispatcher's own.
  std::shared_ptr<Executor> executor{};
  /// Keeps the wait percentiles of `snapshot`, at the price of a few clock reads for each job and closure.
  bool measure_waits = false;
  /// Keeps this many of the latest batches of tasks for `write_trace`.
  Count trace_events = 0;
};

enum class Shutdown : std::uint8_t {
  /// Runs all that can run. Then closes open jobs, and cancels those that are paused or have a quota of 0.
  drain,
  /// Cancels every job, and waits only for running tasks.
  cancel,
};

/// Every call is safe from any thread, tasks included, unless it says otherwise.
/// A request that can't be met throws `InvalidRequest`, and changes nothing.
class Dispatcher {
 public:
  explicit Dispatcher(const DispatcherOptions& options = {});
  Dispatcher(const Dispatcher&) = delete;
  Dispatcher& operator=(const Dispatcher&) = delete;
  /// Calls `shutdown(Shutdown::drain)`.
  ~Dispatcher();

  /// Adds a quota or changes one. Missing parents ("lab" for "lab/render") are added without a limit.
  /// A lowered limit drains: running tasks finish.
  void set_quota(std::string_view name, const Quota& quota);
  void set_slots(Count slots);
  [[nodiscard]] std::uint64_t slots() const;

  /// An array: `body` is called for each index, by several slots at once.
  template <TaskBody F>
  Job submit(const JobSpec& spec, F&& body) {
    detail::Movable<F> movable = std::forward<F>(body);
    return submit(spec, detail::array_type<std::decay_t<F>>, std::addressof(movable), detail::WhenFull::wait);
  }
  /// A graph. `spec.tasks` is not used.
  Job submit(const JobSpec& spec, Graph&& graph);

  /// Like `submit`, but if `max_queued` is reached it returns nothing and leaves the body or graph alone.
  template <TaskBody F>
  [[nodiscard]] std::optional<Job> try_submit(const JobSpec& spec, F&& body) {
    detail::Movable<F> movable = std::forward<F>(body);
    return if_any(
        submit(spec, detail::array_type<std::decay_t<F>>, std::addressof(movable), detail::WhenFull::refuse));
  }
  [[nodiscard]] std::optional<Job> try_submit(const JobSpec& spec, Graph&& graph);

  /// A job that takes closures through `Job::add` until it is closed. `spec.tasks` is not used.
  [[nodiscard]] Job open(const JobSpec& spec = {});

  /// One task that returns a value.
  template <TaskBody F>
  [[nodiscard]] auto async(const JobSpec& spec, F&& body) {
    using Value = std::remove_cvref_t<decltype(detail::invoke_body(std::declval<std::decay_t<F>&>(),
                                                                   std::declval<Task>()))>;
    if (spec.tasks != 1U) throw InvalidRequest("async runs one task; use submit for an array");
    Future<Value> future;
    if constexpr (std::is_void_v<Value>) {
      future.job_ = submit(spec, std::forward<F>(body));
    } else {
      future.value_ = std::make_shared<std::optional<Value>>();
      future.job_ = submit(spec, [box = future.value_, compute = std::forward<F>(body)](Task task) mutable {
        box->emplace(detail::invoke_body(compute, task));
      });
    }
    return future;
  }

  /// Fork and join: calls both, side by side if a slot is to be had, and then rethrows what either threw.
  /// They share the calling task's quota and priority, and must not wait for each other. It costs a few
  /// nanoseconds while all slots are busy, so a recursion needs no cut-off.
  template <std::invocable First, std::invocable Second>
  void join(First&& first, Second&& second) {
    auto call_first = [&] { std::invoke(std::forward<First>(first)); };
    auto call_second = [&] { std::invoke(std::forward<Second>(second)); };
    join_branches(detail::branch_of(call_first), detail::branch_of(call_second));
  }

  /// Waits until no job is unfinished, and returns the totals of all jobs so far.
  /// The caller may run tasks meanwhile. Not for tasks or callbacks: there it throws `Misuse`.
  JobResult wait();
  /// Empty if the time ran out. A timed wait runs no tasks.
  [[nodiscard]] std::optional<JobResult> wait_for(Duration limit);

  /// Ends all jobs, stops the threads and returns the totals. From its start only tasks and callbacks may
  /// submit; others get `Misuse`. Not for tasks or callbacks. `cancel` may cut short another thread's
  /// `drain`.
  JobResult shutdown(Shutdown how = Shutdown::drain);

  [[nodiscard]] Snapshot snapshot() const;
  /// Writes the Trace Event JSON that Perfetto opens. Needs `DispatcherOptions::trace_events`.
  void write_trace(std::ostream& out) const;

 private:
  static std::optional<Job> if_any(Job job) { return job ? std::optional(std::move(job)) : std::nullopt; }
  Job submit(const JobSpec& spec, const detail::ArrayType& type, void* body, detail::WhenFull when_full);
  Job submit(const JobSpec& spec, Graph& graph, detail::WhenFull when_full);

  void join_branches(detail::Branch first, detail::Branch second);

  std::shared_ptr<detail::Engine> engine_;
};

}  // namespace drover
