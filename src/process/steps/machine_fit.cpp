// Puts the fitted jobs under one quota of this machine's size, so that the Scheduler does the limiting.
#include "process/steps/machine_fit.hpp"

#include <drover/dispatcher.hpp>
#include <drover/placement.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "process/agent/node_survey.hpp"
#include "text/wording.hpp"
#include "workload/job_graph.hpp"
#include "workload/step_rules.hpp"

namespace drover::detail {
namespace {

constexpr std::string_view machine_quota = "this-machine";
constexpr std::string_view cpu_resource = "millicpu";
constexpr std::uint64_t millis = 1000;
constexpr std::uint64_t most_millis = most_slots_on_a_node;

struct Room {
  std::uint64_t cpu_millis;
  std::uint64_t memory_bytes;
};

std::uint64_t cpu_millis_of(const Workload::Job& job) {
  const double cpus = job.cpu.value_or(job.request.min);
  return static_cast<std::uint64_t>(std::clamp<double>(std::round(cpus * millis), 1, most_millis));
}

TaskCount tasks_in(Room room, const Workload::Job& job) {
  return std::min(room.cpu_millis / cpu_millis_of(job),
                  room.memory_bytes / std::max<std::uint64_t>(job.request.memory_bytes, 1));
}

[[noreturn]] void refuse_too_large(const Workload& workload, const Workload::Job& job, TaskCount tasks,
                                   Room room, bool slots_given) {
  const auto times_tasks = [&](std::uint64_t each) {
    return static_cast<double>(each) * static_cast<double>(tasks);
  };
  const auto gibibytes = [](double bytes) {
    return fmt::format("{:.1f} GiB of memory", bytes / (1U << 30U));
  };
  const double cpus = times_tasks(cpu_millis_of(job)) / millis;
  const bool lacks_cpus = room.cpu_millis / cpu_millis_of(job) < tasks;
  refuse_at(workload, job.place,
            fmt::format(
                "job {} needs {} {}, and {} {}; to run it anyway, add --slots {:.0f}", in_quotes(job.name),
                lacks_cpus ? fmt::format("{} CPUs", cpus) : gibibytes(times_tasks(job.request.memory_bytes)),
                tasks == 1 ? "for each task" : fmt::format("to have all {} tasks at its barrier", tasks),
                slots_given ? "--slots gives" : "this machine has",
                lacks_cpus ? std::to_string(room.cpu_millis / millis)
                           : gibibytes(static_cast<double>(room.memory_bytes)),
                std::ceil(cpus)));
}

}  // namespace

void fit_to_machine(Workload& workload, std::optional<std::uint32_t> slots) {
  // The default pool is this machine already.
  if (workload.pools.empty() || std::ranges::none_of(workload.jobs, &Workload::Job::fit_machine)) return;
  const Room room{.cpu_millis = std::min(slots.value_or(usable_cpus()) * millis, most_millis),
                  .memory_bytes = slots ? +unlimited : physical_memory()};
  for (Workload::Job& job : workload.jobs) {
    if (!job.fit_machine || job.tasks == 0U) continue;
    const TaskCount needed = has_barrier(job) ? +job.tasks : 1;
    if (tasks_in(room, job) < needed) refuse_too_large(workload, job, needed, room, slots.has_value());
    if (job.quota.empty()) {
      job.quota = machine_quota;
      job.request.resources.emplace_back(cpu_resource, cpu_millis_of(job));
    } else {
      job.parallelism = std::min<TaskCount>(job.parallelism, tasks_in(room, job));
    }
  }
  for (Workload::Pool& pool : workload.pools) pool.resources.emplace_back(cpu_resource, most_millis);
  workload.quotas.push_back({.name = std::string(machine_quota),
                             .memory_bytes = room.memory_bytes,
                             .resources = {{std::string(cpu_resource), room.cpu_millis}}});
}

}  // namespace drover::detail
