// Drives a Scheduler in virtual time, audits it after every step, and logs each attempt.
#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <drover/scheduler.hpp>

#include <array>
#include <functional>
#include <map>
#include <vector>

namespace drover::testing {

using namespace std::chrono_literals;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

inline constexpr std::uint64_t gibibyte = std::uint64_t{1} << 30;
inline constexpr Instant zero{};

/// What `call` throws as an `InvalidRequest`.
template <class Call>
std::string refusal(Call call) {
  try {
    call();
  } catch (const InvalidRequest& error) {
    return error.what();
  }
  return "nothing was refused";
}

struct LoggedAttempt {
  Placement placement;
  TaskIndex task = 0;
  std::vector<NodeAllocation> nodes;
  Instant start{};
  Instant end{};
  std::optional<Outcome> outcome{};
};

class VirtualHost {
 public:
  explicit VirtualHost(const PoolSpec& pool, const SchedulerOptions& options = {}) : scheduler(options) {
    scheduler.add_pool(pool);
  }

  JobId submit(const Scheduler::JobSpec& spec, Duration length, const JobOptions& options = {}) {
    const JobId job = scheduler.submit(spec, options, now);
    lengths_[job] = length;
    return job;
  }

  /// Starts what can start now. A task that is asked to stop does so at once.
  void step() {
    for (bool again = true; again;) {
      std::array<Placement, 8> buffer;
      const std::span<Placement> placed = scheduler.place(buffer, now);
      for (const Placement& placement : placed) start(placement);
      again = take_events() || placed.size() == buffer.size();
      scheduler.audit();
    }
  }

  /// Runs up to and including `limit`, or until nothing more can happen.
  void run(Duration limit = forever) {
    for (step();; step()) {
      Instant next = scheduler.next_deadline().value_or(Instant::max());
      if (!ends_.empty()) next = std::min(next, ends_.begin()->first);
      if (next == Instant::max() || next > zero + limit) break;
      now = next;
      end_all_that_are_due();
    }
    if (limit == forever) return;
    now = zero + limit;
    step();
  }

  [[nodiscard]] TaskCount running(JobId job) const { return scheduler.progress(job).running; }
  [[nodiscard]] std::string why(JobId job) const { return scheduler.why(job).text(); }
  [[nodiscard]] std::vector<LoggedAttempt> attempts(JobId job) const {
    std::vector<LoggedAttempt> found;
    std::ranges::copy_if(log, std::back_inserter(found),
                         [&](const LoggedAttempt& a) { return a.placement.job == job; });
    return found;
  }
  /// In whole seconds.
  [[nodiscard]] std::vector<std::int64_t> starts(JobId job) const {
    std::vector<std::int64_t> seconds;
    for (const LoggedAttempt& attempt : attempts(job)) seconds.push_back((attempt.start - zero) / 1s);
    return seconds;
  }
  [[nodiscard]] std::vector<SchedulerEvent> events_of(SchedulerEvent::Kind kind) const {
    std::vector<SchedulerEvent> found;
    std::ranges::copy_if(events, std::back_inserter(found),
                         [&](const SchedulerEvent& e) { return e.kind == kind; });
    return found;
  }

  Scheduler scheduler;
  Instant now = zero;
  std::function<Outcome(const LoggedAttempt&)> outcome_of = [](const LoggedAttempt&) {
    return Outcome::succeeded;
  };
  std::vector<LoggedAttempt> log;
  std::vector<SchedulerEvent> events;

 private:
  using Ends = std::multimap<Instant, std::size_t>;

  void start(const Placement& placement) {
    scheduler.started(placement.id, placement.tasks, now);
    for (TaskIndex task = placement.tasks.begin; task < placement.tasks.end; ++task) {
      ends_.emplace(now + lengths_.at(placement.job), log.size());
      log.push_back(
          {.placement = placement, .task = task, .nodes = scheduler.allocation(placement.id), .start = now});
    }
  }

  void end_all_that_are_due() {
    const auto due_end = ends_.upper_bound(now);
    std::vector<PlacementReport> reports;
    for (auto ending = ends_.begin(); ending != due_end; ++ending) {
      const LoggedAttempt& attempt = log[ending->second];
      reports.push_back({attempt.placement.id, {attempt.task, attempt.task + 1}, outcome_of(attempt)});
    }
    scheduler.report(reports, now);
    for (const PlacementReport& report : reports) {
      LoggedAttempt& attempt = log[ends_.extract(ends_.begin()).mapped()];
      attempt.end = now;
      attempt.outcome = report.counted;
      EXPECT_TRUE(report.counted.has_value());
    }
  }

  Ends::iterator end(Ends::iterator ending, Outcome outcome) {
    LoggedAttempt& attempt = log[ending->second];
    attempt.end = now;
    attempt.outcome = scheduler.report(attempt.placement.id, {attempt.task, attempt.task + 1}, outcome, now);
    EXPECT_TRUE(attempt.outcome.has_value());
    return ends_.erase(ending);
  }

  bool take_events() {
    bool stopped = false;
    while (const std::optional<SchedulerEvent> event = scheduler.next_event()) {
      events.push_back(*event);
      if (event->kind != SchedulerEvent::Kind::stop) continue;
      stopped = true;
      for (auto ending = ends_.begin(); ending != ends_.end();) {
        const LoggedAttempt& attempt = log[ending->second];
        const bool named = attempt.placement.id == event->placement && attempt.task >= event->tasks.begin &&
                           attempt.task < event->tasks.end;
        ending = named ? end(ending, Outcome::failed) : std::next(ending);
      }
    }
    return stopped;
  }

  std::map<JobId, Duration> lengths_;
  Ends ends_;
};

}  // namespace drover::testing
