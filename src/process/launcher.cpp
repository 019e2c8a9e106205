// The launcher that the user writes, and the choice between it and Slurm.
#include "process/launcher.hpp"

#include <algorithm>
#include <cctype>

#include "process/host_list.hpp"
#include "process/slurm.hpp"
#include "text/wording.hpp"

namespace drover::detail {
namespace {

constexpr std::string_view host_placeholder = "{host}";

class ShellLauncher final : public Launcher {
 public:
  ShellLauncher(const RunSettings& settings, const Workload& workload)
      : line_(settings.launcher.value_or("")) {
    line_.erase(line_.find_last_not_of(" \t\r\n") + 1);
    if (line_.empty()) throw InvalidRequest("the launcher is empty; give a command such as 'ssh {host}'");
    const bool names_host = line_.find(host_placeholder) != std::string::npos;
    if (settings.hosts && !names_host)
      throw InvalidRequest("hosts are given, but the launcher has no {host}");
    if (settings.hosts) hosts_ = expand_hosts(*settings.hosts);
    for (const Workload::Pool& pool : workload.pools) {
      if (settings.hosts || !names_host || is_plain_host_name(pool.name)) continue;
      throw InvalidRequest("the pool " + in_quotes(pool.name) +
                           " can't lend its name to hosts; give --hosts");
    }
  }

  [[nodiscard]] std::span<const std::string> hosts() const override { return hosts_; }

  [[nodiscard]] std::vector<std::string> command(const LaunchRequest& request) const override {
    std::string line = line_;
    for (std::size_t at = 0; (at = line.find(host_placeholder, at)) != std::string::npos;)
      line.replace(at, host_placeholder.size(), request.host);
    return {"/bin/sh", "-c", line + " \"$@\"", "launcher"};
  }

  [[nodiscard]] std::string peer_command() const override { return line_; }

 private:
  std::string line_;
  std::vector<std::string> hosts_;
};

}  // namespace

std::unique_ptr<Launcher> make_launcher(const RunSettings& settings, const Workload& workload) {
  switch (settings.on.value_or(NodeSource::local)) {
    case NodeSource::slurm:
      return make_slurm_launcher(settings, workload);
    case NodeSource::launcher:
      return std::make_unique<ShellLauncher>(settings, workload);
    case NodeSource::local:
      break;
  }
  return nullptr;
}

}  // namespace drover::detail
