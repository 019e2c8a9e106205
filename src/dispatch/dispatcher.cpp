// The Dispatcher's calls.
#include <drover/dispatcher.hpp>

#include "dispatch/engine.hpp"
#include "dispatch/inspect.hpp"
#include "dispatch/submission.hpp"
#include "dispatch/waiting.hpp"

namespace drover {

using detail::Engine;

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
  return detail::submit_array(*engine_, spec, type, body, when_full);
}

Job Dispatcher::submit(const JobSpec& spec, Graph&& graph) {
  return submit(spec, graph, detail::WhenFull::wait);
}

std::optional<Job> Dispatcher::try_submit(const JobSpec& spec, Graph&& graph) {
  return if_any(submit(spec, graph, detail::WhenFull::refuse));
}

Job Dispatcher::submit(const JobSpec& spec, Graph& graph, detail::WhenFull when_full) {
  graph.store();
  return detail::submit_graph(*engine_, spec, graph.store_, when_full);
}

Job Dispatcher::open(const JobSpec& spec) { return detail::open_job(*engine_, spec); }

void Dispatcher::join_branches(detail::Branch first, detail::Branch second) {
  detail::Runner* const runner = detail::runner_with_slot();
  if (runner != nullptr && &runner->engine == engine_.get()) return detail::join_on(*runner, first, second);
  const Job job = submit({.name = "join"}, [&] { join_branches(first, second); });
  detail::wait_or_cancel(job);
  job.wait().rethrow();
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
