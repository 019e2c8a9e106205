// What a thread is in the middle of. It owns nothing, so a thread may end at any time.
#pragma once

#include <cstdint>
#include <vector>

namespace drover::detail {

class JobRef;
class Runner;
struct JobCore;

/// A job whose destructors and callbacks this thread is running.
struct Ending {
  JobCore* job = nullptr;
  /// Other jobs that this thread has changed, and concludes next.
  std::vector<JobRef>* further = nullptr;
  const Ending* outer = nullptr;
};

struct ThreadState {
  Runner* runner = nullptr;
  const Ending* ending = nullptr;
  /// Spreads threads over shards and streams. 0 until it is first needed.
  std::uint32_t number = 0;
};

}  // namespace drover::detail
