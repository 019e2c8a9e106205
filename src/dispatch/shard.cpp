#include "dispatch/shard.hpp"

#include "dispatch/engine.hpp"

namespace drover::detail {
namespace {

// Each admission pays for looking at two jobs, so the registry stays within about twice the unfinished ones.
constexpr std::size_t admissions_per_sweep = 16;
constexpr std::size_t sweep_length = 2 * admissions_per_sweep;

inline Totals& totals_of(std::vector<Totals>& by_quota, QuotaId quota) {
  const auto index = static_cast<std::size_t>(quota);
  if (index >= by_quota.size()) by_quota.resize(index + 1);
  return by_quota[index];
}

void add_result(JobResult& totals, const JobResult& result) {
  totals.succeeded += result.succeeded;
  totals.failed += result.failed;
  totals.cancelled += result.cancelled;
  totals.skipped += result.skipped;
  if (result.error && !totals.error) totals.error = result.error;
}

}  // namespace

std::uint32_t number_this_thread() {
  // Only spreads threads evenly, so it can be common to all dispatchers.
  static std::atomic<std::uint32_t> threads{0};
  return this_thread_state().number = threads.fetch_add(1, std::memory_order_relaxed) + 1;
}

void Totals::add(const Totals& other) {
  add_to(tasks, other.tasks);
  steals += other.steals;
  waits.add(other.waits);
}

void Totals::add(JobCore& job) {
  add_to(tasks, job.ending ? job.ledger.progress() : job.progress());
  steals += job.steals;
  if (job.extras) waits.add(job.extras->waits);
}

// Jobs that have left the registry. Freeing one may run a user's destructor, so it waits until the lock is
// free.
class Shard::Swept {
 public:
  Swept() {}  // NOLINT(modernize-use-equals-default): leaves the array unset
  Swept(const Swept&) = delete;
  Swept& operator=(const Swept&) = delete;
  ~Swept() {
    for (std::size_t index = 0; index < count_; ++index) jobs_[index]->release();
  }
  void add(JobCore* job) { jobs_[count_++] = job; }

 private:
  std::array<JobCore*, sweep_length> jobs_;
  std::size_t count_ = 0;
};

Shard::Admitted Shard::admit(JobCore& job, const JobSpec& spec, bool ready, const Lane* local) {
  const std::scoped_lock lock(lock_);
  // Shutdown sets this and then takes every shard's lock, so it sees each job that got past here.
  job.engine.check_not_closing();
  Inlet& inlet = inlet_for(job.engine.broker, spec);
  jobs_.push_back(&job);
  job.references.store(2, std::memory_order_relaxed);
  job.inlet.store(&inlet, std::memory_order_relaxed);
  ++inlet.jobs;
  if (ready) {
    job.listed.store(true, std::memory_order_relaxed);
    job.pins = 1;
    if (&inlet.lane != local) inlet.push(&job);
  }
  return {.lane = inlet.lane, .sweep_is_due = ++admitted_ % admissions_per_sweep == 0};
}

inline Inlet& Shard::inlet_for(Broker& broker, const JobSpec& spec) {
  const Key key{spec.quota, spec.priority};
  if (last_inlet_ == nullptr || Key{last_inlet_->lane.quota_name, last_inlet_->lane.priority} != key) {
    if (const auto known = inlets_.find(key); known != inlets_.end()) {
      last_inlet_ = known->second;
    } else {
      remember(broker, broker.link(*this, spec.name, spec.quota, spec.priority));
    }
  }
  if (last_inlet_->lane.shut.load(std::memory_order_relaxed)) broker.check_quota(spec.name, spec.quota);
  return *last_inlet_;
}

void Shard::check_quota(Broker& broker, const JobSpec& spec) {
  if (spec.quota.empty()) return;
  const std::scoped_lock lock(lock_);
  inlet_for(broker, spec);
}

void Shard::remember(Broker& broker, Inlet& inlet) {
  if (inlets_.size() >= prune_inlets_at_) {
    std::erase_if(inlets_, [&](const auto& keyed) {
      // There are only so many quotas, but any number of priorities.
      const bool unused = keyed.second->jobs == 0 && keyed.first.priority != 0;
      if (unused) broker.unlink(*keyed.second);
      return unused;
    });
    // A lane takes kilobytes and is never freed, so few are kept beyond those in use.
    prune_inlets_at_ = inlets_.size() + inlets_.size() / 8 + 32;
  }
  inlets_.emplace(Key{inlet.lane.quota_name, inlet.lane.priority}, &inlet);
  last_inlet_ = &inlet;
}

void Shard::reprioritize_and_lock(JobCore& job, Priority priority) {
  const std::scoped_lock lock(lock_);
  std::unique_lock job_lock(job.lock);
  if (!job.ending && job.lane().priority != priority) {
    const auto known = inlets_.find({job.lane().quota_name, priority});
    Inlet& inlet =
        known != inlets_.end() ? *known->second : job.engine.broker.link(*this, job.lane().quota, priority);
    if (known == inlets_.end()) remember(job.engine.broker, inlet);
    ++inlet.jobs;
    --job.inlet.load(std::memory_order_relaxed)->jobs;
    job.inlet.store(&inlet, std::memory_order_release);
    // The ticket that is out, if any, is in the old lane.
    job.listed.store(false, std::memory_order_relaxed);
    job.interrupt_frames();
  }
  job_lock.release();
}

void Shard::sweep() {
  Swept swept;
  const std::scoped_lock registry(lock_);
  // A whole round each time, or it would trail behind the newest jobs for ever.
  // The newest is left alone: a slot is probably starting it.
  const std::size_t older = jobs_.size() - std::min<std::size_t>(jobs_.size(), 1);
  const bool wraps = sweep_from_ + sweep_length >= older;
  if (wraps) sweep_from_ = older - std::min(sweep_length, older);
  const std::size_t end = std::min(sweep_from_ + sweep_length, older);
  // Another core wrote them last, so they are fetched side by side.
  for (std::size_t place = sweep_from_; place < end; ++place) jobs_[place]->prefetch();

  // From the back, so that the job which fills a gap is not looked at in this round.
  for (std::size_t place = end; place-- != sweep_from_;) {
    JobCore& job = *jobs_[place];
    if (!job.finished()) continue;
    const std::scoped_lock lock(job.lock);
    if (job.pins != 0) continue;
    forget(job);
    swept.add(&job);
    jobs_[place] = jobs_.back();
    jobs_.pop_back();
  }
  sweep_from_ = wraps ? 0 : end;
}

inline void Shard::forget(JobCore& job) {
  if (job.origin == Origin::user) {
    add_result(all_forgotten_, job.result());
    totals_of(forgotten_, job.lane().quota).add(job);
  }
  --job.inlet.load(std::memory_order_relaxed)->jobs;
}

std::uint64_t Shard::sweep_all(std::vector<JobRef>& live) {
  std::vector<JobCore::Owner> swept;
  const std::scoped_lock lock(lock_);
  swept.reserve(jobs_.size());
  constexpr std::size_t ahead = 8;
  std::size_t place = 0;
  std::erase_if(jobs_, [&](JobCore* job) {
    if (++place + ahead < jobs_.size()) jobs_[place + ahead]->prefetch();
    if (!job->finished()) {
      live.emplace_back(*job);
      return false;
    }
    const std::scoped_lock job_lock(job->lock);
    if (job->pins != 0) return false;
    forget(*job);
    swept.emplace_back(job);
    return true;
  });
  return admitted_;
}

void Shard::count(std::vector<Totals>& by_quota, const std::function<void(JobCore&)>& visit) {
  const std::scoped_lock lock(lock_);
  for (std::uint32_t quota = 0; quota < forgotten_.size(); ++quota) {
    totals_of(by_quota, QuotaId{quota}).add(forgotten_[quota]);
  }
  for (JobCore* job : jobs_) {
    if (job->origin != Origin::user) continue;
    const std::scoped_lock job_lock(job->lock);
    totals_of(by_quota, job->lane().quota).add(*job);
    visit(*job);
  }
}

void Shard::count(JobResult& totals) {
  const std::scoped_lock lock(lock_);
  add_result(totals, all_forgotten_);
  for (const JobCore* job : jobs_) {
    if (job->origin == Origin::user && job->finished()) add_result(totals, job->result());
  }
}

void Shard::clear() {
  std::vector<JobCore::Owner> swept;
  const std::scoped_lock lock(lock_);
  for (JobCore* job : std::exchange(jobs_, {})) {
    const std::scoped_lock job_lock(job->lock);
    forget(*job);
    swept.emplace_back(job);
  }
}

}  // namespace drover::detail
