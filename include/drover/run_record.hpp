// Looking at a real run, live or ended, through the folder that holds its record. Any number of processes
// may.
#pragma once

#include <drover/listing.hpp>
#include <drover/summary.hpp>
#include <drover/workload.hpp>

#include <filesystem>
#include <functional>
#include <memory>

namespace drover {

/// The record can't be trusted. It has been left as it was found.
class DamagedRecord : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

enum class RunState : std::uint8_t {
  running,
  /// Every task reached a final state, or could never start.
  finished,
  interrupted,
  /// It reached its limit of failures.
  halted,
  /// Drover could not go on, for instance on a full disk.
  aborted,
  /// Its driver died without a word.
  killed,
};

enum class Stream : std::uint8_t { output, error };

struct RunStatus {
  RunState state = RunState::running;
  std::chrono::system_clock::time_point created{};
  std::chrono::system_clock::time_point last_active{};
  /// Where its tasks run.
  std::filesystem::path directory{};
  std::uint64_t jobs = 0;
  /// The command of its first job.
  Command command{};
  Progress tasks{};
  /// It takes its tasks from a stream, and has not seen that stream's end.
  bool input_incomplete = false;
};

struct RecordedJob {
  /// Its place in the workload, from 0.
  std::uint64_t position = 0;
  std::string name{};
  std::string quota{};
  Priority priority = 0;
  JobState state = JobState::waiting;
  Progress progress{};
};

/// Times count from the start of the run, and leave out the gaps before it was resumed.
struct RecordedAttempt {
  std::uint32_t attempt = 0;
  /// `name:slots` for each node, joined by `+`.
  std::string nodes{};
  std::uint32_t slots = 1;
  Instant ready{};
  Instant start{};
  /// While it runs, the present.
  Instant end{};
  /// None while it runs.
  std::optional<Outcome> outcome{};
  /// None if it did not exit by itself. After a signal, 128 and the signal's number.
  std::optional<int> exit_code{};
  int signal = 0;
  Duration cpu{};
  std::uint64_t peak_bytes = 0;
  /// What Drover has to add, such as "the worker ended without answering".
  std::string note{};
};

/// Such as "exited with 3" or "timed out".
[[nodiscard]] std::string how_it_ended(const RecordedAttempt& attempt);

struct RecordedTask {
  std::string job{};
  TaskIndex index = 0;
  TaskState state = TaskState::waiting;
  std::optional<std::string> input{};
  std::optional<RecordedAttempt> last_attempt{};
};

/// One stay of a node in its pool. A resume begins new ones.
struct RecordedNode {
  /// As in the attempts.
  std::string name{};
  std::string pool{};
  /// Empty for the machine that drives the run.
  std::string host{};
  std::uint32_t slots = 0;
  /// For one hour.
  double price = 0;
  Instant joined{};
  std::optional<Instant> broke{};
  /// None if it stayed to the end.
  std::optional<Instant> left{};
  /// Why it broke, or else why it left.
  std::string cause{};
};

/// Tasks are listed by job, and then by index.
struct TaskFilter {
  /// Empty: every job.
  std::string job{};
  std::optional<TaskState> state{};
  Count offset = 0;
  Count limit = 100;
};

struct LogQuery {
  /// Empty: every job.
  std::string job{};
  std::optional<TaskIndex> task{};
  /// Default: each task's last.
  std::optional<std::uint32_t> attempt{};
  bool only_failed = false;
};

/// It has no count of all matches, which would make a page cost more on a large record.
template <class Row>
struct RecordPage {
  std::vector<Row> rows{};
  bool more = false;
};

struct RunReport {
  Summary summary{};
  /// One offline page, under 2 MB.
  std::string html{};
};

/// Each call sees one consistent state, at most some 30 ms behind a live run. An unknown job throws
/// InvalidRequest, and damage throws DamagedRecord.
class RunRecord {
 public:
  /// Throws InvalidRequest if the folder holds no run, or one in a format that is newer than this library.
  explicit RunRecord(const std::filesystem::path& folder);
  RunRecord(RunRecord&& other) noexcept;
  RunRecord& operator=(RunRecord&& other) noexcept;
  ~RunRecord();

  [[nodiscard]] RunStatus status() const;
  [[nodiscard]] Workload workload() const;
  /// What the run was last given for an option such as "policy". None if it was left at its default.
  [[nodiscard]] std::optional<std::string> setting(std::string_view name) const;
  [[nodiscard]] RecordPage<RecordedJob> jobs(const JobQuery& query = {}) const;
  [[nodiscard]] RecordedJob job(std::string_view name) const;
  [[nodiscard]] RecordPage<RecordedTask> tasks(const TaskFilter& filter = {}) const;
  using AttemptVisitor = std::function<void(std::string_view job, TaskIndex task, const RecordedAttempt&)>;
  /// Every attempt that has ended, by job, task and attempt.
  void for_each_attempt(const AttemptVisitor& visit) const;
  /// Hands over what tasks wrote, piece by piece.
  void read_logs(const LogQuery& query, const std::function<void(Stream, std::string_view)>& take) const;
  /// In the order in which they joined.
  [[nodiscard]] std::vector<RecordedNode> nodes() const;
  /// Those of the summary, without reading the attempts. A live run's are a few seconds old.
  [[nodiscard]] std::vector<Finding> findings() const;
  /// Reads every attempt.
  [[nodiscard]] Summary summary() const;
  [[nodiscard]] RunReport report() const;

  /// Why the job's tasks wait, or why they did not all succeed. A live run is asked.
  [[nodiscard]] std::string why(std::string_view job) const;
  /// Has a live run cancel one job, or with no name all. Throws InvalidRequest if the run is not live.
  void cancel(std::string_view job = {}) const;

 private:
  struct Reader;
  std::unique_ptr<Reader> reader_;
};

[[nodiscard]] std::string_view name_of(RunState state);
[[nodiscard]] std::string_view name_of(JobState state);
[[nodiscard]] std::string_view name_of(TaskState state);

/// Where runs go by default: drover/runs under $XDG_STATE_HOME, or under ~/.local/state.
[[nodiscard]] std::filesystem::path runs_folder();
/// The run folders in `parent`, by name, which for default names is oldest first.
[[nodiscard]] std::vector<std::filesystem::path> list_runs(const std::filesystem::path& parent);
/// Deletes a run's own files, and its folder if nothing else is in it. Throws InvalidRequest if it is live.
void remove_run(const std::filesystem::path& folder);

}  // namespace drover
