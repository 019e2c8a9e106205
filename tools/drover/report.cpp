// drover report: the summary of a live or ended run, and its HTML page.
#include "looking.hpp"
#include "output_files.hpp"
#include "record/run_folder.hpp"
#include "text/shell_words.hpp"

namespace drover::command {
namespace {

struct ReportFlags {
  std::string run;
  std::string file;
  bool json = false;
};

ExitStatus report_run(const ReportFlags& given) {
  const std::filesystem::path folder = find_run(given.run);
  const RunRecord record(folder);
  if (given.file == "-") {
    if (given.json) throw InvalidRequest("standard output can take the page or the JSON, not both");
    print(record.report().html);
    return ExitStatus::success;
  }
  const std::filesystem::path file =
      given.file.empty() ? folder / detail::RunFolder::report_name : std::filesystem::path(given.file);
  check_output_files({.report = file}, {}, folder);
  const RunReport report = record.report();
  write_report_file(file, report.html);
  print(given.json ? to_json(report.summary) : to_text(report.summary));
  std::fprintf(stderr, "drover: the report is in %s\n", detail::shell_word(file.native()).c_str());
  return ExitStatus::success;
}

}  // namespace

Action declare_report(Flags& flags) {
  flags.footer("Example: drover report last -o report.html");
  const auto given = std::make_shared<ReportFlags>();
  declare_run_argument(flags, given->run);
  flags.text("-o,--output,--report", "FILE", given->file,
             "Where the page goes; - is standard output. Default: report.html in the run's folder");
  flags.flag("--json", given->json, "Print the summary as JSON");
  return [given] { return report_run(*given); };
}

}  // namespace drover::command
