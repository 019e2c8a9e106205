// What the sections of the page share: writing JSON, the totals of each job, and the jobs' colours.
#include "report/page_data.hpp"

#include <fmt/format.h>

#include <cmath>

#include "report/tally.hpp"
#include "report/wording.hpp"

namespace drover::detail {
namespace {

bool continues_a_character(char byte) { return (static_cast<unsigned char>(byte) & 0xc0) == 0x80; }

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

JsonList& JsonList::add(std::string_view json) {
  items_.append(items_.empty() ? "" : ",").append(json);
  return *this;
}

JsonObject& JsonObject::add(std::string_view key, std::string_view json) {
  members_.append(members_.empty() ? "\"" : ",\"").append(key).append("\":").append(json);
  return *this;
}

JsonObject& JsonObject::add_number(std::string_view key, double number) {
  return add(key, std::isfinite(number) ? fmt::format("{:.15g}", number) : "null");
}

JsonObject& JsonObject::add(std::string_view key, Instant time) {
  return add_number(key, to_seconds(time.time_since_epoch()));
}

JsonObject& JsonObject::add(std::string_view key, std::span<const double> numbers) {
  JsonList list;
  for (const double number : numbers) {
    const bool is_whole = number >= 1000 || number == std::floor(number);
    list.add(is_whole && number < 1e15 ? fmt::to_string(std::llround(number))
                                       : fmt::format("{:.4g}", number));
  }
  return add(key, list.json());
}

JsonObject& JsonObject::add_name(std::string_view key, std::string_view name) {
  return add(key, json_text(name));
}

std::string json_text(std::string_view text, std::size_t most_bytes) {
  if (text.size() <= most_bytes) return json_string(printable(text));
  std::size_t head = most_bytes * 2 / 3;
  std::size_t tail = text.size() - most_bytes / 3;
  while (head != 0 && continues_a_character(text[head])) --head;
  while (tail != text.size() && continues_a_character(text[tail])) ++tail;
  return json_string(printable(text.substr(0, head)) + "…" + printable(text.substr(tail)));
}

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
