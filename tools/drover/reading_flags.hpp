// The flags of the subcommands that read workload files, for what those files leave unsaid.
#pragma once

#include <drover/workload.hpp>

#include "flags.hpp"
#include "text/units.hpp"

namespace drover::command {

struct ReadingFlags {
  ReadOptions options;

  void declare(Flags& flags) {
    flags.option("--duration", "TIME", options.duration, parse_run_time,
                 "When simulated, the run time of tasks that have none: 30s, or '{min: 10s, max: 50s}'");
    flags.option("--copies", "N", options.copies, parse_copies, "Repeat the files' jobs N times");
  }

  /// The files, and then these options.
  [[nodiscard]] std::vector<WorkloadText> texts(std::span<const std::string> files) const {
    std::vector<WorkloadText> all;
    for (const std::string& file : files) all.push_back(read_workload_text(file));
    add_read_options(options, all);
    return all;
  }

  static std::uint64_t parse_copies(std::string_view text) {
    const std::uint64_t copies = detail::parse_count(text);
    if (copies == 0) throw InvalidRequest("at least 1 copy is needed");
    return copies;
  }
};

}  // namespace drover::command
