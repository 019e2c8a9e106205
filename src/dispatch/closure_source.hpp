// The closures of an open job. Each shard of threads appends to a stream of its own, with one atomic exchange
// a closure, and tells the job only of the first since the last harvest. Slots harvest whole ranges.
#pragma once

#include <array>
#include <memory>
#include <vector>

#include "dispatch/closure_stream.hpp"
#include "dispatch/job_core.hpp"

namespace drover::detail {

class ClosureSource final : public TaskSource {
 public:
  explicit ClosureSource(JobCore& job);
  ~ClosureSource() override;

  /// Under no lock. See `Job::add`.
  bool add(const ClosureType& type, void* closure, WhenFull when_full);
  /// The usual case of `add`, with no call in it: the job has been told already, and the segment has room.
  [[nodiscard]] bool add_quickly(std::size_t shard, const ClosureType& type, const Words& words) {
    Stream* const stream = streams_[shard].load(std::memory_order_acquire);
    if (stream == nullptr || !plain_) return false;
    const Stream::State before = stream->try_turn();
    const bool usual = before == Stream::State::noticed && stream->writer.fits_words();
    if (usual) [[likely]]
      stream->writer.write(type, words);
    if (before != Stream::State::writing) stream->end_turn(before);
    return usual;
  }
  /// Under the job's lock. Every `add` either comes before this, and is harvested, or is refused.
  void seal();

  [[nodiscard]] bool has_more() const override { return noticed_ != 0; }
  void collect() override;
  void gather(Frame&, bool) override { collect(); }
  void prepare(Frame& frame) override;
  void ended(Frame& frame, TaskCount count) override;
  void leave(Frame&) override {}
  void record_waits(const Frame& frame, Instant start, WaitHistogram& waits) const override;
  void run(Frame& frame) override;
  void call(Frame& frame, Task task) override;
  void succeeded(Frame& frame, TaskIndex index) override;
  TaskCount abandon(Frame& frame, TaskIndex index) override;
  void discard_all() override;

 private:
  using Stream = ClosureStream;
  // A segment as the ledger knows it. A task's index is the number of its page, then that of its cell.
  struct Page {
    Segment* segment = nullptr;
    std::uint32_t harvested = 0;
    std::uint32_t ended = 0;
    bool complete = false;
  };

  [[nodiscard]] Segment& new_segment(const Segment* before, std::size_t room) const;
  void extend(Stream& stream, const ClosureType& type) const;
  static void stamp(Segment& segment);
  Stream* open_stream(std::size_t shard);
  [[nodiscard]] bool is_awaited() const;
  void prepare_to_tell() const;
  void tell_job(std::size_t shard);
  [[nodiscard]] bool refuse() const;
  void harvest(Stream& stream);
  std::uint32_t open_page(Segment& segment);
  void free_if_spent(std::uint32_t page);

  JobCore& job_;
  // An `add` may still be under way when the job ends and its dispatcher goes.
  const std::shared_ptr<Engine> engine_;
  const bool plain_;  // neither bounded nor measured
  // Set once, under the job's lock. The release pairs with the acquire in `add`.
  std::array<Atomic<Stream*>, tuning::shards> streams_{};

  // Guarded by the job's lock.
  alignas(cache_line) std::uint32_t noticed_ = 0;  // a bit for each stream that may have news
  // Apart, since producers write the line above.
  alignas(cache_line) std::vector<Page> pages_;
  // Only ever prefetched, so they may dangle.
  struct {
    const void* stream = nullptr;
    const void* segment = nullptr;
    const void* cell = nullptr;
  } likely_;
  std::vector<std::uint32_t> free_pages_;
};

inline ClosureSource& closures_of(JobCore& job) { return static_cast<ClosureSource&>(*job.source); }

}  // namespace drover::detail
