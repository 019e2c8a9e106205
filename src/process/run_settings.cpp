// Writes and reads each setting by name.
#include "process/run_settings.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "text/units.hpp"
#include "text/wording.hpp"
#include "workload/policy_names.hpp"

namespace drover::detail {
namespace {

// The places of the names are the values of OutputOrder and NodeSource.
constexpr std::array<std::string_view, 3> stored_orders{"grouped", "ordered", "live"};
constexpr std::array<std::string_view, 3> stored_sources{"local", "slurm", "launcher"};

constexpr Duration least_patience = std::chrono::milliseconds(100);
constexpr Duration most_patience = std::chrono::hours(24);

std::string srun_option_key(std::size_t place) { return fmt::format("srun_option_{:06}", place); }

std::optional<NodeSource> source_of(const RunSettings& settings) {
  return !settings.on && settings.launcher ? NodeSource::launcher : settings.on;
}

RunSettings from_stored(const StoredSettings& stored) {
  const auto place = [](const auto& names, const std::string& name) {
    const auto found = std::ranges::find(names, name);
    if (found == names.end()) throw InvalidRequest("the run has an unknown setting, " + in_quotes(name));
    return found - names.begin();
  };
  RunSettings settings;
  for (const auto& [name, value] : stored) {
    if (name == "slots")
      settings.slots = static_cast<std::uint32_t>(parse_count(value, most_slots_on_a_node));
    if (name == "policy") settings.policy = static_cast<Policy>(place(policy_names, value));
    if (name == "halt_after") settings.halt_after = parse_count(value);
    if (name == "kill_after_ns") settings.kill_after = Duration(parse_count(value));
    if (name == "order") settings.order = static_cast<OutputOrder>(place(stored_orders, value));
    if (name == "on") settings.on = static_cast<NodeSource>(place(stored_sources, value));
    if (name == "nodes") settings.nodes = parse_node_range(value);
    if (name == srun_option_key(settings.srun_options.size())) settings.srun_options.push_back(value);
    if (name == "launcher") settings.launcher = value;
    if (name == "hosts") settings.hosts = value;
    if (name == "remote_drover") settings.remote_drover = value;
    if (name == "lost_after_ns") settings.lost_after = Duration(parse_count(value));
  }
  return settings;
}

}  // namespace

NodeRange parse_node_range(const std::string& text) {
  const std::size_t dash = text.find_first_of("-:", 1);
  const auto count = [](const std::string& digits) {
    return static_cast<std::uint32_t>(parse_count(digits, most_nodes));
  };
  return {.min = count(text.substr(0, dash)), .max = count(text.substr(dash + 1))};
}

StoredSettings to_stored(const RunSettings& settings) {
  StoredSettings stored;
  if (settings.slots) stored["slots"] = std::to_string(*settings.slots);
  if (settings.policy) stored["policy"] = policy_names.at(static_cast<std::size_t>(*settings.policy));
  if (settings.halt_after) stored["halt_after"] = std::to_string(*settings.halt_after);
  if (settings.kill_after) stored["kill_after_ns"] = std::to_string(settings.kill_after->count());
  if (settings.order) stored["order"] = stored_orders.at(static_cast<std::size_t>(*settings.order));
  if (const auto on = source_of(settings)) stored["on"] = stored_sources.at(static_cast<std::size_t>(*on));
  if (settings.nodes) stored["nodes"] = fmt::format("{}-{}", settings.nodes->min, settings.nodes->max);
  for (std::size_t place = 0; place < settings.srun_options.size(); ++place)
    stored[srun_option_key(place)] = settings.srun_options[place];
  if (settings.launcher) stored["launcher"] = *settings.launcher;
  if (settings.hosts) stored["hosts"] = *settings.hosts;
  if (settings.remote_drover) stored["remote_drover"] = *settings.remote_drover;
  if (settings.lost_after) stored["lost_after_ns"] = std::to_string(settings.lost_after->count());
  return stored;
}

RunSettings merge_settings(const RunSettings& given, const StoredSettings& stored) {
  // Of two srun options of one name the later counts, so a new time limit leaves the account as it was.
  RunSettings later = given;
  later.srun_options = from_stored(stored).srun_options;
  later.srun_options.insert(later.srun_options.end(), given.srun_options.begin(), given.srun_options.end());
  StoredSettings merged = to_stored(later);
  merged.insert(stored.begin(), stored.end());
  return from_stored(merged);
}

void check_settings(RunSettings& settings, const RunSettings& given, const Workload& workload) {
  settings.on = source_of(settings);
  const auto refuse_if = [](bool is_wrong, const char* cause) {
    if (is_wrong) throw InvalidRequest(cause);
  };
  const NodeSource on = settings.on.value_or(NodeSource::local);
  refuse_if(settings.kill_after && *settings.kill_after < Duration::zero(), "kill_after is negative");
  refuse_if(given.launcher && on != NodeSource::launcher, "give --on or --launcher, not both");
  refuse_if(given.hosts && on != NodeSource::launcher, "--hosts needs --launcher");
  refuse_if(!given.srun_options.empty() && on != NodeSource::slurm, "options for srun need --on slurm");
  refuse_if(on == NodeSource::local && (given.nodes || given.remote_drover || given.lost_after),
            "--nodes, --remote-drover and --lost-after need --on slurm or --launcher");
  refuse_if(given.nodes && !workload.pools.empty(), "--nodes has no use, since the workload has pools");
  refuse_if(given.nodes && (given.nodes->max == 0 || given.nodes->min > given.nodes->max),
            "--nodes takes a count of at least 1, or the least and the most, as in 0-8");
  refuse_if(given.lost_after && (*given.lost_after < least_patience || *given.lost_after > most_patience),
            "--lost-after must be from 100ms to 24h");
  refuse_if(given.remote_drover == "", "--remote-drover is empty");
}

}  // namespace drover::detail
