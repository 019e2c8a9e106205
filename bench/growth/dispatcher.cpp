// The Dispatcher on awkward shapes of work, each with its construction and shutdown.
#include <drover/drover.hpp>

#include <array>

#include "growth.hpp"

namespace drover::bench {
namespace {

using namespace std::chrono_literals;

void touch_task(Task task) { benchmark::DoNotOptimize(task.index()); }

// `submit(dispatcher, size)` must lead to `size` tasks that are counted in `outcome`.
template <class Submit>
void on_threads(const std::string& shape, std::uint64_t usual, Submit submit,
                TaskCount JobResult::*outcome = &JobResult::succeeded, unsigned slots = 2) {
  grow("Dispatcher: " + shape, usual, [=](std::uint64_t size) {
    Dispatcher dispatcher({.slots = slots});
    submit(dispatcher, size);
    return dispatcher.wait().*outcome == size;
  });
}

void one_array(Dispatcher& dispatcher, std::uint64_t size) {
  dispatcher.submit({.tasks = size}, [](Task task) { touch_task(task); });
}

void tiny_jobs(Dispatcher& dispatcher, std::uint64_t size) {
  for (std::uint64_t job = 0; job < size; ++job) dispatcher.submit({}, touch_task);
}

void deep_quotas(Dispatcher& dispatcher, std::uint64_t size) {
  std::vector<std::string> leaves;
  for (int branch = 0; branch < 16; ++branch) {
    std::string& name = leaves.emplace_back(std::to_string(branch));
    for (int depth = 1; depth < 64; ++depth) dispatcher.set_quota(name += "/q", {.slots = 1});
  }
  for (std::uint64_t job = 0; job < size; ++job) dispatcher.submit({.quota = leaves[job % 16]}, touch_task);
}

void quota_for_each_job(Dispatcher& dispatcher, std::uint64_t size) {
  for (std::uint64_t job = 0; job < size; ++job) {
    const std::string name = "lab/" + std::to_string(job);
    dispatcher.set_quota(name, {.slots = 1});
    dispatcher.submit({.quota = name}, touch_task);
  }
}

void priority_for_each_job(Dispatcher& dispatcher, std::uint64_t size) {
  for (std::uint64_t job = 0; job < size; ++job)
    dispatcher.submit({.priority = static_cast<Priority>(job)}, touch_task);
}

[[noreturn, gnu::noinline]] void throw_error() { throw std::runtime_error("the first attempt fails"); }

void fail_once(Task task) {
  if (task.attempt() == 0) throw_error();
}

void cancel_queued_jobs(Dispatcher& dispatcher, std::uint64_t size) {
  dispatcher.set_quota("shut", {.slots = 1});
  std::vector<Job> jobs{dispatcher.open()};
  for (std::uint64_t job = 0; job < size; ++job)
    jobs.push_back(dispatcher.submit({.quota = "shut", .after = {jobs.front()}}, touch_task));
  while (!jobs.empty()) {
    jobs.back().cancel();
    jobs.pop_back();
  }
}

void large_closures(Dispatcher& dispatcher, std::uint64_t size) {
  const Job job = dispatcher.open();
  std::array<std::uint64_t, 128> kibibyte{};
  for (kibibyte[0] = 0; kibibyte[0] < size; ++kibibyte[0])
    job.add([kibibyte] { benchmark::DoNotOptimize(kibibyte); });
}

void chain_of_jobs(Dispatcher& dispatcher, std::uint64_t size) {
  Job last = dispatcher.open();
  const Job gate = last;
  for (std::uint64_t job = 0; job < size; ++job) last = dispatcher.submit({.after = {last}}, touch_task);
}

void paired_arrays(Dispatcher& dispatcher, std::uint64_t size) {
  const Job first = dispatcher.submit({.tasks = size / 2}, touch_task);
  dispatcher.submit({.tasks = size / 2, .after_each = {first}}, touch_task);
}

void open_jobs_of_one(Dispatcher& dispatcher, std::uint64_t size) {
  for (std::uint64_t job = 0; job < size; ++job) dispatcher.open().add(touch_task);
}

const bool dispatcher_shapes_registered = [] {
  on_threads("one huge job", 10'000'000, one_array);
  on_threads("one huge job on 64 slots", 10'000'000, one_array, &JobResult::succeeded, 64);
  on_threads("jobs of one task", 100'000, tiny_jobs);
  on_threads("jobs of one task on 64 slots", 100'000, tiny_jobs, &JobResult::succeeded, 64);
  on_threads("open jobs of one closure", 100'000, open_jobs_of_one);
  on_threads("jobs under quotas 64 deep", 100'000, deep_quotas);
  on_threads("a quota for each job", 10'000, quota_for_each_job);
  on_threads("a priority for each job", 10'000, priority_for_each_job);
  on_threads("closures of 1 KiB", 50'000, large_closures);
  on_threads("a chain of jobs", 100'000, chain_of_jobs);
  on_threads("two arrays paired by index", 1'000'000, paired_arrays);
  on_threads("every task has a timeout", 1'000'000, [](Dispatcher& dispatcher, std::uint64_t size) {
    dispatcher.submit({.tasks = size, .timeout = 1h}, touch_task);
  });
  on_threads("every task throws and is retried", 20'000, [](Dispatcher& dispatcher, std::uint64_t size) {
    dispatcher.submit({.tasks = size, .retries = 1}, fail_once);
  });
  on_threads("every task throws and backs off", 20'000, [](Dispatcher& dispatcher, std::uint64_t size) {
    dispatcher.submit({.tasks = size, .retries = 1, .backoff = {.initial = 1ms}}, fail_once);
  });
  on_threads("every job is cancelled", 100'000, cancel_queued_jobs, &JobResult::cancelled);
  grow("Floor: a throw and its catch", 20'000, [](std::uint64_t size) {
    std::uint64_t caught = 0;
    for (std::uint64_t task = 0; task < size; ++task) {
      try {
        throw_error();
      } catch (const std::runtime_error&) {
        ++caught;
      }
    }
    return caught == size;
  });
  return true;
}();

}  // namespace
}  // namespace drover::bench
