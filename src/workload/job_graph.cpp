#include "workload/job_graph.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "text/wording.hpp"

namespace drover::detail {

void refuse_at(const Workload& workload, Workload::Place place, std::string_view cause) {
  if (place.file >= workload.files.size()) throw InvalidRequest(printable(cause));
  refuse_at(workload.files[place.file], place.line, printable(cause));
}

JobGraph::JobGraph(const Workload& workload) : workload_(workload), arrivals_(workload.jobs.size()) {
  resolve_names();
  put_in_order();
}

JobPosition JobGraph::find(std::string_view name, Workload::Place place) const {
  if (const JobPosition found = by_name_[cell_of(name)]; found != no_job) return found;
  refuse_at(workload_, place,
            fmt::format("there is no job {}; the nearest name is {}", in_quotes(name),
                        in_quotes(nearest(name, names_))));
}

std::size_t JobGraph::cell_of(std::string_view name) const {
  const std::size_t mask = by_name_.size() - 1;
  std::size_t cell = std::hash<std::string_view>{}(name)&mask;
  while (by_name_[cell] != no_job && names_[by_name_[cell]] != name) cell = (cell + 1) & mask;
  return cell;
}

void JobGraph::resolve_names() {
  const std::vector<Workload::Job>& jobs = workload_.jobs;
  by_name_.assign(std::bit_ceil(4 * jobs.size() + 1), no_job);
  names_.reserve(jobs.size());
  first_edge_.reserve(jobs.size() + 1);
  first_edge_.push_back(0);
  for (JobPosition position = 0; position < jobs.size(); ++position) {
    const Workload::Job& job = jobs[position];
    JobPosition& cell = by_name_[cell_of(job.name)];
    if (cell != no_job) refuse_at(workload_, job.place, "duplicate job name " + in_quotes(job.name));
    cell = position;
    names_.emplace_back(job.name);
    arrivals_[position] = Instant(job.submit);
    first_edge_.push_back(first_edge_.back() + job.after.size() + job.after_each.size());
  }
  edges_.reserve(first_edge_.back());
  for (auto job = jobs.begin(); edges_.size() != first_edge_.back(); ++job) {
    for (const std::string& name : job->after) edges_.push_back(find(name, job->place));
    for (const std::string& name : job->after_each) edges_.push_back(find(name, job->place));
  }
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
