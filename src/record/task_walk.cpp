// Turns rows into jobs, attempts and pages of tasks.
#include "record/task_walk.hpp"

#include <fmt/format.h>

#include "report/attempts_csv.hpp"

namespace drover::detail {
namespace {

TaskCount count_in_state(const Progress& progress, std::optional<TaskState> state) {
  if (!state) return progress.total;
  const std::array counts{progress.waiting, progress.running,   progress.succeeded,
                          progress.failed,  progress.cancelled, progress.skipped};
  return counts.at(static_cast<std::size_t>(*state));
}

class TaskPager {
 public:
  TaskPager(const Database& database, const TaskFilter& filter, bool live)
      : database_(database),
        filter_(filter),
        live_(live),
        to_pass_(filter.offset),
        inputs_(database),
        skips_(database.prepare("SELECT first_task, end_task FROM skips WHERE job = ? AND end_task > ? ORDER "
                                "BY end_task LIMIT 1")),
        attempts_(database.prepare(fmt::format(
            "SELECT {}, task, standing FROM attempts {} job = ? AND task >= ? ORDER BY task", attempt_columns,
            uses_index() ? "INDEXED BY running_or_failed WHERE (outcome IS NULL OR standing = 1) AND"
                         : "WHERE"))) {}

  RecordPage<RecordedTask> page() && {
    Statement jobs = database_.prepare(fmt::format(
        "SELECT {} FROM jobs WHERE {} AND {} ORDER BY id", job_columns,
        filter_.job.empty() ? "?1 = ''" : "name = ?1",
        filter_.state.value_or(TaskState::waiting) == TaskState::waiting ? "tasks"
                                                                         : name_of(*filter_.state)));
    for (jobs.with(filter_.job); !page_.more && jobs.step();) {
      job_ = read_job(database_, jobs, live_);
      has_inputs_ = !jobs.is_null(11);
      const TaskCount matches = count_in_state(job_.progress, filter_.state);
      if (matches <= to_pass_) {
        to_pass_ -= matches;
      } else {
        walk_job();
      }
    }
    return std::move(page_);
  }

 private:
  /// The index holds exactly the last attempts of the tasks in these two states.
  [[nodiscard]] bool uses_index() const {
    return filter_.state == TaskState::running || filter_.state == TaskState::failed;
  }

  void walk_job() {
    TaskIndex next = filter_.state ? 0 : std::exchange(to_pass_, 0);
    attempts_.with(job_.position, next);
    for (bool has_row = attempts_.step(); has_row && !page_.more;) {
      const TaskIndex task = attempts_.number(attempt_column_count);
      offer_unsettled({next, task}, nullptr);
      auto standing = Standing::counts;
      for (; has_row && attempts_.number(attempt_column_count) == task; has_row = attempts_.step()) {
        read_attempt(database_, attempts_, live_, last_);
        standing = attempts_.number<Standing>(attempt_column_count + 1);
      }
      next = task + 1;
      if (!last_.outcome) {
        last_.end = std::max(last_.end, live_clock(database_));
        offer({task, next}, TaskState::running, &last_);
      } else if (last_.outcome == Outcome::succeeded) {
        offer({task, next}, TaskState::succeeded, &last_);
      } else if (standing == Standing::last_failure) {
        offer({task, next}, TaskState::failed, &last_);
      } else {
        offer_unsettled({task, next}, &last_);
      }
    }
    offer_unsettled({next, job_.progress.total}, nullptr);
  }

  /// For tasks whose state no attempt decides.
  void offer_unsettled(IndexRange tasks, const RecordedAttempt* last) {
    if (uses_index()) return;
    const TaskState usual = job_.progress.cancelled != 0      ? TaskState::cancelled
                            : job_.state == JobState::skipped ? TaskState::skipped
                                                              : TaskState::waiting;
    while (tasks.begin < tasks.end && !page_.more) {
      IndexRange skipped{tasks.end, tasks.end};
      if (job_.progress.skipped != 0 && skips_.with(job_.position, tasks.begin).step()) {
        skipped = {std::clamp(skips_.number(0), tasks.begin, tasks.end),
                   std::min(skips_.number(1), tasks.end)};
      }
      offer({tasks.begin, skipped.begin}, usual, last);
      offer(skipped, TaskState::skipped, last);
      tasks.begin = skipped.end;
    }
  }

  void offer(IndexRange tasks, TaskState state, const RecordedAttempt* last) {
    if (filter_.state.value_or(state) != state) return;
    const TaskCount passed = std::min(to_pass_, tasks.size());
    to_pass_ -= passed;
    for (TaskIndex task = tasks.begin + passed; task < tasks.end; ++task) {
      page_.more = page_.rows.size() == filter_.limit;
      if (page_.more) return;
      RecordedTask& row =
          page_.rows.emplace_back(RecordedTask{.job = job_.name, .index = task, .state = state});
      if (has_inputs_) row.input = inputs_.input(job_.position, task);
      if (last != nullptr) row.last_attempt = *last;
    }
  }

  const Database& database_;
  const TaskFilter& filter_;
  bool live_;
  TaskCount to_pass_;
  InputReader inputs_;
  Statement skips_;
  Statement attempts_;
  RecordedJob job_;
  bool has_inputs_ = false;
  RecordedAttempt last_;
  RecordPage<RecordedTask> page_;
};

}  // namespace

RecordedJob read_job(const Database& database, const Statement& row, bool live) {
  RecordedJob job{.position = row.number(0),
                  .name = std::string(row.bytes(1)),
                  .quota = std::string(row.bytes(2)),
                  .priority = row.number<Priority>(3),
                  .state = stored_value(database, row.bytes(4), JobState::skipped, name_of),
                  .progress = {.total = row.number(5),
                               .running = live ? row.number(6) : 0,
                               .succeeded = row.number(7),
                               .failed = row.number(8),
                               .cancelled = row.number(9),
                               .skipped = row.number(10)}};
  job.progress.waiting = job.progress.total - job.progress.running - job.progress.done();
  if (!live && job.state == JobState::running) job.state = JobState::waiting;
  return job;
}

void read_attempt(const Database& database, const Statement& row, bool live, RecordedAttempt& attempt) {
  attempt.attempt = row.number<std::uint32_t>(0);
  attempt.nodes = row.bytes(1);
  attempt.slots = row.number<std::uint32_t>(2);
  attempt.ready = row.instant(3);
  attempt.start = row.instant(4);
  attempt.end = row.instant(5);
  if (row.is_null(6)) {
    attempt.outcome = live ? std::nullopt : std::optional(Outcome::lost);
  } else {
    attempt.outcome = stored_value(database, row.bytes(6), Outcome::lost, outcome_name);
  }
  attempt.exit_code = row.is_null(7) ? std::nullopt : std::optional(row.number<int>(7));
  attempt.signal = row.number<int>(8);
  attempt.cpu = row.number<Duration>(9);
  attempt.peak_bytes = row.number(10);
  attempt.note = row.bytes(11);
}

Instant live_clock(const Database& database) {
  return database
      .one_row(
          "SELECT coalesce((SELECT begin_ns + (? - started_unix_ms) * 1000000 FROM sessions ORDER BY id "
          "DESC), 0)",
          unix_ms_now())
      .instant(0);
}

RecordPage<RecordedTask> page_of_tasks(const Database& database, const TaskFilter& filter, bool live) {
  return TaskPager(database, filter, live).page();
}

}  // namespace drover::detail
