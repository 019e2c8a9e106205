#include "formats/azure_dependencies.hpp"

#include <fmt/format.h>

#include <bit>
#include <charconv>

#include "text/letter_case.hpp"
#include "text/wording.hpp"

namespace drover::detail {
namespace {

constexpr unsigned bits_per_level = 2;

constexpr std::size_t block_size(unsigned level) { return std::size_t{1} << (bits_per_level * level); }

}  // namespace

AzureDependencies::AzureDependencies(std::string job_id, std::size_t expected_tasks, Draft& draft)
    : job_id_(std::move(job_id)),
      draft_(draft),
      first_job_(draft.workload().jobs.size()),
      by_id_(std::bit_ceil(2 * expected_tasks + 4), no_task) {
  ids_.reserve(expected_tasks + 1);
}

void AzureDependencies::add_task(const InputField& id) {
  Task& cell = cell_of(azure_id(id));
  if (cell != no_task) {
    const Workload::Place first = job_of(cell).place;
    id.refuse(fmt::format("duplicate task {}, first at {}:{}{}", in_quotes(id.text()),
                          printable(draft_.workload().files[first.file]), first.line,
                          ids_[cell] == id.text() ? "" : "; Azure's ids do not differ by case"));
  }
  cell = static_cast<Task>(ids_.size());
  ids_.emplace_back(id.text());
}

bool AzureDependencies::add_dependencies(AzureObject& depends_on) {
  const auto task = static_cast<Task>(ids_.size() - 1);
  const std::size_t before = lists_.size() + ranges_.size();
  if (const std::optional<InputField> ids = depends_on.take("taskIds")) lists_.push_back({task, *ids});
  depends_on.take_objects("taskIdRanges", [&](AzureObject& range) {
    const IdRange read{task, range.field().line(), range.require("start").integer(),
                       range.require("end").integer()};
    if (read.first > read.last) range.field().refuse("start is above end");
    ranges_.push_back(read);
  });
  return lists_.size() + ranges_.size() != before;
}

void AzureDependencies::resolve() {
  for (const IdList& list : lists_) resolve_ids(list);
  if (ranges_.empty()) return;
  number_tasks();
  constexpr std::uint64_t direct_edges_per_task = 4;
  constexpr std::uint64_t direct_edges_anyway = 10'000;
  std::uint64_t edges = 0;
  for (const IdRange& range : ranges_)
    edges += static_cast<std::uint64_t>(std::int64_t{range.last} - range.first + 1);
  const bool through_joins = edges > direct_edges_per_task * ids_.size() + direct_edges_anyway;
  for (const IdRange& range : ranges_) add_range(range, through_joins);
}

AzureDependencies::Task& AzureDependencies::cell_of(std::string_view id) {
  constexpr std::size_t longest_id = 64;
  std::array<char, longest_id> lowered{};
  const std::string_view hashed = id.substr(0, longest_id);
  std::ranges::transform(hashed, lowered.begin(), lower_letter);
  const std::size_t mask = by_id_.size() - 1;
  std::size_t cell = std::hash<std::string_view>()({lowered.data(), hashed.size()}) & mask;
  while (by_id_[cell] != no_task && !same_but_for_case(ids_[by_id_[cell]], id)) cell = (cell + 1) & mask;
  return by_id_[cell];
}

void AzureDependencies::resolve_ids(const IdList& list) {
  const std::vector<InputField> ids = list.ids.items();
  std::vector<std::string>& after = job_of(list.task).after;
  after.reserve(ids.size());
  for (const InputField& id : ids) {
    const Task parent = cell_of(id.text());
    if (parent == no_task) {
      const std::string_view near = nearest(id.text(), ids_);
      id.refuse(fmt::format(
          "no file gives the job '{}' a task {}, so this one would wait for ever{}", job_id_,
          in_quotes(id.text()),
          parent != list.task && resembles(id.text(), near) ? "; the nearest id is " + in_quotes(near) : ""));
    }
    after.push_back(job_of(parent).name);
  }
}

void AzureDependencies::number_tasks() {
  for (Task task = 0; task < ids_.size(); ++task) {
    const char* const end = ids_[task].data() + ids_[task].size();
    int number = 0;
    if (std::from_chars(ids_[task].data(), end, number) == std::from_chars_result{end, {}})
      numbered_.push_back({number, task});
  }
  if (!std::ranges::is_sorted(numbered_, {}, &NumberedTask::number))
    std::ranges::stable_sort(numbered_, {}, &NumberedTask::number);
  bool noted = false;
  for (std::size_t at = 1; at < numbered_.size(); ++at) {
    const bool same = numbered_[at].number == numbered_[at - 1].number;
    numbered_[at].rank = numbered_[at - 1].rank + (same ? 0 : 1);
    if (same && !std::exchange(noted, true)) {
      draft_.workload().notes.push_back(
          fmt::format("the tasks '{}' and '{}' of the job '{}' have one number; a range waits for both, "
                      "where Azure waits for either",
                      ids_[numbered_[at - 1].task], ids_[numbered_[at].task], job_id_));
    }
  }
  for (unsigned level = 0; block_size(level) <= numbered_.size(); ++level) {
    joins_.emplace_back(level == 0 ? 0 : numbered_.size() / block_size(level));
  }
}

IndexRange AzureDependencies::members_of(const IdRange& range) {
  const auto begin = std::ranges::lower_bound(numbered_, range.first, {}, &NumberedTask::number);
  const auto end = std::ranges::upper_bound(begin, numbered_.end(), range.last, {}, &NumberedTask::number);
  if (begin != end && end[-1].rank - begin->rank == std::int64_t{range.last} - range.first) {
    return {static_cast<TaskIndex>(begin - numbered_.begin()),
            static_cast<TaskIndex>(end - numbered_.begin())};
  }
  std::int64_t missing = range.first;
  for (auto member = begin; member != end && member->number <= missing; ++member)
    missing = std::int64_t{member->number} + 1;
  refuse_at(
      draft_.file(), range.line,
      fmt::format(
          "taskIdRanges: no file gives the job '{}' a task {}, so this one would wait for ever for {} to {}",
          job_id_, missing, range.first, range.last));
}

void AzureDependencies::add_range(const IdRange& range, bool through_joins) {
  draft_.enter_file(job_of(range.task).place.file);
  blocks_.clear();
  for (auto [at, end] = members_of(range); at != end;) {
    unsigned level = 0;
    while (through_joins && at % block_size(level + 1) == 0 && block_size(level + 1) <= end - at) ++level;
    blocks_.push_back(block(level, at, range.line));
    at += block_size(level);
  }
  draft_.count_dependencies(blocks_.size(), range.line);
  std::vector<std::string>& after = job_of(range.task).after;
  if (after.empty()) after.reserve(blocks_.size());
  for (const std::size_t job : blocks_) after.push_back(draft_.workload().jobs[job].name);
}

// NOLINTNEXTLINE(misc-no-recursion): one call for each level, of which there are at most 11.
std::size_t AzureDependencies::block(unsigned level, std::size_t begin, std::uint32_t line) {
  if (level == 0) return first_job_ + numbered_[begin].task;
  std::size_t& made = joins_[level][begin / block_size(level)];
  if (made != 0) return made;
  std::vector<Workload::Job>& jobs = draft_.workload().jobs;
  std::vector<std::string> parts;
  parts.reserve(block_size(1));
  for (std::size_t part = begin; part != begin + block_size(level); part += block_size(level - 1)) {
    const std::size_t job = block(level - 1, part, line);
    parts.push_back(jobs[job].name);
  }
  made = jobs.size();
  Workload::Job& join = draft_.add_job(line);
  // No id has a dot, so no task has this name.
  join.name = fmt::format("{}/{}..{}", job_id_, ids_[numbered_[begin].task],
                          ids_[numbered_[begin + block_size(level) - 1].task]);
  join.tasks = 0;
  join.after = std::move(parts);
  return made;
}

}  // namespace drover::detail
