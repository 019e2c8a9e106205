// Embeds the Scheduler in a host that has its own loop and its own workers. It counts the primes below
// 20 million, a segment to a task, and a last job adds up the segments. The host starts a thread for each
// task that is placed, and only the loop touches the Scheduler.
#include <drover/scheduler.hpp>

#include <algorithm>
#include <array>
#include <condition_variable>
#include <iostream>
#include <map>
#include <mutex>
#include <numeric>
#include <thread>
#include <utility>
#include <vector>

namespace {

constexpr std::uint64_t segments = 40;
constexpr std::uint64_t segment_size = 500'000;

std::uint64_t primes_in_segment(std::uint64_t segment) {
  const std::uint64_t begin = std::max<std::uint64_t>(segment * segment_size, 2);
  const std::uint64_t end = (segment + 1) * segment_size;
  std::vector<char> prime(end - begin, 1);
  for (std::uint64_t factor = 2; factor * factor < end; ++factor) {
    const std::uint64_t first = std::max(factor, (begin + factor - 1) / factor) * factor;
    for (std::uint64_t multiple = first; multiple < end; multiple += factor) prime[multiple - begin] = 0;
  }
  return static_cast<std::uint64_t>(std::ranges::count(prime, 1));
}

// How the workers tell the loop that they have finished.
class Mailbox {
 public:
  void post(const drover::Placement& placement) {
    const std::lock_guard lock(mutex_);
    finished_.push_back(placement);
    posted_.notify_one();
  }
  std::vector<drover::Placement> wait() {
    std::unique_lock lock(mutex_);
    posted_.wait(lock, [&] { return !finished_.empty(); });
    return std::exchange(finished_, {});
  }

 private:
  std::mutex mutex_;
  std::condition_variable posted_;
  std::vector<drover::Placement> finished_;
};

}  // namespace

int main() {
  const auto now = [start = std::chrono::steady_clock::now()] {
    return drover::Instant{std::chrono::steady_clock::now() - start};
  };

  drover::Scheduler scheduler;
  scheduler.add_pool({.name = "host", .cores = 4});
  scheduler.set_quota("sieve", {.slots = 3});
  const drover::JobId sieve = scheduler.submit({.name = "sieve", .tasks = segments, .quota = "sieve"}, now());
  scheduler.submit({.name = "sum", .after = {sieve}}, now());

  std::array<std::uint64_t, segments> counts{};
  std::uint64_t total = 0;
  Mailbox mailbox;
  const auto work = [&](const drover::Placement& placement) {
    if (placement.job == sieve) {
      counts.at(placement.tasks.begin) = primes_in_segment(placement.tasks.begin);
    } else {
      total = std::reduce(counts.begin(), counts.end());
    }
    mailbox.post(placement);
  };

  std::map<std::uint32_t, std::jthread> workers;
  for (bool first_round = true; !scheduler.all_finished(); first_round = false) {
    std::array<drover::Placement, 4> buffer;
    for (const drover::Placement& placement : scheduler.place(buffer, now(), 1)) {
      workers.try_emplace(placement.id.index, work, placement);
    }
    if (first_round) std::cout << scheduler.why(sieve).text() << '\n';

    for (const drover::Placement& done : mailbox.wait()) {
      workers.erase(done.id.index);
      scheduler.report(done.id, done.tasks, drover::Outcome::succeeded, now());
    }
    while (const std::optional<drover::SchedulerEvent> event = scheduler.next_event()) {
      if (event->kind != drover::SchedulerEvent::Kind::job_finished) continue;
      std::cout << scheduler.status(event->job).name << " has finished\n";
    }
  }
  std::cout << total << " primes below " << segments * segment_size << '\n';
}
