// The Dispatcher's calls: checks what it is asked, and turns submissions into jobs.
#include <drover/dispatcher.hpp>

#include "dispatch/closure_source.hpp"
#include "dispatch/conclude.hpp"
#include "dispatch/engine.hpp"
#include "dispatch/graph_source.hpp"
#include "dispatch/inspect.hpp"
#include "dispatch/waiting.hpp"
#include "scheduler/job_rules.hpp"

namespace drover {

using detail::Engine;
using detail::JobAccess;
using detail::JobCore;

namespace {

void check_slots(Count slots) {
  if (slots == 0U || slots > most_slots) {
    throw InvalidRequest("slots must be from 1 to " + std::to_string(most_slots) + ", but is " +
                         std::to_string(slots));
  }
}

const DispatcherOptions& checked(const DispatcherOptions& options) {
  check_slots(options.slots);
  if (options.max_queued == 0U) throw InvalidRequest("max_queued is 0, so nothing could ever be submitted");
  if (options.memory == nullptr) throw InvalidRequest("the memory resource can't be null");
  return options;
}

const JobCore& check_prerequisite(const Engine& engine, const JobSpec& spec, const Job& handle) {
  const JobCore* const job = JobAccess::core(handle);
  if (job == nullptr) detail::refuse_job(spec.name, "it comes after a handle that refers to no job");
  if (&job->engine != &engine) {
    detail::refuse_job(spec.name, "it comes after " + job->label() + " of another dispatcher");
  }
  return *job;
}

[[gnu::noinline]] void check_prerequisites(const Engine& engine, const JobSpec& spec, JobCore::Kind kind) {
  for (const Job& handle : spec.after) check_prerequisite(engine, spec, handle);
  for (const Job& handle : spec.after_each) {
    const JobCore& job = check_prerequisite(engine, spec, handle);
    if (kind != JobCore::Kind::array || job.kind != JobCore::Kind::array) {
      detail::refuse_job(spec.name, "after_each pairs tasks by index, so both jobs must be arrays");
    }
    detail::check_after_each(spec.name, spec.tasks, job.name, handle.progress().total);
  }
}

bool has_prerequisites(const JobSpec& spec) { return !spec.after.empty() || !spec.after_each.empty(); }

void check(const Engine& engine, const JobSpec& spec, JobCore::Kind kind) {
  detail::check_job_spec(spec);
  if (has_prerequisites(spec)) check_prerequisites(engine, spec, kind);
}

// The job's ledger is filled in, and no other thread knows of it yet.
Job launch(Engine& engine, const JobSpec& spec, JobCore::Owner owner) {
  JobCore& job = *owner;
  const bool ready = !has_prerequisites(spec) && job.ledger.ready() != 0;
  detail::Runner* const runner = detail::this_thread_state().runner;
  const detail::Lane* const local = runner != nullptr ? runner->lane : nullptr;
  detail::Lane& lane = engine.shards[detail::shard_of_this_thread()].admit(job, spec, ready, local);
  Job handle = JobAccess::adopt(owner.release());
  if (!ready) {
    detail::tie_to_prerequisites(job, spec);
  } else if (&lane == local) {
    runner->keep(job);
  } else {
    engine.broker.announce(lane);
  }
  return handle;
}

void refuse_from_inside(const Engine& engine, const char* call) {
  if (engine.called_from_inside()) {
    throw Misuse(std::string(call) + " waits for every job, so a task or callback can't call it");
  }
}

}  // namespace

Dispatcher::Dispatcher(const DispatcherOptions& options)
    : engine_(std::make_shared<Engine>(checked(options))) {
  try {
    engine_->workers.set_slots(options.slots);
  } catch (...) {
    engine_->shut_down(Shutdown::cancel);
    throw;
  }
}

Dispatcher::~Dispatcher() { shutdown(); }

void Dispatcher::set_quota(std::string_view name, const Quota& quota) {
  engine_->broker.set_quota(name, quota);
}

void Dispatcher::set_slots(Count slots) {
  check_slots(slots);
  engine_->workers.set_slots(slots);
}

std::uint64_t Dispatcher::slots() const {
  return engine_->broker.inspect([](const detail::Broker::View& view) { return view.slots; });
}

Job Dispatcher::submit(const JobSpec& spec, const detail::ArrayType& type, void* body,
                       detail::WhenFull when_full) {
  check(*engine_, spec, JobCore::Kind::array);
  detail::Backlog::Place place(engine_->backlog, when_full);
  if (!place) return {};
  JobCore::Owner job = JobCore::create(*engine_, spec, JobCore::Kind::array, &type.object);
  type.object.move(body, job->body());
  job->array = &type;
  if (spec.after_each.empty()) {
    job->ledger.add_ready({0, spec.tasks});
  } else {
    job->ledger.add_held(spec.tasks);
    job->ensure_edges().gate = std::make_unique<detail::EachGate>(spec.after_each.size());
  }
  job->ledger.close();
  Job handle = launch(*engine_, spec, std::move(job));
  place.keep();
  return handle;
}

Job Dispatcher::submit(const JobSpec& spec, Graph&& graph) {
  return submit(spec, graph, detail::WhenFull::wait);
}

std::optional<Job> Dispatcher::try_submit(const JobSpec& spec, Graph&& graph) {
  return if_any(submit(spec, graph, detail::WhenFull::refuse));
}

Job Dispatcher::submit(const JobSpec& spec, Graph& graph, detail::WhenFull when_full) {
  check(*engine_, spec, JobCore::Kind::graph);
  // Before the graph is taken, so that a mistyped name does not cost the caller its graph.
  if (!spec.quota.empty()) engine_->broker.check_quota(spec.name, spec.quota);
  detail::Backlog::Place place(engine_->backlog, when_full);
  if (!place) return {};
  JobCore::Owner job = JobCore::create(*engine_, spec, JobCore::Kind::graph, nullptr);
  graph.store();
  job->source = std::make_unique<detail::GraphSource>(*job, std::move(graph.store_));
  job->ledger.close();
  Job handle = launch(*engine_, spec, std::move(job));
  place.keep();
  return handle;
}

Job Dispatcher::open(const JobSpec& spec) {
  check(*engine_, spec, JobCore::Kind::open);
  JobCore::Owner job = JobCore::create(*engine_, spec, JobCore::Kind::open, nullptr);
  job->source = std::make_unique<detail::ClosureSource>(*job);
  return launch(*engine_, spec, std::move(job));
}

JobResult Dispatcher::wait() {
  refuse_from_inside(*engine_, "Dispatcher::wait");
  detail::wait_for_all_jobs(*engine_, detail::no_deadline);
  return engine_->totals();
}

std::optional<JobResult> Dispatcher::wait_for(Duration limit) {
  refuse_from_inside(*engine_, "Dispatcher::wait_for");
  if (!detail::wait_for_all_jobs(*engine_, detail::deadline_in(limit))) return std::nullopt;
  return engine_->totals();
}

JobResult Dispatcher::shutdown(Shutdown how) {
  refuse_from_inside(*engine_, "Dispatcher::shutdown");
  engine_->shut_down(how);
  return engine_->totals();
}

Snapshot Dispatcher::snapshot() const { return detail::take_snapshot(*engine_); }

void Dispatcher::write_trace(std::ostream& out) const {
  if (!engine_->trace) throw Misuse("there is no trace: set DispatcherOptions::trace_events");
  engine_->trace->write(out);
}

}  // namespace drover
