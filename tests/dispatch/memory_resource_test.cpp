// The host's memory resource: it is used, it gets every block back as it gave it, and it may run out.
#include <array>
#include <map>

#include "dispatch/support.hpp"

namespace drover::test {
namespace {

class CheckedResource final : public std::pmr::memory_resource {
 public:
  /// Throws `std::bad_alloc` after so many further allocations.
  std::atomic<std::int64_t> allowance = std::numeric_limits<std::int64_t>::max();

  std::size_t bytes_out() {
    const std::scoped_lock lock(mutex_);
    std::size_t bytes = 0;
    for (const auto& [address, shape] : blocks_) bytes += shape.first;
    return bytes;
  }

 private:
  void* do_allocate(std::size_t bytes, std::size_t alignment) override {
    if (allowance-- <= 0) throw std::bad_alloc();
    void* const block = std::pmr::new_delete_resource()->allocate(bytes, alignment);
    const std::scoped_lock lock(mutex_);
    blocks_[block] = {bytes, alignment};
    return block;
  }
  void do_deallocate(void* block, std::size_t bytes, std::size_t alignment) override {
    {
      const std::scoped_lock lock(mutex_);
      EXPECT_EQ(blocks_[block], std::pair(bytes, alignment));
      blocks_.erase(block);
    }
    std::pmr::new_delete_resource()->deallocate(block, bytes, alignment);
  }
  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override {
    return this == &other;
  }

  std::mutex mutex_;
  std::map<void*, std::pair<std::size_t, std::size_t>> blocks_;
};

struct LargeBody {
  void operator()() const { ++*runs; }
  std::atomic<TaskCount>* runs;
  std::array<char, 1000> payload{};
};

TEST(MemoryResource, HoldsJobsClosuresAndGraphsAndGetsEverythingBack) {
  CheckedResource memory;
  std::atomic<TaskCount> runs = 0;
  Job survivor;
  {
    Dispatcher dispatcher({.slots = 2, .memory = &memory});
    const Job gate = dispatcher.open();
    survivor = dispatcher.open({.after = {gate}});
    const Job cancelled = dispatcher.open({.after = {gate}});
    Graph graph(&memory);
    for (int task = 0; task < 100; ++task) {
      dispatcher.submit({.after = {gate}}, LargeBody{&runs});
      survivor.add(LargeBody{&runs});
      cancelled.add(LargeBody{&runs});
      graph.add(LargeBody{&runs}, {graph.add(nothing)});
    }
    EXPECT_GE(memory.bytes_out(), 400 * sizeof(LargeBody));
    dispatcher.submit({}, std::move(graph));
    dispatcher.submit({.tasks = 9, .retries = 1}, failing);
    EXPECT_THROW(dispatcher.submit({.quota = "typo"}, nothing), InvalidRequest);
    Graph(&memory).add(LargeBody{&runs});
    cancelled.cancel();
  }
  EXPECT_EQ(runs, 300U);
  EXPECT_LE(memory.bytes_out(), 512U) << "only the job that has a handle is left";
  survivor = {};
  EXPECT_EQ(memory.bytes_out(), 0U);
}

TEST(MemoryResource, ThatRunsOutLosesNoTaskThatWasAccepted) {
  bool sufficed = false;
  for (std::int64_t allowance = 0; !sufficed && !HasFailure(); ++allowance) {
    CheckedResource memory;
    memory.allowance = allowance;
    std::atomic<TaskCount> runs = 0;
    TaskCount accepted = 0;
    try {
      Dispatcher dispatcher({.slots = 2, .max_queued = 50, .memory = &memory});
      const Job open = dispatcher.open();
      Graph graph(&memory);
      for (int round = 0; round < 20; ++round) {
        dispatcher.submit({}, LargeBody{&runs});
        ++accepted;
        open.add(LargeBody{&runs});
        ++accepted;
        graph.add(LargeBody{&runs}, {graph.add(nothing)});
      }
      dispatcher.submit({}, std::move(graph));
      accepted += 20;
      sufficed = true;
    } catch (const std::bad_alloc&) {
      EXPECT_LT(memory.allowance, 0);
    }
    EXPECT_EQ(runs, accepted) << allowance;
    EXPECT_EQ(memory.bytes_out(), 0U) << allowance;
  }
}

}  // namespace
}  // namespace drover::test
