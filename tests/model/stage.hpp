// What scenarios of the whole Dispatcher share.
#pragma once

#include <drover/dispatcher.hpp>

#include <vector>

#include "expect.hpp"

namespace drover::model {

inline constexpr const char* stranded = "every task has run";

/// Searches `race` alone. It starts with all workers asleep, and they sleep again before the Dispatcher goes.
inline std::function<void()> with_slots(unsigned slots, std::function<void(Dispatcher&)> race) {
  return [slots, race = std::move(race)] {
    set_exploring(false);
    Dispatcher dispatcher({.slots = slots});
    wait_until_idle();
    set_exploring(true);
    race(dispatcher);
    wait_until_idle();
    set_exploring(false);
  };
}

/// Task bodies that check that they run once, and no more than `most` at a time.
class Tasks : public Claims {
 public:
  explicit Tasks(unsigned most = 8) : room_(most) {}

  void run(std::size_t index) {
    claim(index);
    require(room_-- != 0, "no limit is passed");
    interleave();
    ++room_;
  }
  auto one(std::size_t index) {
    return [this, index] { run(index); };
  }
  auto array() {
    return [this](Task task) { run(task.index()); };
  }
  void require_all_run(std::size_t tasks) const {
    wait_until_idle();
    require(count() == tasks, stranded);
  }

 private:
  unsigned room_;
};

/// A host's pool of one thread.
class HostPool final : public Executor {
 public:
  void launch(std::function<void()> work) override {
    {
      const std::scoped_lock lock(mutex_);
      queue_.push_back(std::move(work));
      has_work_.store(1);
    }
    detail::futex_wake(&has_work_);
  }
  void join_in(const std::function<void()>& work) override { work(); }
  [[nodiscard]] bool owns_this_thread() const override { return &thread_state() == its_thread_; }

  void stop() {
    launch(nullptr);
    thread_.join();
  }

 private:
  void run() {
    its_thread_ = &thread_state();
    while (const std::function<void()> work = take()) work();
  }
  std::function<void()> take() {
    while (has_work_.load() == 0) detail::futex_wait(has_work_, 0);
    const std::scoped_lock lock(mutex_);
    std::function<void()> work = std::move(queue_.front());
    queue_.erase(queue_.begin());
    if (queue_.empty()) has_work_.store(0);
    return work;
  }

  detail::Mutex mutex_;
  std::vector<std::function<void()>> queue_;
  detail::Futex has_work_{0};
  const detail::ThreadState* its_thread_ = nullptr;
  detail::Thread thread_{[this] { run(); }};
};

}  // namespace drover::model
