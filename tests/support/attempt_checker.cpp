#include "support/attempt_checker.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>

namespace drover::test {
namespace {

class AttemptChecker {
 public:
  AttemptChecker(const Workload& workload, const std::vector<AttemptRow>& rows)
      : workload_(workload), rows_(rows) {
    for (const Job& job : workload.jobs) jobs_[job.name] = &job;
    for (const AttemptRow& row : rows) histories_[row.job][row.task].push_back(&row);
    for (auto& [job, tasks] : histories_) {
      for (auto& [task, history] : tasks) std::ranges::stable_sort(history, {}, &AttemptRow::attempt);
    }
  }

  std::vector<std::string> check(const Summary::Tasks& totals, const std::vector<Moment>& moments) {
    for (const AttemptRow& row : rows_) check_names(row);
    if (!faults_.empty()) return faults_;
    for (const AttemptRow& row : rows_) {
      check_request(row);
      check_times(row);
    }
    check_limits();
    check_endings(totals);
    for (const Moment& moment : moments) check_nothing_idles(moment);
    return faults_;
  }

 private:
  using Job = Workload::Job;
  using Pool = Workload::Pool;
  using Unit = Workload::Request::Unit;
  using History = std::vector<const AttemptRow*>;
  /// A limit on one thing, such as "node a-0 slots" or "quota lab gpu", and what a task takes of it.
  struct Charge {
    std::string limited;
    std::uint64_t amount;
    std::uint64_t limit;
  };

  static constexpr Duration never = Duration::max();
  static constexpr std::uint64_t most_losses = 3;

  void fault(const AttemptRow& row, const std::string& what) {
    faults_.push_back(fmt::format("{}[{}] attempt {}: {}", row.job, row.task, row.attempt, what));
  }
  static double seconds(Duration time) { return std::chrono::duration<double>(time).count(); }
  static bool within(const std::string& quota, const std::string& outer) {
    return (quota + "/").starts_with(outer + "/");
  }
  static std::uint64_t amount_of(const Workload::Resources& resources, const std::string& name,
                                 std::uint64_t absent) {
    const auto found = std::ranges::find(resources, name, &Workload::Resources::value_type::first);
    return found == resources.end() ? absent : found->second;
  }
  static bool is_own_failure(const AttemptRow* row) {
    return row->outcome == "failed" || row->outcome == "timeout";
  }

  [[nodiscard]] const Pool* pool_of(const std::string& node) const {
    const auto pool = std::ranges::find(workload_.pools, node.substr(0, node.rfind('-')), &Pool::name);
    return pool == workload_.pools.end() ? nullptr : &*pool;
  }

  static bool suits(const Pool& pool, const Workload::Request& request) {
    return (request.pool.empty() || request.pool == pool.name) &&
           std::ranges::all_of(request.labels, [&](const auto& label) {
             return std::ranges::count(pool.labels, label) != 0;
           });
  }

  static std::uint64_t slots_for(const Pool& pool, Unit unit, std::uint64_t count) {
    const std::uint64_t slots = pool.slots_per_node();
    const std::uint64_t units_on_a_node = unit == Unit::slots     ? slots
                                          : unit == Unit::cores   ? pool.cores
                                          : unit == Unit::sockets ? pool.sockets
                                                                  : 1;
    return (count * slots + units_on_a_node - 1) / units_on_a_node;
  }

  [[nodiscard]] std::vector<Charge> charges(const Job& job,
                                            const std::vector<AttemptRow::Share>& shares) const {
    const Workload::Request& request = job.request;
    std::vector<Charge> all{{"parallelism of " + job.name, 1, job.parallelism}};
    std::uint64_t slots = 0;
    for (const auto& [node, held] : shares) {
      const Pool& pool = *pool_of(node);
      slots += held;
      all.push_back({"node " + node + " slots", held, pool.slots_per_node()});
      all.push_back(
          {"node " + node + " memory", request.memory_bytes, pool.memory_bytes.value_or(unlimited)});
      for (const auto& [name, count] : request.resources) {
        all.push_back({fmt::format("node {} {}", node, name), count, amount_of(pool.resources, name, 0)});
      }
    }
    for (const Workload::Quota& quota : workload_.quotas) {
      if (!within(job.quota, quota.name)) continue;
      all.push_back({"quota " + quota.name + " slots", slots, quota.slots});
      all.push_back(
          {"quota " + quota.name + " memory", request.memory_bytes * shares.size(), quota.memory_bytes});
      for (const auto& [name, count] : request.resources) {
        all.push_back({fmt::format("quota {} {}", quota.name, name), count * shares.size(),
                       amount_of(quota.resources, name, unlimited)});
      }
    }
    return all;
  }

  void check_names(const AttemptRow& row) {
    if (!jobs_.contains(row.job) || row.task >= jobs_.at(row.job)->tasks) fault(row, "there is no such task");
    if (row.nodes.empty()) fault(row, "it ran on no node");
    for (const auto& share : row.nodes) {
      if (pool_of(share.node) == nullptr) fault(row, "there is no node " + share.node);
    }
  }

  void check_request(const AttemptRow& row) {
    const Workload::Request& request = jobs_.at(row.job)->request;
    const Pool& pool = *pool_of(row.nodes.front().node);
    std::uint64_t slots = 0;
    for (const auto& share : row.nodes) {
      slots += share.slots;
      if (pool_of(share.node) != &pool || !suits(pool, request)) fault(row, "wrong pool");
      if (request.unit == Unit::nodes && share.slots != pool.slots_per_node()) fault(row, "part of a node");
    }
    if (row.nodes.size() > 1 && !request.span && request.unit != Unit::nodes) fault(row, "it crosses nodes");
    // Each further node may round its share up by a slot.
    const std::uint64_t rounding = pool.slots_per_node() % pool.cores == 0 ? 0 : row.nodes.size() - 1;
    if (slots < slots_for(pool, request.unit, request.min) ||
        slots > slots_for(pool, request.unit, request.max) + rounding) {
      fault(row, fmt::format("{} slots is not what it asked for", slots));
    }
  }

  [[nodiscard]] const History& history(const std::string& job, TaskIndex task) const {
    static const History none;
    const auto tasks = histories_.find(job);
    return tasks != histories_.end() && tasks->second.contains(task) ? tasks->second.at(task) : none;
  }

  [[nodiscard]] Duration succeeded_at(const std::string& job, TaskIndex task) const {
    const History& attempts = history(job, task);
    return !attempts.empty() && attempts.back()->outcome == "succeeded" ? attempts.back()->end : never;
  }

  /// When every task of the job, and all that it comes after, had succeeded.
  Duration succeeded_at(const std::string& name) {
    if (const auto known = job_successes_.find(name); known != job_successes_.end()) return known->second;
    const Job& job = *jobs_.at(name);
    Duration time = released_at(job);
    for (TaskIndex task = 0; task < job.tasks; ++task) time = std::max(time, succeeded_at(name, task));
    // A job of no tasks may or may not have ended by the time of its cancel.
    return job_successes_[name] = job.tasks == 0U && cancelled_at(job) <= time ? never : time;
  }

  Duration submitted_at(const Job& job) {
    if (const auto known = submissions_.find(&job); known != submissions_.end()) return known->second;
    Duration time = job.submit;
    for (const auto* names : {&job.after, &job.after_each}) {
      for (const std::string& other : *names) time = std::max(time, submitted_at(*jobs_.at(other)));
    }
    return submissions_[&job] = time;
  }

  Duration released_at(const Job& job) {
    Duration time = submitted_at(job);
    for (const std::string& other : job.after) time = std::max(time, succeeded_at(other));
    return time;
  }

  Duration released_at(const Job& job, TaskIndex task) {
    Duration time = released_at(job);
    for (const std::string& other : job.after_each) time = std::max(time, succeeded_at(other, task));
    return time;
  }

  [[nodiscard]] Duration cancelled_at(const Job& job) const {
    Duration time = never;
    for (const Workload::Cancel& cancel : workload_.cancels) {
      if (cancel.job == job.name) time = std::min(time, cancel.at);
    }
    return time;
  }

  /// The earliest that this attempt could have started, worked out without its `ready` column.
  Duration runnable_at(const AttemptRow& row) {
    const Job& job = *jobs_.at(row.job);
    Duration time = released_at(job, row.task);
    int failures = 0;
    for (const AttemptRow* earlier : history(row.job, row.task)) {
      if (earlier == &row) break;
      Duration pause{};
      if (is_own_failure(earlier)) {
        const auto grown = job.backoff.initial * std::pow(job.backoff.factor, failures++);
        pause = std::min(std::chrono::duration_cast<Duration>(grown),
                         std::max(job.backoff.most, job.backoff.initial));
      }
      time = std::max(time, earlier->end + pause);
    }
    return time;
  }

  void check_times(const AttemptRow& row) {
    const Job& job = *jobs_.at(row.job);
    if (row.ready > row.start || row.start > row.end) fault(row, "its times are out of order");
    if (row.start < released_at(job, row.task)) {
      fault(row, "it started before its submission or a dependency");
    } else if (row.start < runnable_at(row)) {
      fault(row, "it started before its last attempt and back-off were over");
    }
    if (row.start > cancelled_at(job)) fault(row, "it started after its job was cancelled");
    if (row.outcome == "timeout" && row.end - row.start < job.timeout) fault(row, "it timed out early");
  }

  void check_limits() {
    struct Ledger {
      std::uint64_t limit = 0;
      std::map<Duration, std::int64_t> changes;
    };
    std::map<std::string, Ledger> ledgers;
    const auto hold = [&](const Charge& charge, Duration from, Duration to) {
      Ledger& ledger = ledgers[charge.limited];
      ledger.limit = charge.limit;
      ledger.changes[from] += static_cast<std::int64_t>(charge.amount);
      ledger.changes[to] -= static_cast<std::int64_t>(charge.amount);
    };
    std::map<std::string, std::pair<Duration, Duration>> under_way;
    for (const AttemptRow& row : rows_) {
      for (const Charge& charge : charges(*jobs_.at(row.job), row.nodes)) hold(charge, row.start, row.end);
      auto& [first, last] = under_way.try_emplace(row.job, row.start, row.end).first->second;
      first = std::min(first, row.start);
      last = std::max(last, row.end);
    }
    for (const auto& [job, times] : under_way)
      hold({"active jobs", 1, workload_.active_jobs}, times.first, times.second);

    for (const auto& [limited, ledger] : ledgers) {
      std::int64_t held = 0;
      for (const auto& [time, change] : ledger.changes) {
        held += change;
        if (held <= 0 || static_cast<std::uint64_t>(held) <= ledger.limit) continue;
        faults_.push_back(fmt::format("{}: {} held at {} s, past the limit of {}", limited, held,
                                      seconds(time), ledger.limit));
        break;
      }
    }
  }

  enum class End : std::uint8_t { none, succeeded, failed, cancelled };

  End check_history(const Job& job, const History& attempts) {
    End end = End::none;
    std::uint64_t number = 0;
    std::uint64_t failures = 0;
    std::uint64_t losses = 0;
    for (const AttemptRow* row : attempts) {
      if (row->attempt != number++) fault(*row, "its number is out of sequence");
      if (end != End::none) fault(*row, "the task had already ended");
      const bool retried_code =
          row->outcome != "failed" || job.retry_on.empty() ||
          std::ranges::any_of(job.retry_on, [&](int code) { return std::to_string(code) == row->exit_code; });
      if (row->outcome == "succeeded") end = End::succeeded;
      if (row->outcome == "cancelled") end = End::cancelled;
      if (is_own_failure(row) && (++failures > job.retries || !retried_code)) end = End::failed;
      if (row->outcome == "lost" && ++losses == most_losses) end = End::failed;
    }
    return end;
  }

  void check_endings(const Summary::Tasks& totals) {
    std::map<End, TaskCount> ends;
    TaskCount total = 0;
    // A real run may be cancelled from outside, which its workload does not show.
    const bool cut_short = totals.stuck != 0 || (workload_.cancels.empty() && totals.cancelled != 0);
    for (const Job& job : workload_.jobs) {
      total += job.tasks;
      for (TaskIndex task = 0; task < job.tasks; ++task) {
        const End end = check_history(job, history(job.name, task));
        ++ends[end];
        if (end == End::none && !cut_short && cancelled_at(job) == never && released_at(job, task) != never) {
          faults_.push_back(fmt::format("{}[{}] never ended", job.name, task));
        }
      }
    }
    if (totals.total != total || totals.succeeded != ends[End::succeeded] ||
        totals.failed != ends[End::failed] || totals.cancelled < ends[End::cancelled] ||
        totals.cancelled + totals.skipped + totals.stuck != ends[End::cancelled] + ends[End::none]) {
      faults_.push_back(
          fmt::format("the totals differ from the attempts, where of {} tasks {} succeeded and {} failed",
                      total, ends[End::succeeded], ends[End::failed]));
    }
  }

  using Held = std::map<std::string, std::uint64_t>;

  [[nodiscard]] bool has_room(const Job& job, const std::vector<AttemptRow::Share>& shares,
                              Held& held) const {
    return std::ranges::all_of(charges(job, shares), [&](const Charge& charge) {
      return held[charge.limited] + charge.amount <= charge.limit;
    });
  }

  // Rows do not name cores, so whole sockets, and cores that are not one slot each, can't be judged.
  [[nodiscard]] bool fits(const Job& job, const Pool& pool, const Moment& moment, Held& held) const {
    const Workload::Request& request = job.request;
    if (!suits(pool, request) || request.unit == Unit::sockets) return false;
    if (request.unit == Unit::cores && pool.slots_per_node() != pool.cores) return false;
    std::uint64_t wanted = slots_for(pool, request.unit, request.min);
    const std::uint64_t least_share = request.unit == Unit::nodes ? pool.slots_per_node()
                                      : request.span              ? 1
                                                                  : wanted;

    std::vector<AttemptRow::Share> shares;
    for (const std::string& node : moment.open_nodes) {
      if (pool_of(node) != &pool || wanted == 0) continue;
      const std::uint64_t share = std::min(wanted, pool.slots_per_node() - held["node " + node + " slots"]);
      if (share < least_share || !has_room(job, {{node, share}}, held)) continue;
      shares.push_back({node, share});
      wanted -= share;
    }
    return wanted == 0 && has_room(job, shares, held);
  }

  void check_nothing_idles(const Moment& moment) {
    Held held;
    std::set<std::string> begun;
    for (const AttemptRow& row : rows_) {
      if (row.start <= moment.at) begun.insert(row.job);
      if (row.start > moment.at || row.end <= moment.at) continue;
      for (const Charge& charge : charges(*jobs_.at(row.job), row.nodes))
        held[charge.limited] += charge.amount;
    }
    std::set<std::string> judged;
    for (const AttemptRow& row : rows_) {
      if (row.start <= moment.at || judged.contains(row.job) || runnable_at(row) > moment.at) continue;
      judged.insert(row.job);
      const Job& job = *jobs_.at(row.job);
      if (workload_.active_jobs != unlimited && !begun.contains(row.job)) continue;
      if (std::ranges::any_of(moment.reserved_quotas,
                              [&](const auto& quota) { return within(job.quota, quota); }))
        continue;
      if (std::ranges::any_of(workload_.pools,
                              [&](const Pool& pool) { return fits(job, pool, moment, held); })) {
        fault(row, fmt::format("it waited at {} s beside idle slots that could take it", seconds(moment.at)));
      }
    }
  }

  const Workload& workload_;
  const std::vector<AttemptRow>& rows_;
  std::map<std::string, const Job*> jobs_;
  std::map<std::string, std::map<TaskIndex, History>> histories_;
  std::map<std::string, Duration> job_successes_;
  std::map<const Job*, Duration> submissions_;
  std::vector<std::string> faults_;
};

}  // namespace

std::vector<std::string> check_attempts(const Workload& workload, const std::vector<AttemptRow>& rows,
                                        const Summary::Tasks& totals, const std::vector<Moment>& moments) {
  return AttemptChecker(workload, rows).check(totals, moments);
}

}  // namespace drover::test
