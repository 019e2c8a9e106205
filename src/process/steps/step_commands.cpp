// Parses each command as its runner will, so that none is refused once tasks have started.
#include "process/steps/step_commands.hpp"

#include <fmt/format.h>

#include "process/agent/command_template.hpp"
#include "text/wording.hpp"
#include "workload/job_graph.hpp"
#include "workload/step_rules.hpp"

namespace drover::detail {

void show_staged_task(const Workload::Job& job, TaskIndex task,
                      const std::function<void(std::span<const std::string>)>& show) {
  const auto expanded = [&](const Command& command) {
    Argv argv;
    CommandTemplate::of(command, {.placeholders = job.placeholders}).expand({.index = task}, argv);
    return argv;
  };
  if (!std::holds_alternative<std::monostate>(job.coordination)) show(expanded(job.coordination));
  if (job.steps.empty()) show(expanded(job.command));
  for (const Step& step : job.steps) {
    if (const auto* command = std::get_if<Command>(&step.action)) {
      show(expanded(*command));
    } else if (const auto* script = std::get_if<Step::Script>(&step.action)) {
      show(script->text.starts_with("#!") ? Argv{":", "script", script->text}
                                          : Argv{"/bin/sh", "-c", script->text});
    } else if (const auto* file = std::get_if<Step::ScriptFile>(&step.action)) {
      show(Argv{file->path});
    } else {
      show(Argv{":", "barrier"});
    }
  }
}

void check_staged_commands(const Workload& workload, bool has_input) {
  const auto parse = [](const std::optional<NodeTask>& task) {
    if (task) static_cast<void>(CommandTemplate::of(task->command, {.placeholders = false}));
  };
  for (const Workload::Pool& pool : workload.pools) {
    with_place(workload, pool.place, "pool", pool.name, [&] { parse(pool.start); });
  }
  for (const Workload::Group& group : workload.groups) {
    with_place(workload, group.place, "group", group.name, [&] {
      parse(group.preparation);
      parse(group.release);
    });
  }
  const bool sets_up_nodes = has_node_tasks(workload);
  for (const Workload::Job& job : workload.jobs) {
    with_place(workload, job.place, "job", job.name, [&] {
      if ((job.persistent || has_input) && (sets_up_nodes || needs_staging(job))) {
        throw InvalidRequest(fmt::format(
            "a job that {} is one plain command, in a workload without start, preparation or release tasks",
            job.persistent ? "is persistent" : "takes inputs"));
      }
      if (needs_staging(job) && job.tasks != 0U) show_staged_task(job, 0, [](auto /*argv*/) {});
    });
  }
}

}  // namespace drover::detail
