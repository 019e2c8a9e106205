#include "dispatch/job_core.hpp"

#include "dispatch/closure_source.hpp"
#include "dispatch/engine.hpp"

namespace drover::detail {
namespace {

std::size_t body_offset_for(const ObjectType* body) {
  const std::size_t alignment = body != nullptr ? body->alignment : 1;
  return (sizeof(JobCore) + alignment - 1) & ~(alignment - 1);
}

}  // namespace

JobCore::Owner JobCore::create(Engine& engine, const JobSpec& spec, Kind kind, const ObjectType* body) {
  const std::size_t size = body_offset_for(body) + (body != nullptr ? body->size : 0);
  const std::size_t alignment = std::max(alignof(JobCore), body != nullptr ? body->alignment : 1);
  void* const place = engine.memory.allocate(size, alignment);
  Owner job;
  try {
    job.reset(::new (place) JobCore(engine, spec, kind, body));
  } catch (...) {
    engine.memory.deallocate(place, size, alignment);
    throw;
  }
  job->alignment = static_cast<std::uint32_t>(alignment);
  if (spec.timeout != forever || spec.backoff.initial != Duration::zero()) {
    job->ensure_extras().timeout = spec.timeout;
    job->extras->backoff = spec.backoff;
  }
  if (engine.measure_waits) job->ensure_extras().submitted = clock_now();
  return job;
}

JobCore::JobCore(Engine& its_engine, const JobSpec& spec, Kind its_kind, const ObjectType* body)
    : kind(its_kind),
      ledger(spec),
      engine(its_engine),
      memory(its_engine.memory),
      name(spec.name),
      body_offset(static_cast<std::uint32_t>(body_offset_for(body))),
      size(body_offset + static_cast<std::uint32_t>(body != nullptr ? body->size : 0)) {}

void JobCore::destroy() {
  // A job that was refused still has its body.
  if (!finished()) discard_bodies();
  std::pmr::memory_resource& resource = memory;
  const std::size_t bytes = size;
  const std::size_t aligned_to = alignment;
  this->~JobCore();
  resource.deallocate(this, bytes, aligned_to);
}

void JobCore::discard_bodies() {
  if (source) source->discard_all();
  if (array != nullptr && array->object.destroy != nullptr) array->object.destroy(body());
}

bool JobCore::sleep_until_finished(Instant deadline) {
  while ((phase.fetch_or(sleepers_bit) & finished_bit) == 0) {
    if (deadline != Instant::max() && clock_now() >= deadline) return false;
    futex_wait(phase, sleepers_bit, deadline);
  }
  return true;
}

JobExtras& JobCore::ensure_extras() {
  if (!extras) extras = std::make_unique<JobExtras>();
  return *extras;
}

JobEdges& JobCore::ensure_edges() {
  if (!ensure_extras().edges) extras->edges = std::make_unique<JobEdges>();
  return *extras->edges;
}

void JobCore::interrupt_frames() const {
  for (Frame* frame = frames; frame != nullptr; frame = frame->sibling) frame->attention.store(true);
}

void JobCore::close() {
  if (ledger.closed()) return;
  closures_of(*this).seal();
  ledger.close();
}

void JobCore::cancel() {
  ledger.cancel();
  for (Frame* frame = frames; frame != nullptr; frame = frame->sibling) frame->cancelled.store(true);
  interrupt_frames();
}

JobState JobCore::state() const {
  // A final state shows only when the job has finished, callbacks and all.
  if (!finished() && ledger.finished()) return JobState::running;
  return ledger.state();
}

Progress JobCore::progress() {
  if (!ledger.closed()) source->collect();
  Progress progress = ledger.progress();
  for (const Frame* frame = frames; frame != nullptr; frame = frame->sibling) {
    const TaskCount chained = frame->chained.load(std::memory_order_relaxed);
    progress.succeeded += frame->behind(chained);
    // A cancel counts all that the ledger holds, which includes these.
    if (ledger.stopped()) progress.cancelled -= chained;
  }
  progress.running = std::min<TaskCount>(runners, progress.total - progress.done());
  progress.waiting = progress.total - progress.done() - progress.running;
  return progress;
}

}  // namespace drover::detail
