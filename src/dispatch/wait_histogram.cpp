#include "dispatch/wait_histogram.hpp"

#include <algorithm>
#include <bit>

namespace drover::detail {

void WaitHistogram::add(Duration wait, TaskCount tasks) {
  if (tasks == 0) return;
  const auto ns = static_cast<std::uint64_t>(std::max(wait, Duration::zero()).count());
  constexpr int leading_bits = 4;
  const std::uint64_t width = std::max<std::uint64_t>(std::bit_floor(ns) >> (leading_bits - 1), 1);
  add({.middle_ns = ns - ns % width + width / 2, .tasks = tasks});
}

void WaitHistogram::add(const WaitHistogram& other) {
  for (const Bucket bucket : other.buckets_) add(bucket);
}

void WaitHistogram::add(Bucket bucket) {
  const auto place = std::ranges::lower_bound(buckets_, bucket.middle_ns, {}, &Bucket::middle_ns);
  if (place != buckets_.end() && place->middle_ns == bucket.middle_ns) {
    place->tasks += bucket.tasks;
  } else {
    buckets_.insert(place, bucket);
  }
}

std::optional<WaitPercentiles> WaitHistogram::percentiles() const {
  if (buckets_.empty()) return std::nullopt;
  TaskCount total = 0;
  for (const Bucket bucket : buckets_) total += bucket.tasks;
  const auto with_one_in = [&](TaskCount above) {
    auto bucket = buckets_.begin();
    for (TaskCount below = bucket->tasks; below < total - total / above; below += bucket->tasks) ++bucket;
    return Duration(bucket->middle_ns);
  };
  return WaitPercentiles{with_one_in(2), with_one_in(10), with_one_in(100), with_one_in(1000)};
}

}  // namespace drover::detail
