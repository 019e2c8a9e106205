// The rules that hold for a job whoever drives it: what is refused at submit, and when an attempt is late.
#pragma once

#include <drover/job_spec.hpp>

#include <string>
#include <string_view>

namespace drover::detail {

[[noreturn]] inline void refuse_job(std::string_view name, std::string_view cause) {
  throw InvalidRequest((name.empty() ? std::string("job") : "job '" + std::string(name) + "'") + ": " +
                       std::string(cause));
}

inline void check_parallelism(std::string_view name, Count parallelism) {
  if (parallelism == 0U) refuse_job(name, "parallelism is 0, so no task could ever start");
}

template <class JobRef>
void check_job_spec(const BasicJobSpec<JobRef>& spec) {
  check_parallelism(spec.name, spec.parallelism);
  if (spec.tasks > most_tasks_in_a_job) refuse_job(spec.name, "a job has at most 2^48 tasks");
  if (spec.timeout <= Duration::zero()) refuse_job(spec.name, "timeout must be above zero");
  if (spec.backoff.initial < Duration::zero() || spec.backoff.most < Duration::zero()) {
    refuse_job(spec.name, "a back-off time can't be negative");
  }
  if (!(spec.backoff.factor >= 1)) refuse_job(spec.name, "the back-off factor must be at least 1");
}

inline void check_after_each(std::string_view name, TaskCount tasks, std::string_view prerequisite,
                             TaskCount prerequisite_tasks) {
  if (tasks == prerequisite_tasks) return;
  refuse_job(name, "after_each pairs tasks by index, but this job has " + std::to_string(tasks) + " and " +
                       (prerequisite.empty() ? "the other" : "'" + std::string(prerequisite) + "'") +
                       " has " + std::to_string(prerequisite_tasks));
}

}  // namespace drover::detail
