#include "dispatch/submission.hpp"

#include "dispatch/closure_source.hpp"
#include "dispatch/conclude.hpp"
#include "dispatch/engine.hpp"
#include "dispatch/graph_source.hpp"
#include "scheduler/job_rules.hpp"

namespace drover::detail {
namespace {

const JobCore& check_prerequisite(const Engine& engine, const JobSpec& spec, const Job& handle) {
  const JobCore* const job = JobAccess::core(handle);
  if (job == nullptr) refuse_job(spec.name, "it comes after a handle that refers to no job");
  if (&job->engine != &engine) {
    refuse_job(spec.name, "it comes after " + job->label() + " of another dispatcher");
  }
  return *job;
}

[[gnu::noinline]] void check_prerequisites(const Engine& engine, const JobSpec& spec, JobCore::Kind kind) {
  for (const Job& handle : spec.after) check_prerequisite(engine, spec, handle);
  for (const Job& handle : spec.after_each) {
    const JobCore& job = check_prerequisite(engine, spec, handle);
    if (kind != JobCore::Kind::array || job.kind != JobCore::Kind::array) {
      refuse_job(spec.name, "after_each pairs tasks by index, so both jobs must be arrays");
    }
    check_after_each(spec.name, spec.tasks, job.name(), handle.progress().total);
  }
}

bool has_prerequisites(const JobSpec& spec) { return !spec.after.empty() || !spec.after_each.empty(); }

inline void check(const Engine& engine, const JobSpec& spec, JobCore::Kind kind) {
  check_job_spec(spec);
  if (has_prerequisites(spec)) check_prerequisites(engine, spec, kind);
}

// Before the work is taken, so that a mistyped name does not cost the caller its graph or what its body owns.
void check_quota(Engine& engine, const JobSpec& spec) {
  engine.shards[shard_of_this_thread()].check_quota(engine.broker, spec);
}

// The job's ledger is filled in, and no other thread knows of it yet.
[[gnu::always_inline]] inline Job launch(Engine& engine, const JobSpec& spec, JobCore::Owner owner) {
  JobCore& job = *owner;
  const bool ready = !has_prerequisites(spec) && job.ledger.ready() != 0;
  Runner* const runner = this_thread_state().runner;
  const Lane* const local = runner != nullptr ? runner->lane : nullptr;
  Shard& shard = engine.shards[shard_of_this_thread()];
  const auto [lane, sweep_is_due] = shard.admit(job, spec, ready, local);
  Job handle = JobAccess::adopt(owner.release());
  if (!ready) {
    tie_to_prerequisites(job, spec);
  } else if (&lane == local) {
    runner->keep(job);
  } else {
    engine.broker.announce(lane);
  }
  if (sweep_is_due) shard.sweep();
  return handle;
}

}  // namespace

Job submit_array(Engine& engine, const JobSpec& spec, const ArrayType& type, void* body, WhenFull when_full,
                 Origin origin) {
  if (engine.cpus > 1 && !has_prerequisites(spec)) engine.broker.expect_work();
  check(engine, spec, JobCore::Kind::array);
  if (type.object.destroy != nullptr) check_quota(engine, spec);
  Backlog::Place place(engine.backlog, when_full);
  if (!place) return {};
  JobCore::Owner job = JobCore::create(engine, spec, JobCore::Kind::array, &type);
  type.object.move(body, job->body());
  job->has_body = true;
  job->origin = origin;
  if (spec.after_each.empty()) {
    job->ledger.add_ready({0, spec.tasks});
  } else {
    job->ledger.add_held(spec.tasks);
    job->ensure_edges().gate = std::make_unique<EachGate>(spec.after_each.size());
  }
  job->ledger.close();
  Job handle = launch(engine, spec, std::move(job));
  place.keep();
  return handle;
}

Job submit_graph(Engine& engine, const JobSpec& spec, std::unique_ptr<GraphStore>& graph,
                 WhenFull when_full) {
  check(engine, spec, JobCore::Kind::graph);
  check_quota(engine, spec);
  Backlog::Place place(engine.backlog, when_full);
  if (!place) return {};
  JobCore::Owner job = JobCore::create(engine, spec, JobCore::Kind::graph, nullptr);
  job->source = std::make_unique<GraphSource>(*job, std::move(graph));
  job->ledger.close();
  Job handle = launch(engine, spec, std::move(job));
  place.keep();
  return handle;
}

Job open_job(Engine& engine, const JobSpec& spec) {
  check(engine, spec, JobCore::Kind::open);
  JobCore::Owner job = JobCore::create(engine, spec, JobCore::Kind::open, nullptr);
  job->source = std::make_unique<ClosureSource>(*job);
  return launch(engine, spec, std::move(job));
}

}  // namespace drover::detail
