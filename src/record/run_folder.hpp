// The files of a run, and the locks that say who is using them. The kernel drops a lock when its holders die.
#pragma once

#include <filesystem>

#include "system/posix.hpp"

namespace drover::detail {

class RunFolder {
 public:
  static constexpr std::string_view record_name = "record.db";
  /// Makes the folder, for its owner alone. It may exist if it is empty. An empty path gives a new folder
  /// in `runs_folder()`.
  static RunFolder create(const std::filesystem::path& path);
  /// Throws InvalidRequest if there is no run in it.
  static RunFolder open(const std::filesystem::path& path);

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] std::filesystem::path record() const { return path_ / record_name; }
  [[nodiscard]] std::filesystem::path write_ahead_log() const { return path_ / "record.db-wal"; }
  /// Becomes the record once it is whole.
  [[nodiscard]] std::filesystem::path draft_record() const { return path_ / "record.new"; }
  [[nodiscard]] std::filesystem::path output_log() const { return path_ / "output.log"; }
  [[nodiscard]] std::filesystem::path permit_note() const { return path_ / "nodes.permit"; }
  static constexpr std::string_view control_socket_name = "control.sock";
  /// Folders: for the nodes' own files, and for what steps share while a driver runs.
  static constexpr std::string_view nodes_name = "nodes";
  static constexpr std::string_view steps_name = "steps";
  /// Where `drover report` writes by default. It is removed with the run.
  static constexpr std::string_view report_name = "report.html";
  /// Whether a run needs the file of this name in its folder.
  [[nodiscard]] static bool is_needed(std::string_view name);

  /// The right to drive or remove the run. Throws InvalidRequest if another has it.
  [[nodiscard]] Descriptor lock_as_driver() const;
  [[nodiscard]] bool has_driver() const;
  /// A lock for local agents to inherit, so that it is held until the last task has been ended.
  /// None while the tasks of an earlier driver are still there.
  [[nodiscard]] Descriptor try_lock_for_tasks() const;

  /// Throws InvalidRequest if the folder holds a record.
  void require_no_run() const;
  void remove() const;

 private:
  explicit RunFolder(std::filesystem::path path) : path_(std::move(path)) {}

  std::filesystem::path path_;
};

/// Opens a file of the run, and creates it for its owner alone if `flags` say so.
[[nodiscard]] Descriptor open_run_file(const std::filesystem::path& file, int flags);

}  // namespace drover::detail
