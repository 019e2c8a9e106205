// Takes the place of src/dispatch/sharded_queue.hpp, and promises as little: no order across producers,
// no fence, and it may read empty when it is not.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "dispatch/platform.hpp"

namespace drover::detail {

template <class T>
class ShardedQueue {
  struct Shard {
    std::vector<T> items;
    std::size_t taken = 0;
    Atomic<std::size_t> published{0};
  };

 public:
  struct Producer {
    explicit Producer(ShardedQueue& queue) : shard(*queue.shards_.emplace_back(std::make_unique<Shard>())) {}
    Shard& shard;
  };
  struct Consumer {
    explicit Consumer(ShardedQueue&) {}
  };

  void push(Producer& producer, T item) {
    producer.shard.items.push_back(item);
    producer.shard.published.store(producer.shard.items.size(), std::memory_order_release);
  }

  std::size_t pop(Consumer&, std::span<T> into) {
    const std::size_t shards = shards_.size();
    const std::size_t first = shards > 1 ? model::choose(static_cast<unsigned>(shards)) : 0;
    std::size_t count = 0;
    for (std::size_t turn = 0; turn < shards && count < into.size(); ++turn) {
      Shard& shard = *shards_[(first + turn) % shards];
      const std::size_t published = shard.published.load(std::memory_order_acquire);
      if (shard.taken < published && model::lie()) continue;
      while (shard.taken < published && count < into.size()) into[count++] = shard.items[shard.taken++];
    }
    return count;
  }

 private:
  std::vector<std::unique_ptr<Shard>> shards_;
};

}  // namespace drover::detail
