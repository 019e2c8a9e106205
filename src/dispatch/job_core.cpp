#include "dispatch/job_core.hpp"

#include "dispatch/closure_source.hpp"
#include "dispatch/engine.hpp"

namespace drover::detail {

// Where a job lives. The default resource would take the allocator's slow, aligned path, so it is gone round.
struct JobCore::Layout {
  Layout(std::pmr::memory_resource& its_memory, const ArrayType* array)
      : memory(its_memory),
        size(array != nullptr ? body_offset(*array) + array->object.size : sizeof(JobCore)),
        alignment(std::max(alignof(JobCore), array != nullptr ? array->object.alignment : 1)),
        plain(&memory == std::pmr::new_delete_resource() && alignment <= __STDCPP_DEFAULT_NEW_ALIGNMENT__) {}

  [[nodiscard]] void* allocate() const {
    return plain ? ::operator new(size) : memory.allocate(size, alignment);
  }
  void deallocate(void* place) const {
    return plain ? ::operator delete(place) : memory.deallocate(place, size, alignment);
  }

  std::pmr::memory_resource& memory;
  std::size_t size;
  std::size_t alignment;
  bool plain;
};

JobCore::Owner JobCore::create(Engine& engine, const JobSpec& spec, Kind kind, const ArrayType* array) {
  const Layout layout(engine.memory, array);
  void* const place = layout.allocate();
  Owner job(::new (place) JobCore(engine, spec, kind, array));
  // Allocators tend to hand out neighbours, and the lock that publishes a job waits for all its lines.
  constexpr std::size_t jobs_ahead = 2;
  prefetch_to_write(place, sizeof(JobCore), jobs_ahead * 4 * cache_line);
  if (!spec.name.empty()) job->name_ = std::make_unique<const std::string>(spec.name);
  if (spec.timeout != forever || spec.backoff.initial != Duration::zero()) {
    job->ensure_extras().timeout = spec.timeout;
    job->extras->backoff = spec.backoff;
  }
  if (engine.measure_waits) job->ensure_extras().submitted = clock_now();
  return job;
}

inline JobCore::JobCore(Engine& its_engine, const JobSpec& spec, Kind its_kind, const ArrayType* its_array)
    : kind(its_kind), ledger(spec), engine(its_engine), array(its_array), memory(its_engine.memory) {}

void JobCore::destroy() {
  // A job that was refused still has its body.
  if (!finished()) discard_bodies();
  const Layout layout(memory, array);
  this->~JobCore();
  layout.deallocate(this);
}

const std::string& JobCore::name() const {
  static const std::string none;
  return name_ ? *name_ : none;
}

void JobCore::discard_bodies() {
  if (source) source->discard_all();
  if (has_body && array->object.destroy != nullptr) array->object.destroy(body());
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
