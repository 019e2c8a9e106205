// The least that a pool on moodycamel's queue can be: tokens, bulk dequeue, no sleeping, no jobs and no
// errors. The submitter joins in once it has submitted, so two threads work at most.
#include <concurrentqueue/concurrentqueue.h>

#include <functional>

#include "work.hpp"

namespace drover::bench {
namespace {

class BarePool {
 public:
  void submit(std::function<void()> task) {
    queue_.enqueue(producer_, std::move(task));
    ++submitted_;
  }
  void wait() {
    work_until([this] { return done_.load(std::memory_order_acquire) == submitted_; });
  }

 private:
  template <class Done>
  void work_until(Done done) {
    moodycamel::ConsumerToken consumer(queue_);
    std::array<std::function<void()>, 256> tasks;
    while (!done()) {
      const std::size_t count = queue_.try_dequeue_bulk(consumer, tasks.begin(), tasks.size());
      for (const std::function<void()>& task : std::span(tasks).first(count)) task();
      if (count == 0) {
        std::this_thread::yield();
      } else {
        done_.fetch_add(count, std::memory_order_release);
      }
    }
  }

  moodycamel::ConcurrentQueue<std::function<void()>> queue_;
  moodycamel::ProducerToken producer_{queue_};
  alignas(64) std::uint64_t submitted_ = 0;
  alignas(64) std::atomic<std::uint64_t> done_{0};
  std::jthread worker_{
      [this](const std::stop_token& stop) { work_until([&] { return stop.stop_requested(); }); }};
};

const auto* const bare_pool_registered = compare("closures", "moodycamel_pool", [](benchmark::State& state) {
  BarePool pool;
  measure(state, all_tasks, [&](std::uint32_t round) {
    for (std::uint32_t task = 0; task < all_tasks; ++task) pool.submit([=] { store(task, round); });
    pool.wait();
  });
});

}  // namespace
}  // namespace drover::bench
