// drover convert: prints any input as a workload file.
#include <memory>

#include "formats/read_texts.hpp"
#include "reading_flags.hpp"

namespace drover::command {

Action declare_convert(Flags& flags) {
  struct ConvertFlags {
    std::vector<std::string> files;
    ReadingFlags reading;
  };
  const auto given = std::make_shared<ConvertFlags>();
  flags.arguments("FILE", given->files, Flags::Presence::required,
                  "Azure or Google Batch files, SWF traces, WfFormat workflows or workload files");
  given->reading.declare(flags);
  flags.footer("Example: drover convert --duration 2m pool.json job.json tasks.json > workload.yaml");
  return [given] {
    const Workload workload = detail::read_texts(given->reading.texts(given->files)).workload;
    // A pool alone is worth converting, to give it a price or a boot time.
    if (workload.pools.empty() || !workload.groups.empty()) detail::require_jobs(workload);
    print(to_text(workload));
    return ExitStatus::success;
  };
}

}  // namespace drover::command
