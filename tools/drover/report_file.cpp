#include "report_file.hpp"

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

}  // namespace

void check_report_file(const std::filesystem::path& file, std::span<const std::string> inputs,
                       const std::filesystem::path& attempts_file, const std::filesystem::path& run_folder) {
  if (file.empty()) return;
  for (const std::string& input : inputs) {
    if (are_one_place(file, input)) throw InvalidRequest("the report would overwrite the input " + input);
  }
  if (are_one_place(file, attempts_file)) throw InvalidRequest("--report and --attempts name the same file");

  std::error_code unknown;
  const std::filesystem::path folder = absolute(file).parent_path();
  const bool is_in_the_run = are_one_place(folder, run_folder);
  if ((is_in_the_run || exists(folder / "record.db", unknown)) &&
      detail::RunFolder::is_needed(file.filename().native()))
    throw InvalidRequest("the report would overwrite " + file.string() + ", which is part of a run's record");
  if (is_directory(file, unknown) || are_one_place(file, run_folder))
    throw InvalidRequest("cannot write " + file.string() + ": it is a folder");
  const std::filesystem::path writable = exists(file, unknown) ? file : folder / ".";
  if (::access(writable.c_str(), W_OK) != 0 && !(is_in_the_run && errno == ENOENT))
    throw InvalidRequest("cannot write " + file.string() + ": " + std::generic_category().message(errno));
}

void write_report_file(const std::filesystem::path& file, std::string_view page) {
  const std::string failure = "cannot write " + file.string();
  const detail::Descriptor out(
      detail::checked(::open(file.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666), failure));
  detail::write_all(out.get(), page, failure);
}

}  // namespace drover::command
