// drover runs and drover prune: the runs in the default place, and deleting old ones.
#include <fmt/chrono.h>
#include <fmt/format.h>

#include "looking.hpp"
#include "text/shell_words.hpp"
#include "text/units.hpp"
#include "text/wording.hpp"

namespace drover::command {
namespace {

struct ListedRun {
  std::filesystem::path folder;
  /// None if its record can't be read.
  std::optional<RunStatus> status{};
  std::string problem{};
};

/// Oldest first.
std::vector<ListedRun> read_runs(const std::string& parent) {
  std::vector<ListedRun> runs;
  for (const auto& folder : list_runs(parent.empty() ? runs_folder() : std::filesystem::path(parent))) {
    ListedRun& run = runs.emplace_back(ListedRun{.folder = folder});
    try {
      run.status = RunRecord(folder).status();
    } catch (const std::exception& error) {
      run.problem = error.what();
    }
  }
  std::ranges::stable_sort(runs, {},
                           [](const ListedRun& run) { return run.status.value_or(RunStatus{}).created; });
  return runs;
}

std::string describe_work(const RunStatus& status) {
  if (status.jobs != 1) return detail::counted(status.jobs, "job");
  if (const auto* script = std::get_if<ShellLine>(&status.command)) return script->text;
  const auto& argv = std::get<Argv>(status.command);
  return argv.empty() ? "1 job with steps" : detail::shell_line(argv);
}

void print_runs_as_table(const std::vector<ListedRun>& runs) {
  constexpr std::size_t most_shown = 60;
  std::vector<TableRow> rows{{"RUN", "STARTED", "STATE", "TASKS", "SUCCEEDED", "FAILED", "WORK"}};
  for (const auto& [folder, status, problem] : runs) {
    if (!status) {
      rows.push_back({folder.filename(), "", "unreadable", "", "", "", problem});
      continue;
    }
    rows.push_back(
        {folder.filename(),
         fmt::format("{:%F %R}", fmt::localtime(std::chrono::system_clock::to_time_t(status->created))),
         std::string(name_of(status->state)), std::to_string(status->tasks.total),
         std::to_string(status->tasks.succeeded), std::to_string(status->tasks.failed),
         describe_work(*status).substr(0, most_shown)});
  }
  print_table(std::move(rows));
}

void print_runs_as_json(const std::vector<ListedRun>& runs) {
  std::vector<std::string> items;
  for (const auto& [folder, status, problem] : runs) {
    const std::string rest =
        status ? fmt::format(R"("state": "{}", "started_unix_s": {}, "jobs": {}, {})", name_of(status->state),
                             std::chrono::system_clock::to_time_t(status->created), status->jobs,
                             json_counts(status->tasks))
               : R"("state": "unreadable", "problem": )" + detail::json_string(problem);
    items.push_back(fmt::format(R"({{"folder": {}, {}}})", detail::json_string(folder.native()), rest));
  }
  print_json_list(items);
}

struct PruneOptions {
  std::vector<std::string> runs;
  std::string parent;
  std::optional<Duration> older_than;
  std::optional<std::uint64_t> keep;
  bool dry_run = false;
};

std::vector<std::filesystem::path> runs_to_prune(const PruneOptions& options) {
  if (options.runs.empty() == !(options.older_than || options.keep)) {
    throw InvalidRequest("name the runs to delete, or else give --older-than or --keep");
  }
  std::vector<std::filesystem::path> folders;
  std::ranges::transform(options.runs, std::back_inserter(folders), find_run);
  if (!folders.empty()) return folders;

  std::vector<ListedRun> runs = read_runs(options.parent);
  runs.resize(runs.size() - std::min<std::uint64_t>(options.keep.value_or(0), runs.size()));
  const auto cutoff = std::chrono::system_clock::now() - options.older_than.value_or(Duration::zero());
  for (const auto& [folder, status, problem] : runs) {
    if (status && status->state != RunState::running && status->last_active <= cutoff)
      folders.push_back(folder);
  }
  return folders;
}

void declare_parent(Flags& flags, std::string& parent) {
  flags.text("--in", "FOLDER", parent,
             "The folder that holds the runs (default: ~/.local/state/drover/runs)");
}

}  // namespace

Action declare_runs(Flags& flags) {
  flags.footer("Example: drover runs --json");
  struct Options {
    std::string parent;
    bool json = false;
  };
  const auto options = std::make_shared<Options>();
  declare_parent(flags, options->parent);
  flags.flag("--json", options->json, "Print JSON");
  return [options] {
    (options->json ? print_runs_as_json : print_runs_as_table)(read_runs(options->parent));
    return ExitStatus::success;
  };
}

Action declare_prune(Flags& flags) {
  flags.footer("Example: drover prune --older-than 30d --keep 10");
  const auto options = std::make_shared<PruneOptions>();
  flags.arguments("RUN", options->runs, Flags::Presence::optional, "Runs to delete");
  declare_parent(flags, options->parent);
  flags.option("--older-than", "TIME", options->older_than, detail::parse_duration,
               "Delete runs that have been at rest this long, such as 30d");
  flags.count("--keep", options->keep, "Spare the newest N");
  flags.flag("-n,--dry-run", options->dry_run, "Only say what would be deleted");
  return [options] {
    for (const auto& folder : runs_to_prune(*options)) {
      if (!options->dry_run) remove_run(folder);
      print((options->dry_run ? "would delete " : "deleted ") + detail::printable(folder.native()) + '\n');
    }
    return ExitStatus::success;
  };
}

}  // namespace drover::command
