// Takes the place of src/dispatch/spin.hpp. A look that fails changes nothing, so one look, made at any
// moment, stands for a whole timed spin.
#pragma once

#include "dispatch/platform.hpp"
#include "dispatch/tuning.hpp"

namespace drover::detail {

template <class Done>
bool spin_until(Duration limit, Done done, Duration between_yields = tuning::spin_between_yields) {
  if (done()) return true;
  if (limit > between_yields) model::give_up_spin();
  return false;
}

template <class Done>
void back_off_until(Done done) {
  while (!done()) yield_cpu();
}

class SpinLock : public Mutex {};

}  // namespace drover::detail
