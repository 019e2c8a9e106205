// The out-of-line parts of the public values.
#include <drover/job_result.hpp>
#include <drover/values.hpp>

#include <cstdio>
#include <cstdlib>
#include <string>

#include "scheduler/invariant.hpp"

namespace drover {

void detail::refuse_negative_count(std::int64_t value) {
  throw InvalidRequest("a count can't be negative, but is " + std::to_string(value));
}

void detail::abort_on_broken_invariant(const char* claim) {
  std::fprintf(stderr, "drover: broken invariant: %s\n", claim);
  std::abort();
}

void JobResult::rethrow() const {
  if (error) std::rethrow_exception(error);
  if (ok()) return;
  throw Incomplete("of " + std::to_string(total()) + " tasks, " + std::to_string(failed) + " failed, " +
                   std::to_string(cancelled) + " were cancelled and " + std::to_string(skipped) +
                   " were skipped" +
                   (skipped != 0 ? ", since something that they come after did not succeed" : ""));
}

}  // namespace drover
