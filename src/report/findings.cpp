#include "report/findings.hpp"

#include <fmt/format.h>

#include "report/tally.hpp"
#include "report/wording.hpp"

namespace drover::detail {
namespace {

// Samples lie at least this share of the elapsed time apart, which bounds both their number and their error.
constexpr int samples_per_elapsed_time = 128;
constexpr int most_jobs_per_sample = 32;
// A limit is worth a finding once it has left this share of all slot time idle.
constexpr double least_idle_share = 0.05;
constexpr double most_peak_share_of_too_few_tasks = 0.9;

std::string limit_text(const WaitReason& reason) {
  if (reason.resource == "memory")
    return fmt::format("{:.4g} GiB of memory", static_cast<double>(reason.limit) / 0x1p30);
  return reason.resource == "slots" ? counted(reason.limit, "slot")
                                    : fmt::format("{} {}", reason.limit, reason.resource);
}

}  // namespace

Findings::Findings(const Plan& plan, Instant zero)
    : plan_(plan), zero_(zero), observed_until_(zero), finished_(plan.workload().jobs.size()) {
  for (const Workload::Pool& pool : plan.pools())
    total_slots_ += std::uint64_t{pool.nodes} * pool.slots_per_node();
}

void Findings::job_submitted(JobPosition job) {
  const Workload::Job& submitted = plan_.workload().jobs[job];
  if (!submitted.quota.empty() || submitted.parallelism < submitted.tasks) limited_jobs_.push_back(job);
}

void Findings::tasks_failed(JobPosition job, TaskCount count, Outcome cause) {
  failures_.try_emplace(cause, Failures{.first_job = job}).first->second.tasks += count;
}

void Findings::node_broke(PoolId pool, Instant now) { breakages_[pool].push_back(now); }

void Findings::sample(Instant until) {
  const Instant from = observed_until_;
  observed_until_ = std::max(until, from + (from - zero_) / samples_per_elapsed_time);
  const double seconds = to_seconds(observed_until_ - from);

  for (int looked = 0; looked < most_jobs_per_sample && !limited_jobs_.empty();) {
    next_limited_ = (next_limited_ + 1) % limited_jobs_.size();
    const JobPosition position = limited_jobs_[next_limited_];
    if (finished_[position]) {
      limited_jobs_[next_limited_] = limited_jobs_.back();
      limited_jobs_.pop_back();
      continue;
    }
    ++looked;
    const Workload::Job& job = plan_.workload().jobs[position];
    const JobId id = *plan_.id_of(position);
    const std::uint64_t idle = free_slots_for(job);
    if (idle < job.request.min || plan_.scheduler().progress(id).waiting == 0) continue;
    WaitReason reason = plan_.scheduler().why(id);
    if (reason.cause != WaitCause::quota && reason.cause != WaitCause::parallelism) continue;

    Bound& bound =
        reason.cause == WaitCause::quota ? quota_bounds_[reason.quota] : parallelism_bounds_[job.name];
    bound.seconds += seconds;
    bound.idle_slot_s += seconds * static_cast<double>(idle);
    bound.reason = std::move(reason);
    return;
  }
}

std::uint64_t Findings::free_slots_for(const Workload::Job& job) const {
  std::uint64_t free = 0;
  for (std::uint32_t pool = 0; pool < plan_.pools().size(); ++pool) {
    if (job.request.pool.empty() || job.request.pool == plan_.pools()[pool].name) {
      free += plan_.scheduler().status(PoolId{pool}).free_slots;
    }
  }
  return free;
}

void Findings::add_to(Summary& summary) const {
  add_unusable_nodes(summary);
  add_stuck(summary);
  add_bounds(summary);
  add_too_few_tasks(summary);
  add_failures(summary);
}

void Findings::add_stuck(Summary& summary) const {
  // Prerequisites come first in this order, so the first job that is unfinished waits for no other.
  for (const JobPosition job : plan_.graph().order()) {
    if (finished_[job]) continue;
    summary.findings.push_back(
        {"stuck", fmt::format("{} can never start. In job {}, {}.", counted(summary.tasks.stuck, "task"),
                              in_quotes(plan_.workload().jobs[job].name),
                              plan_.scheduler().why(*plan_.id_of(job)).text())});
    return;
  }
}

void Findings::add_unusable_nodes(Summary& summary) const {
  for (const auto& [id, times] : breakages_) {
    const Workload::Pool& pool = plan_.pools()[static_cast<std::size_t>(id)];
    const bool kept = pool.unusable == Workload::Pool::Unusable::keep;
    const double end_s = to_seconds(zero_.time_since_epoch()) + summary.makespan_s;
    double lost_node_s = 0;
    for (const Instant time : times) {
      const double left_s = std::clamp(end_s - to_seconds(time.time_since_epoch()), 0.0, summary.makespan_s);
      lost_node_s += kept ? left_s : std::min(left_s, to_seconds(pool.boot));
    }
    summary.findings.push_back(
        {"unusable_nodes",
         fmt::format(
             "{} became unusable in pool {} of {}, the first at {}, and {:.2f} node-hours went unused. {}",
             counted(times.size(), "node"), in_quotes(pool.name), readable_count(pool.nodes),
             readable_seconds(to_seconds(times.front().time_since_epoch())), lost_node_s / 3600,
             kept ? "The pool keeps such nodes: set 'unusable: replace'."
                  : "Their tasks started again, and new nodes took their place.")});
  }
}

void Findings::add_bounds(Summary& summary) const {
  std::multimap<double, Finding, std::greater<>> by_cost;
  for (const Bounds* bounds : {&quota_bounds_, &parallelism_bounds_}) {
    double seconds = 0;
    double idle_slot_s = 0;
    for (const auto& [name, bound] : *bounds) {
      seconds += bound.seconds;
      idle_slot_s += bound.idle_slot_s;
    }
    if (idle_slot_s <= least_idle_share * summary.makespan_s * static_cast<double>(total_slots_)) continue;

    const bool of_quota = bounds == &quota_bounds_;
    const auto& [name, worst] =
        *std::ranges::max_element(*bounds, {}, [](const auto& named) { return named.second.idle_slot_s; });
    const std::string limit = of_quota
                                  ? fmt::format("quota {} ({})", in_quotes(name), limit_text(worst.reason))
                                  : fmt::format("the parallelism of job {} ({})", in_quotes(name),
                                                readable_count(worst.reason.limit));
    const std::string others =
        bounds->size() == 1
            ? ""
            : fmt::format(" or of {}", counted(bounds->size() - 1, of_quota ? "other quota" : "other job"));
    by_cost.emplace(
        idle_slot_s,
        Finding{of_quota ? "quota_bound" : "parallelism_bound",
                fmt::format("For {:.0f}% of the run, tasks waited at the limit of {}{} while on average {} "
                            "of {} were idle. Raise {}.",
                            100 * std::min(1.0, seconds / summary.makespan_s), limit, others,
                            readable_count(static_cast<std::uint64_t>(std::llround(idle_slot_s / seconds))),
                            counted(total_slots_, "slot"),
                            of_quota ? "the quota, or use fewer nodes" : "'parallelism'")});
  }
  for (const auto& [cost, finding] : by_cost) summary.findings.push_back(finding);
}

void Findings::add_too_few_tasks(Summary& summary) const {
  const bool slots_to_spare = static_cast<double>(peak_slots_) <=
                              most_peak_share_of_too_few_tasks * static_cast<double>(total_slots_);
  if (!slots_to_spare || peak_slots_ == 0 || summary.mean_wait_s > 0 || summary.tasks.stuck != 0) return;
  summary.findings.push_back(
      {"too_few_tasks",
       fmt::format("No task waited for a slot, and at most {} of {} were ever in use. More slots "
                   "won't help: split the work into more tasks, or use fewer nodes.",
                   readable_count(peak_slots_), counted(total_slots_, "slot"))});
}

void Findings::add_failures(Summary& summary) const {
  for (const auto& [cause, failures] : failures_) {
    const std::string_view how = cause == Outcome::timeout ? "timed out with no retries left"
                                 : cause == Outcome::lost  ? "failed after taking down three nodes"
                                                           : "failed with no retries left";
    summary.notes.push_back(fmt::format("{} {}, the first in job {}", counted(failures.tasks, "task"), how,
                                        in_quotes(plan_.workload().jobs[failures.first_job].name)));
  }
}

}  // namespace drover::detail
