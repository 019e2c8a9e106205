#include "record/run_watch.hpp"

#include <nlohmann/json.hpp>

// These names are part of the record's format.
namespace drover {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Finding, code, message, cost_s)

namespace detail {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Evidence::Idling, seconds, cost_s, idle_slot_s, slot_s, counts_growth,
                                   resource, limit, needed)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Evidence::Waste, attempts, slot_s, job)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Evidence::Straggler, job, task, run_s, usual_s, cost_s)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Evidence::Tail, seconds, cost_s, idle_slot_s, slot_s, job, task, run_s)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Evidence::Cpu, used_s, crowded_s, crowded_cpu_s, crowded_slot_s,
                                   uncrowded_slot_s)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Evidence, idling, waste, repeats, busy_slot_s, full_s, peak_held_slots,
                                   peak_slots, straggler, tail, cpu, of_pools)

namespace {

constexpr Duration least_time_between_saves = std::chrono::seconds(1);
constexpr int saves_per_elapsed_time = 256;
// Below this, a finding would be about the noise of starting processes.
constexpr double least_real_cost_s = 0.25;

// Evidence that can't be read is no reason to refuse a resume.
Evidence parse_evidence(const std::string& text) {
  try {
    return text.empty() ? Evidence{} : nlohmann::json::parse(text).get<Evidence>();
  } catch (const nlohmann::json::exception&) {
    return {};
  }
}

}  // namespace

RunWatch::RunWatch(const Plan& plan, RecordWriter& record, bool slots_were_chosen)
    : plan_(plan),
      record_(record),
      findings_(plan, Instant{}, record.session_begin(), parse_evidence(record.evidence())),
      cpu_(findings_.evidence().cpu),
      observed_at_(record.session_begin()),
      save_at_(observed_at_ + least_time_between_saves) {
  findings_.evidence().slots_were_chosen &= slots_were_chosen;
  record.on_attempt_ended([this](const AttemptRow& row) {
    cpu_.used_s += to_seconds(row.attempt.cpu);
    findings_.attempts_ended({.job = static_cast<JobPosition>(row.job),
                              .tasks = {row.task, row.task + 1},
                              .attempt = row.attempt.attempt,
                              .slots = row.attempt.slots,
                              .start = row.attempt.start,
                              .end = row.attempt.end,
                              .outcome = *row.attempt.outcome});
  });
}

void RunWatch::observe(Instant now) {
  const std::span<const JobPosition> order = plan_.graph().order();
  while (submitted_ < order.size() && plan_.id_of(order[submitted_]))
    findings_.job_submitted(order[submitted_++]);
  std::uint64_t held = 0;
  for (std::uint32_t pool = 0; pool < plan_.pools().size(); ++pool) {
    const PoolStatus status = plan_.scheduler().status(PoolId{pool});
    held += status.slots - status.free_slots;
  }
  findings_.observe(now, held);

  const double seconds = to_seconds(now - std::exchange(observed_at_, now));
  if (cpus_ == 0 || held <= cpus_) {
    cpu_.uncrowded_slot_s += seconds * static_cast<double>(held);
    return;
  }
  cpu_.crowded_s += seconds;
  cpu_.crowded_cpu_s += seconds * static_cast<double>(cpus_);
  cpu_.crowded_slot_s += seconds * static_cast<double>(held);
}

void RunWatch::set_pool_findings(const std::vector<Finding>& findings) {
  std::vector<Finding>& kept = findings_.evidence().of_pools;
  std::erase_if(
      kept, [&](const Finding& old) { return std::ranges::count(findings, old.code, &Finding::code) != 0; });
  kept.insert(kept.end(), findings.begin(), findings.end());
}

void RunWatch::save(Instant now, RunState state) {
  if (state == RunState::running && now < save_at_) return;
  save_at_ = now + std::max(least_time_between_saves, now.time_since_epoch() / saves_per_elapsed_time);
  Evidence& evidence = findings_.evidence();
  evidence.cpu = cpu_;

  const TaskCount stuck = state == RunState::finished ? plan_.scheduler().progress().waiting : 0;
  std::vector<Finding> findings = findings_.list(to_seconds(now.time_since_epoch()), stuck);
  std::erase_if(findings, [](const Finding& finding) {
    return finding.code != "stuck" && finding.cost_s < least_real_cost_s;
  });
  // The other findings about pools tell of events, which matter whatever they cost.
  std::ranges::copy_if(evidence.of_pools, std::back_inserter(findings), [](const Finding& finding) {
    return !finding.code.ends_with("_bound") || finding.cost_s >= least_real_cost_s;
  });
  rank(findings);
  record_.write_findings(
      findings, nlohmann::json(evidence).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace));
}

}  // namespace detail
}  // namespace drover
