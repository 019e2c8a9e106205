#include "dispatch/closure_source.hpp"

#include <bit>

#include "dispatch/conclude.hpp"
#include "dispatch/engine.hpp"

namespace drover::detail {
namespace {

// One spare bit, so that the ranges of two pages never touch and merge.
constexpr std::size_t page_shift = Segment::cell_bits + 1;

std::uint32_t page_of(TaskIndex index) { return static_cast<std::uint32_t>(index >> page_shift); }
std::size_t cell_of(TaskIndex index) { return index & ((TaskIndex{1} << page_shift) - 1); }
Segment& segment_of(const Frame& frame) { return *static_cast<Segment*>(frame.source_state); }

}  // namespace

ClosureSource::ClosureSource(JobCore& job)
    : job_(job),
      engine_(job.engine.shared_from_this()),
      plain_(!engine_->backlog.bounded() && !engine_->measure_waits) {}

ClosureSource::~ClosureSource() {
  for (const Atomic<Stream*>& stream : streams_) delete stream.load(std::memory_order_relaxed);
}

bool ClosureSource::add(const ClosureType& type, void* closure, WhenFull when_full) {
  const std::size_t shard = shard_of_this_thread();
  Stream* stream = streams_[shard].load(std::memory_order_acquire);
  if (stream == nullptr) [[unlikely]]
    stream = open_stream(shard);
  if (stream == nullptr) return refuse();
  Backlog::Place place(engine_->backlog, when_full, [this] { return is_awaited(); });
  if (!place) return false;

  const Stream::State before = stream->take_turn();
  if (before == Stream::State::quiet) prepare_to_tell();
  if (stream->sealed) [[unlikely]] {
    stream->end_turn(before);
    return refuse();
  }
  try {
    if (!stream->writer.fits(type)) [[unlikely]]
      extend(*stream, type);
    if (!plain_) stamp(*stream->writer.segment());
    stream->writer.write(type, closure);
  } catch (...) {
    // A segment that was made for one huge closure has room for more cells than a page can number.
    stream->writer.close();
    stream->end_turn(before);
    throw;
  }
  stream->end_turn(Stream::State::noticed);
  place.keep();
  if (before != Stream::State::noticed) tell_job(shard);
  return true;
}

Segment& ClosureSource::new_segment(const Segment* before, std::size_t room) const {
  Segment& segment = *Segment::create(job_.memory, before, room);
  if (engine_->measure_waits) segment.filled_at.resize(segment.bytes / sizeof(Cell));
  return segment;
}

void ClosureSource::extend(Stream& stream, const ClosureType& type) const {
  // Once a segment is often enough to keep a producer from feeding a drain for ever.
  engine_->check_not_closing();
  Segment& full = *stream.writer.segment();
  Segment& fresh = new_segment(&full, SegmentWriter::room_for(type));
  stream.writer = SegmentWriter(fresh);
  full.next.store(&fresh, std::memory_order_release);
}

void ClosureSource::stamp(Segment& segment) {
  if (!segment.filled_at.empty())
    segment.filled_at[segment.filled.load(std::memory_order_relaxed)] = clock_now();
}

ClosureSource::Stream* ClosureSource::open_stream(std::size_t shard) {
  const std::scoped_lock lock(job_.lock);
  if (job_.ledger.closed()) return nullptr;
  if (streams_[shard].load(std::memory_order_relaxed) == nullptr) {
    Segment& first = new_segment(nullptr, 0);
    const std::uint32_t page = open_page(first);
    auto* const stream = new Stream(first);
    stream->page = page;
    streams_[shard].store(stream, std::memory_order_release);
  }
  return streams_[shard].load(std::memory_order_relaxed);
}

// Jobs that come after this one may have filled the backlog, so it can always have one closure queued.
bool ClosureSource::is_awaited() const {
  const std::scoped_lock lock(job_.lock);
  if (job_.ledger.closed()) return true;
  const Progress progress = job_.progress();
  return job_.edges() != nullptr && !job_.edges()->dependents.empty() && progress.done() == progress.total;
}

// A slot had these lines last. Fetched one after another, they would be most of a lone closure's wait.
void ClosureSource::prepare_to_tell() const {
  job_.prefetch();
  prefetch_to_write(&noticed_);
}

void ClosureSource::tell_job(std::size_t shard) {
  job_.lock.lock();
  if (!job_.ledger.closed()) noticed_ |= 1U << shard;
  conclude(job_);
}

bool ClosureSource::refuse() const {
  const std::scoped_lock lock(job_.lock);
  if (job_.ledger.stopped()) return false;
  throw Misuse("can't add to " + job_.label() + ": it is closed");
}

void ClosureSource::seal() {
  noticed_ = 0;
  for (const Atomic<Stream*>& slot : streams_) {
    Stream* const stream = slot.load(std::memory_order_relaxed);
    if (stream == nullptr) continue;
    const Stream::State before = stream->take_turn();
    stream->sealed = true;
    stream->writer = {};
    stream->end_turn(before);
    harvest(*stream);
  }
}

void ClosureSource::collect() {
  // The news is most likely where the last was. These lines would otherwise be fetched one after another.
  prefetch_to_write(likely_.stream);
  __builtin_prefetch(likely_.segment);
  __builtin_prefetch(likely_.cell);
  for (std::uint32_t left = noticed_; left != 0; left &= left - 1) {
    const auto shard = static_cast<std::size_t>(std::countr_zero(left));
    Stream& stream = *streams_[shard].load(std::memory_order_relaxed);
    // If a producer has its turn, the bit stays.
    if (stream.try_quieten()) noticed_ &= ~(1U << shard);
    harvest(stream);
  }
}

void ClosureSource::harvest(Stream& stream) {
  for (;;) {
    Page& page = pages_[stream.page];
    // In this order, since a segment that has a successor is no longer written to.
    Segment* const next = page.segment->next.load(std::memory_order_acquire);
    const std::uint32_t filled = page.segment->filled.load(std::memory_order_acquire);
    const TaskIndex base = TaskIndex{stream.page} << page_shift;
    if (filled != page.harvested) job_.ledger.add_ready({base + page.harvested, base + filled});
    page.harvested = filled;
    likely_ = {&stream, page.segment, page.segment->cells() + filled};
    if (next == nullptr) return;
    page.complete = true;
    free_if_spent(stream.page);
    stream.page = open_page(*next);
  }
}

std::uint32_t ClosureSource::open_page(Segment& segment) {
  if (free_pages_.empty()) {
    pages_.push_back({.segment = &segment});
    return static_cast<std::uint32_t>(pages_.size() - 1);
  }
  const std::uint32_t page = free_pages_.back();
  free_pages_.pop_back();
  pages_[page] = {.segment = &segment};
  return page;
}

void ClosureSource::free_if_spent(std::uint32_t page) {
  Page& spent = pages_[page];
  if (!spent.complete || spent.ended != spent.harvested) return;
  std::exchange(spent.segment, nullptr)->destroy(job_.memory);
  free_pages_.push_back(page);
}

void ClosureSource::prepare(Frame& frame) {
  frame.source_state = pages_[page_of(frame.claimed.begin)].segment;
}

void ClosureSource::ended(Frame& frame, TaskCount count) {
  if (count == 0) return;
  pages_[page_of(frame.claimed.begin)].ended += static_cast<std::uint32_t>(count);
  free_if_spent(page_of(frame.claimed.begin));
}

void ClosureSource::record_waits(const Frame& frame, Instant start, WaitHistogram& waits) const {
  for (TaskIndex index = frame.claimed.begin; index != frame.reached; ++index) {
    waits.add(start - segment_of(frame).filled_at[cell_of(index)], 1);
  }
}

void ClosureSource::run(Frame& frame) {
  Cell* const cells = segment_of(frame).cells();
  TaskIndex index = frame.claimed.begin;
  while (index != frame.claimed.end && frame.start(index)) {
    Cell& first = cells[cell_of(index)];
    index = first.type->run(&first, frame, {index, frame.claimed.end});
  }
  frame.reached = index;
}

void ClosureSource::call(Frame& frame, Task task) {
  segment_of(frame).cells()[cell_of(task.index())].call(task);
}

void ClosureSource::succeeded(Frame& frame, TaskIndex index) {
  segment_of(frame).cells()[cell_of(index)].discard();
}

TaskCount ClosureSource::abandon(Frame& frame, TaskIndex index) {
  succeeded(frame, index);
  return 0;
}

void ClosureSource::discard_all() {
  for (const Page& page : std::exchange(pages_, {})) {
    if (page.segment == nullptr) continue;
    page.segment->discard_closures();
    page.segment->destroy(job_.memory);
  }
}

}  // namespace drover::detail
