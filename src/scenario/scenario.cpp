// Builds a trial from a scenario's source and some settings. Files are read again only if a setting is in
// them.
#include <fmt/format.h>

#include <algorithm>
#include <drover/dispatcher.hpp>
#include <drover/formula.hpp>
#include <drover/scenario.hpp>

#include "scenario/overlay.hpp"
#include "scenario/replay.hpp"
#include "scenario/workload_edit.hpp"
#include "text/units.hpp"
#include "text/wording.hpp"
#include "workload/plan.hpp"
#include "workload/policy_names.hpp"

namespace drover {
namespace {

/// Returns whether the key is one of the options.
bool set_option(const Setting& setting, SimulationOptions& options) {
  if (setting.key == "policy") {
    const auto policy = std::ranges::find(detail::policy_names, setting.value);
    if (policy == detail::policy_names.end())
      throw InvalidRequest(fmt::format("a policy is one of {}", fmt::join(detail::policy_names, ", ")));
    options.policy = static_cast<Policy>(policy - detail::policy_names.begin());
  } else if (setting.key == "slots") {
    options.slots = detail::parse_slots(setting.value);
  } else if (setting.key == "seed") {
    options.seed = detail::parse_count(setting.value);
  } else {
    return false;
  }
  return true;
}

/// Puts the settings in front of what `step` refuses.
template <class Step>
auto blaming(std::span<const Setting> settings, Step step) {
  try {
    return step();
  } catch (const InvalidRequest& refusal) {
    std::string message;
    for (const Setting& setting : settings) {
      message += fmt::format("{}{}={}", message.empty() ? "" : ", ", setting.key, setting.value);
    }
    throw InvalidRequest(detail::printable(message) + ": " + refusal.what());
  }
}

}  // namespace

struct Scenario::Source {
  /// After a run's own files, which are empty stand-ins here, so that places count files alike.
  std::vector<WorkloadText> files;
  detail::WrittenItems written;
  detail::VmSizes sizes;
  /// The workload of the run, if this is one.
  std::optional<Workload> run;
  Trial plain;

  void read_files() {
    detail::TextsRead read =
        detail::read_texts(files, [this](const detail::Value& root, std::uint32_t) -> const detail::Value& {
          detail::note_written_items(root, written);
          return root;
        });
    sizes = std::move(read.sizes);
    plain.workload = std::make_shared<const Workload>(whole(std::move(read.workload)));
  }

  [[nodiscard]] Workload whole(Workload of_files) const {
    if (run) return detail::overlaid(*run, std::move(of_files));
    detail::require_jobs(of_files);
    return of_files;
  }

  /// Whether a run would seem faster on more slots only because each comes with a core.
  [[nodiscard]] bool adds_cores_to_a_busy_run(const SimulationOptions& options) const {
    constexpr double least_cores_when_busy = 0.25;
    return run && plain.options.slots && options.slots > plain.options.slots &&
           std::ranges::any_of(run->jobs, [](const Workload::Job& job) {
             return job.cpu.value_or(0) >= least_cores_when_busy;
           });
  }

  void check_applies(const Setting& setting) const {
    const auto [section, below] = detail::split_path(setting.key);
    const bool of_all_jobs = section == "copies" || section == "duration" || section == "all_jobs";
    if (of_all_jobs && (run || files.empty())) throw InvalidRequest("this key is for the jobs of files");
    if (run && section == "jobs" && fmt::format(".{}.", below).find(".duration.") != std::string::npos) {
      throw InvalidRequest("a run's tasks take the durations that it measured");
    }
  }

  /// `options` loses its slots if the default pool becomes a pool of the workload.
  [[nodiscard]] Workload edited(std::span<const Setting> settings, SimulationOptions& options) const {
    for (const Setting& setting : settings) check_applies(setting);
    detail::WorkloadEdit edit(settings, *plain.workload, written);
    Workload workload = edit.changes_files() ? whole(edit.read(files).workload) : *plain.workload;
    const auto is_of_pools = [](const Setting& setting) {
      return detail::split_path(setting.key).first == "pools";
    };
    if (workload.pools.empty() && std::ranges::any_of(settings, is_of_pools)) {
      workload.pools.push_back({.name = detail::default_pool_name,
                                .cores = std::exchange(options.slots, std::nullopt).value_or(usable_cpus()),
                                .place = {.file = static_cast<std::uint32_t>(workload.files.size())}});
    }
    edit.finish(workload, sizes);
    return workload;
  }
};

Scenario::Scenario(std::vector<WorkloadText> files) {
  const auto source = std::make_shared<Source>();
  source->files = std::move(files);
  source->read_files();
  source_ = source;
}

Scenario::Scenario(Workload workload) {
  const auto source = std::make_shared<Source>();
  source->plain.workload = std::make_shared<const Workload>(std::move(workload));
  source_ = source;
}

Scenario::Scenario(const RunRecord& run, std::vector<WorkloadText> changes) {
  const auto source = std::make_shared<Source>();
  detail::Replay replay = detail::read_replay(run);
  for (const std::string& name : replay.workload.files) source->files.push_back({name, "{}"});
  std::ranges::move(changes, std::back_inserter(source->files));
  source->run = std::move(replay.workload);
  source->read_files();

  SimulationOptions& options = source->plain.options = std::move(replay.options);
  if (!source->plain.workload->pools.empty()) options.slots.reset();
  if (const std::optional<std::string> policy = run.setting("policy"))
    set_option({"policy", *policy}, options);
  source_ = source;
}

Trial Scenario::with(std::span<const Setting> settings) const {
  Trial trial = source_->plain;
  std::vector<Setting> edits;
  std::optional<UtcTime> start_time;
  for (const Setting& setting : settings) {
    blaming({&setting, 1}, [&] {
      if (setting.key == "start_time") {
        start_time = parse_utc_time(setting.value);
      } else if (!set_option(setting, trial.options)) {
        edits.push_back(setting);
      }
    });
  }
  const bool adds_cores = source_->adds_cores_to_a_busy_run(trial.options);
  if (edits.empty() && !start_time && !adds_cores) return trial;

  Workload workload = blaming(edits, [&] { return source_->edited(edits, trial.options); });
  if (start_time) workload.start_time = start_time;
  if (adds_cores && workload.pools.empty()) {
    workload.notes.emplace_back(
        "the run's tasks kept CPUs busy, and each slot here has a core of its own; for more slots on the "
        "same machine, set pools.default.cores to its CPUs and change pools.default.slots");
  }
  trial.workload = std::make_shared<const Workload>(std::move(workload));
  return trial;
}

}  // namespace drover
