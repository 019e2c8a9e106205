// Repeats all the jobs of a workload, as `--copies` asks. Each copy has groups of its own, and its jobs wait
// only for each other. Pools and quotas are shared, but for a quota that has the name of a group.
#include <fmt/format.h>

#include <unordered_set>

#include "formats/draft.hpp"

namespace drover::detail {
namespace {

class CopyNames {
 public:
  explicit CopyNames(const Workload& workload) {
    for (const Workload::Group& group : workload.groups) groups_.insert(group.name);
  }

  [[nodiscard]] bool is_group(const std::string& name) const { return groups_.contains(name); }

  /// NAME becomes NAME-3, and GROUP/NAME becomes GROUP-3/NAME.
  void rename(std::string& name, std::uint64_t copy) const {
    const std::size_t slash = name.rfind('/');
    const bool in_group = slash != std::string::npos && is_group(name.substr(0, slash));
    name.insert(in_group ? slash : name.size(), fmt::format("-{}", copy));
  }

 private:
  std::unordered_set<std::string> groups_;
};

template <class Item, class Rename>
void repeat_items(std::vector<Item>& items, std::uint64_t copies, Rename rename) {
  const std::vector<Item> originals = std::exchange(items, {});
  if (originals.empty()) return;
  items.reserve(originals.size() * copies);
  for (std::uint64_t copy = 0; copy < copies; ++copy) {
    for (const Item& item : originals) rename(items.emplace_back(item), copy);
  }
}

}  // namespace

void repeat_jobs(Workload& workload, std::uint64_t copies) {
  const CopyNames names(workload);
  const auto add_number = [](std::string& name, std::uint64_t copy) { name += fmt::format("-{}", copy); };
  const auto rename_named = [&](auto& item, std::uint64_t copy) { add_number(item.name, copy); };
  const auto rename_job = [&](auto& fault, std::uint64_t copy) { names.rename(fault.job, copy); };

  repeat_items(workload.jobs, copies, [&](Workload::Job& job, std::uint64_t copy) {
    names.rename(job.name, copy);
    if (!job.group.empty()) add_number(job.group, copy);
    if (names.is_group(job.quota)) add_number(job.quota, copy);
    for (std::string& name : job.after) names.rename(name, copy);
    for (std::string& name : job.after_each) names.rename(name, copy);
  });
  repeat_items(workload.groups, copies, rename_named);
  repeat_items(workload.task_faults, copies, rename_job);
  repeat_items(workload.cancels, copies, rename_job);

  std::vector<Workload::Quota> of_groups;
  for (Workload::Quota& quota : std::exchange(workload.quotas, {})) {
    (names.is_group(quota.name) ? of_groups : workload.quotas).push_back(std::move(quota));
  }
  repeat_items(of_groups, copies, rename_named);
  workload.quotas.insert(workload.quotas.end(), of_groups.begin(), of_groups.end());
}

}  // namespace drover::detail
