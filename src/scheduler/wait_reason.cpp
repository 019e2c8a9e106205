// Puts a WaitReason into words.
#include <drover/wait_reason.hpp>

#include "scheduler/amount.hpp"

namespace drover {
namespace {

using detail::plural;
using detail::quantity_text;

constexpr std::size_t most_listed = 5;

template <class Item, class Text>
std::string listed(const std::vector<Item>& items, Text text_of) {
  std::string text;
  for (std::size_t i = 0; i < std::min(items.size(), most_listed); ++i) {
    if (i != 0) text += ", ";
    text += text_of(items[i]);
  }
  if (items.size() > most_listed) text += " and " + std::to_string(items.size() - most_listed) + " more";
  return text;
}

std::string job_text(const std::string& name) { return name.empty() ? "an unnamed job" : name; }

std::string number_text(std::uint64_t count, const WaitReason& reason) {
  return reason.resource == "memory" ? detail::bytes_text(count) : std::to_string(count);
}

std::string holders_text(const WaitReason& reason) {
  if (reason.holders.empty()) return "";
  const std::string holders = listed(reason.holders, [&](const WaitReason::Holder& holder) {
    return (holder.job.empty() ? "unnamed" : holder.job) + " " + number_text(holder.held, reason);
  });
  return " (" + holders + ")";
}

std::string quota_text(const WaitReason& reason) {
  std::string text = "quota " + reason.quota + " holds " + number_text(reason.held, reason) + " of " +
                     quantity_text(reason.limit, reason.resource) + holders_text(reason);
  if (reason.needed > 1) text += ", and a task needs " + number_text(reason.needed, reason);
  return text;
}

std::string placement_text(const WaitReason& reason) {
  std::string text = "no room for " + reason.request;
  std::string_view separator = "; nodes ruled out: ";
  for (const WaitReason::RuledOut& group : reason.ruled_out) {
    text += std::string(separator) + std::to_string(group.nodes) + " " + group.condition;
    separator = ", ";
  }
  if (!reason.nearest_fit.empty()) text += "; nearest fit: " + reason.nearest_fit;
  return text;
}

std::string slots_text(const WaitReason& reason) {
  if (reason.limit == 0) return "there are no slots";
  const std::string busy =
      reason.limit == 1 ? "the only slot is busy" : "all " + std::to_string(reason.limit) + " slots are busy";
  return busy + holders_text(reason);
}

std::string cause_text(const WaitReason& reason) {
  const std::string jobs = listed(reason.jobs, job_text);
  switch (reason.cause) {
    case WaitCause::none:
      return "";
    case WaitCause::ready:
      return "there is room, and the next is about to start";
    case WaitCause::paused:
      return "the job is paused";
    case WaitCause::open:
      return "the job is open, and ends when it is closed";
    case WaitCause::after:
      return "the job comes after " + jobs;
    case WaitCause::after_each:
      return "each comes after its task of " + jobs;
    case WaitCause::graph:
      return "each comes after tasks of the graph that have not ended";
    case WaitCause::backoff:
      return "backing off before a retry";
    case WaitCause::parallelism:
      return "the job runs " + plural(reason.held, "task") + ", and its parallelism is " +
             std::to_string(reason.limit);
    case WaitCause::quota:
      return quota_text(reason);
    case WaitCause::slots_busy:
      return slots_text(reason);
    case WaitCause::active_jobs:
      return std::to_string(reason.held) + " of " + std::to_string(reason.limit) +
             " allowed jobs are active (" + jobs + ")";
    case WaitCause::placement:
      return placement_text(reason);
    case WaitCause::reservation:
      return (reason.quota.empty() ? "the free room" : "the room in quota " + reason.quota) +
             " is held for " + jobs;
    case WaitCause::queue_order:
      return "the policy is fcfs, and " + jobs + " is first in line";
  }
  return "";
}

std::string wait_text(Duration wait) {
  const std::int64_t seconds = std::chrono::ceil<std::chrono::seconds>(wait).count();
  if (seconds < 120) return std::to_string(seconds) + "s";
  const std::int64_t minutes = (seconds + 59) / 60;
  if (minutes < 120) return std::to_string(minutes) + "m";
  return std::to_string(minutes / 60) + "h" + (minutes % 60 == 0 ? "" : std::to_string(minutes % 60) + "m");
}

}  // namespace

std::string WaitReason::text() const {
  std::string text = tasks == 0 ? "no task waits" : plural(tasks, "task") + (tasks == 1 ? " waits" : " wait");
  if (cause != WaitCause::none) text += ": " + cause_text(*this);
  if (expected_start) text += "; expected to start in " + wait_text(expected_wait);
  return text;
}

}  // namespace drover
