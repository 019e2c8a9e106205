#include "workload/job_graph.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "formats/document.hpp"
#include "report/wording.hpp"

namespace drover::detail {

void refuse_at(const Workload& workload, Workload::Place place, std::string_view cause) {
  if (place.file >= workload.files.size()) throw InvalidRequest(printable(cause));
  refuse_at(workload.files[place.file], place.line, printable(cause));
}

JobGraph::JobGraph(const Workload& workload)
    : workload_(workload), has_dependents_(workload.jobs.size()), arrivals_(workload.jobs.size()) {
  resolve_names();
  put_in_order();
}

JobPosition JobGraph::find(std::string_view name, Workload::Place place) const {
  const auto found = positions_.find(name);
  if (found != positions_.end()) return found->second;
  std::vector<std::string_view> names;
  names.reserve(workload_.jobs.size());
  for (const Workload::Job& job : workload_.jobs) names.emplace_back(job.name);
  refuse_at(workload_, place,
            fmt::format("there is no job {}; the nearest name is {}", in_quotes(name),
                        in_quotes(nearest(name, names))));
}

void JobGraph::resolve_names() {
  const std::vector<Workload::Job>& jobs = workload_.jobs;
  positions_.reserve(jobs.size());
  for (JobPosition position = 0; position < jobs.size(); ++position) {
    const Workload::Job& job = jobs[position];
    if (!positions_.try_emplace(job.name, position).second) {
      refuse_at(workload_, job.place, "duplicate job name " + in_quotes(job.name));
    }
  }
  first_edge_.reserve(jobs.size() + 1);
  for (const Workload::Job& job : jobs) {
    first_edge_.push_back(edges_.size());
    for (const std::string& name : job.after) edges_.push_back(find(name, job.place));
    for (const std::string& name : job.after_each) edges_.push_back(find(name, job.place));
  }
  first_edge_.push_back(edges_.size());
  for (const JobPosition prerequisite : edges_) has_dependents_[prerequisite] = true;
}

// A depth-first walk with its own stack, since a chain may be a million jobs long.
void JobGraph::put_in_order() {
  enum class Mark : std::uint8_t { unseen, on_path, done };
  std::vector<Mark> marks(workload_.jobs.size());
  std::vector<std::size_t> next_edge = first_edge_;
  std::vector<JobPosition> path;
  order_.reserve(marks.size());

  for (JobPosition root = 0; root < marks.size(); ++root) {
    if (marks[root] == Mark::unseen) path.push_back(root);
    while (!path.empty()) {
      const JobPosition job = path.back();
      marks[job] = Mark::on_path;
      if (next_edge[job] != first_edge_[job + 1]) {
        const JobPosition prerequisite = edges_[next_edge[job]++];
        if (marks[prerequisite] == Mark::on_path)
          refuse_cycle({std::ranges::find(path, prerequisite), path.end()});
        if (marks[prerequisite] == Mark::unseen) path.push_back(prerequisite);
        continue;
      }
      arrivals_[job] = Instant(workload_.jobs[job].submit);
      for (const JobPosition prerequisite : prerequisites(job)) {
        arrivals_[job] = std::max(arrivals_[job], arrivals_[prerequisite]);
      }
      marks[job] = Mark::done;
      order_.push_back(job);
      path.pop_back();
    }
  }
  const auto earlier = [&](JobPosition left, JobPosition right) {
    return arrivals_[left] < arrivals_[right];
  };
  if (!std::ranges::is_sorted(order_, earlier)) std::ranges::stable_sort(order_, earlier);
}

void JobGraph::refuse_cycle(std::span<const JobPosition> cycle) const {
  constexpr std::size_t most_named = 8;
  std::string text = "jobs wait for each other in a cycle: ";
  for (const JobPosition job : cycle.first(std::min(cycle.size(), most_named))) {
    text += in_quotes(workload_.jobs[job].name) + " after ";
  }
  if (cycle.size() > most_named) text += readable_count(cycle.size() - most_named) + " more after ";
  const Workload::Job& first = workload_.jobs[cycle.front()];
  refuse_at(workload_, first.place, text + in_quotes(first.name));
}

}  // namespace drover::detail
