// Reading a live dispatcher: why a job waits, and the snapshot of counters.
#pragma once

#include "dispatch/engine.hpp"

namespace drover::detail {

[[nodiscard]] WaitReason explain(Engine& engine, JobCore& job);
[[nodiscard]] Snapshot take_snapshot(Engine& engine);

}  // namespace drover::detail
