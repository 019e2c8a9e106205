#include "support/node_checker.hpp"

#include <fmt/format.h>
#include <strings.h>

#include <algorithm>
#include <cmath>
#include <map>

namespace drover::test {
namespace {

class NodeChecker {
 public:
  NodeChecker(const Workload& workload, const Summary& summary) : workload_(workload), summary_(summary) {
    for (const Workload::Pool& pool : workload.pools) pools_[pool.name].spec = &pool;
  }

  std::vector<std::string> check(const std::vector<AttemptRow>& attempts,
                                 const std::vector<NodeRow>& events) {
    for (const AttemptRow& attempt : attempts) end_ = std::max(end_, attempt.end);
    const Duration zero =
        end_ - std::chrono::round<Duration>(std::chrono::duration<double>(summary_.makespan_s));
    double node_s = 0;
    for (std::size_t index = 0; index < events.size(); ++index) {
      const Duration now = events[index].at;
      const Duration next = index + 1 < events.size() ? events[index + 1].at : never;
      if (next < now) fault(now, "events are out of order");
      apply(events[index]);
      if (next == now) continue;
      check_sizes(now);
      for (const auto& [name, pool] : pools_)
        node_s +=
            (pool.there + pool.pending) * seconds(std::clamp(next, zero, end_) - std::clamp(now, zero, end_));
    }
    for (const AttemptRow& attempt : attempts) {
      for (const AttemptRow::Share& share : attempt.nodes) check_attempt(attempt, share.node);
    }

    // Events do not tell a preempted node, which is not paid for, from one that boots.
    const bool preempts = std::ranges::count(workload_.node_faults, Workload::NodeFault::Kind::preempted,
                                             &Workload::NodeFault::kind) != 0;
    const double surplus_s = summary_.node_hours * 3600 - node_s;
    if (!attempts.empty() && (preempts ? surplus_s : std::abs(surplus_s)) > 1e-3)
      fault(end_,
            fmt::format("the events come to {} node-hours, not {}", node_s / 3600, summary_.node_hours));
    return faults_;
  }

 private:
  static constexpr Duration never = Duration::max();

  struct Pool {
    const Workload::Pool* spec = nullptr;
    std::uint32_t there = 0;
    std::uint32_t spot = 0;
    std::uint32_t pending = 0;
    /// Since when some node has been pending.
    Duration booting_since = never;
  };
  struct Stay {
    Duration joined;
    bool spot;
    Duration broke = never;
    Duration left = never;
    bool by_built_in_scaler = false;
  };

  static double seconds(Duration time) { return std::chrono::duration<double>(time).count(); }
  void fault(Duration at, const std::string& what) {
    faults_.push_back(fmt::format("at {} s: {}", seconds(at), what));
  }

  void apply(const NodeRow& event) {
    Pool& pool = pools_.at(event.pool);
    const Workload::Pool& spec = *pool.spec;
    if (event.kind == NodeEvent::Kind::pending) {
      pool.pending = event.pending;
      pool.booting_since = event.pending == 0 ? never : std::min(pool.booting_since, event.at);
      return;
    }
    std::vector<Stay>& stays = stays_[event.name];
    const bool is_there = !stays.empty() && stays.back().left == never;
    if (is_there == (event.kind == NodeEvent::Kind::joined))
      return fault(event.at, event.name + (is_there ? " joined twice" : " is not there"));

    if (event.kind == NodeEvent::Kind::joined) {
      const bool needs_boot = event.at != Duration::zero() && spec.boot != Duration::zero();
      if (needs_boot && event.at - spec.boot < pool.booting_since)
        fault(event.at, event.name + " did not boot");
      stays.push_back({event.at, event.price != spec.price});
      ++pool.there;
      if (stays.back().spot) ++pool.spot;
    } else if (event.kind == NodeEvent::Kind::broke) {
      stays.back().broke = event.at;
    } else {
      stays.back().left = event.at;
      stays.back().by_built_in_scaler =
          event.cause == "scaled down" && spec.autoscale && spec.autoscale->formula.empty();
      --pool.there;
      if (stays.back().spot) --pool.spot;
    }
  }

  void check_sizes(Duration now) {
    const Workload::CoreLimits& limits = workload_.core_limits;
    const bool limited =
        limits.cores != unlimited || limits.spot_cores != unlimited || !limits.families.empty();
    std::uint64_t cores = 0;
    std::uint64_t spot_cores = 0;
    for (const auto& [name, pool] : pools_) {
      const Workload::Pool& spec = *pool.spec;
      cores += std::uint64_t{pool.there - pool.spot} * spec.cores;
      spot_cores += std::uint64_t{pool.spot} * spec.cores;
      if (spec.autoscale && !spec.autoscale->formula.empty()) continue;
      const std::uint32_t least = spec.autoscale ? spec.autoscale->min : spec.nodes + spec.spot_nodes;
      const std::uint32_t most = spec.autoscale ? spec.autoscale->max : least;
      // Nothing is replaced, or counted, once the last task has ended.
      const std::uint32_t size = pool.there + pool.pending;
      if (now < end_ && (size > most || (size < least && !limited)))
        fault(now, fmt::format("pool {} has {} nodes", name, size));
    }
    if (cores > limits.cores || spot_cores > limits.spot_cores) fault(now, "a core limit is passed");
    for (const auto& [family, most] : limits.families) {
      std::uint64_t of_family = 0;
      for (const auto& [name, pool] : pools_) {
        if (strcasecmp(pool.spec->family.c_str(), family.c_str()) == 0)
          of_family += std::uint64_t{pool.there - pool.spot} * pool.spec->cores;
      }
      if (of_family > most) fault(now, "the limit of family " + family + " is passed");
    }
  }

  void check_attempt(const AttemptRow& attempt, const std::string& node) {
    const std::vector<Stay>& stays = stays_[node];
    const auto stay = std::ranges::find_if(stays, [&](const Stay& one) {
      return one.joined <= attempt.start && attempt.end <= std::min(one.broke, one.left);
    });
    const std::string task = fmt::format("{}[{}] on {}", attempt.job, attempt.task, node);
    if (stay == stays.end()) return fault(attempt.start, task + " ran while the node was away or broken");
    const bool has_other_cause =
        attempt.nodes.size() > 1 ||
        std::ranges::find(workload_.jobs, attempt.job, &Workload::Job::name)->preemptible;
    if (stay->by_built_in_scaler && stay->left == attempt.end && attempt.outcome == "preempted" &&
        !has_other_cause)
      fault(attempt.end, task + " was stopped by the built-in scaler");
  }

  const Workload& workload_;
  const Summary& summary_;
  Duration end_{};
  std::map<std::string, Pool> pools_;
  std::map<std::string, std::vector<Stay>> stays_;
  std::vector<std::string> faults_;
};

}  // namespace

std::vector<std::string> check_nodes(const Workload& workload, const std::vector<AttemptRow>& attempts,
                                     const std::vector<NodeRow>& events, const Summary& summary) {
  return NodeChecker(workload, summary).check(attempts, events);
}

}  // namespace drover::test
