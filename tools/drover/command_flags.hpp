// The flags that make the one job of `drover run -- COMMAND`.
#pragma once

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <drover/run.hpp>
#include <sstream>

#include "flags.hpp"

namespace drover::command {

struct CommandFlags {
  std::vector<std::string> words;
  Workload::Job job;
  bool has_count = false;
  bool nul_separated = false;
  bool shell = false;
  /// The last option that was given and makes no sense with a workload file.
  std::string given;

  void declare(Flags& flags) {
    flags.command(words);
    job.name = "main";
    const auto option = [&](const std::string& name, const std::string& value_name, const Flags::Reader& read,
                            const std::string& help) {
      const auto note_and_read = [this, name, read](const std::string& value) {
        given = name;
        read(value);
      };
      flags.option(name, value_name, note_and_read, help);
    };
    using Text = const std::string&;
    option(
        "--tasks", "N", [this](Text value) { set_count(value); }, "Run N tasks, and read no input");
    option(
        "--name", "NAME", [this](Text value) { job.name = value; }, "The job's name. Default: main");
    option(
        "--retries", "N", [this](Text value) { job.retries = detail::parse_count(value, UINT32_MAX); },
        "Further attempts for a task that fails");
    option(
        "--retry-on", "CODE,...", [this](Text value) { add_retry_codes(value); },
        "Retry only these exit codes; 124 also means a timeout");
    option(
        "--backoff", "TIME", [this](Text value) { job.backoff.initial = detail::parse_duration(value); },
        "The pause before the first retry; it doubles each time");
    option(
        "--timeout", "TIME", [this](Text value) { job.timeout = detail::parse_duration(value); },
        "End an attempt after this long, such as 30s");
    option(
        "--cores", "N", [this](Text value) { set_cores(value); }, "Pin each task to N cores of its own");
    option(
        "--memory", "SIZE", [this](Text value) { job.request.memory_bytes = detail::parse_bytes(value); },
        "Run only as many tasks as fit, if each takes this much");
    flags.flag("-0,--null", nul_separated, "Inputs end with NUL, not newline");
    flags.flag("--shell", shell, "COMMAND is a script for /bin/sh; inputs in it stay text");
    flags.flag("--persistent", job.persistent,
               "Start COMMAND once for each slot; it answers each line with a line");
  }

  void set_count(const std::string& value) {
    job.tasks = detail::parse_count(value, most_tasks_in_a_job);
    has_count = true;
  }
  void set_cores(const std::string& value) {
    job.request.unit = Workload::Request::Unit::cores;
    job.request.min = job.request.max =
        static_cast<std::uint32_t>(detail::parse_count(value, most_slots_on_a_node));
  }
  void add_retry_codes(const std::string& list) {
    std::istringstream codes(list + ',');
    for (std::string code; std::getline(codes, code, ',');) {
      job.retry_on.push_back(static_cast<int>(detail::parse_count(code, UINT8_MAX)));
    }
  }

  void require_none() const {
    const std::string flag = nul_separated    ? "-0"
                             : shell          ? "--shell"
                             : job.persistent ? "--persistent"
                                              : given;
    if (!flag.empty())
      throw InvalidRequest(flag + " is for a command after --; a workload file has its own keys");
  }

  [[nodiscard]] Workload workload(RunOptions& options) const {
    if (has_count && nul_separated) throw InvalidRequest("with --tasks no input is read, so -0 has no use");
    if (!job.retry_on.empty() && job.retries == 0U) throw InvalidRequest("--retry-on needs --retries");
    if (std::ranges::count(words, ":::") != 0 && !has_count) {
      throw InvalidRequest(
          "inputs come from standard input, not after :::, as in: printf '%s\\n' a b | drover run -- echo");
    }
    if (!has_count) options.input = {.descriptor = STDIN_FILENO, .separator = nul_separated ? '\0' : '\n'};
    Workload workload;
    Command& command = workload.jobs.emplace_back(job).command;
    command = words;
    if (shell) command = ShellLine{fmt::to_string(fmt::join(words, " "))};
    return workload;
  }
};

}  // namespace drover::command
