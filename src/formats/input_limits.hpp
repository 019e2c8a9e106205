// The limits on what is read. Input past one is refused as soon as that shows, before memory is spent on it.
// docs/workload-file.md states them.
#pragma once

#include <cstdint>

namespace drover::detail {

/// Of one file, after gzip is unpacked.
inline constexpr std::uint64_t most_file_bytes = std::uint64_t{256} << 20;
inline constexpr std::uint64_t most_nesting = 64;
/// Keys, scalars, lists and maps in one file, with aliases written out.
inline constexpr std::uint64_t most_document_values = 10'000'000;
/// These three hold for a whole workload, with `copies` written out.
inline constexpr std::uint64_t most_workload_jobs = 2'000'000;
inline constexpr std::uint64_t most_workload_dependencies = 10'000'000;
inline constexpr std::uint64_t most_copied_bytes = std::uint64_t{1} << 30;

}  // namespace drover::detail
