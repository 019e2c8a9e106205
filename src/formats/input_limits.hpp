// The limits on what is read. Input past one is refused as soon as that shows, before memory is spent on it.
// docs/workload-file.md states them.
#pragma once

#include <cstdint>

namespace drover::detail {

// A fuzzer would spend its time on the few inputs that come near the real limits.
#ifdef DROVER_FUZZING
inline constexpr std::uint64_t limit_divisor = 256;
#else
inline constexpr std::uint64_t limit_divisor = 1;
#endif

/// Of one file, after gzip is unpacked.
inline constexpr std::uint64_t most_file_bytes = (std::uint64_t{256} << 20) / limit_divisor;
inline constexpr std::uint64_t most_nesting = 64;
/// Keys, scalars, lists and maps in one file, with aliases written out.
inline constexpr std::uint64_t most_document_values = 10'000'000 / limit_divisor;
/// These three hold for a whole workload, with `copies` written out.
inline constexpr std::uint64_t most_workload_jobs = 2'000'000 / limit_divisor;
inline constexpr std::uint64_t most_workload_dependencies = 10'000'000 / limit_divisor;
inline constexpr std::uint64_t most_copied_bytes = (std::uint64_t{1} << 30) / limit_divisor;

}  // namespace drover::detail
