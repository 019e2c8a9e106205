// Reads and writes the note of a run's permits: when it was written, for how long, and the name in Slurm.
#include "process/earlier_tasks.hpp"

#include <fmt/format.h>

#include <fstream>

#include "process/agent/slurm_queries.hpp"
#include "scheduler/deadline_after.hpp"

namespace drover::detail {
namespace {

constexpr Duration time_between_slurm_queries = std::chrono::milliseconds(250);
// Agents that have lost their driver end their tasks more gently than scancel does.
constexpr Duration time_to_leave_unasked = std::chrono::seconds(2);

Duration wall_clock() { return std::chrono::system_clock::now().time_since_epoch(); }

}  // namespace

EarlierTasks::EarlierTasks(const RunFolder& folder) : folder_(folder) {
  Duration::rep written = 0;
  Duration::rep longest = 0;
  std::ifstream note(folder.permit_note());
  if (!(note >> written >> longest) || written < 0 || longest < 0) return;
  note >> slurm_name_;
  const Duration passed = std::clamp(wall_clock() - Duration(written), Duration::zero(), Duration(longest));
  gone_at_ = deadline_after(steady_now(), Duration(longest) - passed);
  cancel_at_ = std::min(gone_at_, steady_now() + time_to_leave_unasked);
}

bool EarlierTasks::are_gone() {
  if (lock_) return true;
  const SteadyTime now = steady_now();
  if (!slurm_name_.empty() && have_left_slurm(now)) gone_at_ = now;
  if (now < gone_at_) return false;
  slurm_name_.clear();
  lock_ = folder_.try_lock_for_tasks();
  return static_cast<bool>(lock_);
}

bool EarlierTasks::have_left_slurm(SteadyTime now) {
  if (now < std::min(ask_at_, gone_at_)) return false;
  const auto ids = find_in_slurm(slurm_name_);
  ask_at_ = steady_now() + time_between_slurm_queries;
  if (!ids || ids->empty()) return ids.has_value();
  if (now >= cancel_at_) {
    cancel_in_slurm(*ids);
    cancel_at_ = no_deadline;
  }
  return false;
}

void EarlierTasks::leave_note(Duration longest, const std::string& slurm_name) {
  if (!note_) note_ = open_run_file(folder_.permit_note(), O_WRONLY | O_CREAT);
  // Of one length, so that it covers the one before.
  const std::string text =
      fmt::format("{:20} {:20} {:20}\n", wall_clock().count(), longest.count(), slurm_name);
  checked(::pwrite(note_.get(), text.data(), text.size(), 0),
          "cannot write " + folder_.permit_note().string());
}

void EarlierTasks::remove_note() {
  if (lock_) ::unlink(folder_.permit_note().c_str());
}

}  // namespace drover::detail
