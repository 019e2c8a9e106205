// Reads --on, --launcher and their relatives into a run's settings.
#include "node_flags.hpp"

#include "process/run_settings.hpp"
#include "text/units.hpp"

namespace drover::command {
namespace {

/// Slurm's own forms, in which a bare number is minutes, are left as they are.
std::string slurm_time(const std::string& text) {
  const bool has_unit = text.find_first_of("0123456789") != std::string::npos &&
                        text.find_first_not_of("0123456789:-") != std::string::npos;
  if (!has_unit) return text;
  return std::to_string(std::chrono::ceil<std::chrono::minutes>(detail::parse_duration(text)).count());
}

}  // namespace

void declare_node_flags(Flags& flags, RunSettings& settings) {
  const auto as_it_is = [](const std::string& value) { return value; };
  const auto for_srun = [&settings](const std::string& prefix) {
    return [&settings, prefix](const std::string& value) {
      // It drops what stands before it, which should be only the options of the run that is resumed.
      std::vector<std::string>& options = settings.srun_options;
      options.insert(prefix + value == "none" ? options.begin() : options.end(), prefix + value);
    };
  };
  flags.choice(
      "--on", {"local", "slurm"},
      [&settings](std::size_t place) { settings.on = static_cast<NodeSource>(place); },
      "Where nodes come from. Default: local");
  flags.option("--nodes", "N|MIN-MAX", settings.nodes, detail::parse_node_range,
               "How many nodes to get from Slurm or a launcher, unless a file gives pools");
  flags.option("--partition", "NAME", for_srun("--partition="), "Passed to srun");
  flags.option("--account", "NAME", for_srun("--account="), "Passed to srun");
  flags.option(
      "--time", "LIMIT", [pass = for_srun("--time=")](const std::string& value) { pass(slurm_time(value)); },
      "Passed to srun: each node's time limit, as in 4:00:00 or 4h");
  flags.option("--srun-option", "[POOL:]OPTION", for_srun(""),
               "Passed to srun, as in --srun-option=--qos=high");
  flags.option("--launcher", "COMMAND", settings.launcher, as_it_is,
               "Reach other machines through this, as in 'ssh {host}'");
  flags.option("--hosts", "LIST", settings.hosts, as_it_is, "What {host} stands for, as in a,b,gpu[01-04]");
  flags.option("--remote-drover", "PATH", settings.remote_drover, as_it_is,
               "Drover on the other machines. Default: where it is on this one");
  flags.option("--lost-after", "TIME", settings.lost_after, detail::parse_duration,
               "A node that is silent for this long is lost. Default: 30s");
}

}  // namespace drover::command
