// Carries out the Sizer's orders through a Launcher, and tells the Sizer what becomes of the machines.
#include "process/remote_nodes.hpp"

#include <fmt/format.h>

#include "process/agent/remote_shell.hpp"
#include "process/host_list.hpp"
#include "process/node_size.hpp"
#include "scheduler/deadline_after.hpp"
#include "text/shell_words.hpp"
#include "text/wording.hpp"

namespace drover::detail {
namespace {

using namespace std::chrono_literals;

// Starting a launcher takes a millisecond or so, in which no report is read.
constexpr int most_launches_in_a_turn = 16;
constexpr Duration time_between_reviews = 1s;
constexpr Duration least_time_to_drain = 5s;
constexpr Duration time_to_shun = 10min;
// A node that lasts this long is sound, even if no task has ended on it.
constexpr Duration time_to_prove_sound = 10s;
constexpr Duration time_to_wait_in_silence = 10s;

std::string with_cause(const std::string& text, const std::string& cause) {
  return cause.empty() ? text : text + ": " + cause;
}

}  // namespace

RemoteNodes::RemoteNodes(const FleetContext& context, const Launcher& launcher,
                         std::optional<std::uint32_t> slots)
    : RunFleet(context),
      launcher_(launcher),
      slots_(slots),
      awaits_first_size_(context.plan.workload().pools.empty()),
      hosts_(launcher.hosts(), pools(), is_slurm()),
      waiting_(pools().size()) {}

void RemoteNodes::carry_out(const NodeOrder& order, Instant now) {
  switch (order.kind) {
    case NodeOrder::Kind::request:
      if (machines_.empty()) tell_of_wait_at_ = std::min(tell_of_wait_at_, now + time_to_wait_in_silence);
      return request(order.ticket);
    case NodeOrder::Kind::drop:
      return drop(order.ticket, now);
    case NodeOrder::Kind::release:
      return release(order.node, now);
  }
}

void RemoteNodes::request(Ticket ticket) {
  waiting_[static_cast<std::size_t>(ticket.pool)].emplace(ticket.serial, ticket);
  hosts_.provide(ticket.pool, sizer().census(ticket.pool).held());
  launch_at_ = Instant{};
}

void RemoteNodes::drop(Ticket ticket, Instant now) {
  if (waiting_[static_cast<std::size_t>(ticket.pool)].erase(ticket.serial) != 0) return;
  const auto queued = queued_.extract(ticket.serial);
  if (!queued) return;
  machines_.at(queued.mapped()).stage = Machine::Stage::leaving;
  ++leaving_;
  context().agents.dismiss(queued.mapped(), now);
}

void RemoteNodes::release(NodeId node, Instant now) {
  const auto found = machines_.find(site(node).agent);
  const bool works = found != machines_.end() && found->second.stage == Machine::Stage::working;
  record_node(NodeEvent::Kind::left, node, works && found->second.is_retired ? "time limit" : "released",
              now);
  if (!works) return;
  hosts_.note_service(found->second.ticket.pool, found->second.host);
  found->second.stage = Machine::Stage::leaving;
  ++leaving_;
  count_cpus(context().agents.find(found->first)->ready()->machine, -1);
  context().agents.finish(found->first, now);
}

void RemoteNodes::launch(const Descriptor& /*lock*/, Instant now) {
  if (now >= tell_of_wait_at_) {
    tell_of_wait_at_ = Instant::max();
    if (const std::string text = awaited(); !text.empty()) context().console.notify(text);
  }
  if (now < launch_at_) return;
  launch_at_ = Instant::max();
  int launches = 0;
  for (auto& waiting : waiting_) {
    while (!waiting.empty()) {
      const Ticket ticket = waiting.begin()->second;
      auto host = launches < most_launches_in_a_turn ? hosts_.take(ticket.pool, now) : std::nullopt;
      if (!host) {
        launch_at_ = std::min(launch_at_, hosts_.next_due(ticket.pool));
        break;
      }
      ++launches;
      waiting.erase(waiting.begin());
      launch_one(ticket, std::move(*host), now);
    }
  }
}

void RemoteNodes::launch_one(Ticket ticket, HostBook::Host host, Instant now) {
  std::erase_if(shunned_, [&](const auto& shunned) { return shunned.second <= now; });
  std::vector<std::string> avoid;
  for (const auto& [name, until] : shunned_) avoid.push_back(name);
  Launch launch{
      .command = launcher_.command(
          {.pool = pools()[static_cast<std::size_t>(ticket.pool)], .host = host.name, .avoid = avoid})};
  const std::vector<std::string>& agent_command = context().agent_command;
  if (is_slurm() || std::ranges::all_of(agent_command, is_plain_word)) {
    launch.command.insert(launch.command.end(), agent_command.begin(), agent_command.end());
  } else {
    // ssh hands its words to a shell and kubectl does not, so no quoting of them suits both.
    launch.command.emplace_back("sh");
    launch.opening = exec_line(agent_command) + '\n';
  }
  // A job may wait in Slurm's queue for days.
  if (!is_slurm()) launch.answer_by = now + context().agents.setup().patience;
  Machine machine{.ticket = ticket, .host = std::move(host), .launched = now};
  try {
    const AgentId agent = context().agents.launch(launch);
    queued_.emplace(ticket.serial, agent);
    machines_.emplace(agent, std::move(machine));
  } catch (const std::system_error& error) {
    // This machine has run out of processes or descriptors, which need not stop the nodes that work.
    note_failed_launch(machine, "", {.cause = error.what()}, now);
    hosts_.give_back(ticket.pool, std::move(machine.host));
  }
}

void RemoteNodes::agent_ready(const AgentLink& agent, Instant now) {
  Machine& machine = machines_.at(agent.id());
  const protocol::Machine& granted = agent.ready()->machine;
  const PoolId pool = machine.ticket.pool;
  hosts_.note_success(pool, machine.host);
  launch_at_ = Instant{};
  tell_of_wait_at_ = Instant::max();
  const auto node = sizer().joined(machine.ticket, [&] { return add_node(pool, granted); });
  if (!node) return drop(machine.ticket, now);
  queued_.erase(machine.ticket.serial);
  machine.stage = Machine::Stage::working;
  machine.node = *node;
  machine.joined = now;

  const bool is_named = !launcher_.hosts().empty() || !is_plain_host_name(granted.host) ||
                        (!is_slurm() && launcher_.peer_command().find("{host}") != std::string::npos);
  Site& site = enrol(*node, machine.ticket.market, is_named ? machine.host.name : granted.host, now);
  site.agent = agent.id();
  site.slurm_job = granted.slurm_job;
  count_cpus(granted, +1);
  if (granted.time_left == forever) return;
  machine.time_limit = deadline_after(now, granted.time_left);
  scheduler().set_node_deadline(*node, machine.time_limit);
  review_at_ = now;
}

NodeId RemoteNodes::add_node(PoolId id, const protocol::Machine& granted) {
  Workload::Pool& pool = pools()[static_cast<std::size_t>(id)];
  const bool is_default = context().plan.workload().pools.empty();
  if (std::exchange(awaits_first_size_, false)) {
    protocol::Machine largest = granted;
    largest.cores = std::max(granted.cores, launcher_.most_cores());
    largest.memory_bytes = granted.memory_bytes * largest.cores / std::max(granted.cores, 1U);
    size_like(pool, largest, slots_);
    scheduler().resize_pool(id, node_size(pool));
  }
  // What a file says of a machine stands, unless Slurm has granted less.
  NodeSize size = is_default || is_slurm() ? node_size_within(pool, granted) : node_size(pool);
  if (is_default && slots_) {
    size.cores = pool.cores;
    size.slots = *slots_;
  }
  if (size.cores < pool.cores && !is_default) {
    context().console.notify(fmt::format("pool {} has {} on a node, but Slurm granted {}", pool.name,
                                         counted(pool.cores, "core"), granted.cores));
  } else if (granted.cores > pool.cores && (is_default ? !slots_ : is_slurm())) {
    context().console.notify(
        fmt::format("pool {} uses {} of a node that has {}; a pool's 'cores' says how many", pool.name,
                    counted(pool.cores, "core"), granted.cores));
  }
  return scheduler().add_node(id, size);
}

void RemoteNodes::count_cpus(const protocol::Machine& granted, int change) {
  const std::string grant = granted.host + ' ' + granted.slurm_job;
  const int sharers = sharers_[grant] += change;
  if (change > 0 && sharers == 1) cpus_ += granted.cores;
  if (sharers == 0) {
    cpus_ -= std::min<std::uint64_t>(cpus_, granted.cores);
    sharers_.erase(grant);
  }
  context().watch.set_cpus(cpus_);
}

std::string RemoteNodes::agent_failed(const AgentLink& agent, const Trouble& trouble, Instant now) {
  Machine& machine = machines_.at(agent.id());
  const Machine::Stage stage = std::exchange(machine.stage, Machine::Stage::leaving);
  if (stage == Machine::Stage::leaving) return "";
  ++leaving_;
  const std::string host = agent.ready() ? agent.ready()->machine.host : "";
  const bool is_unusable = trouble.kind == Trouble::Kind::unusable;
  if (is_unusable && is_plain_host_name(host)) {
    shunned_[host] = now + time_to_shun;
    last_unusable_ = with_cause(host + " is unusable", trouble.cause);
  }
  if (stage == Machine::Stage::queued) {
    queued_.erase(machine.ticket.serial);
    note_failed_launch(machine, host, trouble, now);
    return "";
  }

  const Site& lost = site(machine.node);
  const std::string cause = trouble.cause.empty() ? agent.last_words() : trouble.cause;
  const std::string_view fate = is_unusable ? "is unusable" : "was lost";
  const std::string job = lost.slurm_job.empty() ? "" : " (Slurm job " + lost.slurm_job + ")";
  const std::string account =
      with_cause(fmt::format("node {} on {}{} {}", lost.name, lost.host, job, fate), cause);
  context().console.notify(account);
  record_node(is_unusable ? NodeEvent::Kind::broke : NodeEvent::Kind::left, machine.node,
              with_cause(is_unusable ? "unusable" : "lost", cause), now);
  count_cpus(agent.ready()->machine, -1);
  if (lost.has_worked || now - machine.joined >= time_to_prove_sound) {
    hosts_.note_service(machine.ticket.pool, machine.host);
    hosts_.note_failure(machine.ticket.pool, machine.host, "", false, machine.launched, now);
  } else {
    hosts_.note_early_loss(machine.ticket.pool, machine.host,
                           "nodes are lost as soon as they join; " + account, machine.launched, now);
  }
  using Kind = Workload::NodeFault::Kind;
  sizer().node_failed(machine.node, is_unusable ? Kind::unusable : Kind::lost, now);
  return "";
}

void RemoteNodes::note_failed_launch(Machine& machine, const std::string& host, const Trouble& trouble,
                                     Instant now) {
  const PoolId pool = machine.ticket.pool;
  const bool is_anonymous = is_slurm() && launcher_.hosts().empty();
  std::string cause = is_anonymous ? "cannot get a node for pool " +
                                         pools()[static_cast<std::size_t>(pool)].name + " from Slurm"
                                   : "cannot start an agent on " + machine.host.name;
  cause = with_cause(cause, host.empty() || !is_anonymous ? trouble.cause : last_unusable_);
  // Slurm's refusal may be the result of the machines that it was told to leave out.
  if (is_anonymous && host.empty() && !shunned_.empty()) cause += " (" + last_unusable_ + ")";
  const bool for_good = trouble.kind == Trouble::Kind::incompatible;
  const bool is_given_up = hosts_.note_failure(pool, machine.host, cause, for_good, machine.launched, now);
  if (is_given_up && cpus_ != 0) context().console.notify(cause);
  waiting_[static_cast<std::size_t>(pool)].emplace(machine.ticket.serial, machine.ticket);
  launch_at_ = Instant{};
}

void RemoteNodes::agent_exited(AgentId agent, Instant /*now*/) {
  Machine machine = std::move(machines_.extract(agent).mapped());
  if (machine.stage == Machine::Stage::leaving) --leaving_;
  if (machine.stage == Machine::Stage::queued) queued_.erase(machine.ticket.serial);
  hosts_.give_back(machine.ticket.pool, std::move(machine.host));
  launch_at_ = Instant{};
}

void RemoteNodes::review_nodes(Instant now) {
  // In an allocation, a node's replacement would end when it does.
  if (review_at_ == Instant::max() || !launcher_.hosts().empty()) {
    review_at_ = Instant::max();
    return;
  }
  if (now < review_at_ && !scheduler().stuck()) return;
  review_at_ = Instant::max();
  for (auto& [agent, machine] : machines_) {
    if (machine.stage != Machine::Stage::working || machine.is_retired ||
        machine.time_limit == Instant::max())
      continue;
    machine.is_retired = nears_its_limit(machine, now);
    if (machine.is_retired) sizer().retire(machine.node);
    review_at_ = now + time_between_reviews;
  }
}

// The Scheduler keeps off a node the tasks that say how long they take. For the rest, experience must do.
bool RemoteNodes::nears_its_limit(Machine& machine, Instant now) {
  const bool is_outlasted = scheduler().outlasted(machine.node);
  if (!machine.was_always_outlasted) machine.was_always_outlasted = is_outlasted;
  if (is_outlasted && !*machine.was_always_outlasted && scheduler().status(machine.node).held_slots == 0)
    return true;
  const Duration life = machine.time_limit - machine.joined;
  return machine.time_limit - now < std::min(std::max(longest_attempt(), least_time_to_drain), life / 2);
}

Instant RemoteNodes::next_deadline() const {
  return std::min({RunFleet::next_deadline(), launch_at_, review_at_, tell_of_wait_at_});
}

bool RemoteNodes::can_get_no_more() const {
  if (!queued_.empty() || leaving_ != 0 || sees_nodes_off()) return false;
  bool any_waits = false;
  for (std::uint32_t pool = 0; pool < waiting_.size(); ++pool) {
    const std::optional<Workload::Autoscale>& autoscale = pools()[pool].autoscale;
    const bool may_free_a_host =
        !launcher_.hosts().empty() && autoscale && sizer().census(PoolId{pool}).held() > autoscale->min;
    if (waiting_[pool].empty() ? may_free_a_host : hosts_.has_hope(PoolId{pool})) return false;
    any_waits = any_waits || !waiting_[pool].empty();
  }
  return any_waits;
}

bool RemoteNodes::exhausted() const { return can_get_no_more() || RunFleet::exhausted(); }

std::string RemoteNodes::launch_failure() const {
  for (std::uint32_t pool = 0; pool < waiting_.size(); ++pool) {
    std::string cause = waiting_[pool].empty() ? "" : hosts_.last_failure(PoolId{pool});
    if (!cause.empty()) return cause;
  }
  return "";
}

std::string RemoteNodes::awaited() const {
  std::size_t wanted = queued_.size();
  for (const auto& waiting : waiting_) wanted += waiting.size();
  if (wanted == 0) return RunFleet::awaited();
  std::string cause = launch_failure();
  if (cause.empty()) {
    cause = queued_.empty() ? "every host is in use"
                            : context().agents.find(queued_.begin()->second)->last_words();
  }
  return with_cause("waiting for " + counted(wanted, "node"), cause);
}

void RemoteNodes::open_ways(const Site& own, std::span<const Site* const> hosts,
                            protocol::Start& start) const {
  // Open MPI would otherwise take the node's Slurm job for the task's, and pass over the host file.
  if (!own.slurm_job.empty()) {
    start.environment.insert(start.environment.end(),
                             {"OMPI_MCA_ras=^slurm", "OMPI_MCA_plm=^slurm", "OMPI_MCA_schizo=^slurm"});
  }
  // Slurm may put all of a task's nodes on one machine, which the host file then calls localhost.
  const bool is_local = hosts.size() == 1;
  std::string peers = is_local ? "DROVER_PEERS=localhost= " : "DROVER_PEERS=";
  for (const Site* host : hosts) peers += fmt::format("{}={} ", host->host, host->slurm_job);
  const std::string& remote_shell = context().agents.find(own.agent)->ready()->remote_shell;
  start.environment.insert(
      start.environment.end(),
      {peers, "DROVER_LAUNCHER=" + (is_local ? "" : launcher_.peer_command()), "DROVER_RSH=" + remote_shell});
  if (!is_local) {
    start.environment.insert(start.environment.end(),
                             {"OMPI_MCA_plm_rsh_agent=" + remote_shell, "OMPI_MCA_plm_rsh_no_tree_spawn=1",
                              "OMPI_MCA_orte_leave_session_attached=1"});
  }
  for (std::string& variable : remote_shell_variables(context().agent_command, context().agents.setup()))
    start.environment.push_back(std::move(variable));
}

}  // namespace drover::detail
