#include "dispatch/workers.hpp"

#include "dispatch/engine.hpp"

namespace drover::detail {
namespace {

// The executor may call this late, or more than once for one grant: whoever takes the grant serves it.
void run_hosted(const std::weak_ptr<Runner>& hosted, const std::weak_ptr<Engine>& its_engine) {
  const std::shared_ptr<Engine> engine = its_engine.lock();
  const std::shared_ptr<Runner> runner = hosted.lock();
  while (engine && runner && runner->mailbox.take_or_doze()) {
    engine->broker.count_dormant(-1);
    const Runner::Scope scope(*runner);
    do {
      runner->serve_lane();
    } while (engine->broker.trade(*runner));
  }
}

}  // namespace

void Workers::set_slots(std::size_t slots) {
  const std::scoped_lock lock(mutex_);
  if (stopped_) throw Misuse("the dispatcher has been shut down");
  if (engine_.executor == nullptr) spawn_until(slots);
  while (engine_.executor != nullptr && hosted_.size() < slots) add_hosted();
  slots_ = slots;
  count_surplus();
  engine_.broker.set_slots(slots);
}

void Workers::add_hosted() {
  const auto runner = hosted_.emplace_back(std::make_shared<Runner>(engine_, Holder::Kind::hosted));
  runner->launch = [hosted = std::weak_ptr(runner), engine = engine_.weak_from_this()] {
    run_hosted(hosted, engine);
  };
  static_cast<void>(runner->mailbox.take_or_doze());
  engine_.broker.add_idle(*runner);
}

void Workers::begin_sleep(bool is_worker) {
  const std::scoped_lock lock(mutex_);
  const std::size_t own = is_worker ? 1 : 0;
  // One thread that is awake is enough for progress, and bounds the rest when every task ends up waiting.
  if (!stopped_) spawn_until((sleeping_workers_ < tuning::many_waiting_tasks ? slots_ : 1) + own);
  sleeping_workers_ += own;
  count_surplus();
}

void Workers::end_sleep(bool is_worker) {
  const std::scoped_lock lock(mutex_);
  sleeping_workers_ -= is_worker ? 1 : 0;
  count_surplus();
}

void Workers::count_surplus() {
  has_surplus_.store(threads_.size() - sleeping_workers_ > slots_ + tuning::spare_threads,
                     std::memory_order_relaxed);
}

void Workers::spawn_until(std::size_t awake) {
  while (threads_.size() - sleeping_workers_ < awake) {
    List fresh;
    const auto worker = fresh.emplace(fresh.end(), engine_);
    worker->thread = Thread([this, worker] { run(worker); });
    threads_.splice(threads_.end(), fresh);
  }
}

void Workers::run(List::iterator worker) {
  Runner& runner = worker->runner;
  const Runner::Scope scope(runner);
  for (bool granted = engine_.broker.trade(runner); granted || runner.mailbox.wait();) {
    if (!granted) engine_.broker.count_dormant(-1);
    if (runner.serve_lane() == Runner::Stop::napped) {
      granted = false;
    } else if (has_surplus_.load(std::memory_order_relaxed) && retire(worker)) {
      return;
    } else {
      granted = engine_.broker.trade(runner);
    }
  }
}

bool Workers::retire(List::iterator worker) {
  List earlier;
  {
    const std::scoped_lock lock(mutex_);
    if (!has_surplus_.load(std::memory_order_relaxed) || stopped_) return false;
    earlier.swap(retired_);
    retired_.splice(retired_.end(), threads_, worker);
    count_surplus();
  }
  engine_.broker.release(worker->runner);
  for (Worker& other : earlier) other.thread.join();
  return true;
}

void Workers::stop() {
  List all;
  {
    const std::scoped_lock lock(mutex_);
    stopped_ = true;
    all.splice(all.end(), threads_);
    all.splice(all.end(), retired_);
  }
  for (Worker& worker : all) worker.runner.mailbox.close();
  for (Worker& worker : all) worker.thread.join();
}

}  // namespace drover::detail
