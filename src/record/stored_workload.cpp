// Reads the tables that say what a run is to do.
#include "record/stored_workload.hpp"

namespace drover::detail {

Command stored_command(const Statement& row) {
  std::vector<std::string> words = unpack_strings(row.bytes(1));
  if (row.number<bool>(0) && !words.empty()) return ShellLine{std::move(words.front())};
  return words;
}

Workload read_stored_workload(const Database& database) {
  std::vector<WorkloadText> texts;
  Statement documents = database.prepare("SELECT name, content, checksum FROM documents ORDER BY id");
  while (documents.step()) {
    texts.push_back({std::string(documents.bytes(0)), std::string(documents.bytes(1))});
    if (checksum(texts.back().text) != documents.number(2))
      database.damaged("the workload fails its checksum");
  }
  Workload workload = parse_workload(texts);

  Statement row = database.prepare(
      "SELECT shell, words, environment, checksum, name, tasks FROM jobs JOIN commands ON job = id ORDER BY "
      "id");
  for (Workload::Job& job : workload.jobs) {
    if (!row.step() || row.bytes(4) != job.name) database.damaged("its jobs are not those of its workload");
    if (checksum(row.bytes(2), checksum(row.bytes(1))) != row.number(3)) {
      database.damaged("a command fails its checksum");
    }
    job.command = stored_command(row);
    job.tasks = row.number(5);
    job.environment.clear();
    const std::vector<std::string> parts = unpack_strings(row.bytes(2));
    for (std::size_t at = 0; at + 1 < parts.size(); at += 2)
      job.environment.emplace_back(parts[at], parts[at + 1]);
  }
  return workload;
}

StoredRun read_stored_run(const Database& database) {
  const Statement facts =
      database.one_row("SELECT directory, (SELECT input FROM jobs WHERE id = 0) FROM run");
  StoredRun run{.workload = read_stored_workload(database),
                .directory = facts.bytes(0),
                .input = std::string(facts.bytes(1))};
  Statement row = database.prepare("SELECT name, value FROM settings");
  while (row.step()) run.settings.emplace(row.bytes(0), row.bytes(1));
  return run;
}

InputReader::InputReader(const Database& database)
    : database_(&database),
      find_block_(
          database.prepare("SELECT first_task, checksum, lines FROM inputs WHERE job = ? AND first_task <= ? "
                           "ORDER BY first_task DESC LIMIT 1")) {}

std::string_view InputReader::input(std::uint64_t job, TaskIndex task) {
  const auto in_memory = [&] {
    return job == job_ && task >= first_task_ && task - first_task_ < lines_.size();
  };
  if (!in_memory() && find_block_.with(job, task).step()) {
    if (checksum(find_block_.bytes(2)) != find_block_.number(1))
      database_->damaged("an input fails its checksum");
    job_ = job;
    first_task_ = find_block_.number(0);
    lines_ = unpack_strings(find_block_.bytes(2));
    find_block_.reset();
  }
  if (!in_memory()) database_->damaged("a task's input is missing");
  return lines_[task - first_task_];
}

}  // namespace drover::detail
