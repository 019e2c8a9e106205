// A way to get other machines: it words the command that carries an agent to one, on standard input and
// output.
#pragma once

#include <drover/run.hpp>

#include <memory>

namespace drover::detail {

struct LaunchRequest {
  const Workload::Pool& pool;
  /// One of `Launcher::hosts`, or else a name for the node that no other has now.
  std::string_view host;
  /// Machines that were found unusable.
  std::span<const std::string> avoid;
};

class Launcher {
 public:
  Launcher() = default;
  Launcher(const Launcher&) = delete;
  Launcher& operator=(const Launcher&) = delete;
  virtual ~Launcher() = default;

  /// The machines, one for each node. Empty if any number can be asked for.
  [[nodiscard]] virtual std::span<const std::string> hosts() const = 0;
  /// The agent's own command goes after it.
  [[nodiscard]] virtual std::vector<std::string> command(const LaunchRequest& request) const = 0;
  /// The start of a shell command that runs its arguments on {host}, whose Slurm job is {job}, from another
  /// node.
  [[nodiscard]] virtual std::string peer_command() const = 0;
  /// What Slurm calls this run's jobs or steps. Empty if Slurm is not asked.
  [[nodiscard]] virtual std::string slurm_name() const { return ""; }
  /// Of the largest machine, where that is known beforehand.
  [[nodiscard]] virtual std::uint32_t most_cores() const { return 0; }
};

/// Null for a local run. Throws InvalidRequest for settings that can't work.
[[nodiscard]] std::unique_ptr<Launcher> make_launcher(const RunSettings& settings, const Workload& workload);

}  // namespace drover::detail
