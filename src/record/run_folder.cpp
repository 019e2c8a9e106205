// Makes, finds, locks and removes run folders.
#include "record/run_folder.hpp"

#include <drover/run_record.hpp>

#include <fcntl.h>
#include <fmt/chrono.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>

#include "record/format.hpp"
#include "system/environment.hpp"

namespace drover {
namespace detail {
namespace {

namespace fs = std::filesystem;

// In the order of removal. The record outlasts all that takes room, so that half a removal can still be
// listed and pruned. The empty lock file keeps drivers out until then.
constexpr std::array<std::string_view, 8> run_files{
    "output.log",    "nodes.permit",  RunFolder::control_socket_name, "record.new",
    "record.db-shm", "record.db-wal", RunFolder::record_name,         "lock"};

/// Each role locks one byte of the lock file.
enum class Role : std::uint8_t { driver, tasks };

struct flock lock_of(Role role) {
  struct flock lock {};
  lock.l_type = F_WRLCK;
  lock.l_start = static_cast<off_t>(role);
  lock.l_len = 1;
  return lock;
}

Descriptor try_lock(const fs::path& folder, Role role) {
  Descriptor file = open_run_file(folder / "lock", O_RDWR | O_CREAT);
  const struct flock lock = lock_of(role);
  if (::fcntl(file.get(), F_OFD_SETLK, &lock) == 0) return file;
  if (errno != EAGAIN && errno != EACCES) throw_errno("cannot lock " + folder.string());
  return {};
}

[[noreturn]] void refuse_folder(const fs::path& path, std::error_code cause) {
  throw InvalidRequest(fmt::format("cannot make the run folder {}: {}", path.string(), cause.message()));
}

void make_parents(const fs::path& path) {
  std::error_code cause;
  fs::create_directories(path.parent_path(), cause);
  if (cause) refuse_folder(path, cause);
}

fs::path make_default_folder() {
  while (true) {
    // In UTC, so that the order of the names is that of time in every season.
    const std::int64_t ms = unix_ms_now();
    const auto name = fmt::format("{:%Y%m%d-%H%M%S}-{:03}", fmt::gmtime(ms / 1000), ms % 1000);
    fs::path path = fs::absolute(runs_folder() / name);
    make_parents(path);
    if (::mkdir(path.c_str(), S_IRWXU) == 0) return path;
    if (errno != EEXIST) refuse_folder(path, {errno, std::generic_category()});
  }
}

}  // namespace

Descriptor open_run_file(const fs::path& file, int flags) {
  const std::string failure = "cannot open " + file.string();
  return Descriptor(
      checked(::open(file.c_str(), flags | O_CLOEXEC | O_NOFOLLOW, S_IRUSR | S_IWUSR), failure));
}

RunFolder RunFolder::create(const fs::path& path) {
  if (path.empty()) return RunFolder(make_default_folder());
  const fs::path absolute = fs::absolute(path);
  RunFolder folder(absolute.has_filename() ? absolute : absolute.parent_path());
  make_parents(folder.path_);
  if (::mkdir(folder.path_.c_str(), S_IRWXU) == 0) return folder;
  if (errno != EEXIST || !fs::is_directory(path)) refuse_folder(path, {errno, std::generic_category()});

  folder.require_no_run();
  // A driver that died before its record was whole leaves only these.
  for (const auto& entry : fs::directory_iterator(path)) {
    const fs::path name = entry.path().filename();
    if (name == "lock" || name == folder.draft_record().filename()) continue;
    throw InvalidRequest(fmt::format("{} is not empty; a run needs a folder of its own", path.string()));
  }
  if (::chmod(folder.path_.c_str(), S_IRWXU) != 0) refuse_folder(path, {errno, std::generic_category()});
  return folder;
}

RunFolder RunFolder::open(const fs::path& path) {
  RunFolder folder(fs::absolute(path));
  std::error_code cause;
  if (fs::exists(folder.record(), cause)) return folder;
  throw InvalidRequest(fmt::format("there is no run in {}{}", path.string(),
                                   cause ? " that can be read: " + cause.message() : ""));
}

void RunFolder::require_no_run() const {
  if (!fs::exists(record())) return;
  throw InvalidRequest(path_.string() +
                       " holds a run already; continue it with 'drover resume', or name another");
}

Descriptor RunFolder::lock_as_driver() const {
  Descriptor lock = try_lock(path_, Role::driver);
  if (!lock)
    throw InvalidRequest("the run in " + path_.string() + " is already being driven by another process");
  return lock;
}

bool RunFolder::has_driver() const {
  if (!fs::exists(path_ / "lock")) return false;
  struct flock lock = lock_of(Role::driver);
  checked(::fcntl(open_run_file(path_ / "lock", O_RDONLY).get(), F_OFD_GETLK, &lock),
          "cannot test the run's lock");
  return lock.l_type != F_UNLCK;
}

Descriptor RunFolder::try_lock_for_tasks() const { return try_lock(path_, Role::tasks); }

bool RunFolder::is_needed(std::string_view name) { return std::ranges::count(run_files, name) != 0; }

void RunFolder::remove() const {
  for (const std::string_view name : {nodes_name, steps_name}) fs::remove_all(path_ / name);
  fs::remove(path_ / report_name);
  for (const std::string_view name : run_files) fs::remove(path_ / name);
  ::rmdir(path_.c_str());
}

}  // namespace detail

std::filesystem::path runs_folder() {
  if (const std::filesystem::path state = detail::environment_value("XDG_STATE_HOME"); state.is_absolute())
    return state / "drover/runs";
  if (const std::filesystem::path home = detail::environment_value("HOME"); !home.empty())
    return home / ".local/state/drover/runs";
  throw InvalidRequest(
      "neither XDG_STATE_HOME nor HOME is set, so there is no default place for runs; use --dir");
}

std::vector<std::filesystem::path> list_runs(const std::filesystem::path& parent) {
  std::vector<std::filesystem::path> runs;
  if (!std::filesystem::exists(parent)) return runs;
  for (const auto& entry : std::filesystem::directory_iterator(parent)) {
    std::error_code unreadable;
    if (std::filesystem::exists(entry.path() / detail::RunFolder::record_name, unreadable))
      runs.push_back(entry.path());
  }
  std::ranges::sort(runs);
  return runs;
}

void remove_run(const std::filesystem::path& folder) {
  const auto run = detail::RunFolder::open(folder);
  const detail::Descriptor lock = run.lock_as_driver();
  run.remove();
}

}  // namespace drover
