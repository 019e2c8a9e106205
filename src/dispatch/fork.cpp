#include "dispatch/fork.hpp"

#include "dispatch/runner.hpp"
#include "dispatch/submission.hpp"
#include "dispatch/waiting.hpp"

namespace drover::detail {
namespace {

// While every slot is busy, this many forks are kept on offer, for slots that run dry during a long branch.
constexpr std::int64_t forks_on_offer = 3;

// Returns false if there is no job to be had, which only costs parallelism.
bool share_oldest(Runner& runner) noexcept {
  PendingForks& forks = runner.forks;
  Fork& fork = *forks.oldest;
  if (runner.lane->shut.load(std::memory_order_relaxed)) return false;
  try {
    const JobSpec spec{.name = runner.top() != nullptr ? runner.top()->job.name() : std::string(),
                       .quota = std::string(runner.lane->quota_name),
                       .priority = runner.lane->priority};
    ForkBody body{&fork};
    fork.job = submit_array(runner.engine, spec, array_type<ForkBody>, &body, WhenFull::wait, Origin::fork);
  } catch (const std::exception&) {
    return false;
  }
  forks.oldest = fork.newer;
  (forks.oldest != nullptr ? forks.oldest->older : forks.newest) = nullptr;
  return true;
}

}  // namespace

void join_on(Runner& runner, Branch first, Branch second) {
  PendingForks& forks = runner.forks;
  Fork later{.branch = second, .parent = runner.top(), .older = forks.newest};
  (later.older != nullptr ? later.older->newer : forks.oldest) = &later;
  forks.newest = &later;
  // A lane that is wanted has asked for another slot in vain.
  while (forks.oldest != nullptr &&
         (!runner.lane->signal.wanted() || runner.seat->tickets.size() < forks_on_offer) &&
         share_oldest(runner)) {
  }

  Fork now{.branch = first};
  now.run();
  if (later.job) {
    wait_or_cancel(later.job);
  } else {
    forks.newest = later.older;
    (later.older != nullptr ? later.older->newer : forks.oldest) = nullptr;
  }
  // Also when its job was cancelled: a join always runs both.
  if (!later.ran) later.run();
  if (now.error) std::rethrow_exception(now.error);
  if (later.error) std::rethrow_exception(later.error);
}

void share_all_forks(Runner& runner) {
  while (runner.forks.oldest != nullptr && share_oldest(runner)) {
  }
}

}  // namespace drover::detail
