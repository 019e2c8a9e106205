// The first page of 100,000 jobs, filtered and sorted, beside plain scans of them.
#include <drover/scheduler.hpp>

#include <random>

#include "timing.hpp"

namespace drover::bench {
namespace {

const Scheduler& many_jobs() {
  static const Scheduler scheduler = [] {
    Scheduler made;
    made.add_pool({});
    made.set_quota("lab/a", {});
    std::mt19937 random(1);
    for (int number = 0; number < 100'000; ++number) {
      const JobId job = made.submit({.name = std::to_string(random()),
                                     .tasks = 1 + random() % 10'000,
                                     .quota = number % 4 == 0 ? "" : "lab/a"},
                                    Instant{});
      if (random() % 3 == 0) made.cancel(job, Instant{});
    }
    return made;
  }();
  return scheduler;
}

auto first_page_by(JobOrder order) {
  return [order](benchmark::State& state) {
    const Scheduler& scheduler = many_jobs();
    const JobQuery query{.states = {JobState::waiting}, .quota = "lab", .order = order, .descending = true};
    time_mean(state, [&] {
      if (scheduler.list_jobs(query).rows.size() != query.limit) state.SkipWithError("the page is short");
    });
  };
}

const bool listing_registered = [] {
  compare("listing", "scan_of_the_jobs", [](benchmark::State& state) {
    const Scheduler& scheduler = many_jobs();
    time_mean(state, [&] { benchmark::DoNotOptimize(scheduler.progress()); });
  });
  compare("listing", "scan_of_an_array_of_rows", [](benchmark::State& state) {
    static const std::vector<JobStatus> rows = many_jobs().list_jobs({.limit = unlimited}).rows;
    const auto matches = [](const JobStatus& job) {
      return job.state == JobState::waiting && job.quota.starts_with("lab");
    };
    time_mean(state, [&] { benchmark::DoNotOptimize(std::ranges::count_if(rows, matches)); });
  });
  compare("listing", "page_by_tasks", first_page_by(JobOrder::tasks));
  compare("listing", "page_by_name", first_page_by(JobOrder::name));
  return true;
}();

}  // namespace
}  // namespace drover::bench
