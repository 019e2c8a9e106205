// The script behind $DROVER_RSH, and the two processes that it starts.
#include "process/agent/remote_shell.hpp"

#include <fmt/format.h>

#include <sstream>

#include "process/agent/descendants.hpp"
#include "process/agent/process_tree.hpp"
#include "process/agent/signal_queue.hpp"
#include "system/environment.hpp"
#include "text/shell_words.hpp"

namespace drover::detail {
namespace {

protocol::Setup times_of_the_run() {
  std::istringstream times{std::string(environment_value("DROVER_RSH_TIMES"))};
  Duration::rep grace = 0;
  Duration::rep patience = 0;
  times >> grace >> patience;
  return {.grace = Duration(grace), .patience = Duration(patience)};
}

/// Until the launcher has gone, which poll tells unasked.
int send_pulse(const protocol::Setup& times) {
  std::array watched{pollfd{.fd = STDOUT_FILENO, .events = 0, .revents = 0}};
  while (watched[0].revents == 0 && ::write(STDOUT_FILENO, "\n", 1) == 1)
    wait_for_events(watched, steady_now() + times.heartbeat());
  return 0;
}

int keep_command(std::string line, const protocol::Setup& times) {
  const SignalQueue signals;
  become_subreaper();
  const Descriptor no_input(checked(::open("/dev/null", O_RDONLY | O_CLOEXEC), "cannot open /dev/null"));
  // Both are shorter than the task's own, so that the command is gone before the task counts as ended.
  ProcessTree tree(times.grace / 2);
  const Duration patience = times.patience - times.heartbeat();
  std::string shell = "sh";
  std::string option = "-c";
  const std::array<char*, 4> argv{shell.data(), option.data(), line.data(), nullptr};
  tree.spawn(argv.data(), environ,
             {.input = no_input.get(), .output = STDOUT_FILENO, .error = STDERR_FILENO});

  for (SteadyTime end_at = steady_now() + patience; tree.alive();) {
    std::array watched{watch_reading(STDIN_FILENO, end_at != no_deadline), signals.reading()};
    wait_for_events(watched, std::min(end_at, tree.deadline()));
    const SteadyTime now = steady_now();
    if (std::array<char, 256> pulses{}; watched[0].revents != 0)
      end_at = ::read(STDIN_FILENO, pulses.data(), pulses.size()) > 0 ? now + patience : now;
    if (signals.take_termination() || now >= end_at) {
      tree.end_at(now);
      end_at = no_deadline;
    }
    tree.reap(now);
    tree.advance(now);
  }
  return static_cast<int>(tree.exit_code());
}

}  // namespace

// The command travels on standard input, since ssh would hand arguments to a shell, and srun and kubectl
// would not. Slurm's variables describe this node's job, and would mislead an srun into another.
// Open MPI's daemons crash if two hosts are one machine and they share a session folder.
// The launcher outlasts the TERM that stops the pulse, so that the task lasts until the command has ended.
std::string_view remote_shell_script() {
  return R"script(#!/bin/sh
host=$1; shift; known=
for peer in $DROVER_PEERS; do [ "${peer%=*}" = "$host" ] && known=$peer; done
[ -n "$known" ] || { echo "drover: $host is not a host of this task" >&2; exit 255; }
unset $(env | sed -n '/^SLURM_CONF/d; s/^\(SLURM_[A-Z0-9_]*\)=.*/\1/p')
launcher=$(printf '%s' "$DROVER_LAUNCHER" | sed "s|{host}|$host|g; s|{job}|${known##*=}|g")
apart="export OMPI_MCA_orte_top_session_dir=\"\${TMPDIR:-/tmp}/ompi.$(echo "$host" | tr / _).\$(id -u)\""
line=$(printf '%s\n' "$*" | sed "s/'/'\\\\''/g")
{
  printf "%s; export DROVER_RSH_TIMES='%s' DROVER_RSH_COMMAND=' %s'; %s\n" \
    "$apart" "$DROVER_RSH_TIMES" "$line" "$DROVER_RSH_AGENT"
  export DROVER_RSH_PULSE=1
  eval "$DROVER_RSH_AGENT"
} | { trap '' TERM; eval "$launcher sh"; }
)script";
}

std::vector<std::string> remote_shell_variables(std::span<const std::string> agent_command,
                                                const protocol::Setup& setup) {
  return {"DROVER_RSH_AGENT=" + exec_line(agent_command),
          fmt::format("DROVER_RSH_TIMES={} {}", setup.grace.count(), setup.patience.count())};
}

std::optional<int> serve_remote_shell() {
  constexpr const char* command_variable = "DROVER_RSH_COMMAND";
  std::string line(environment_value(command_variable));
  if (line.empty() && environment_value("DROVER_RSH_PULSE").empty()) return std::nullopt;
  restore_default_signals();
  if (line.empty()) return send_pulse(times_of_the_run());
  ::unsetenv(command_variable);  // NOLINT(concurrency-mt-unsafe): this process has one thread
  return keep_command(std::move(line), times_of_the_run());
}

}  // namespace drover::detail
