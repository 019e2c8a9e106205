// Reads a WfFormat 1.5 workflow instance: one job for each task, after its parents, with its measured run
// time. The format describes much else (files, machines, energy), none of which decides a schedule here.
#include <algorithm>
#include <cmath>

#include "formats/draft.hpp"
#include "text/wording.hpp"

namespace drover::detail {

void read_wfformat(const InputField& root, Draft& draft) {
  const InputField workflow = root.at("workflow");
  if (!workflow.find("specification")) {
    workflow.refuse("there is no 'specification'; Drover reads WfFormat from version 1.5");
  }
  std::vector<Workload::Job>& jobs = draft.workload().jobs;
  const std::size_t first_job = jobs.size();

  const std::vector<InputField> tasks = workflow.at("specification").at("tasks").items();
  std::unordered_map<std::string_view, std::size_t> job_by_id;
  for (const InputField& task : tasks) {
    const InputField id = task.at("id");
    if (id.text().empty()) id.refuse("an id can't be empty");
    if (!job_by_id.try_emplace(id.text(), jobs.size()).second)
      id.refuse("duplicate task " + in_quotes(id.text()));
    draft.add_job(task.line()).name = id.text();
  }
  const auto job_named = [&](const InputField& id) -> Workload::Job& {
    const auto found = job_by_id.find(id.text());
    if (found == job_by_id.end()) id.refuse("the specification has no task " + in_quotes(id.text()));
    return jobs[found->second];
  };

  // An edge may be written at either end, and is usually written at both.
  for (const InputField& task : tasks) {
    Workload::Job& job = job_named(task.at("id"));
    if (const std::optional<InputField> parents = task.find("parents")) {
      for (const InputField& parent : parents->items()) job.after.push_back(job_named(parent).name);
    }
    if (const std::optional<InputField> children = task.find("children")) {
      for (const InputField& child : children->items()) job_named(child).after.push_back(job.name);
    }
  }
  for (Workload::Job& job : std::span(jobs).subspan(first_job)) {
    std::ranges::sort(job.after);
    job.after.erase(std::unique(job.after.begin(), job.after.end()), job.after.end());
  }

  for (const InputField& run : workflow.at("execution").at("tasks").items()) {
    Workload::Job& job = job_named(run.at("id"));
    if (job.duration) run.refuse("duplicate task " + in_quotes(job.name));
    job.duration = {.mean = run.at("runtimeInSeconds").duration()};
    if (const std::optional<InputField> cores = run.find("coreCount");
        cores && !cores->is(Value::Kind::null)) {
      if (cores->number() > std::numeric_limits<std::int32_t>::max()) cores->refuse("this is out of range");
      job.request.min = job.request.max =
          static_cast<std::uint32_t>(std::max(1.0, std::ceil(cores->number())));
    }
  }
}

}  // namespace drover::detail
