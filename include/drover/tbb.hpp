// drover::tbb: slots that run in the host's oneTBB arena, so that the two do not oversubscribe the CPUs.
#pragma once

#include <drover/dispatcher.hpp>

#include <oneapi/tbb/task_arena.h>

namespace drover {

/// Options for a Dispatcher with as many slots as `arena` has, which must outlive that Dispatcher.
[[nodiscard]] DispatcherOptions in_arena(oneapi::tbb::task_arena& arena);

}  // namespace drover
