// What the Dispatcher's tests share: ways to hold tasks still, to count them from inside, and to wait.
// No check depends on how fast the machine is. Time limits only turn a hang into a failure.
#pragma once

#include <gtest/gtest.h>
#include <sched.h>

#include <drover/dispatcher.hpp>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <iostream>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

namespace drover::test {

using namespace std::chrono_literals;
using Clock = std::chrono::steady_clock;

inline constexpr std::chrono::seconds hang_limit = 40s;
/// Long enough for something that must not happen to have happened.
inline constexpr std::chrono::milliseconds a_while = 15ms;

/// Sanitizers cost some twenty times the time and ten times the memory, so they get a tenth of the work.
constexpr std::size_t scaled(std::size_t count) {
#if defined(__SANITIZE_THREAD__) || defined(__SANITIZE_ADDRESS__)
  return count / 10;
#else
  return count;
#endif
}

/// A test that hangs can't be unwound: its Dispatcher would hang in turn.
[[noreturn]] inline void report_hang(const std::string& what) {
  std::cerr << "hung: " << what << '\n';
  std::abort();
}

template <class Condition>
[[nodiscard]] bool eventually(Condition condition) {
  const Clock::time_point deadline = Clock::now() + hang_limit;
  while (!condition()) {
    if (Clock::now() > deadline) return false;
    std::this_thread::sleep_for(100us);
  }
  return true;
}

inline void work_for(Duration time) {
  for (const Clock::time_point end = Clock::now() + time; Clock::now() < end;) {
  }
}

inline constexpr auto nothing = [] {};
inline constexpr auto failing = [] { throw std::runtime_error("boom"); };
inline constexpr auto never_run = [] { ADD_FAILURE() << "this task must not run"; };
inline constexpr auto until_stopped = [](Task task) {
  EXPECT_TRUE(eventually([&] { return task.stop_requested(); }));
};

/// A JobResult that can be compared and printed.
struct Ended {
  TaskCount succeeded = 0;
  TaskCount failed = 0;
  TaskCount cancelled = 0;
  TaskCount skipped = 0;

  friend bool operator==(const Ended&, const Ended&) = default;
  friend std::ostream& operator<<(std::ostream& out, const Ended& tasks) {
    return out << tasks.succeeded << " succeeded, " << tasks.failed << " failed, " << tasks.cancelled
               << " cancelled, " << tasks.skipped << " skipped";
  }
};

template <class Result>
Ended ended(const Result& result) {
  return {result.succeeded, result.failed, result.cancelled, result.skipped};
}

/// Waits without running tasks, so the work must get done by the slots alone.
inline Ended finish(const Job& job) {
  const std::optional<JobResult> result = job.wait_for(hang_limit);
  if (!result) report_hang("job '" + job.name() + "': " + job.why().text());
  return ended(*result);
}

/// Whether `call` throws an `Error` whose message has `words` in it.
template <class Error, class Call>
testing::AssertionResult throws(std::string_view words, Call call) {
  try {
    static_cast<void>(call());
  } catch (const Error& error) {
    if (std::string_view(error.what()).find(words) != std::string_view::npos)
      return testing::AssertionSuccess();
    return testing::AssertionFailure() << "the message is: " << error.what();
  }
  return testing::AssertionFailure() << "nothing was thrown";
}

/// Opens after a number of arrivals. The Dispatcher does not know of it, so a task that waits keeps its slot.
class Latch {
 public:
  explicit Latch(std::uint64_t arrivals = 1) : missing_(arrivals) {}

  void arrive() {
    const std::scoped_lock lock(mutex_);
    if (missing_ != 0 && --missing_ == 0) opened_.notify_all();
  }
  void wait() {
    std::unique_lock lock(mutex_);
    if (!opened_.wait_for(lock, hang_limit, [&] { return missing_ == 0; })) {
      report_hang("a latch lacks " + std::to_string(missing_) + " arrivals");
    }
  }
  void arrive_and_wait() {
    arrive();
    wait();
  }

 private:
  std::mutex mutex_;
  std::condition_variable opened_;
  std::uint64_t missing_;
};

/// A job whose tasks keep their slots until `release`. When it is constructed, `running` of them have
/// started.
class Blocker {
 public:
  explicit Blocker(Dispatcher& dispatcher, const JobSpec& spec = {})
      : Blocker(dispatcher, spec, spec.tasks) {}
  Blocker(Dispatcher& dispatcher, const JobSpec& spec, std::uint64_t running) : started_(running) {
    job_ = dispatcher.submit(spec, [this] {
      started_.arrive();
      released_.wait();
    });
    started_.wait();
  }
  Blocker(const Blocker&) = delete;
  Blocker& operator=(const Blocker&) = delete;
  ~Blocker() {
    release();
    finish(job_);
  }

  void release() { released_.arrive(); }
  [[nodiscard]] const Job& job() const { return job_; }

 private:
  Latch started_;
  Latch released_;
  Job job_;
};

/// Runs `count` tasks that can only end if they all run at once, which shows that no slot has leaked.
inline void expect_room_for(Dispatcher& dispatcher, std::uint64_t count, const std::string& quota = "") {
  Latch all(count);
  const Job job = dispatcher.submit({.tasks = count, .quota = quota}, [&] { all.arrive_and_wait(); });
  EXPECT_EQ(finish(job), Ended{.succeeded = count});
}

/// Counts the tasks that are inside at once. It is relaxed, so that it hides no race from ThreadSanitizer.
class Gauge {
 public:
  void enter() {
    const std::uint64_t now = inside_.fetch_add(1, std::memory_order_relaxed) + 1;
    std::uint64_t seen = peak();
    while (seen < now && !peak_.compare_exchange_weak(seen, now, std::memory_order_relaxed)) {
    }
  }
  void leave() { inside_.fetch_sub(1, std::memory_order_relaxed); }
  /// Sleeps inside, so that others get the chance to join even on one CPU.
  void visit(Duration time = 50us) {
    enter();
    std::this_thread::sleep_for(time);
    leave();
  }
  [[nodiscard]] std::uint64_t peak() const { return peak_.load(std::memory_order_relaxed); }

 private:
  std::atomic<std::uint64_t> inside_{0};
  std::atomic<std::uint64_t> peak_{0};
};

/// While it lives, this thread and those that it starts have one CPU.
class OneCpu {
 public:
  OneCpu() {
    EXPECT_EQ(sched_getaffinity(0, sizeof before_, &before_), 0);
    cpu_set_t one{};
    CPU_SET(static_cast<std::size_t>(sched_getcpu()), &one);
    EXPECT_EQ(sched_setaffinity(0, sizeof one, &one), 0);
  }
  OneCpu(const OneCpu&) = delete;
  OneCpu& operator=(const OneCpu&) = delete;
  ~OneCpu() { sched_setaffinity(0, sizeof before_, &before_); }

 private:
  cpu_set_t before_{};
};

/// Calls `work(0)` to `work(count - 1)`, each on a thread of its own, and joins them.
template <class Work>
void on_threads(unsigned count, Work work) {
  std::vector<std::jthread> threads;
  for (unsigned thread = 0; thread < count; ++thread) threads.emplace_back(work, thread);
}

/// The three ways to make a job.
enum class Form : std::uint8_t { array, open, graph };

inline std::ostream& operator<<(std::ostream& out, Form form) {
  return out << (form == Form::array ? "array" : form == Form::open ? "open" : "graph");
}

inline auto every_form() { return testing::Values(Form::array, Form::open, Form::graph); }

/// A closed job of `spec.tasks` independent tasks, each of which calls `body(index, task)`.
template <class Body>
Job submit_as(Form form, Dispatcher& dispatcher, const JobSpec& spec, Body body) {
  if (form == Form::array) return dispatcher.submit(spec, [body](Task task) { body(task.index(), task); });
  if (form == Form::graph) {
    Graph graph;
    while (graph.size() < spec.tasks) graph.add([body](Task task) { body(task.index(), task); });
    return dispatcher.submit(spec, std::move(graph));
  }
  Job job = dispatcher.open(spec);
  for (TaskIndex index = 0; index < spec.tasks; ++index)
    job.add([body, index](Task task) { body(index, task); });
  job.close();
  return job;
}

}  // namespace drover::test
