#include "process/command_checks.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <sstream>

#include "process/steps/step_commands.hpp"
#include "text/wording.hpp"
#include "workload/job_graph.hpp"
#include "workload/step_rules.hpp"

namespace drover::detail {
namespace {

constexpr std::string_view shell_hint = "; for a line of shell, add --shell";

bool can_run(const std::filesystem::path& file) {
  return ::access(file.c_str(), X_OK) == 0 && !std::filesystem::is_directory(file);
}

bool is_program(const std::string& program, const Workload::Job& job) {
  if (program.find('/') != std::string::npos) return can_run(program);
  const char* search = ::secure_getenv("PATH");
  for (const auto& [name, value] : job.environment) {
    if (name == "PATH") search = value.c_str();
  }
  std::istringstream folders(std::string(search != nullptr ? search : "/bin:/usr/bin") + ':');
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (can_run(std::filesystem::path(folder) / program)) return true;
  }
  return false;
}

void require_program(const std::string& program, const Workload::Job& job) {
  if (is_program(program, job)) return;
  if (program.find('/') != std::string::npos) {
    throw InvalidRequest(
        fmt::format("cannot run {}: {}", in_quotes(program),
                    ::access(program.c_str(), F_OK) == 0 ? "it is not executable" : "no such file"));
  }
  throw InvalidRequest(fmt::format("cannot run {}: it is not found in PATH{}", in_quotes(program),
                                   program.find(' ') != std::string::npos ? shell_hint : ""));
}

/// A program with a placeholder in its name can't be looked for, but 'echo {} | wc' is plainly not a name.
void refuse_shell_line_as_program(const Workload::Job& job) {
  const auto* argv = std::get_if<Argv>(&job.command);
  if (argv == nullptr || argv->size() != 1) return;
  const std::string& word = argv->front();
  const std::size_t space = word.find(' ');
  if (space == std::string::npos || !is_program(word.substr(0, space), job)) return;
  throw InvalidRequest(fmt::format("cannot run {}: all of it would be taken as the name of a program{}",
                                   in_quotes(word), shell_hint));
}

void refuse_unsupported(const Workload& workload) {
  if (workload.unsupported.empty()) return;
  std::string message = "the tasks would not do what the files say, so nothing was run:";
  for (const std::string& cause : workload.unsupported) message += "\n  " + printable(cause);
  throw InvalidRequest(message +
                       "\n'drover simulate' can do without these. To run without them, save the output of "
                       "'drover convert' and delete its 'unsupported' list");
}

}  // namespace

CommandTemplate template_of(const Workload& workload, const Workload::Job& job, bool has_input) {
  return with_place(workload, job.place, "job", job.name, [&] {
    for (const auto& [name, value] : job.environment) {
      if (name.empty() || name.find('=') != std::string::npos ||
          (name + value).find('\0') != std::string::npos) {
        throw InvalidRequest("the variable " + in_quotes(name) + " can't be put in an environment");
      }
    }
    return CommandTemplate::of(job.command, {.has_input = has_input, .persistent = job.persistent});
  });
}

bool is_join(const Workload::Job& job, bool has_input) {
  return job.tasks == 0U && !has_input && std::holds_alternative<std::monostate>(job.command);
}

void check_commands(const Workload& workload, bool has_input, const RunSettings& settings) {
  refuse_unsupported(workload);
  if (has_input && workload.jobs.size() != 1)
    throw InvalidRequest("only a workload of one job can take inputs");
  check_staged_commands(workload, has_input);
  for (const Workload::Job& job : workload.jobs) {
    if (is_join(job, has_input) || needs_staging(job)) continue;
    const std::optional<std::string> program = template_of(workload, job, has_input).fixed_program();
    // Among several jobs, one may build the program of another. Other machines have programs of their own.
    if (workload.jobs.size() != 1 || settings.on.value_or(NodeSource::local) != NodeSource::local) continue;
    program ? require_program(*program, job) : refuse_shell_line_as_program(job);
  }
}

}  // namespace drover::detail
