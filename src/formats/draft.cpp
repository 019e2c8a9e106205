#include "formats/draft.hpp"

#include <fmt/format.h>

#include "formats/input_limits.hpp"
#include "text/wording.hpp"

namespace drover::detail {

Draft::Draft(std::span<const WorkloadText> texts) {
  for (const WorkloadText& text : texts) {
    workload_.files.push_back(text.name);
    text_bytes_ += text.text.size();
  }
}

void Draft::set_copies(const InputField& copies) {
  repeats_ = copies.count(most_workload_jobs);
  if (repeats_ == 0) copies.refuse("at least 1 copy is needed");
  repeats_field_ = copies;
}

Workload::Job& Draft::add_job(std::uint64_t line) {
  check_room(1, line);
  Workload::Job& job = workload_.jobs.emplace_back();
  job.place = place(line);
  return job;
}

Workload::Job& Draft::add_job(std::uint64_t line, const Workload::Job& model) {
  check_room(1, line);
  Workload::Job& job = workload_.jobs.emplace_back(model);
  job.place = place(line);
  return job;
}

void Draft::count_copied(std::uint64_t bytes, std::uint64_t line) {
  copied_bytes_ += bytes;
  if (copied_bytes_ > most_copied_bytes) {
    refuse_at(file(), line, fmt::format("the copies would take more than {} MiB", most_copied_bytes >> 20));
  }
}

void Draft::count_dependencies(std::uint64_t count, std::uint64_t line) {
  references_ += count;
  if (references_ > most_workload_dependencies) {
    refuse_at(file(), line,
              fmt::format("written out, there are more than {} dependencies",
                          readable_count(most_workload_dependencies)));
  }
}

void Draft::add_copies(const Workload::Job& job, std::uint64_t copies, std::uint64_t job_bytes) {
  check_room(copies, job.place.line);
  count_copied(copies * job_bytes, job.place.line);
  if (!copies_.try_emplace(job.name, Copies{workload_.jobs.size(), copies}).second) {
    refuse_at(file(), job.place.line, "duplicate job name " + in_quotes(job.name));
  }
  for (std::uint64_t copy = 0; copy < copies; ++copy) {
    workload_.jobs.emplace_back(job).name += fmt::format("-{}", copy);
  }
}

Workload Draft::finish() && {
  if (!copies_.empty()) name_copies();
  if (duration_) give_durations();
  if (repeats_field_) repeat();
  unsupported_.add_to(workload_.unsupported);
  notes_.add_to(workload_.notes);
  if (workload_.pools.empty()) {
    if (offered_pools_.size() > 1) {
      for (Workload::Pool& pool : offered_pools_) pool.name += std::to_string(pool.place.file);
    }
    workload_.pools = std::move(offered_pools_);
  }
  return std::move(workload_);
}

void Draft::remark(Remarks& remarks, const InputField& field, std::string_view cause,
                   const std::function<std::string()>& advice) {
  const std::string said =
      field.key().empty() ? std::string(cause) : fmt::format("{}: {}", field.key(), cause);
  const auto [known, is_new] = remarks.by_cause.try_emplace(said, remarks.in_order.size());
  if (is_new) {
    remarks.in_order.push_back(
        {fmt::format("{}:{}: {}{}", field.file(), field.line(), printable(said), advice ? advice() : "")});
  } else {
    ++remarks.in_order[known->second].others;
  }
}

void Draft::Remarks::add_to(std::vector<std::string>& texts) const {
  for (const auto& [text, others] : in_order) {
    texts.push_back(others == 0 ? text : fmt::format("{} (and in {})", text, counted(others, "other place")));
  }
}

void Draft::give_durations() {
  bool given = false;
  for (Workload::Job& job : workload_.jobs) {
    if (job.duration || job.tasks == 0U) continue;
    job.duration = duration_;
    given = true;
  }
  if (!given && !workload_.jobs.empty())
    workload_.notes.emplace_back("--duration has no effect, since every job has its own");
}

void Draft::repeat() {
  std::uint64_t bytes = text_bytes_ + copied_bytes_;
  for (const Workload::Job& job : workload_.jobs) bytes += job.after.size() * sizeof(std::string);
  if (workload_.jobs.size() * repeats_ > most_workload_jobs) {
    repeats_field_->refuse("a workload holds at most " + counted(most_workload_jobs, "job"));
  }
  if (bytes * repeats_ > most_copied_bytes) {
    repeats_field_->refuse(fmt::format("the copies would take more than {} MiB", most_copied_bytes >> 20));
  }
  repeat_jobs(workload_, repeats_);
}

void Draft::check_room(std::uint64_t jobs, std::uint64_t line) const {
  if (jobs > most_workload_jobs - workload_.jobs.size()) {
    refuse_at(file(), line, "a workload holds at most " + counted(most_workload_jobs, "job"));
  }
}

std::vector<std::string> Draft::with_copies_named(const std::vector<std::string>& names,
                                                  Workload::Place place) {
  std::vector<std::string> named;
  for (const std::string& name : names) {
    const auto copied = copies_.find(name);
    if (copied == copies_.end()) {
      named.push_back(name);
      continue;
    }
    references_ += copied->second.count;
    copied_bytes_ += copied->second.count * name.size();
    if (references_ > most_workload_dependencies || copied_bytes_ > most_copied_bytes) {
      refuse_at(
          workload_.files[place.file], place.line,
          fmt::format("with copies written out there are more than {} dependencies; put one job between the "
                      "two sets of copies",
                      readable_count(most_workload_dependencies)));
    }
    for (const Workload::Job& copy :
         std::span(workload_.jobs).subspan(copied->second.first, copied->second.count)) {
      named.push_back(copy.name);
    }
  }
  return named;
}

void Draft::name_copies() {
  for (Workload::Job& job : workload_.jobs) {
    if (copies_.contains(job.name)) {
      refuse_at(workload_.files[job.place.file], job.place.line, "duplicate job name " + in_quotes(job.name));
    }
    job.after = with_copies_named(job.after, job.place);
    job.after_each = with_copies_named(job.after_each, job.place);
  }
  const auto repeat_for_each_copy = [&](auto& faults) {
    for (auto& fault : std::exchange(faults, {})) {
      for (std::string& name : with_copies_named({fault.job}, fault.place)) {
        fault.job = std::move(name);
        faults.push_back(fault);
      }
    }
  };
  repeat_for_each_copy(workload_.task_faults);
  repeat_for_each_copy(workload_.cancels);
}

}  // namespace drover::detail
