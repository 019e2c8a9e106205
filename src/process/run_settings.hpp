// A run's settings as the record keeps them, and the rules that they must keep to.
#pragma once

#include <drover/run.hpp>

#include "record/format.hpp"

namespace drover::detail {

/// "3", or the least and the most, as in "0-8".
[[nodiscard]] NodeRange parse_node_range(const std::string& text);

[[nodiscard]] StoredSettings to_stored(const RunSettings& settings);
/// For a resume: `given`, over what the record has.
[[nodiscard]] RunSettings merge_settings(const RunSettings& given, const StoredSettings& stored);

/// Fills in `on`. Throws InvalidRequest for a value that can't work, and for one of `given` that would have
/// no effect on this run.
void check_settings(RunSettings& settings, const RunSettings& given, const Workload& workload);

}  // namespace drover::detail
