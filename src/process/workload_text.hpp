// Writes a Workload that came from no file as a workload file, which is how the record keeps it.
#pragma once

#include <drover/workload.hpp>

namespace drover::detail {

/// Commands and environments are left out, since the record keeps their exact bytes apart, and so are faults,
/// which only a simulation has.
[[nodiscard]] WorkloadText workload_as_text(const Workload& workload);

}  // namespace drover::detail
