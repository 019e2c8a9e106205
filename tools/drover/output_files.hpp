// The files that `--report` and `--attempts` name: refused before anything runs if they can't be written or
// would destroy something, and left as they were until there is something to put in them.
#pragma once

#include <filesystem>
#include <span>
#include <string>

namespace drover::command {

/// An empty path is not asked for.
struct OutputFiles {
  std::filesystem::path report{};
  std::filesystem::path attempts{};
};

/// Throws InvalidRequest if one can't be written, or is the other, one of `inputs`, or a run's own file.
/// `run_folder` counts as there, since the run makes it.
void check_output_files(const OutputFiles& files, std::span<const std::string> inputs,
                        const std::filesystem::path& run_folder);

/// Throws std::system_error if that fails.
void write_report_file(const std::filesystem::path& file, std::string_view page);

}  // namespace drover::command
