// drover convert: prints any input file as a workload file.
#include <algorithm>
#include <memory>

#include "formats/read_texts.hpp"
#include "looking.hpp"
#include "reading_flags.hpp"
#include "text/wording.hpp"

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
    if (const auto run = std::ranges::find_if(given->files, stands_for_a_run); run != given->files.end()) {
      throw InvalidRequest(detail::printable(*run) +
                           " is not a file; convert takes no runs or other folders. "
                           "'drover simulate RUN' simulates a run, and 'drover jobs RUN' lists its jobs");
    }
    const Workload workload = detail::read_texts(given->reading.texts(given->files)).workload;
    // A pool alone is worth converting, to give it a price or a boot time.
    if (workload.pools.empty() || !workload.groups.empty()) detail::require_jobs(workload);
    print(to_text(workload));
    return ExitStatus::success;
  };
}

}  // namespace drover::command
