// Builds the argv and environment of a slot's processes.
#include "process/agent/task_setting.hpp"

#include <fmt/format.h>

#include "process/agent/step_runner.hpp"
#include "process/agent/verdict_file.hpp"
#include "system/environment.hpp"
#include "system/subprocess.hpp"

namespace drover::detail {
namespace {

// A run inside another run's task must not pass on the outer task's values.
constexpr auto task_variables = std::to_array<std::string_view>(
    {"DROVER_JOB=", "DROVER_TASK_INDEX=", "DROVER_TASK_COUNT=", "DROVER_ATTEMPT=", "DROVER_SLOT=",
     "DROVER_HOSTFILE=", "DROVER_RANKS=", "DROVER_GPUS=", "DROVER_NODE=", "DROVER_RSH=", "DROVER_PEERS=",
     "DROVER_LAUNCHER="});
constexpr std::string_view visible_gpus = "CUDA_VISIBLE_DEVICES";

/// If the agent itself was given only some GPUs, an id is a position in that list.
std::string gpu_list(std::span<const std::uint32_t> ids) {
  std::vector<std::string_view> visible;
  for (std::string_view rest = environment_value(visible_gpus.data()); !rest.empty();) {
    visible.push_back(rest.substr(0, rest.find(',')));
    rest.remove_prefix(std::min(rest.size(), visible.back().size() + 1));
  }
  std::vector<std::string> names;
  for (const std::uint32_t id : ids) {
    if (!visible.empty() && id >= visible.size()) {
      throw std::runtime_error(
          fmt::format("the pool has more GPUs than the {} in {}", visible.size(), visible_gpus));
    }
    names.push_back(visible.empty() ? std::to_string(id) : std::string(visible[id]));
  }
  return fmt::to_string(fmt::join(names, ","));
}

}  // namespace

TaskSetting::TaskSetting(std::uint32_t slot, const Topology& topology)
    : slot_(slot), topology_(&topology), host_file_(memory_file("hostfile")) {}

bool TaskSetting::adopt(protocol::Start start) {
  if (command_ && start == start_) return false;
  if (start.cores != start_.cores) {
    if (topology_->cores.empty())
      throw protocol::Violation("a task is pinned, but the set-up said none would be");
    pin_to(*topology_, start.cores);
  }
  if (start.hosts != start_.hosts) {
    constexpr std::string_view failure = "cannot write a host file";
    checked(::ftruncate(host_file_.get(), 0), failure);
    checked(::pwrite(host_file_.get(), start.hosts.data(), start.hosts.size(), 0), failure);
  }
  start_ = std::move(start);
  command_.reset();
  if (start_.steps.empty()) {
    command_.emplace(start_.command, CommandTemplate::Form{.shell = start_.shell,
                                                           .has_input = start_.has_input,
                                                           .persistent = start_.persistent});
  }
  build_environment();
  return true;
}

void TaskSetting::build_environment() {
  variables_ = start_.environment;
  variables_.push_back(fmt::format("DROVER_SLOT={}", slot_ + 1));
  variables_.push_back(fmt::format("DROVER_HOSTFILE=/proc/{}/fd/{}", ::getpid(), host_file_.get()));
  if (start_.limits_gpus) {
    const std::string gpus = gpu_list(start_.gpus);
    variables_.push_back("DROVER_GPUS=" + gpus);
    variables_.push_back(fmt::format("{}={}", visible_gpus, gpus));
  }
  lease_environment_.clear();
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string_view text = *entry;
    const std::string_view name = text.substr(0, text.find('=') + 1);
    const auto sets_name = [&](std::string_view variable) { return variable.starts_with(name); };
    if (std::ranges::none_of(task_variables, sets_name) && std::ranges::none_of(variables_, sets_name)) {
      lease_environment_.push_back(*entry);
    }
  }
  for (std::string& variable : variables_) lease_environment_.push_back(variable.data());
}

void TaskSetting::spawn(ProcessTree& tree, TaskIndex task, std::uint32_t attempt, std::string_view input,
                        ProcessTree::Streams streams) {
  std::string index_variable = "DROVER_TASK_INDEX=" + std::to_string(task);
  std::string attempt_variable = "DROVER_ATTEMPT=" + std::to_string(attempt);
  environment_ = lease_environment_;
  if (!start_.persistent) {
    environment_.push_back(index_variable.data());
    environment_.push_back(attempt_variable.data());
  }
  environment_.push_back(nullptr);

  const TemplateValues values{.index = task, .slot = slot_, .input = input};
  if (!command_) {
    verdict_file_ = memory_file("verdict");
    return tree.fork(environment_.data(), streams, verdict_file_.get(), [&] {
      return run_steps(start_.steps,
                       {.values = values, .grace = tree.grace(), .verdict = verdict_file_.get()});
    });
  }
  command_->expand(values, words_);
  argv_.clear();
  for (std::string& word : words_) argv_.push_back(word.data());
  argv_.push_back(nullptr);
  tree.spawn(argv_.data(), environment_.data(), streams);
}

void TaskSetting::apply_verdict(protocol::Ended& ended) {
  const Descriptor file = std::move(verdict_file_);
  if (!file || !ended.exited) return;
  std::string bytes(static_cast<std::size_t>(::lseek(file.get(), 0, SEEK_END)), '\0');
  checked(::pread(file.get(), bytes.data(), bytes.size(), 0), "cannot read how a task's steps ended");
  const auto verdict = decode_verdict(bytes);
  if (!verdict) return;
  ended.outcome = verdict->outcome;
  ended.exited = verdict->exited;
  ended.exit_code = verdict->exit_code;
  ended.signal = verdict->signal;
  ended.note = verdict->note;
  ended.may_retry = verdict->may_retry;
}

}  // namespace drover::detail
