// A lock-free queue with one sub-queue for each producer token: moodycamel's, with tokens only.
// It keeps no order across producers and may falsely read empty; `Lane` counts its items for that reason.
#pragma once

#include <cstddef>
#include <span>

#if defined(__SANITIZE_THREAD__)
#define DROVER_THREAD_SANITIZER
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer)
#define DROVER_THREAD_SANITIZER
#endif
#endif

#ifndef DROVER_THREAD_SANITIZER
#include <concurrentqueue/concurrentqueue.h>

#include "scheduler/invariant.hpp"

namespace drover::detail {

template <class T>
class ShardedQueue {
  struct Traits : moodycamel::ConcurrentQueueDefaultTraits {
    // Producers without a token are never reclaimed, so there are none.
    static constexpr std::size_t INITIAL_IMPLICIT_PRODUCER_HASH_SIZE = 0;
    // Moving to another block costs both sides several cache misses, which would show in the 99th percentile.
    static constexpr std::size_t BLOCK_SIZE = 256;
    // There is a queue for each lane, so an empty one must be small.
    static constexpr std::size_t EXPLICIT_INITIAL_INDEX_SIZE = 4;
    static constexpr std::uint32_t EXPLICIT_CONSUMER_CONSUMPTION_QUOTA_BEFORE_ROTATE = 32;
  };

 public:
  /// One thread at a time may use each of these.
  struct Producer {
    explicit Producer(ShardedQueue& queue) : token(queue.items_) {
      if (!token.valid()) throw std::bad_alloc();
    }
    moodycamel::ProducerToken token;
  };
  struct Consumer {
    explicit Consumer(ShardedQueue& queue) : token(queue.items_) {}
    moodycamel::ConsumerToken token;
  };

  void push(Producer& producer, T item) {
    invariant(items_.enqueue(producer.token, item), "there is memory for the queue");
  }
  std::size_t pop(Consumer& consumer, std::span<T> into) {
    return items_.try_dequeue_bulk(consumer.token, into.data(), into.size());
  }

 private:
  moodycamel::ConcurrentQueue<T, Traits> items_{0};
};

}  // namespace drover::detail

#else
#include <deque>
#include <mutex>

namespace drover::detail {

// ThreadSanitizer can't follow moodycamel's stand-alone fences. A plain queue lets it check all the rest
// with no suppression; the other builds stress the real one.
template <class T>
class ShardedQueue {
 public:
  struct Producer {
    explicit Producer(ShardedQueue&) {}
  };
  using Consumer = Producer;

  void push(Producer&, T item) {
    const std::scoped_lock lock(mutex_);
    items_.push_back(item);
  }
  std::size_t pop(Consumer&, std::span<T> into) {
    const std::scoped_lock lock(mutex_);
    std::size_t count = 0;
    for (; count < into.size() && !items_.empty(); items_.pop_front()) into[count++] = items_.front();
    return count;
  }

 private:
  std::mutex mutex_;
  std::deque<T> items_;
};

}  // namespace drover::detail
#endif
