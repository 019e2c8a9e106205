// drover convert: prints any input as a workload file.
#include <memory>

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
    print(to_text(parse_workload(given->reading.texts(given->files))));
    return ExitStatus::success;
  };
}

}  // namespace drover::command
