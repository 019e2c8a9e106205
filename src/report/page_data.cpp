// What the sections of the page share: the totals of each job, and the jobs' colours.
#include "report/page_data.hpp"

#include <fmt/format.h>

#include "text/wording.hpp"

namespace drover::detail {
namespace {

std::string_view family_name_of(std::string_view name) {
  return name.substr(0, name.find_last_not_of("0123456789") + 1);
}

struct Family {
  std::size_t first;
  std::size_t jobs = 0;
  double slot_s = 0;
};

/// Neighbours whose names differ only in a number at the end, as `copies` do, unless all can have a colour.
std::vector<Family> families_of(const PageSource& source) {
  const std::vector<Workload::Job>& jobs = source.history.workload().jobs;
  std::vector<Family> families;
  for (std::size_t job = 0; job < jobs.size(); ++job) {
    if (job == 0 || jobs.size() <= PageSource::colours ||
        family_name_of(jobs[job].name) != family_name_of(jobs[job - 1].name))
      families.push_back({job});
    ++families.back().jobs;
    families.back().slot_s += source.jobs[job].slot_s;
  }
  return families;
}

}  // namespace

PageSource::PageSource(const History& of, const TimeAxis& on)
    : history(of), axis(on), jobs(of.workload().jobs.size()) {
  for (const History::Attempts& attempts : history.attempts()) {
    JobTotals& job = jobs[attempts.job];
    const double run_s = to_seconds(attempts.end - attempts.start) * attempts.count;
    job.attempts += attempts.count;
    job.succeeded += attempts.outcome == Outcome::succeeded ? attempts.count : 0U;
    job.started += attempts.are_first ? attempts.count : 0U;
    job.run_s += run_s;
    job.slot_s += run_s * attempts.slots;
    job.node_s += run_s * attempts.nodes;
    job.longest_wait = std::max(job.longest_wait, attempts.start - attempts.ready);
    job.ready = std::min(job.ready, attempts.ready);
    job.start = std::min(job.start, attempts.start);
    job.end = std::max(job.end, attempts.end);
  }

  std::vector<Family> families = families_of(*this);
  const auto coloured = families.begin() + static_cast<std::ptrdiff_t>(std::min(families.size(), colours));
  std::ranges::partial_sort(families, coloured, {},
                            [](const Family& family) { return std::pair(-family.slot_s, family.first); });
  families.erase(coloured, families.end());
  std::ranges::sort(families, {}, &Family::first);
  group_of.assign(jobs.size(), static_cast<std::uint8_t>(colours));
  std::size_t others = jobs.size();
  for (const Family& family : families) {
    std::fill_n(&group_of[family.first], family.jobs, static_cast<std::uint8_t>(groups.size()));
    const std::string& name = history.workload().jobs[family.first].name;
    groups.push_back(family.jobs == 1 ? name
                     : family_name_of(name).empty()
                         ? counted(family.jobs, "job")
                         : fmt::format("{}* ({})", family_name_of(name), counted(family.jobs, "job")));
    others -= family.jobs;
  }
  if (others != 0) groups.push_back(counted(others, "other job"));
}

}  // namespace drover::detail
