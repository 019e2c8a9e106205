// Runs 100 jobs of 1000 tasks for two teams under quotas, on real slots.
// Each task counts the Collatz steps of one number; a plain loop then checks every result.
#include <drover/drover.hpp>

#include <chrono>
#include <cstdint>
#include <iomanip>
#include <iostream>
#include <string>
#include <vector>

namespace {

constexpr std::size_t job_count = 100;
constexpr std::size_t tasks_per_job = 1000;

using Clock = std::chrono::steady_clock;

unsigned collatz_steps(std::uint64_t number) {
  unsigned steps = 0;
  for (; number != 1; ++steps) number = number % 2 == 0 ? number / 2 : 3 * number + 1;
  return steps;
}

void print_time(const char* what, Clock::duration time) {
  const std::chrono::duration<double, std::nano> each = time / double{job_count * tasks_per_job};
  std::cout << what << ": " << std::fixed << std::setprecision(1)
            << std::chrono::duration<double, std::milli>(time).count() << " ms, " << each.count()
            << " ns a task\n";
}

}  // namespace

int main() {
  std::vector<unsigned> steps(job_count * tasks_per_job);
  drover::Dispatcher dispatcher;
  dispatcher.set_quota("lab", {.slots = 6});
  dispatcher.set_quota("lab/alice", {.slots = 4, .weight = 2});
  dispatcher.set_quota("lab/bob", {.slots = 1});

  const Clock::time_point start = Clock::now();
  std::vector<drover::Job> jobs;
  for (std::size_t job = 0; job < job_count; ++job) {
    jobs.push_back(dispatcher.submit({.name = "collatz-" + std::to_string(job),
                                      .tasks = tasks_per_job,
                                      .quota = job % 3 == 0 ? "lab/bob" : "lab/alice",
                                      .parallelism = 2},
                                     [&steps, first = job * tasks_per_job](drover::Task task) {
                                       steps[first + task.index()] = collatz_steps(first + task.index() + 1);
                                     }));
  }
  const drover::WaitReason why = jobs.back().why();
  const drover::JobResult result = dispatcher.wait();
  const Clock::time_point dispatched = Clock::now();

  std::size_t wrong = 0;
  for (std::size_t index = 0; index < steps.size(); ++index) {
    if (steps[index] != collatz_steps(index + 1)) ++wrong;
  }
  const Clock::time_point checked = Clock::now();

  std::cout << jobs.back().name() << ", just after it was submitted: " << why.text() << '\n';
  std::cout << result.succeeded << " tasks of " << jobs.size() << " jobs succeeded on " << dispatcher.slots()
            << " slots; " << wrong << " results are wrong\n";
  print_time("dispatched", dispatched - start);
  print_time("plain loop", checked - dispatched);
  return result.succeeded == steps.size() && wrong == 0 ? 0 : 1;
}
