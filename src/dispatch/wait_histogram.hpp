// Waiting times in buckets, eight to each doubling. Only buckets in use take memory.
#pragma once

#include <drover/snapshot.hpp>

#include <optional>
#include <vector>

namespace drover::detail {

class WaitHistogram {
 public:
  void add(Duration wait, TaskCount tasks);
  void add(const WaitHistogram& other);
  [[nodiscard]] std::optional<WaitPercentiles> percentiles() const;

 private:
  struct Bucket {
    std::uint64_t middle_ns;
    TaskCount tasks;
  };
  void add(Bucket bucket);

  std::vector<Bucket> buckets_;  // in order
};

}  // namespace drover::detail
