#include "formats/step_writer.hpp"

#include <unordered_map>

namespace drover::detail {

YamlValue command_yaml(const Command& command) {
  if (const auto* line = std::get_if<ShellLine>(&command)) return YamlValue::of_text(line->text);
  if (const auto* argv = std::get_if<Argv>(&command)) return YamlValue::of_list(*argv, YamlValue::of_text);
  return YamlMap();
}

// A map can't hold a name twice, so only the value that counts is written.
YamlValue environment_yaml(const Environment& environment) {
  std::unordered_map<std::string_view, const std::string*> last;
  for (const auto& [name, value] : environment) last[name] = &value;
  YamlMap map;
  for (const auto& [name, value] : environment)
    map.value(name, YamlValue::of_text(value), last[name] == &value);
  return map;
}

YamlValue step_yaml(const Step& step) {
  YamlMap map;
  if (std::holds_alternative<Step::Barrier>(step.action)) {
    map.value("barrier", YamlValue::of_text(step.name));
  } else {
    map.text("name", step.name);
  }
  if (const auto* command = std::get_if<Command>(&step.action)) map.value("command", command_yaml(*command));
  if (const auto* script = std::get_if<Step::Script>(&step.action))
    map.value("script", YamlValue::of_text(script->text));
  if (const auto* file = std::get_if<Step::ScriptFile>(&step.action))
    map.value("script_file", YamlValue::of_text(file->path));
  return map.flag("background", step.background)
      .flag("always_run", step.always_run)
      .flag("ignore_exit_status", step.ignore_exit_status)
      .duration("timeout", step.timeout, step.timeout != forever)
      .value("env", environment_yaml(step.environment));
}

YamlValue node_task_yaml(const std::optional<NodeTask>& task) {
  if (!task) return YamlMap();
  return YamlMap()
      .value("command", command_yaml(task->command))
      .value("env", environment_yaml(task->environment))
      .text("convention", convention_word(task->convention))
      .duration("timeout", task->timeout, task->timeout != forever)
      .retries(task->retries)
      .number("wait", false, !task->wait);
}

YamlValue exit_code_yaml(int code) {
  if (code == NoExitCode::timeout) return YamlValue::of_text("timeout");
  if (code == NoExitCode::preempted) return YamlValue::of_text("preempted");
  if (code == NoExitCode::lost) return YamlValue::of_text("lost");
  return YamlValue::of_number(code);
}

std::string_view convention_word(Convention convention) {
  return word_for(convention, {"drover", "google", "azure"});
}

}  // namespace drover::detail
