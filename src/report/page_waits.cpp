// The page's data on waits: exact percentiles over all attempts, and a row for each job that matters most.
#include <array>
#include <numeric>

#include "report/page_data.hpp"
#include "text/wording.hpp"

namespace drover::detail {
namespace {

constexpr std::size_t most_jobs_by_each_measure = 100;
constexpr std::array<std::size_t, 7> percentiles{10, 25, 50, 75, 90, 99, 100};

/// By nearest rank: the least wait that so many percent of the attempts did not exceed.
std::string percentiles_of(std::vector<Duration>& waits) {
  JsonObject object;
  if (waits.empty()) return object.json();
  const auto nth = [&](std::size_t percent) {
    return waits.begin() + static_cast<std::ptrdiff_t>((waits.size() * percent + 99) / 100 - 1);
  };
  // From the median outwards, so that each step works on what the last one left.
  std::nth_element(waits.begin(), nth(50), waits.end());
  for (std::size_t i = 2; i != 0; --i)
    std::nth_element(waits.begin(), nth(percentiles[i - 1]), nth(percentiles[i]));
  for (std::size_t i = 3; i != percentiles.size(); ++i) {
    if (nth(percentiles[i]) != nth(percentiles[i - 1]))
      std::nth_element(nth(percentiles[i - 1]) + 1, nth(percentiles[i]), waits.end());
  }
  for (const std::size_t percent : percentiles)
    object.add("p" + std::to_string(percent), to_seconds(*nth(percent)));
  return object.json();
}

/// Those that held most and those that waited longest, in the order of the workload.
std::vector<std::uint32_t> jobs_to_show(const std::vector<JobTotals>& jobs) {
  std::vector<std::uint32_t> order(jobs.size());
  std::iota(order.begin(), order.end(), 0);
  if (order.size() <= 2 * most_jobs_by_each_measure) return order;
  const auto middle = order.begin() + most_jobs_by_each_measure;
  const auto last = middle + most_jobs_by_each_measure;
  std::ranges::partial_sort(order, middle, {},
                            [&](std::uint32_t job) { return std::pair(-jobs[job].slot_s, job); });
  std::ranges::partial_sort(middle, last, order.end(), {},
                            [&](std::uint32_t job) { return std::pair(-jobs[job].longest_wait, job); });
  order.erase(last, order.end());
  std::ranges::sort(order);
  return order;
}

std::string job_json(const PageSource& source, std::uint32_t position, std::vector<Duration>& waits) {
  const Workload::Job& job = source.history.workload().jobs[position];
  const JobTotals& totals = source.jobs[position];
  JsonObject object;
  object.add_name("name", job.name)
      .add_name("quota", job.quota)
      .add("group", source.group_of[position])
      .add("tasks", std::uint64_t{job.tasks})
      .add("succeeded", totals.succeeded)
      .add("attempts", totals.attempts)
      .add("started", totals.started)
      .add("wait", percentiles_of(waits));
  if (totals.attempts == 0) return object.json();
  return object.add("meanRun", totals.run_s / static_cast<double>(totals.attempts))
      .add("ready", totals.ready)
      .add("start", totals.start)
      .add("end", totals.end)
      .json();
}

}  // namespace

std::string wait_data(const PageSource& source) {
  const std::vector<std::uint32_t> shown = jobs_to_show(source.jobs);
  std::vector<std::vector<Duration>> by_job(shown.size());
  std::vector<std::vector<Duration>*> waits_of(source.jobs.size());
  for (std::size_t place = 0; place < shown.size(); ++place) {
    waits_of[shown[place]] = &by_job[place];
    by_job[place].reserve(source.jobs[shown[place]].attempts);
  }
  std::size_t count = 0;
  for (const JobTotals& job : source.jobs) count += job.attempts;
  std::vector<Duration> all;
  all.reserve(count);
  for (const History::Attempts& attempts : source.history.attempts()) {
    for (std::vector<Duration>* waits : {&all, waits_of[attempts.job]}) {
      if (waits != nullptr)
        std::fill_n(std::back_inserter(*waits), attempts.count, attempts.start - attempts.ready);
    }
  }

  JsonList jobs;
  for (std::size_t place = 0; place < shown.size(); ++place)
    jobs.add(job_json(source, shown[place], by_job[place]));
  return JsonObject()
      .add("all", percentiles_of(all))
      .add("totalJobs", source.jobs.size())
      .add("jobs", jobs.json())
      .json();
}

}  // namespace drover::detail
