#include "output_files.hpp"

#include <drover/values.hpp>

#include <fcntl.h>

#include "record/run_folder.hpp"

namespace drover::command {
namespace {

/// Whether or not they exist yet.
bool are_one_place(const std::filesystem::path& one, const std::filesystem::path& other) {
  if (other.empty()) return false;
  std::error_code unknown;
  const auto resolved = [&](const std::filesystem::path& path) {
    return weakly_canonical(absolute(path), unknown) / "";
  };
  return equivalent(one, other, unknown) || (!resolved(one).empty() && resolved(one) == resolved(other));
}

/// Of the run in `run_folder`, under any name, or of whichever run is in the folder of `file`.
bool is_part_of_a_record(const std::filesystem::path& file, const std::filesystem::path& run_folder) {
  using detail::RunFolder;
  std::error_code unknown;
  for (const auto& entry : std::filesystem::directory_iterator(run_folder, unknown)) {
    if (RunFolder::is_needed(entry.path().filename().native()) && equivalent(entry, file, unknown))
      return true;
  }
  const std::filesystem::path folder = absolute(file).parent_path();
  return RunFolder::is_needed(file.filename().native()) &&
         (are_one_place(folder, run_folder) || exists(folder / RunFolder::record_name, unknown));
}

void check_output_file(const std::string& what, const std::filesystem::path& file,
                       std::span<const std::string> inputs, const std::filesystem::path& run_folder) {
  if (file.empty()) return;
  std::error_code unknown;
  for (const std::string& input : inputs) {
    // A terminal or /dev/null can be both.
    if (are_one_place(file, input) && !std::filesystem::is_other(input, unknown))
      throw InvalidRequest(what + " would overwrite the input " + input);
  }
  if (is_part_of_a_record(file, run_folder))
    throw InvalidRequest(what + " would overwrite " + file.string() + ", which is part of a run's record");
  if (is_directory(file, unknown) || are_one_place(file, run_folder))
    throw InvalidRequest("cannot write " + file.string() + ": it is a folder");
  const std::filesystem::path folder = absolute(file).parent_path();
  const bool is_in_the_run = are_one_place(folder, run_folder);
  const std::filesystem::path writable = exists(file, unknown) ? file : folder / ".";
  if (::access(writable.c_str(), W_OK) != 0 && !(is_in_the_run && errno == ENOENT))
    throw InvalidRequest("cannot write " + file.string() + ": " + std::generic_category().message(errno));
}

}  // namespace

void check_output_files(const OutputFiles& files, std::span<const std::string> inputs,
                        const std::filesystem::path& run_folder) {
  if (!files.report.empty() && are_one_place(files.report, files.attempts))
    throw InvalidRequest("--report and --attempts name the same file");
  check_output_file("the report", files.report, inputs, run_folder);
  check_output_file("--attempts", files.attempts, inputs, run_folder);
}

void write_report_file(const std::filesystem::path& file, std::string_view page) {
  const std::string failure = "cannot write " + file.string();
  const detail::Descriptor out(
      detail::checked(::open(file.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666), failure));
  detail::write_all(out.get(), page, failure);
}

}  // namespace drover::command
