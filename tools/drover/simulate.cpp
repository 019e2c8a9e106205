// drover simulate: runs workload files, traces and workflows in virtual time.
#include <drover/report.hpp>
#include <drover/simulation.hpp>
#include <memory>

#include "reading_flags.hpp"
#include "report/attempts_csv.hpp"
#include "report_file.hpp"
#include "workload_flags.hpp"

namespace drover::command {
namespace {

struct SimulateFlags : WorkloadFlags {
  std::vector<std::string> files;
  ReadingFlags reading;
  std::uint64_t seed = 0;
};

ExitStatus simulate_files(const SimulateFlags& given) {
  const std::vector<std::filesystem::path> files(given.files.begin(), given.files.end());
  const Workload workload = read_workload(files, given.reading.options);
  SimulationOptions options{.policy = given.policy, .slots = given.slots, .seed = given.seed};

  // Opened on first use, so that a workload that is refused leaves an older file as it was.
  std::optional<detail::AttemptsCsv> attempts;
  const auto open_attempts = [&]() -> detail::AttemptsCsv& {
    return attempts ? *attempts : attempts.emplace(given.attempts_file);
  };
  if (!given.attempts_file.empty()) {
    for (const std::filesystem::path& file : files) {
      if (std::error_code absent; std::filesystem::equivalent(file, given.attempts_file, absent)) {
        throw InvalidRequest("--attempts would overwrite the input " + file.string());
      }
    }
    options.on_attempt = [&](const AttemptRecord& attempt) { open_attempts().write(attempt); };
  }

  check_report_file(given.report_file, given.files, given.attempts_file);
  Report report(workload);
  if (!given.report_file.empty()) report.follow(options);

  const Summary summary = simulate(workload, options);
  if (!given.attempts_file.empty()) open_attempts().close();
  if (!given.report_file.empty()) write_report_file(given.report_file, report.html(summary));
  print(given.json ? to_json(summary) : to_text(summary));
  return summary.ok() ? ExitStatus::success : ExitStatus::failure;
}

}  // namespace

Action declare_simulate(Flags& flags) {
  const auto given = std::make_shared<SimulateFlags>();
  flags.arguments("FILE", given->files, Flags::Presence::required,
                  "Workload files, SWF traces or WfFormat workflows, plain or gzipped");
  given->declare(flags);
  given->reading.declare(flags);
  flags.option(
      "--seed", "N", given->seed, [](std::string_view text) { return detail::parse_count(text); },
      "For random durations and faults. Default: 0");
  return [given] { return simulate_files(*given); };
}

}  // namespace drover::command
