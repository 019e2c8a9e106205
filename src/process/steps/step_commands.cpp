// Parses each command as its runner will, so that none is refused once tasks have started.
#include "process/steps/step_commands.hpp"

#include <fmt/format.h>

#include "process/command_template.hpp"
#include "report/wording.hpp"
#include "workload/job_graph.hpp"
#include "workload/step_rules.hpp"

namespace drover::detail {
namespace {

CommandTemplate staged_template(const Command& command, bool placeholders) {
  const auto* line = std::get_if<ShellLine>(&command);
  const auto* argv = std::get_if<Argv>(&command);
  return {line != nullptr   ? std::span(&line->text, 1)
          : argv != nullptr ? *argv
                            : std::span<const std::string>(),
          {.shell = line != nullptr, .placeholders = placeholders}};
}

}  // namespace

void show_staged_task(const Workload::Job& job, TaskIndex task,
                      const std::function<void(std::span<const std::string>)>& show) {
  const auto expanded = [&](const Command& command) {
    Argv argv;
    staged_template(command, job.placeholders).expand({.index = task}, argv);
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
  const auto check = [&](Workload::Place place, std::string_view kind, const std::string& name, auto step) {
    try {
      step();
    } catch (const InvalidRequest& refusal) {
      refuse_at(workload, place, fmt::format("{} {}: {}", kind, in_quotes(name), refusal.what()));
    }
  };
  const auto parse = [](const std::optional<NodeTask>& task) {
    if (task) static_cast<void>(staged_template(task->command, false));
  };
  for (const Workload::Pool& pool : workload.pools) {
    check(pool.place, "pool", pool.name, [&] { parse(pool.start); });
  }
  for (const Workload::Group& group : workload.groups) {
    check(group.place, "group", group.name, [&] {
      parse(group.preparation);
      parse(group.release);
    });
  }
  const bool sets_up_nodes = has_node_tasks(workload);
  for (const Workload::Job& job : workload.jobs) {
    check(job.place, "job", job.name, [&] {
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
