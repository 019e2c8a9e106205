// Decides what is worth a finding, and words it.
#include "report/evidence.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "scheduler/amount.hpp"
#include "text/wording.hpp"

namespace drover::detail {
namespace {

// Shares of the makespan. A limit is one setting away from being lifted, so it is named early. Every run has
// some dependencies, slow tasks and uneven packing, so those must cost much more.
constexpr double least_cost_of_a_limit = 0.05;
constexpr double least_cost_of_retries = 0.1;
constexpr double least_cost_of_a_shape = 0.2;
// Every run ends in a tail, and a short run is largely that.
constexpr double least_cost_of_a_tail = 0.4;
constexpr double most_peak_share_of_too_few_tasks = 0.9;
constexpr double least_cpu_share_when_bound = 0.8;

std::uint64_t nearest_whole(double number) { return static_cast<std::uint64_t>(std::llround(number)); }

std::string percent(double part, double whole) {
  return fmt::format("{:.0f}%", 100 * std::min(1.0, part / whole));
}

std::string amount_of(std::uint64_t amount, const std::string& resource) {
  if (resource == "memory") return bytes_text(amount) + " of memory";
  return resource == "slots" ? counted(amount, "slot") : readable_count(amount) + ' ' + printable(resource);
}

/// All culprits of one holdup, which make one finding.
struct Case {
  Holdup holdup;
  std::string worst_name{};
  Evidence::Idling worst{};
  Evidence::Idling all{};
  std::uint64_t culprits = 0;

  [[nodiscard]] std::string others(std::string_view lead, const std::string& noun) const {
    // Where there are many, the samples will have missed some.
    return culprits == 1 ? ""
                         : fmt::format("{}{}{}", lead, culprits > 5 ? "at least " : "",
                                       counted(culprits - 1, "other " + noun));
  }
};

struct Wording {
  std::string code;
  /// What tasks waited for.
  std::string wait;
  std::string advice;
  double least_cost = least_cost_of_a_limit;
};

Wording wording_of(const Case& found) {
  const Evidence::Idling& worst = found.worst;
  const std::string name = in_quotes(found.worst_name);
  const std::string jobs = "job " + name + found.others(" and ", "job");
  switch (found.holdup) {
    case Holdup::quota:
      return {"quota_bound",
              fmt::format("tasks waited at the limit of quota {} ({}){}", name,
                          amount_of(worst.limit, worst.resource), found.others(" or of ", "quota")),
              found.all.counts_growth ? "Raise the quota." : "Raise the quota, or use fewer nodes."};
    case Holdup::parallelism:
      return {"parallelism_bound",
              fmt::format("tasks waited at the limit of the parallelism of job {} ({}){}", name,
                          readable_count(worst.limit), found.others(" or of ", "job")),
              "Raise 'parallelism'."};
    case Holdup::active_jobs:
      return {"active_jobs_bound", "jobs waited at the limit of " + counted(worst.limit, "active job"),
              "Raise 'active_jobs' in 'limits', or put the tasks into fewer jobs."};
    case Holdup::resource: {
      const bool of_memory = worst.resource == "memory";
      return {of_memory ? "memory_bound" : "resource_bound",
              fmt::format("tasks of job {} ({} each){} found no node with enough {} free", name,
                          amount_of(worst.needed, worst.resource), found.others(" or of ", "job"),
                          printable(worst.resource)),
              fmt::format("Lower the job's '{}', or use nodes with more {} for each slot.",
                          of_memory ? "memory" : "resources", printable(worst.resource))};
    }
    case Holdup::packing:
      return {"packing_bound", fmt::format("tasks of {} waited for enough free slots in one place", jobs),
              "Size tasks so that they divide a node evenly, or set 'span: true'; an 'estimate' lets short "
              "tasks fill the gaps.",
              least_cost_of_a_shape};
    case Holdup::queue_order:
      return {"policy_bound", fmt::format("tasks that would have fitted waited behind {}", jobs),
              "Use '--policy easy' or '--policy fair', which let them pass."};
    case Holdup::dependency:
      return {"dependency_bound", fmt::format("all tasks that were left waited for {} to finish", jobs),
              "More slots won't help: split that work into more tasks, or use 'after_each' where a task "
              "needs only its counterpart.",
              least_cost_of_a_shape};
    case Holdup::pool:
      return {
          "pool_bound", fmt::format("tasks of {} waited for the nodes that they are tied to", jobs),
          fmt::format("The idle slots are in other pools: drop the job's {} if its tasks can run there, or "
                      "move nodes to where they wait.",
                      worst.resource),
          least_cost_of_a_shape};
    case Holdup::backoff:
      break;
  }
  return {"backoff_bound", fmt::format("tasks of {} paused before a retry", jobs),
          "Shorten 'backoff', or see why they fail.", least_cost_of_a_shape};
}

void add_holdups(const Evidence& evidence, double makespan_s, std::vector<Finding>& findings) {
  std::vector<Case> cases;
  for (const auto& [culprit, idling] : evidence.idling) {
    if (cases.empty() || cases.back().holdup != culprit.first) cases.push_back({culprit.first});
    Case& found = cases.back();
    if (++found.culprits == 1 || idling.cost_s > found.worst.cost_s) {
      found.worst_name = culprit.second;
      found.worst = idling;
    }
    found.all.seconds += idling.seconds;
    found.all.cost_s += idling.cost_s;
    found.all.idle_slot_s += idling.idle_slot_s;
    found.all.slot_s += idling.slot_s;
    found.all.counts_growth = found.all.counts_growth || idling.counts_growth;
  }
  for (const Case& found : cases) {
    const Wording words = wording_of(found);
    const Evidence::Idling& all = found.all;
    if (all.cost_s <= words.least_cost * makespan_s) continue;
    findings.push_back({words.code,
                        fmt::format("For {} of the run, {} while on average {} of {} were idle{}. {}",
                                    percent(all.seconds, makespan_s), words.wait,
                                    readable_count(nearest_whole(all.idle_slot_s / all.seconds)),
                                    counted(nearest_whole(all.slot_s / all.seconds), "slot"),
                                    all.counts_growth ? " or never added" : "", words.advice),
                        std::min(all.cost_s, makespan_s)});
  }
}

void add_too_few_tasks(const Evidence& evidence, double makespan_s, std::vector<Finding>& findings) {
  const auto held = static_cast<double>(evidence.peak_held_slots);
  const auto slots = static_cast<double>(evidence.peak_slots);
  if (!evidence.slots_were_chosen || held == 0 || held > most_peak_share_of_too_few_tasks * slots ||
      evidence.full_s > least_cost_of_a_limit * makespan_s) {
    return;
  }
  findings.push_back(
      {"too_few_tasks",
       fmt::format("Tasks did not wait for slots, and at most {} of {} were ever in use. More "
                   "slots won't help: split the work into more tasks, or use fewer nodes.",
                   readable_count(evidence.peak_held_slots), counted(evidence.peak_slots, "slot")),
       makespan_s * (1 - held / slots)});
}

void add_straggler(const Evidence::Straggler& slow, double makespan_s, std::vector<Finding>& findings) {
  if (slow.cost_s <= least_cost_of_a_shape * makespan_s) return;
  findings.push_back(
      {"stragglers",
       fmt::format(
           "Task {} of job {} ran for {}, where the others took {} on average, and waiting for it with "
           "slots idle cost {} of the run. Start the long tasks first or split them; if they hang, set "
           "'timeout' and 'retries'.",
           slow.task, in_quotes(slow.job), readable_seconds(slow.run_s), readable_seconds(slow.usual_s),
           percent(slow.cost_s, makespan_s)),
       std::min(slow.cost_s, makespan_s)});
}

std::string advice_on(const Evidence::Tail& tail) {
  using Cause = Evidence::Tail::Cause;
  if (tail.cause == Cause::long_task)
    return "Split the work into shorter tasks, or start the long ones first with 'priority'.";
  if (tail.cause == Cause::ready_late) return "Split that job into shorter tasks.";
  const std::uint64_t lacking = nearest_whole((tail.slot_s - tail.idle_slot_s) / tail.seconds);
  return fmt::format(
      "That is no longer than the others took: add nodes, since {} would have saved that last "
      "round, or split the work into shorter tasks.",
      counted(lacking, "more slot"));
}

void add_long_tail(const Evidence& evidence, double makespan_s, std::vector<Finding>& findings) {
  const Evidence::Tail& tail = evidence.tail;
  // Slots that were never needed are not idle for the tail's sake.
  const bool were_needed = static_cast<double>(evidence.peak_held_slots) >
                           most_peak_share_of_too_few_tasks * static_cast<double>(evidence.peak_slots);
  if (!were_needed || tail.job.empty() || tail.cost_s <= least_cost_of_a_tail * makespan_s) return;
  findings.push_back(
      {"long_tail",
       fmt::format(
           "For the last {} of the run, no task was left to start while on average {} of {} were idle. "
           "The last to end was task {} of job {}, which ran for {}. {}",
           percent(tail.seconds, makespan_s), readable_count(nearest_whole(tail.idle_slot_s / tail.seconds)),
           counted(nearest_whole(tail.slot_s / tail.seconds), "slot"), tail.task, in_quotes(tail.job),
           readable_seconds(tail.run_s), advice_on(tail)),
       std::min(tail.cost_s, makespan_s)});
}

/// What happened to the attempts, and what to do about it.
std::pair<std::string_view, std::string_view> wording_of(Outcome outcome) {
  if (outcome == Outcome::failed)
    return {"failed", "See why they fail; 'retry_on' keeps retries to the exit codes that deserve one."};
  if (outcome == Outcome::timeout) return {"timed out", "Raise 'timeout', or lower it if those tasks hang."};
  if (outcome == Outcome::preempted)
    return {"were preempted", "Use shorter tasks, or nodes that are not taken away while they work."};
  return {"were lost with their nodes", "Use shorter tasks, so that a node takes less work with it."};
}

void add_retries(const Evidence& evidence, double makespan_s, std::vector<Finding>& findings) {
  std::uint64_t attempts = 0;
  double slot_s = 0;
  for (const auto& [outcome, waste] : evidence.waste) {
    attempts += waste.attempts;
    slot_s += waste.slot_s;
  }
  if (evidence.repeats == 0 || slot_s <= least_cost_of_retries * evidence.busy_slot_s) return;
  const auto& [outcome, worst] =
      *std::ranges::max_element(evidence.waste, {}, [](const auto& entry) { return entry.second.slot_s; });
  const auto [how, advice] = wording_of(outcome);
  findings.push_back(
      {"retries",
       fmt::format("{} had to be made again, which wasted {} of the slot time that tasks held. "
                   "Most of that went on those that {}, above all in job {}. {}",
                   counted(attempts, "attempt"), percent(slot_s, evidence.busy_slot_s), how,
                   in_quotes(worst.job), advice),
       makespan_s * slot_s / evidence.busy_slot_s});
}

void add_cpu(const Evidence::Cpu& cpu, double makespan_s, std::vector<Finding>& findings) {
  // CPU time is known for whole attempts only. As much of it as can be is put down to the uncrowded time.
  const double used_s = cpu.used_s - cpu.uncrowded_slot_s;
  if (cpu.crowded_s == 0 || used_s < least_cpu_share_when_bound * cpu.crowded_cpu_s) return;
  const double cost_s = cpu.crowded_s * (1 - cpu.crowded_cpu_s / cpu.crowded_slot_s);
  if (cost_s <= least_cost_of_a_shape * makespan_s) return;
  findings.push_back(
      {"cpu_bound",
       fmt::format(
           "For {} of the run, tasks in {} shared {} and kept them {} busy, so they slowed each other "
           "down. More slots won't help: add CPUs, or lower '-j' or the pool's 'slots'.",
           percent(cpu.crowded_s, makespan_s),
           counted(nearest_whole(cpu.crowded_slot_s / cpu.crowded_s), "slot"),
           counted(nearest_whole(cpu.crowded_cpu_s / cpu.crowded_s), "CPU"),
           percent(used_s, cpu.crowded_cpu_s)),
       cost_s});
}

}  // namespace

std::vector<Finding> conclude(const Evidence& evidence, double makespan_s) {
  std::vector<Finding> findings;
  if (makespan_s > 0) {
    add_holdups(evidence, makespan_s, findings);
    // With a holdup named, slots were idle for that reason.
    if (findings.empty()) add_too_few_tasks(evidence, makespan_s, findings);
    // A straggler is the sharper account of a tail.
    const std::size_t before = findings.size();
    add_straggler(evidence.straggler, makespan_s, findings);
    if (findings.size() == before) add_long_tail(evidence, makespan_s, findings);
    add_retries(evidence, makespan_s, findings);
    add_cpu(evidence.cpu, makespan_s, findings);
  }
  return findings;
}

void rank(std::vector<Finding>& findings) {
  // Tasks that lack cores have no nodes to spare, however many slots are idle.
  if (std::ranges::count(findings, "cpu_bound", &Finding::code) != 0)
    std::erase_if(findings, [](const Finding& finding) { return finding.code == "too_few_tasks"; });
  std::ranges::stable_sort(findings, {}, [](const Finding& finding) {
    return std::pair(finding.code == "stuck", -finding.cost_s);
  });
}

}  // namespace drover::detail
