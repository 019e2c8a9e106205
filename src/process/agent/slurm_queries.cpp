#include "process/agent/slurm_queries.hpp"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <sstream>

#include "system/environment.hpp"
#include "system/subprocess.hpp"

namespace drover::detail {
namespace {

/// The ids of this user's jobs, or with "--steps" of the steps, that have exactly this name.
std::optional<Argv> ids_named(const std::string& name, const std::string& option) {
  const auto listing = ask_slurm({"squeue", "--me", "--all", "--noheader", "--format=%i %j", option});
  if (!listing) return std::nullopt;
  Argv ids;
  std::istringstream lines(*listing);
  for (std::string id, rest; lines >> id && std::getline(lines, rest);) {
    if (rest == ' ' + name) ids.push_back(id);
  }
  return ids;
}

/// Of a list such as "cpu=8,mem=1.50G". 0 if it is not there.
double allocated_amount(const std::string& list, const std::string& name) {
  const std::size_t at = (',' + list).find(',' + name + '=');
  if (at == std::string::npos) return 0;
  double amount = 0;
  const char* unit = std::from_chars(&list[at + name.size() + 1], &list[list.size()], amount).ptr;
  return std::ldexp(amount, 10 * static_cast<int>(std::string_view("KMGTP").find(*unit) + 1));
}

}  // namespace

std::optional<std::string> ask_slurm(const Argv& command) {
  Argv words{"env"};
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    if (text.starts_with("SQUEUE_") || text.starts_with("SCANCEL_") || text.starts_with("SINFO_"))
      words.insert(words.end(), {"-u", std::string(text.substr(0, text.find('=')))});
  }
  words.insert(words.end(), command.begin(), command.end());
  return output_of(words);
}

void apply_slurm_grant(protocol::Machine& machine) {
  const auto number = [](const char* name) -> std::uint64_t {
    return leading_number(environment_value(name));
  };
  if (environment_value("SLURMD_NODENAME").empty() || number("SLURM_CPUS_ON_NODE") == 0) return;
  machine.host = environment_value("SLURMD_NODENAME");
  machine.slurm_job = environment_value("SLURM_JOB_ID");
  machine.cores = static_cast<std::uint32_t>(number("SLURM_CPUS_ON_NODE"));
  machine.gpus = static_cast<std::uint32_t>(number("SLURM_GPUS_ON_NODE"));

  // A time, and then such as "cpu=8,mem=16G,node=2".
  std::istringstream job(ask_slurm({"squeue", "--noheader", "--Format=TimeLeft:30,tres-alloc:500",
                                    "--jobs=" + machine.slurm_job})
                             .value_or(""));
  std::string time_left;
  std::string allocated;
  job >> time_left >> allocated;
  machine.time_left = parse_slurm_time(time_left);
  // The variables are set only if the job asked for memory itself. A default is by the CPU.
  std::uint64_t bytes = std::max(number("SLURM_MEM_PER_NODE"), number("SLURM_MEM_PER_CPU") * machine.cores)
                        << 20;
  if (const double cpus = allocated_amount(allocated, "cpu"); bytes == 0 && cpus > 0)
    bytes = static_cast<std::uint64_t>(allocated_amount(allocated, "mem") * machine.cores / cpus);
  // Nodes that are configured with no memory have 1M.
  if (bytes > (std::uint64_t{machine.cores} << 20)) machine.memory_bytes = bytes;
}

Duration parse_slurm_time(std::string_view text) {
  if (text.find(':') == std::string_view::npos) return forever;
  Duration time{};
  using std::chrono::seconds;
  for (const seconds unit : {seconds(1), seconds(60), seconds(3600), seconds(86'400)}) {
    const std::size_t begin = text.find_last_of(":-") + 1;
    time += unit * leading_number(text.substr(begin));
    if (begin == 0) break;
    text = text.substr(0, begin - 1);
  }
  return time;
}

std::optional<Argv> find_in_slurm(const std::string& name) {
  auto jobs = ids_named(name, "--name=" + name);
  // The steps of the run's own jobs go with those.
  if (!jobs || !jobs->empty()) return jobs;
  // With --steps, squeue passes over --name.
  return ids_named(name, "--steps");
}

void cancel_in_slurm(Argv ids) {
  ids.insert(ids.begin(), "scancel");
  static_cast<void>(ask_slurm(ids));
}

}  // namespace drover::detail
