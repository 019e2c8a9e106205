// The file that `--report` names: refused before anything runs if it can't be written, and left as it was
// until there is a page to put in it.
#pragma once

#include <filesystem>
#include <span>
#include <string>

namespace drover::command {

/// Throws InvalidRequest if `file` can't be written, or is one of `inputs`, `attempts_file` or a run's own
/// files. `run_folder` counts as there, since the run makes it. An empty `file` is fine.
void check_report_file(const std::filesystem::path& file, std::span<const std::string> inputs,
                       const std::filesystem::path& attempts_file,
                       const std::filesystem::path& run_folder = {});

/// Throws std::system_error if that fails.
void write_report_file(const std::filesystem::path& file, std::string_view page);

}  // namespace drover::command
