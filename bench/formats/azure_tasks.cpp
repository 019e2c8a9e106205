// Loads Azure Batch tasks with dependencies from text in memory, beside the JSON library parsing the same
// text. Both free what they built inside the timed part.
#include <fmt/format.h>

#include <drover/workload.hpp>
#include <nlohmann/json.hpp>

#include "harness.hpp"

namespace drover::bench {
namespace {

/// The `dependsOn` of a task that has at least one before it.
using DependsOn = std::string (*)(std::uint64_t task);

std::string id_range(std::uint64_t first, std::uint64_t last) {
  return fmt::format(R"({{"taskIdRanges": [{{"start": {}, "end": {}}}]}})", first, last);
}

std::string task_file(std::uint64_t tasks, DependsOn depends_on) {
  std::string text = "[";
  for (std::uint64_t task = 0; task < tasks; ++task) {
    text += fmt::format(R"({0}{{"id": "{1}", "commandLine": "/bin/sh -c './render --frame {1}'"{2}{3}}})",
                        task == 0 ? "\n" : ",\n", task, task == 0 ? "" : R"(, "dependsOn": )",
                        task == 0 ? "" : depends_on(task));
  }
  return text + "\n]\n";
}

void add_shape(std::string_view shape, std::uint64_t tasks, DependsOn depends_on) {
  const std::string group = fmt::format("{} Azure tasks, {}", tasks, shape);
  compare(group, "drover", [=](benchmark::State& state) {
    const WorkloadText file{"tasks.json", task_file(tasks, depends_on)};
    while (state.KeepRunning()) {
      const Workload workload = parse_workload({&file, 1});
      if (workload.jobs.at(tasks - 1).after.empty()) state.SkipWithError("the dependencies were lost");
    }
    set_tasks(state, tasks);
  });
  compare(group, "nlohmann", [=](benchmark::State& state) {
    const std::string text = task_file(tasks, depends_on);
    while (state.KeepRunning()) {
      if (nlohmann::json::parse(text).size() != tasks) state.SkipWithError("tasks were lost");
    }
    set_tasks(state, tasks);
  });
}

const bool shapes_registered = [] {
  for (const std::uint64_t tasks : {10'000U, 100'000U, 400'000U}) {
    add_shape("each after two ids", tasks, [](std::uint64_t task) {
      return fmt::format(R"({{"taskIds": ["{}", "{}"]}})", task / 2, task - 1);
    });
    add_shape("each after the last 100", tasks, [](std::uint64_t task) {
      return id_range(task - std::min<std::uint64_t>(task, 100), task - 1);
    });
    add_shape("each after all before it", tasks, [](std::uint64_t task) { return id_range(0, task - 1); });
  }
  return true;
}();

}  // namespace
}  // namespace drover::bench
