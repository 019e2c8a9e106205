// drover simulate: runs workload files, traces, workflows or a recorded run in virtual time, once or as a
// sweep.
#include <drover/report.hpp>
#include <drover/sweep.hpp>
#include <memory>

#include "looking.hpp"
#include "output_files.hpp"
#include "reading_flags.hpp"
#include "report/attempts_csv.hpp"
#include "text/wording.hpp"
#include "workload/policy_names.hpp"
#include "workload_flags.hpp"

namespace drover::command {
namespace {

struct SimulateFlags : WorkloadFlags {
  /// The first may name a run.
  std::vector<std::string> files;
  ReadingFlags reading;
  SweepOptions sweep;
  bool is_sweep = false;
};

Setting parse_setting(const std::string& text) {
  const std::size_t equals = text.find('=');
  if (equals == std::string::npos) throw InvalidRequest(detail::in_quotes(text) + " is not KEY=VALUE");
  return {text.substr(0, equals), text.substr(equals + 1)};
}

std::uint32_t parse_small_count(std::string_view text) {
  return static_cast<std::uint32_t>(detail::parse_count(text, SweepOptions::most_runs));
}

Scenario scenario_of(const SimulateFlags& given, const std::filesystem::path& run) {
  if (run.empty()) return Scenario(given.reading.texts(given.files));
  if (given.reading.options.copies || given.reading.options.duration) {
    throw InvalidRequest("--copies and --duration are for files; a run has its own jobs and durations");
  }
  return Scenario(RunRecord(run), given.reading.texts(std::span(given.files).subspan(1)));
}

std::vector<Setting> settings_of(const SimulateFlags& given) {
  std::vector<Setting> settings;
  if (given.slots) settings.push_back({"slots", std::to_string(*given.slots)});
  if (given.policy_given)
    settings.push_back(
        {"policy", std::string(detail::policy_names.at(static_cast<std::size_t>(given.policy)))});
  settings.insert(settings.end(), given.sweep.settings.begin(), given.sweep.settings.end());
  return settings;
}

ExitStatus simulate_once(const SimulateFlags& given, const std::filesystem::path& run) {
  check_output_files(given.outputs(), given.files, run);
  auto [workload, options] = scenario_of(given, run).with(settings_of(given));

  // Opened on first use, so that a workload that is refused leaves an older file as it was.
  std::optional<detail::AttemptsCsv> attempts;
  const auto open_attempts = [&]() -> detail::AttemptsCsv& {
    return attempts ? *attempts : attempts.emplace(given.attempts_file);
  };
  if (!given.attempts_file.empty()) {
    options.on_attempt = [&](const AttemptRecord& attempt) { open_attempts().write(attempt); };
  }
  Report report(*workload);
  if (!given.report_file.empty()) report.follow(options);

  const Summary summary = simulate(*workload, options);
  if (!given.attempts_file.empty()) open_attempts().close();
  if (!given.report_file.empty()) write_report_file(given.report_file, report.html(summary));
  print(given.json ? to_json(summary) : to_text(summary));
  return summary.ok() ? ExitStatus::success : ExitStatus::failure;
}

ExitStatus simulate_sweep(const SimulateFlags& given, const std::filesystem::path& run) {
  if (!given.attempts_file.empty() || !given.report_file.empty()) {
    throw InvalidRequest("--attempts and --report are for one simulation; choose a row with --set KEY=VALUE");
  }
  SweepOptions options = given.sweep;
  options.settings = settings_of(given);
  const Sweep result = sweep(scenario_of(given, run), options);
  print(given.json ? to_json(result) : to_text(result));
  return result.ok() ? ExitStatus::success : ExitStatus::failure;
}

ExitStatus simulate_arguments(const SimulateFlags& given) {
  std::filesystem::path run = find_run(given.files.front());
  if (std::error_code unreadable; !is_directory(run, unreadable)) run.clear();
  for (const std::string& file : std::span(given.files).subspan(1)) {
    if (stands_for_a_run(file))
      throw InvalidRequest(detail::printable(file) + " is not a file; only the first argument can be a run");
  }
  return given.is_sweep ? simulate_sweep(given, run) : simulate_once(given, run);
}

}  // namespace

Action declare_simulate(Flags& flags) {
  const auto given = std::make_shared<SimulateFlags>();
  SweepOptions& sweep = given->sweep;
  bool& is_sweep = given->is_sweep;
  const auto setting_of = [&sweep](const char* key) {
    return [&sweep, key](const std::string& value) { sweep.settings.push_back({key, value}); };
  };

  flags.arguments(
      "FILE", given->files, Flags::Presence::required,
      "Workload files, cloud files, traces or workflows. The first may be a run that has ended, or "
      "'last'; the rest then replace its pools and quotas");
  given->declare(flags);
  given->reading.declare(flags);
  flags.option("--seed", "N", setting_of("seed"), "For random durations and faults. Default: 0");
  flags.option("--start-time", "TIME", setting_of("start_time"),
               "The date and time at the start, as formulas see it. Default: 2024-01-01T00:00Z, a Monday");
  flags.option(
      "--set", "KEY=VALUE", [&](const std::string& text) { sweep.settings.push_back(parse_setting(text)); },
      "Change one key of the workload, such as pools.general.nodes=8");
  flags.option(
      "--vary", "KEY=A,B,C",
      [&](const std::string& text) {
        sweep.vary.push_back(parse_variation(text));
        is_sweep = true;
      },
      "Compare values of a key in a table. Given more than once, it tries every combination");
  flags.option(
      "--repeat", "N",
      [&](const std::string& text) {
        sweep.repeat = parse_small_count(text);
        is_sweep = true;
      },
      "Simulate each combination with N seeds, and show the means");
  flags.option("--threads", "N", sweep.threads, parse_small_count, "For a sweep. Default: one for each CPU");
  flags.footer(
      "Examples:\n"
      "  drover simulate work.yaml --vary pools.general.nodes=10,20,40 --vary policy=fair,fcfs\n"
      "  drover simulate last bigger-pool.yaml");
  return [given] { return simulate_arguments(*given); };
}

}  // namespace drover::command
