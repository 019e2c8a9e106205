// Reads the keys of a workload file that size its pools: `autoscale`, the limits on cores, and the date
// that formulas see.
#pragma once

#include <drover/workload.hpp>

#include "formats/input_field.hpp"

namespace drover::detail {

/// Reads a pool's `autoscale` once its other keys are in `pool`, and settles how many nodes it starts with.
/// A `formula_file` is looked for beside `file`.
void read_pool_sizing(const InputField& field, const std::filesystem::path& file, Workload::Pool& pool);
void read_core_limit(const InputField& field, Count& limit);
void read_family_limits(const InputField& field, Workload::CoreLimits& limits);
void read_start_time(const InputField& field, Workload& workload);

}  // namespace drover::detail
