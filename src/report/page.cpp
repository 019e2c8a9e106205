// The page is a fixed document with two holes: the data as JSON, and the summary for a reader without
// scripts. Users' text reaches it only through those, with no '<' left in it.
#include "report/page.hpp"

#include <drover/report.hpp>

#include <fmt/format.h>

#include "page_template.hpp"
#include "report/page_data.hpp"
#include "text/wording.hpp"

namespace drover {
namespace detail {
namespace {

constexpr std::size_t most_remarks = 20;
constexpr std::size_t most_bytes_in_a_remark = 800;
constexpr std::size_t most_resumes = 50;
constexpr std::size_t most_bytes_without_script = 8000;

template <class Item>
std::span<const Item> first_of(const std::vector<Item>& items, std::size_t most) {
  return {items.data(), std::min(items.size(), most)};
}

std::string replaced(std::string_view text, char byte, std::string_view by) {
  std::string result;
  for (std::size_t at = 0; (at = text.find(byte)) != std::string_view::npos; text.remove_prefix(at + 1))
    result.append(text.substr(0, at)).append(by);
  return result.append(text);
}

TimeAxis axis_of(const History& history, const Summary& summary, const PageHeading& heading) {
  const std::vector<Workload::Job>& jobs = history.workload().jobs;
  const bool starts_with_jobs = !heading.created && !jobs.empty();
  const Instant begin(starts_with_jobs ? std::ranges::min_element(jobs, {}, &Workload::Job::submit)->submit
                                       : Duration{});
  Instant end = std::max({begin, history.last_end(), heading.present});
  if (summary.tasks.stuck != 0) {
    // A stretch after the end shows the state that the run is stuck in.
    for (const History::Stay& stay : history.stays()) {
      if (stay.broke < stay.left) end = std::max(end, stay.broke);
    }
    end += (end - begin) / 8;
  }
  return {begin, end};
}

std::string summary_data(const Summary& summary) {
  JsonList findings;
  for (const Finding& finding : first_of(summary.findings, most_remarks)) {
    findings.add(JsonObject()
                     .add_name("code", finding.code)
                     .add("message", json_text(finding.message, most_bytes_in_a_remark))
                     .add("cost", finding.cost_s)
                     .json());
  }
  JsonList notes;
  for (const std::string& note : first_of(summary.notes, most_remarks))
    notes.add(json_text(note, most_bytes_in_a_remark));
  const std::size_t left_out = summary.findings.size() - first_of(summary.findings, most_remarks).size() +
                               summary.notes.size() - first_of(summary.notes, most_remarks).size();
  if (left_out != 0)
    notes.add(json_text("the summary has " + readable_count(left_out) + " more findings or notes"));
  return JsonObject()
      .add("tasks", summary.tasks.total)
      .add("succeeded", summary.tasks.succeeded)
      .add("failed", summary.tasks.failed)
      .add("cancelled", summary.tasks.cancelled)
      .add("skipped", summary.tasks.skipped)
      .add("stuck", summary.tasks.stuck)
      .add("attempts", summary.attempts)
      .add("makespan", summary.makespan_s)
      .add("meanWait", summary.mean_wait_s)
      .add("slowdown", summary.mean_bounded_slowdown)
      .add("utilization", summary.utilization)
      .add("peakNodes", summary.peak_nodes)
      .add("nodeHours", summary.node_hours)
      .add("cost", summary.cost)
      .add("findings", findings.json())
      .add("notes", notes.json())
      .json();
}

std::string page_data(const History& history, const Summary& summary, const PageHeading& heading) {
  const PageSource source(history, axis_of(history, summary, heading));
  JsonList resumes;
  for (const Instant time : first_of(heading.resumes, most_resumes))
    resumes.add(fmt::to_string(to_seconds(time.time_since_epoch())));
  JsonObject data;
  if (heading.created) data.add("created", std::chrono::system_clock::to_time_t(*heading.created));
  return data.add_name("title", heading.title)
      .add_name("state", heading.state)
      .add("summary", summary_data(summary))
      .add("axis", JsonObject()
                       .add("begin", source.axis.begin())
                       .add("end", source.axis.end())
                       .add("step", to_seconds(source.axis.step()))
                       .add("intervals", source.axis.intervals())
                       .add("resumes", resumes.json())
                       .json())
      .add("overTime", over_time_data(source))
      .add("timeline", timeline_data(source))
      .add("quotas", quota_data(source))
      .add("waits", wait_data(source))
      .json();
}

}  // namespace

std::string page_html(const History& history, const Summary& summary, const PageHeading& heading) {
  const std::string text = to_text(summary).substr(0, most_bytes_without_script);
  return fmt::format(page_template, fmt::arg("style", page_style), fmt::arg("script", page_script),
                     fmt::arg("summary", replaced(replaced(text, '&', "&amp;"), '<', "&lt;")),
                     fmt::arg("data", replaced(page_data(history, summary, heading), '<', "\\u003c")));
}

}  // namespace detail

Report::Report(const Workload& workload) : history_(std::make_unique<detail::History>(workload)) {}
Report::Report(Report&& other) noexcept = default;
Report& Report::operator=(Report&& other) noexcept = default;
Report::~Report() = default;

void Report::follow(SimulationOptions& options) {
  const auto chain = [this](auto& callback) {
    callback = [&history = *history_, earlier = std::move(callback)](const auto& happening) {
      if (earlier) earlier(happening);
      history.add(happening);
    };
  };
  chain(options.on_attempt);
  chain(options.on_node);
}

void Report::add(const AttemptRecord& attempt) { history_->add(attempt); }
void Report::add(const NodeEvent& event) { history_->add(event); }

std::string Report::html(const Summary& summary, std::string_view title) const {
  std::vector<std::string> files;
  for (const std::string& file : history_->workload().files)
    files.push_back(std::filesystem::path(file).filename());
  return detail::page_html(
      *history_, summary,
      {.title = title.empty() ? fmt::to_string(fmt::join(files, ", ")) : std::string(title),
       .state = "simulated"});
}

}  // namespace drover
