// What the model tests assert of a scenario, and the props that they share. Each search prints its size.
#pragma once

#include <array>
#include <string_view>

#include "checker/search.hpp"
#include "dispatch/platform.hpp"

namespace drover::model {

void expect_holds_always(const Scenario& scenario);
/// Up to that many preemptions, and in seeded random schedules with any number.
/// DROVER_MODEL_DEEPER=N in the environment adds N preemptions, and has 10^N times the random schedules.
void expect_holds_within(unsigned preemptions, const Scenario& scenario);
/// Seeded random schedules alone, for scenarios too long to search.
void expect_holds_at_random(unsigned runs, const Scenario& scenario);
/// The search must report `failure` once `fault` is planted.
void expect_caught(Fault fault, std::string_view failure, Scenario scenario);

/// Counts how often each of a few things is done. Twice is a failure.
class Claims {
 public:
  static constexpr const char* twice = "claimed twice";

  void claim(std::size_t index) {
    require(!std::exchange(claimed_.at(index), true), twice);
    ++count_;
  }
  [[nodiscard]] bool has(std::size_t index) const { return claimed_.at(index); }
  [[nodiscard]] std::size_t count() const { return count_; }

 private:
  std::array<bool, 8> claimed_{};
  std::size_t count_ = 0;
};

class Latch {
 public:
  void open() {
    open_.store(1);
    detail::futex_wake(&open_);
  }
  void wait() const {
    while (open_.load() == 0) detail::futex_wait(open_, 0);
  }

 private:
  detail::Futex open_{0};
};

/// Runs the first here and each of the others on a thread of its own. Returns when all have returned.
template <class First, class... Others>
void in_parallel(First first, Others... others) {
  const std::array threads{spawn(others)...};
  first();
  for (const ThreadId thread : threads) join(thread);
}

}  // namespace drover::model
