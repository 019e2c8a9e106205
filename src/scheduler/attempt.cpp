#include "scheduler/attempt.hpp"

namespace drover::detail {

std::vector<Attempt*> AttemptTable::oldest_first() const {
  std::vector<Attempt*> all;
  all.reserve(live_);
  for_each([&](const Attempt& attempt) { all.push_back(record(attempt.id)); });
  std::ranges::sort(all, {}, &Attempt::turn);
  return all;
}

void AttemptTable::list_by_job() const {
  for (Attempt* const attempt : oldest_first()) link(attempt->job->attempts, *attempt);
  by_job_ = true;
}

void AttemptTable::list_by_node() const {
  for (Attempt* const attempt : oldest_first()) link_shares(*attempt);
  by_node_ = true;
}

void AttemptTable::link_shares(Attempt& attempt) const {
  link(cluster_.notes(attempt.share.node).shares, attempt.share);
  if (!attempt.rare) return;
  for (Share& share : attempt.rare->others) link(cluster_.notes(share.node).shares, share);
}

void AttemptTable::unlink_shares(Attempt& attempt) const {
  unlink(cluster_.notes(attempt.share.node).shares, attempt.share);
  if (!attempt.rare) return;
  for (Share& share : attempt.rare->others) unlink(cluster_.notes(share.node).shares, share);
}

}  // namespace drover::detail
