// Runs one load test: producers submit jobs on a timetable, and task bodies note how late they started.
#include <atomic>
#include <condition_variable>
#include <drover/dispatcher.hpp>
#include <future>
#include <list>
#include <mutex>
#include <set>
#include <thread>

#include "load/load.hpp"
#include "text/wording.hpp"
#include "workload/chance.hpp"

namespace drover::detail {
namespace {

class LoadTest {
 public:
  LoadTest(const LoadOptions& options, std::uint32_t slots, std::uint64_t jobs)
      : options_(options),
        jobs_(jobs),
        mean_gap_ns_(1e9 * static_cast<double>(options.tasks_per_job) / options.rate),
        dispatcher_({.slots = slots, .max_queued = most_queued_jobs}) {
    std::set<std::string_view> parents;
    for (const Workload::Quota& quota : options.quotas) {
      dispatcher_.set_quota(quota.name, {.slots = quota.slots, .weight = quota.weight});
      const std::string_view name = quota.name;
      for (auto slash = name.find('/'); slash != name.npos; slash = name.find('/', slash + 1))
        parents.insert(name.substr(0, slash));
    }
    for (const Workload::Quota& quota : options.quotas) {
      if (!parents.contains(quota.name))
        specs_.push_back({.tasks = options.tasks_per_job, .quota = quota.name});
    }
    if (specs_.empty()) specs_.push_back({.tasks = options.tasks_per_job});
  }

  LoadResult run() {
    LoadResult result{.slots = static_cast<std::uint32_t>(dispatcher_.slots()),
                      .producers = options_.producers,
                      .rate = options_.rate,
                      .jobs = jobs_,
                      .offered = jobs_ * options_.tasks_per_job};
    std::vector<std::future<Produced>> producers;
    // Declared last, so that if a thread can't be made the others are let go before they are waited for.
    std::promise<void> go;
    const std::shared_future<void> gone = go.get_future();
    for (std::uint32_t producer = 0; producer < options_.producers; ++producer) {
      producers.push_back(std::async(std::launch::async, [this, producer, gone] {
        gone.get();
        return produce(producer);
      }));
    }
    start_ = Clock::now() + head_start;
    const Duration planned = due_after(static_cast<double>(jobs_));
    arrivals_end_ = planned == Duration::zero() ? Time::max() : start_ + planned;
    go.set_value();

    Time last_due = start_;
    for (std::future<Produced>& producer : producers) {
      const Produced produced = producer.get();
      result.producer_lag.merge(produced.lag);
      last_due = std::max(last_due, produced.last_due);
    }
    static_cast<void>(dispatcher_.wait_for(last_due + options_.drain - Clock::now()));
    give_up();
    add_up(result);
    return result;
  }

 private:
  using Clock = std::chrono::steady_clock;
  using Time = Clock::time_point;

  // Past this backlog a job is dropped, and counts as never started. That bounds memory under overload.
  static constexpr std::uint64_t most_queued_jobs = 1'000'000;
  // Lets the threads settle before the first job is due.
  static constexpr Duration head_start = std::chrono::milliseconds(10);
  // A sleep overshoots by about half of this, so a producer spins through the end of each gap.
  static constexpr Duration spin_margin = std::chrono::microseconds(200);

  struct QuotaUse {
    TaskCount tasks = 0;
    double latency_s = 0;
    Duration busy{};
  };
  /// Each thread that runs tasks has its own, so that measuring adds no shared write.
  struct Meter {
    std::vector<QuotaUse> quotas;
    LatencyHistogram latency{};
    Time last_end{};
  };
  struct Produced {
    LatencyHistogram lag;
    Time last_due;
  };

  [[nodiscard]] Duration due_after(double jobs) const {
    return Duration(static_cast<std::int64_t>(jobs * mean_gap_ns_));
  }

  Produced produce(std::uint32_t producer) {
    Produced produced{{}, start_};
    const Chance seeded(options_.seed);
    Chance gaps = seeded.branch(0).branch(producer);
    const Chance bodies = seeded.branch(1);
    const bool poisson = options_.arrivals == LoadOptions::Arrivals::poisson;
    const Time planned_end = start_ + due_after(static_cast<double>(jobs_));
    double gaps_passed = 0;

    for (std::uint64_t job = producer; job < jobs_; job += options_.producers) {
      gaps_passed =
          poisson ? gaps_passed - options_.producers * std::log(gaps.fraction()) : static_cast<double>(job);
      const Time due = produced.last_due = start_ + due_after(gaps_passed);
      Time now = Clock::now();
      if (due - now > spin_margin) std::this_thread::sleep_until(due - spin_margin);
      while (now < due) now = Clock::now();
      if (now > std::max(planned_end, due) + options_.drain) break;

      produced.lag.add(now - due);
      const std::size_t quota = job % specs_.size();
      static_cast<void>(
          dispatcher_.try_submit(specs_[quota], [this, due, quota, chance = bodies.branch(job)](Task task) {
            run_body(due, quota, chance.branch(task.index()));
          }));
    }
    return produced;
  }

  void run_body(Time due, std::size_t quota, Chance chance) {
    // Between giving up and the cancel, bodies take no time. Counting them would inflate the throughput.
    if (given_up_.load(std::memory_order_relaxed)) return;
    const Time start = Clock::now();
    Time end = start;
    if (const Time until = start + chance.draw(options_.body); until != start) {
      if (options_.sleep) {
        std::unique_lock lock(mutex_);
        given_up_changed_.wait_until(lock, until, [this] { return given_up_.load(); });
      }
      for (end = Clock::now(); end < until && !given_up_.load(std::memory_order_relaxed);) end = Clock::now();
    }
    Meter& meter = meter_of_this_thread();
    meter.latency.add(start - due);
    meter.last_end = end;
    QuotaUse& use = meter.quotas[quota];
    ++use.tasks;
    use.latency_s += to_seconds(start - due);
    if (start < arrivals_end_) use.busy += end - start;
  }

  // Only this test's Dispatcher runs tasks on its threads, and they end with it, so the pointer can't be
  // stale.
  Meter& meter_of_this_thread() {
    thread_local Meter* meter = nullptr;
    if (meter == nullptr) {
      const std::scoped_lock lock(mutex_);
      meter = &meters_.emplace_back(Meter{std::vector<QuotaUse>(specs_.size())});
    }
    return *meter;
  }

  void give_up() {
    {
      const std::scoped_lock lock(mutex_);
      given_up_ = true;
    }
    given_up_changed_.notify_all();
    static_cast<void>(dispatcher_.shutdown(Shutdown::cancel));
  }

  void add_up(LoadResult& result) const {
    std::vector<QuotaUse> uses(specs_.size());
    Duration busy{};
    for (const Meter& meter : meters_) {
      result.latency.merge(meter.latency);
      result.elapsed = std::max(result.elapsed, meter.last_end - start_);
      for (std::size_t quota = 0; quota < uses.size(); ++quota) {
        uses[quota].tasks += meter.quotas[quota].tasks;
        uses[quota].latency_s += meter.quotas[quota].latency_s;
        uses[quota].busy += meter.quotas[quota].busy;
        result.started += meter.quotas[quota].tasks;
        busy += meter.quotas[quota].busy;
      }
    }
    if (options_.quotas.empty()) return;
    for (std::size_t quota = 0; quota < uses.size(); ++quota) {
      const QuotaUse& use = uses[quota];
      const auto tasks = static_cast<double>(use.tasks);
      // Bodies that take no time have only their number to go by.
      const double share = busy != Duration::zero()
                               ? to_seconds(use.busy) / to_seconds(busy)
                               : tasks / std::max(1.0, static_cast<double>(result.started));
      result.quotas.push_back(
          {specs_[quota].quota, use.tasks, share,
           use.tasks == 0 ? forever : Duration(std::llround(use.latency_s / tasks * 1e9))});
    }
  }

  const LoadOptions& options_;
  std::uint64_t jobs_;
  double mean_gap_ns_;
  std::vector<JobSpec> specs_;
  Time start_;
  Time arrivals_end_;

  std::mutex mutex_;
  std::list<Meter> meters_;             // Guarded by mutex_ until the Dispatcher is shut down.
  std::atomic<bool> given_up_ = false;  // Written once, under mutex_, by the thread that runs the test.
  std::condition_variable given_up_changed_;
  Dispatcher dispatcher_;
};

std::uint64_t count_jobs(const LoadOptions& options) {
  constexpr double most_tasks = 0x1p62;
  if (!(options.rate > 0)) throw InvalidRequest("the rate must be above zero");
  if (options.rate == LoadOptions::all_at_once && !options.jobs) {
    throw InvalidRequest("submitting all at once needs a number of jobs");
  }
  if (options.tasks_per_job == 0 || options.jobs == 0U)
    throw InvalidRequest("at least 1 job of 1 task is needed");

  const auto tasks_each = static_cast<double>(options.tasks_per_job);
  const double jobs =
      options.jobs ? static_cast<double>(*options.jobs)
                   : std::max(1.0, std::round(options.rate * to_seconds(options.duration) / tasks_each));
  if (jobs * tasks_each > most_tasks) throw InvalidRequest("that is more than 2^62 tasks");
  if (jobs * tasks_each / options.rate > to_seconds(std::chrono::years(1))) {
    throw InvalidRequest("at that rate the test would take more than a year");
  }
  return static_cast<std::uint64_t>(jobs);
}

}  // namespace

double LoadResult::throughput() const {
  return elapsed == Duration::zero() ? 0 : static_cast<double>(started) / to_seconds(elapsed);
}

LoadResult run_load(const LoadOptions& options) {
  constexpr std::uint32_t most_producers = 1024;
  if (options.producers == 0 || options.producers > most_producers) {
    throw InvalidRequest("the number of producers must be from 1 to " + readable_count(most_producers));
  }
  std::set<std::string_view> names;
  for (const Workload::Quota& quota : options.quotas) {
    if (!names.insert(quota.name).second)
      throw InvalidRequest("duplicate quota name " + in_quotes(quota.name));
  }
  const std::uint32_t spare_cpus = std::max(usable_cpus(), options.producers + 1) - options.producers;
  return LoadTest(options, options.slots.value_or(spare_cpus), count_jobs(options)).run();
}

}  // namespace drover::detail
