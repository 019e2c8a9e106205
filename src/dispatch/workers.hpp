// The threads that hold slots: one a slot, and one more for each task that sleeps in a wait.
// With an executor there are runners without threads instead, and threads only to stand in for sleepers.
#pragma once

#include <list>
#include <memory>
#include <vector>

#include "dispatch/runner.hpp"

namespace drover::detail {

class Workers {
 public:
  explicit Workers(Engine& engine) : engine_(engine) {}
  Workers(const Workers&) = delete;
  Workers& operator=(const Workers&) = delete;
  ~Workers() { stop(); }

  /// Gets the threads for that many slots, and then tells the broker.
  void set_slots(std::size_t slots);
  /// A thread that could serve slots is about to sleep. Starts another, or throws and changes nothing.
  void begin_sleep(bool is_worker);
  void end_sleep(bool is_worker);
  /// Joins all threads. None may hold a slot.
  void stop();

 private:
  struct Worker {
    explicit Worker(Engine& engine) : runner(engine, Holder::Kind::worker) {}
    Runner runner;
    Thread thread;
  };
  using List = std::list<Worker>;

  void spawn_until(std::size_t awake);
  void run(List::iterator worker);
  bool retire(List::iterator worker);
  void count_surplus();
  void add_hosted();

  Engine& engine_;
  Atomic<bool> has_surplus_{false};  // written under the mutex

  Mutex mutex_;  // taken before the broker's
  List threads_;
  List retired_;  // the last to retire, which the next one joins
  std::vector<std::shared_ptr<Runner>> hosted_;
  std::size_t slots_ = 0;
  std::size_t sleeping_workers_ = 0;
  bool stopped_ = false;
};

}  // namespace drover::detail
