// The data of the report's page: a JSON value for each section, which the script in page/ draws.
// Every list in it has a fixed bound and every name is cut, and that is what bounds the page's size.
#pragma once

#include <span>

#include "report/history.hpp"
#include "report/json_writer.hpp"
#include "report/series.hpp"

namespace drover::detail {

struct JobTotals {
  std::uint64_t attempts = 0;
  std::uint64_t started = 0;
  std::uint64_t succeeded = 0;
  double run_s = 0;
  double slot_s = 0;
  /// The sum of each attempt's nodes times its run.
  double node_s = 0;
  Duration longest_wait{};
  Instant ready = Instant::max();
  Instant start = Instant::max();
  Instant end{};
};

/// What the sections are made from. The jobs, or runs of like-named jobs, that held most have a colour.
struct PageSource {
  static constexpr std::size_t colours = 6;

  PageSource(const History& of, const TimeAxis& on);

  const History& history;
  TimeAxis axis;
  std::vector<JobTotals> jobs;
  /// By job: an index into `groups`.
  std::vector<std::uint8_t> group_of;
  /// One for each colour in use, and then one for the other jobs if there are any.
  std::vector<std::string> groups;
};

[[nodiscard]] std::string over_time_data(const PageSource& source);
[[nodiscard]] std::string timeline_data(const PageSource& source);
[[nodiscard]] std::string quota_data(const PageSource& source);
[[nodiscard]] std::string wait_data(const PageSource& source);

}  // namespace drover::detail
