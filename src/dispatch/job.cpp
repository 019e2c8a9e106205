// The calls of the Job handle.
#include <drover/job.hpp>

#include "dispatch/closure_source.hpp"
#include "dispatch/conclude.hpp"
#include "dispatch/engine.hpp"
#include "dispatch/inspect.hpp"
#include "dispatch/waiting.hpp"
#include "scheduler/job_rules.hpp"

namespace drover {

using detail::JobCore;

namespace {

// Applies `change` under the job's lock, unless it is too late for that.
template <class Change>
void change_job(JobCore& job, Change change) {
  const std::shared_ptr<detail::Engine> engine = detail::engine_of_unfinished(job);
  if (!engine) return;
  job.lock.lock();
  if (!job.ending) std::invoke(change, job);
  detail::conclude(job);
}

[[noreturn]] void refuse_to_add(const JobCore& job) {
  throw Misuse("can't add to " + job.label() + ": it was not made by Dispatcher::open");
}

std::optional<JobResult> result_by(JobCore& job, Instant deadline) {
  if (!job.finished() && !detail::wait_for_job(job, deadline)) return std::nullopt;
  return job.result();
}

}  // namespace

std::size_t detail::shard_of_caller() { return shard_of_this_thread(); }

Job::Job(const Job& other) noexcept : core_(other.core_) {
  if (core_ == nullptr) return;
  core_->retain();
  if (core_->kind == JobCore::Kind::open) core_->handles.fetch_add(1, std::memory_order_relaxed);
}

void Job::drop() noexcept {
  if (core_->kind == JobCore::Kind::open && core_->handles.fetch_sub(1, std::memory_order_acq_rel) == 1)
    close();
  core_->release();
}

JobCore& Job::core() const {
  if (core_ == nullptr) [[unlikely]]
    throw Misuse("this handle refers to no job");
  return *core_;
}

bool Job::add(const detail::ClosureType& type, void* closure, detail::WhenFull when_full) const {
  JobCore& job = core();
  if (job.kind != JobCore::Kind::open) [[unlikely]]
    refuse_to_add(job);
  return closures_of(job).add(type, closure, when_full);
}

bool Job::add_words(const detail::ClosureType& type, std::uintptr_t first, std::uintptr_t second,
                    std::uintptr_t third, std::size_t shard) const {
  const bool open = core_ != nullptr && core_->kind == JobCore::Kind::open;
  if (open && closures_of(*core_).add_quickly(shard, type, {first, second, third})) [[likely]]
    return true;
  // Apart, so that the path above needs no stack frame.
  return [](const Job& job, const detail::ClosureType& its_type, std::uintptr_t one, std::uintptr_t two,
            std::uintptr_t three) __attribute__((noinline)) {
    detail::Words words{one, two, three};
    return job.add(its_type, words.data(), detail::WhenFull::wait);
  }
  (*this, type, first, second, third);
}

void Job::close() const { change_job(core(), &JobCore::close); }

JobResult Job::wait() const {
  JobCore& job = core();
  if (!job.finished()) detail::wait_for_job(job, detail::no_deadline);
  return job.result();
}

std::optional<JobResult> Job::wait_for(Duration limit) const {
  return result_by(core(), detail::deadline_in(limit));
}

std::optional<JobResult> Job::wait_until(std::chrono::steady_clock::time_point deadline) const {
  return result_by(core(), std::min(Instant(deadline.time_since_epoch()), detail::latest_deadline));
}

void Job::on_done(std::function<void(const JobResult&)> callback) const {
  JobCore& job = core();
  if (!callback) throw InvalidRequest("the callback is empty");
  {
    const std::scoped_lock lock(job.lock);
    if (!job.finished()) return job.ensure_extras().callbacks.push_back(std::move(callback));
  }
  callback(job.result());
}

void Job::cancel() const { change_job(core(), &JobCore::cancel); }

void Job::pause() const {
  change_job(core(), [](JobCore& job) {
    job.ledger.set_paused(true);
    job.interrupt_frames();
  });
}

void Job::resume() const {
  change_job(core(), [](JobCore& job) { job.ledger.set_paused(false); });
}

void Job::set_priority(Priority priority) const {
  JobCore& job = core();
  const std::shared_ptr<detail::Engine> engine = detail::engine_of_unfinished(job);
  if (!engine) return;
  job.inlet.load(std::memory_order_acquire)->shard.reprioritize_and_lock(job, priority);
  detail::conclude(job);
}

void Job::set_parallelism(Count parallelism) const {
  detail::check_parallelism(name(), parallelism);
  change_job(core(), [&](JobCore& job) {
    job.ledger.set_parallelism(parallelism);
    job.interrupt_frames();
  });
}

const std::string& Job::name() const { return core().name(); }

bool Job::done() const { return core().finished(); }

JobState Job::state() const {
  const std::scoped_lock lock(core().lock);
  return core_->state();
}

Progress Job::progress() const {
  const std::scoped_lock lock(core().lock);
  return core_->progress();
}

WaitReason Job::why() const {
  const std::shared_ptr<detail::Engine> engine = detail::engine_of_unfinished(core());
  return engine ? detail::explain(*engine, *core_) : WaitReason{};
}

}  // namespace drover
