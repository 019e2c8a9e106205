// Whole `drover` commands on generated files, each through a shell, which adds about a millisecond.
#include <fmt/format.h>
#include <fmt/os.h>

#include "command.hpp"
#include "growth.hpp"

namespace drover::bench {
namespace {

/// A file of `size` rows. In a row, {0} is its number from 1, and {1} the number before.
struct Generated {
  std::string name;
  std::string head;
  std::string row;
  /// If there is one, the rows are followed by this and then written again as `second_row`.
  std::string middle{};
  std::string second_row{};
  std::string tail{};
};

std::string file_of(const Generated& kind, std::uint64_t size) {
  std::string name = fmt::format("{}-{}", size, kind.name);
  if (std::filesystem::exists(scratch() / name)) return name;
  auto out = fmt::output_file((scratch() / name).string());
  for (const auto& [head, row] : {std::pair(kind.head, kind.row), std::pair(kind.middle, kind.second_row)}) {
    out.print(fmt::runtime(head), size);
    for (std::uint64_t number = 1; number <= size && !row.empty(); ++number)
      out.print(fmt::runtime(row), number, number - 1);
  }
  out.print("{}", kind.tail);
  return name;
}

int exit_status_of(const std::string& line) {
  const std::string script = R"(cd "$1" && drover=$2 && exec 2>&1 && eval "$3")";
  return execute({"sh", "-c", script, "sh", scratch(), DROVER_COMMAND, line}, "/dev/null").status;
}

// In `line`, {0} is the file and {1} the size. `preparation` is run once for each size, and is not timed.
void on_file(const std::string& shape, std::uint64_t usual, const Generated& kind, const std::string& line,
             int status = 0, const std::string& preparation = "true") {
  const auto run = [=](const std::string& text, std::uint64_t size) {
    return exit_status_of(fmt::format(fmt::runtime(text), file_of(kind, size), size));
  };
  grow(
      shape, usual, [=](std::uint64_t size) { return run(line, size) == status; },
      [=](std::uint64_t size) { run(preparation, size); });
}

void add_readers() {
  const std::string pool = "pools: [{{nodes: 100, cores: 8}}]\n";
  const std::string simulate = "$drover simulate {0}";
  const Generated jobs{"jobs.yaml", pool + "jobs:\n", "- {{name: j{0}, duration: {0}ms}}\n"};
  on_file("simulate: YAML jobs of one task", 20'000, jobs, simulate);
  on_file("simulate: the same with --report", 20'000, jobs, simulate + " --report page.html");
  on_file("simulate: the same with --attempts", 20'000, jobs, simulate + " --attempts attempts.csv");
  on_file("convert: the same", 20'000, jobs, "$drover convert {0}");
  on_file("simulate: a JSON chain of jobs", 20'000,
          {"chain.json", R"({{"jobs": [{{"name": "j0", "duration": 1}})",
           R"(, {{"name": "j{0}", "after": "j{1}", "duration": 1}})", "]}}"},
          simulate);
  on_file("simulate: an SWF trace, all submitted at once", 10'000,
          {"trace.swf", "; MaxProcs: 64\n", "{0} 0 0 {0} 3 -1 -1 3 1{0} -1 1 1 1 1 1 1 -1 -1\n"},
          simulate + " --policy easy");
  on_file("simulate: a WfFormat fan-out", 20'000,
          {"workflow.json",
           R"({{"schemaVersion": "1.5", "workflow": {{"specification": {{"tasks": [{{"id": "0"}})",
           R"(, {{"id": "{0}", "parents": ["0"]}})",
           R"(]}}, "execution": {{"tasks": [{{"id": "0", "runtimeInSeconds": 1}})",
           R"(, {{"id": "{0}", "runtimeInSeconds": 2}})", "]}}}"},
          simulate);
  on_file("simulate: an Azure chain of tasks", 20'000,
          {"azure.json", R"([{{"id": "0", "commandLine": "true"}})",
           R"(, {{"id": "{0}", "commandLine": "true", "dependsOn": {{"taskIds": ["{1}"]}}}})", "]"},
          simulate + " --duration 1s");
  on_file(
      "simulate: copies of a Google job", 10'000,
      {"google.json",
       R"({{"taskGroups": [{{"taskCount": 4, "taskSpec": {{"runnables": [{{"script": {{"text": "true"}}}}]}}}}]}})",
       ""},
      simulate + " --duration 1s --copies {1}");
  on_file("simulate: a quota for each job", 10'000,
          {"quotas.yaml", pool + "quotas:\n", "- {{name: lab/{0}, slots: 1}}\n", "jobs:\n",
           "- {{name: j{0}, quota: lab/{0}, tasks: 3, duration: {0}ms}}\n"},
          simulate);
  on_file("simulate: every job is cancelled", 10'000,
          {"cancel.yaml", pool + "jobs:\n", "- {{name: j{0}, tasks: 10, duration: 1h}}\n", "faults:\n",
           "- {{at: 1m, job: j{0}, kind: cancel}}\n"},
          simulate, 1);
  on_file(
      "simulate: every task fails three times", 100'000,
      {"fail.yaml",
       pool + "faults: [{{job: j, rate: 1}}]\njobs: [{{name: j, tasks: {0}, retries: 2, duration: 1s}}]", ""},
      simulate, 1);
  on_file("simulate: unlike jobs on a scaled pool", 10'000,
          {"scaled.yaml",
           "pools: [{{cores: 8, memory: 64GiB, boot: 90s, autoscale: {{min: 0, max: 200}}}}]\njobs:\n",
           "- {{name: j{0}, memory: {0}00KiB, submit: {0}00ms, duration: 10m}}\n"},
          simulate);
}

void add_runs() {
  const Generated jobs{"run.yaml", "jobs:\n", "- {{name: j{0}, command: [echo, '{0}']}}\n"};
  const Generated lines{"lines.txt", "", "{0}\n"};
  const std::string run = "rm -rf run; $drover run -j 2 --dir run ";
  on_file("run: jobs of one task", 300, jobs, run + "{0}");
  on_file("run: 64 slots", 300, lines, run + "-j 64 -- true < {0}");
  on_file("run: every task fails and is retried", 300, lines, run + "--retries 1 -- false < {0}", 1);
  on_file("run: a persistent worker", 20'000, lines, run + "--persistent -- cat < {0}");
  const std::string record = "[ -d record{1} ] || $drover run -j 2 --dir record{1} --persistent -- cat < {0}";
  for (const std::string look : {"resume", "jobs", "why", "logs", "simulate"})
    on_file(look + ": a finished run", 20'000, lines, "$drover " + look + " record{1}", 0, record);
  on_file("tasks: every row of a finished run", 20'000, lines, "$drover tasks record{1} --limit all", 0,
          record);
  on_file("report: a finished run", 20'000, lines, "$drover report record{1} -o page.html", 0, record);
  on_file("load: jobs of one task", 100'000, {"none", "", ""}, "$drover load --rate max --jobs {1}");
}

const bool command_shapes_registered = (add_readers(), add_runs(), true);

}  // namespace
}  // namespace drover::bench
