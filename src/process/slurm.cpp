#include "process/slurm.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <random>
#include <sstream>

#include "process/agent/slurm_queries.hpp"
#include "process/host_list.hpp"
#include "process/node_size.hpp"
#include "system/environment.hpp"
#include "system/subprocess.hpp"
#include "text/wording.hpp"

namespace drover::detail {
namespace {

struct SrunOption {
  std::string_view name;
  std::string_view letter{};

  /// The value that `word` gives this option, if it is this option.
  [[nodiscard]] std::optional<std::string_view> value_in(std::string_view word) const {
    if (word == name) return "";
    if (word.starts_with(name) && word[name.size()] == '=') return word.substr(name.size() + 1);
    if (!letter.empty() && word.starts_with(letter)) return word.substr(letter.size());
    return std::nullopt;
  }
};

// Each would break the pipe to the agent, start a second one, or hide the job from a resume.
constexpr std::array<SrunOption, 9> reserved_options{{{"--nodes", "-N"},
                                                      {"--ntasks", "-n"},
                                                      {"--ntasks-per-node"},
                                                      {"--job-name", "-J"},
                                                      {"--input", "-i"},
                                                      {"--output", "-o"},
                                                      {"--error", "-e"},
                                                      {"--label", "-l"},
                                                      {"--pty"}}};
constexpr SrunOption partition_option{"--partition", "-p"};
constexpr SrunOption exclude_option{"--exclude", "-x"};
constexpr std::array<SrunOption, 2> cpu_options{{{"--cpus-per-task", "-c"}, {"--cpus-per-gpu"}}};
constexpr std::array<SrunOption, 3> memory_options{{{"--mem"}, {"--mem-per-cpu"}, {"--mem-per-gpu"}}};
constexpr std::array<SrunOption, 4> gpu_options{
    {{"--gres"}, {"--gpus", "-G"}, {"--gpus-per-node"}, {"--gpus-per-task"}}};

bool gives_any(std::span<const std::string> words, std::span<const SrunOption> options) {
  return std::ranges::any_of(words, [&](const std::string& word) {
    return std::ranges::any_of(options, [&](SrunOption option) { return option.value_in(word).has_value(); });
  });
}

/// An option as the user wrote it: OPTION or POOL:OPTION.
struct PassedOption {
  std::string pool;
  std::string word;
};

PassedOption read_option(const std::string& text, const Workload& workload) {
  const std::size_t colon = text.starts_with('-') ? std::string::npos : text.find(":-");
  PassedOption option{.pool = colon == std::string::npos ? "" : text.substr(0, colon),
                      .word = text.substr(colon + 1)};
  if (!option.word.starts_with('-') || option.word == "-" || option.word == "--")
    throw InvalidRequest(in_quotes(text) + " is not an option of srun; write it as in --qos=high");
  // "--qos high", given as one word.
  if (const std::size_t gap = option.word.find_first_of(" =");
      gap != std::string::npos && option.word[gap] == ' ')
    option.word.replace(gap, 1, option.word.starts_with("--") ? "=" : "");
  if (gives_any({&option.word, 1}, reserved_options))
    throw InvalidRequest("drover sets srun's " + in_quotes(option.word.substr(0, option.word.find('='))) +
                         " itself");
  if (!option.pool.empty() && std::ranges::count(workload.pools, option.pool, &Workload::Pool::name) == 0)
    throw InvalidRequest(in_quotes(text) + ": there is no pool " + in_quotes(option.pool));
  return option;
}

/// Of any machine in the partitions, or with none in the default one. 0 if Slurm does not say.
std::uint32_t fewest_cpus_in(std::string_view partitions) {
  Argv command{"sinfo", "--noheader", "--exact", "--format=%P %c"};
  if (!partitions.empty()) command.push_back(fmt::format("--partition={}", partitions));
  std::istringstream listing(ask_slurm(command).value_or(""));
  std::uint32_t fewest = 0;
  for (std::string name, cpus; listing >> name >> cpus;) {
    if (partitions.empty() && !name.ends_with('*')) continue;
    fewest = fewest == 0 ? leading_number(cpus) : std::min(fewest, leading_number(cpus));
  }
  return fewest;
}

class SlurmLauncher final : public Launcher {
 public:
  SlurmLauncher(const RunSettings& settings, const Workload& workload)
      : name_(fmt::format("drover-{:08x}", std::random_device()())),
        takes_whole_nodes_(workload.pools.empty() && !settings.slots) {
    for (const std::string& text : settings.srun_options)
      text == "none" ? options_.clear() : options_.push_back(read_option(text, workload));
    if (!output_of({"srun", "--version"}))
      throw InvalidRequest("cannot run srun; is Slurm installed on this machine, and in PATH?");
    if (environment_value("SLURM_JOB_ID").empty()) {
      if (takes_whole_nodes_) cpus_of_a_machine_ = fewest_cpus_in(partitions());
      return;
    }
    const std::string_view list = environment_value("SLURM_JOB_NODELIST");
    if (list.empty()) throw InvalidRequest("SLURM_JOB_ID is set, but SLURM_JOB_NODELIST is not");
    hosts_ = expand_hosts(list);
  }

  [[nodiscard]] std::span<const std::string> hosts() const override { return hosts_; }

  [[nodiscard]] Argv command(const LaunchRequest& request) const override {
    Argv passed;
    for (const bool for_all : {true, false}) {
      for (const PassedOption& option : options_) {
        if (for_all ? option.pool.empty() : option.pool == request.pool.name) passed.push_back(option.word);
      }
    }
    Argv words = hosts_.empty() ? job_command(request, passed) : step_command(request);
    words.insert(words.end(), passed.begin(), passed.end());
    if (hosts_.empty() && !request.avoid.empty()) words.push_back(exclusion(request.avoid, passed));
    // Without --unbuffered, Slurm holds output back until a newline.
    words.insert(words.end(),
                 {"--nodes=1", "--ntasks=1", "--unbuffered", "--mpi=none", "--job-name=" + name_});
    return words;
  }

  [[nodiscard]] std::string peer_command() const override {
    return "srun --jobid={job} --nodelist={host} --nodes=1 --ntasks=1 --overlap --whole --mpi=none "
           "--job-name=" +
           name_;
  }

  [[nodiscard]] std::string slurm_name() const override { return name_; }

  [[nodiscard]] std::uint32_t most_cores() const override {
    if (hosts_.empty()) return 0;
    // Such as "72(x2),36".
    std::istringstream counts{std::string(environment_value("SLURM_JOB_CPUS_PER_NODE"))};
    std::uint32_t most = 0;
    for (std::string count; std::getline(counts, count, ',');) most = std::max(most, leading_number(count));
    return most;
  }

 private:
  /// As srun will take them. Empty: the default one.
  [[nodiscard]] std::string_view partitions() const {
    std::string_view names = environment_value("SLURM_PARTITION");
    for (const PassedOption& option : options_)
      names = partition_option.value_in(option.word).value_or(names);
    return names;
  }

  /// Asks for the pool's size, but for what the user's options say themselves.
  [[nodiscard]] Argv job_command(const LaunchRequest& request, const Argv& passed) const {
    const Workload::Pool& pool = request.pool;
    const bool whole = takes_whole_nodes_ && !gives_any(passed, cpu_options);
    Argv words{"srun"};
    if (whole) words.emplace_back("--exclusive");
    // Even an exclusive job gives its step only the CPUs that are asked for.
    if (!gives_any(passed, cpu_options))
      words.push_back(fmt::format("--cpus-per-task={}", std::max(pool.cores, cpus_of_a_machine_)));
    if (pool.memory_bytes && !gives_any(passed, memory_options)) {
      // To Slurm, 0 is all of it.
      words.push_back(fmt::format("--mem={}M", whole ? 0 : ((*pool.memory_bytes - 1) >> 20) + 1));
    }
    if (gpus_on_a_node(pool) != 0 && !gives_any(passed, gpu_options))
      words.push_back(fmt::format("--gres=gpu:{}", gpus_on_a_node(pool)));
    return words;
  }

  /// The step takes all that the job has on the host, and shares it with the steps that tasks start.
  [[nodiscard]] static Argv step_command(const LaunchRequest& request) {
    Argv words{"env"};
    // These would cut the step down to one of the job's own tasks.
    for (const char* name : {"SLURM_CPUS_PER_TASK", "SRUN_CPUS_PER_TASK", "SLURM_TRES_PER_TASK",
                             "SLURM_NTASKS_PER_NODE", "SLURM_CPU_BIND"}) {
      words.insert(words.end(), {"-u", name});
    }
    words.insert(words.end(), {"srun", "--overlap", "--whole", fmt::format("--nodelist={}", request.host)});
    return words;
  }

  /// Only the last such option counts, so it repeats the user's.
  [[nodiscard]] static std::string exclusion(std::span<const std::string> avoid, const Argv& passed) {
    std::string users;
    for (const std::string& word : passed) {
      if (const auto value = exclude_option.value_in(word)) users = std::string(*value) + ',';
    }
    return fmt::format("--exclude={}{}", users, fmt::join(avoid, ","));
  }

  std::string name_;
  bool takes_whole_nodes_;
  std::uint32_t cpus_of_a_machine_ = 0;
  std::vector<PassedOption> options_;
  Argv hosts_;
};

}  // namespace

std::unique_ptr<Launcher> make_slurm_launcher(const RunSettings& settings, const Workload& workload) {
  return std::make_unique<SlurmLauncher>(settings, workload);
}

}  // namespace drover::detail
