// Deadlines, the earliest first and equals in the order in which they were set. One that no longer matters is
// not looked for: it is dropped when it comes to the front, or in a sweep once they have doubled.
#pragma once

#include <drover/values.hpp>

#include <algorithm>
#include <optional>
#include <vector>

namespace drover::detail {

/// The `matters` arguments take a `Subject`.
template <class Subject>
class Deadlines {
 public:
  [[nodiscard]] bool any_due(Instant now) const { return !heap_.empty() && heap_.front().due <= now; }

  template <class Matters>
  void set(Instant due, const Subject& subject, Matters matters) {
    if (heap_.size() >= sweep_at_) {
      std::erase_if(heap_, [&](const Timer& timer) { return !matters(timer.subject); });
      std::ranges::make_heap(heap_, later);
      sweep_at_ = 2 * heap_.size() + least_sweep;
    }
    heap_.push_back({.due = due, .turn = ++turns_, .subject = subject});
    std::ranges::push_heap(heap_, later);
  }
  Subject pop() {
    std::ranges::pop_heap(heap_, later);
    const Subject subject = heap_.back().subject;
    heap_.pop_back();
    return subject;
  }
  /// The end of time if there is none.
  template <class Matters>
  [[nodiscard]] Instant next(Matters matters) {
    while (!heap_.empty() && !matters(heap_.front().subject)) pop();
    return heap_.empty() ? Instant::max() : heap_.front().due;
  }
  /// As `visit(due, subject)`, in no order.
  template <class Visit>
  void for_each(Visit visit) const {
    for (const Timer& timer : heap_) visit(timer.due, timer.subject);
  }

 private:
  struct Timer {
    Instant due;
    std::uint64_t turn;
    Subject subject;
  };
  static constexpr std::size_t least_sweep = 256;
  static constexpr auto later = [](const Timer& a, const Timer& b) {
    return a.due != b.due ? a.due > b.due : a.turn > b.turn;
  };

  std::vector<Timer> heap_;
  std::size_t sweep_at_ = least_sweep;
  std::uint64_t turns_ = 0;
};

}  // namespace drover::detail
