// The two steps of `parse_workload`, for those who change documents before they are read, or who bring jobs
// of their own.
#pragma once

#include <drover/workload.hpp>
#include <functional>

#include "formats/vm_sizes.hpp"

namespace drover::detail {

/// Gives what to read in the place of one document of a file. It must outlive the reading.
using EditRoot = std::function<const Value&(const Value& root, std::uint32_t file)>;

/// Of the text that `add_read_options` adds.
inline constexpr std::string_view read_options_name = "options";

struct TextsRead {
  VmSizes sizes;
  Workload workload;
};

[[nodiscard]] TextsRead read_texts(std::span<const WorkloadText> texts, const EditRoot& edit = {});
void require_jobs(const Workload& workload);

}  // namespace drover::detail
