// Reads steps and node tasks. What must hold between keys is checked later, for workloads from any source.
#include "formats/step_keys.hpp"

#include "text/wording.hpp"

namespace drover::detail {
namespace {

void read_barrier(const InputField& in, Step& out) {
  out.action = Step::Barrier{};
  if (!in.is(Value::Kind::null)) out.name = in.text();
}

constexpr InputField::Key<Step> step_keys[] = {
    {"name", [](const InputField& in, Step& out) { out.name = in.text(); }},
    {"command", [](const InputField& in, Step& out) { out.action = read_command(in); }},
    {"script", [](const InputField& in, Step& out) { out.action = Step::Script{in.text()}; }},
    {"script_file", [](const InputField& in, Step& out) { out.action = Step::ScriptFile{in.text()}; }},
    {"barrier", read_barrier},
    {"background", [](const InputField& in, Step& out) { out.background = in.boolean(); }},
    {"always_run", [](const InputField& in, Step& out) { out.always_run = in.boolean(); }},
    {"ignore_exit_status", [](const InputField& in, Step& out) { out.ignore_exit_status = in.boolean(); }},
    {"timeout", [](const InputField& in, Step& out) { out.timeout = in.duration(); }},
    {"env", [](const InputField& in, Step& out) { out.environment = read_environment(in); }},
};

Step read_step(const InputField& field) {
  Step step;
  if (field.is(Value::Kind::scalar) && field.text() == "barrier") return {.action = Step::Barrier{}};
  field.read_keys(step_keys, step);
  int actions = 0;
  for (const std::string_view key : {"command", "script", "script_file", "barrier"}) {
    if (field.find(key)) ++actions;
  }
  if (actions != 1) field.refuse("a step has exactly one of command, script, script_file and barrier");
  return step;
}

constexpr InputField::Key<NodeTask> node_task_keys[] = {
    {"command", [](const InputField& in, NodeTask& out) { out.command = read_command(in); }},
    {"env", [](const InputField& in, NodeTask& out) { out.environment = read_environment(in); }},
    {"convention", [](const InputField& in, NodeTask& out) { out.convention = read_convention(in); }},
    {"timeout", [](const InputField& in, NodeTask& out) { out.timeout = in.duration(); }},
    {"retries", [](const InputField& in, NodeTask& out) { out.retries = read_retries(in); }},
    {"wait", [](const InputField& in, NodeTask& out) { out.wait = in.boolean(); }},
};

int read_exit_code(const InputField& field) {
  if (field.text() == "timeout") return NoExitCode::timeout;
  if (field.text() == "preempted") return NoExitCode::preempted;
  if (field.text() == "lost") return NoExitCode::lost;
  return static_cast<int>(field.count(UINT8_MAX));
}

template <class Item>
std::vector<Item> read_each(const InputField& list, Item (*read)(const InputField&)) {
  std::vector<Item> items;
  for (const InputField& item : list.items()) items.push_back(read(item));
  return items;
}

}  // namespace

Command read_command(const InputField& field) {
  if (!field.is(Value::Kind::list)) return ShellLine{field.text()};
  if (field.items().empty()) field.refuse("the list names no program");
  return field.texts();
}

Environment read_environment(const InputField& field) {
  Environment environment;
  for (const InputField& entry : field.entries()) {
    if (entry.key().empty() ||
        entry.key().find_first_of(std::string_view("=\0", 2)) != std::string_view::npos) {
      field.refuse(in_quotes(entry.key()) + " can't name a variable");
    }
    environment.emplace_back(entry.key(), entry.text());
  }
  return environment;
}

std::vector<Environment> read_task_environments(const InputField& list) {
  return read_each(list, read_environment);
}

std::vector<Step> read_steps(const InputField& list) { return read_each(list, read_step); }

NodeTask read_node_task(const InputField& field) {
  if (!field.is(Value::Kind::map)) return {.command = read_command(field)};
  NodeTask task;
  field.read_keys(node_task_keys, task);
  if (!field.find("command")) field.refuse("the key 'command' is missing");
  return task;
}

Count read_retries(const InputField& field) {
  return field.text() == "unlimited" ? unlimited : Count(field.count32());
}

Convention read_convention(const InputField& field) {
  return field.one_of<Convention>({"drover", "google", "azure"});
}

std::vector<int> read_exit_codes(const InputField& list) { return read_each(list, read_exit_code); }

}  // namespace drover::detail
