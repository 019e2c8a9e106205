// Finds what each setting names, and makes the two passes.
#include "scenario/workload_edit.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "formats/draft.hpp"
#include "text/wording.hpp"
#include "workload/plan.hpp"

namespace drover::detail {
namespace {

constexpr std::array<std::string_view, 5> list_sections{"pools", "quotas", "groups", "jobs", "faults"};

/// Also those that exist without being written: the default pool, and the parents of quotas.
std::vector<std::string_view> item_names(std::string_view section, const Workload& workload) {
  std::vector<std::string_view> names;
  const auto add_all = [&](const auto& items) {
    for (const auto& item : items) names.emplace_back(item.name);
  };
  if (section == "jobs") add_all(workload.jobs);
  if (section == "groups") add_all(workload.groups);
  if (section == "pools") add_all(workload.pools);
  if (section == "pools" && names.empty()) names.push_back(default_pool_name);
  if (section != "quotas") return names;

  std::set<std::string_view> quotas;
  const auto add_with_parents = [&](std::string_view path) {
    while (!path.empty() && quotas.insert(path).second) path = path.substr(0, path.rfind('/'));
  };
  for (const Workload::Quota& quota : workload.quotas) add_with_parents(quota.name);
  return {quotas.begin(), quotas.end()};
}

[[noreturn]] void refuse_section(std::string_view section, const Workload& workload) {
  constexpr std::array<std::string_view, 12> starts{"pools",  "quotas", "groups",   "jobs",
                                                    "faults", "limits", "policy",   "slots",
                                                    "seed",   "copies", "duration", "start_time"};
  const std::string_view near = nearest(section, starts);
  const std::string forms = fmt::format(
      "a key is a path such as pools.{}.nodes, jobs.*.parallelism, quotas.NAME.slots or limits.cores, or one "
      "of {}",
      printable(item_names("pools", workload).front()), fmt::join(std::span(starts).last(6), ", "));
  const bool is_slip = near != section && resembles(section, near) && near.front() == section.front();
  throw InvalidRequest(fmt::format("unknown key {}; {}", in_quotes(section),
                                   is_slip ? fmt::format("the nearest known key is '{}'", near) : forms));
}

[[noreturn]] void refuse_item(std::string_view section, std::string_view name,
                              std::span<const std::string_view> names) {
  if (names.empty()) throw InvalidRequest(fmt::format("the workload has no {}", section));
  throw InvalidRequest(fmt::format("there is no {} {}; the nearest name is {}, and * stands for all",
                                   section.substr(0, section.size() - 1), in_quotes(name),
                                   in_quotes(nearest(name, names))));
}

/// Writes `part` as a workload file, and reads back what `edit` makes of that.
Workload reread(const Workload& part, const VmSizes& sizes,
                const std::function<const Value&(const Value&)>& edit) {
  const std::array texts{WorkloadText{"", to_text(part)}};
  Document document(texts[0].name);
  parse_yaml(texts[0].text, document);
  const Value nothing;
  Draft draft(texts);
  draft.vm_sizes() = sizes;
  try {
    read_workload_file({texts[0].name, edit(document.roots().empty() ? nothing : *document.roots().front())},
                       draft);
  } catch (const InvalidRequest& refusal) {
    // Its place is in a text that the user has never seen.
    const std::string_view message = refusal.what();
    throw InvalidRequest(std::string(message.substr(message.starts_with(':') ? message.find(' ') + 1 : 0)));
  }
  return std::move(draft.workload());
}

}  // namespace

void note_written_items(const Value& root, WrittenItems& items) {
  for (const std::string_view section : list_sections) {
    const Value* const list = find_entry(root, section);
    if (list == nullptr || list->kind != Value::Kind::list) continue;
    std::vector<std::string>& names = items[std::string(section)];
    for (const Value* item : list->children) {
      const Value* const name = find_entry(*item, "name");
      names.push_back(name != nullptr ? name->text : "");
    }
  }
}

bool WorkloadEdit::Change::names(std::string_view item) const {
  const std::string_view pattern = name;
  return pattern.ends_with('*') ? item.starts_with(pattern.substr(0, pattern.size() - 1)) : item == pattern;
}

WorkloadEdit::WorkloadEdit(std::span<const Setting> settings, const Workload& base,
                           const WrittenItems& written) {
  for (const Setting& setting : settings) changes_.push_back(resolve(setting, base, written));
  // A size displaces the cores and memory that the file gave, and must not displace those of other settings.
  std::stable_partition(changes_.begin(), changes_.end(),
                        [](const Change& change) { return change.path == "size"; });
}

WorkloadEdit::Change WorkloadEdit::resolve(const Setting& setting, const Workload& base,
                                           const WrittenItems& written) {
  if (setting.key.empty() || setting.key.starts_with('.') || setting.key.ends_with('.')) {
    throw InvalidRequest("a part of the key is empty");
  }
  const auto [section, below] = split_path(setting.key);
  // A path on the command line starts from the working directory, and not from the workload file.
  const bool is_path =
      setting.key.ends_with(".formula_file") && !setting.value.empty() && setting.value != "none";
  Change change{
      .section = std::string(section),
      .value = editor_.parse(is_path ? std::filesystem::absolute(setting.value).string() : setting.value)};
  if (section == "copies" || section == "duration" || section == "all_jobs") {
    change.path = section == "all_jobs" ? below : setting.key;
    change.section = "all_jobs";
    change.in_files = true;
    return change;
  }
  if (section == "limits") {
    change.path = below;
    return change;
  }
  if (std::ranges::count(list_sections, section) == 0) refuse_section(section, base);

  std::vector<std::string> in_files;
  if (const auto listed = written.find(section); listed != written.end()) in_files = listed->second;
  if (section == "faults") {
    for (std::size_t index = 0; index < in_files.size(); ++index) in_files[index] = std::to_string(index);
  }
  std::vector<std::string_view> names = item_names(section, base);
  std::ranges::copy_if(in_files, std::back_inserter(names),
                       [](const std::string& name) { return !name.empty(); });

  // A name may hold dots, so the longest that fits is taken.
  for (const std::string_view name : names) {
    const bool fits = below.starts_with(name) && (below.size() == name.size() || below[name.size()] == '.');
    if (fits && name.size() > change.name.size()) change.name = name;
  }
  if (change.name.empty() && below.find_first_of(".*") == std::string_view::npos) {
    change.name = "*";
    change.path = below;
  } else {
    if (change.name.empty()) change.name = split_path(below).first;
    change.path = below.substr(std::min(change.name.size() + 1, below.size()));
  }
  const auto is_named = [&](std::string_view name) { return change.names(name); };
  if (std::ranges::none_of(names, is_named)) refuse_item(section, change.name, names);
  if (change.path == "name") throw InvalidRequest("a name can't be changed");
  change.in_files = std::ranges::any_of(in_files, is_named);
  return change;
}

bool WorkloadEdit::changes_files() const { return std::ranges::any_of(changes_, &Change::in_files); }

TextsRead WorkloadEdit::read(std::span<const WorkloadText> files) {
  // `all_jobs` may stand in one document only, so it is gathered in one more.
  std::vector<WorkloadText> texts(files.begin(), files.end());
  texts.push_back({"settings", "{}"});
  const Value none;
  const Value* all_jobs = &none;
  TextsRead read = read_texts(texts, [&](const Value& root, std::uint32_t file) -> const Value& {
    if (file == files.size()) {
      for (const Change& change : changes_) {
        if (change.section == "all_jobs") all_jobs = &editor_.set(*all_jobs, change.path, change.value);
      }
      return editor_.set(root, "all_jobs", all_jobs);
    }
    const Value* edited = &root;
    if (const Value* given = find_entry(root, "all_jobs");
        given != nullptr && given->kind == Value::Kind::map) {
      all_jobs = &editor_.set(*all_jobs, "", given);
      edited = &editor_.set(root, "all_jobs", nullptr);
    }
    for (Change& change : changes_) {
      if (change.in_files) edited = &edit_document(*edited, file, change);
    }
    return *edited;
  });
  read.workload.files.pop_back();
  for (const Change& change : changes_) {
    if (change.section == "faults" && change.done_at.empty()) {
      throw InvalidRequest(fmt::format("no fault has the key {}; name one by its number, as in faults.0.{}",
                                       in_quotes(change.path), printable(change.path)));
    }
  }
  return read;
}

const Value& WorkloadEdit::edit_document(const Value& root, std::uint32_t file, Change& change) {
  return editor_.change_items(root, change.section, [&](const Value& item) -> const Value& {
    const Value* const name = find_entry(item, "name");
    if (change.section == "faults") {
      // The kinds of fault have different keys.
      const bool fits = change.name != "*" || find_entry(item, change.path) != nullptr;
      if (!change.names(std::to_string(change.items_seen++)) || !fits) return item;
    } else if (item.kind != Value::Kind::map || !change.names(name != nullptr ? name->text : "")) {
      return item;
    }
    change.done_at.emplace(file, item.line);
    return editor_.set(item, change.path, change.value);
  });
}

void WorkloadEdit::finish(Workload& workload, const VmSizes& sizes) {
  for (const Change& change : changes_) {
    if (change.section == "jobs") {
      rewrite(&Workload::jobs, change, workload, sizes);
    } else if (change.section == "groups") {
      rewrite(&Workload::groups, change, workload, sizes);
    } else if (change.section == "pools") {
      rewrite(&Workload::pools, change, workload, sizes);
    } else if (change.section == "quotas") {
      const bool is_written = std::ranges::count(workload.quotas, change.name, &Workload::Quota::name) != 0;
      if (!is_written && !change.name.ends_with('*')) workload.quotas.push_back({.name = change.name});
      rewrite(&Workload::quotas, change, workload, sizes);
    } else if (change.section == "limits") {
      const Workload limits =
          reread({.active_jobs = workload.active_jobs, .core_limits = workload.core_limits}, sizes,
                 [&](const Value& root) -> const Value& {
                   return editor_.set(root, "limits." + change.path, change.value);
                 });
      workload.active_jobs = limits.active_jobs;
      workload.core_limits = limits.core_limits;
    }
  }
}

template <class Item>
void WorkloadEdit::rewrite(std::vector<Item> Workload::*list, const Change& change, Workload& workload,
                           const VmSizes& sizes) {
  std::vector<Item*> chosen;
  for (Item& item : workload.*list) {
    if (change.names(item.name) && !change.done_at.contains({item.place.file, item.place.line})) {
      chosen.push_back(&item);
    }
  }
  if (!chosen.empty() && change.path == "copies") {
    throw InvalidRequest(
        "only a job that a workload file names has copies; the key 'copies' repeats all jobs");
  }
  // In batches, so that the jobs of a long trace stay within the limits of one document.
  constexpr std::size_t batch_size = 1000;
  for (std::size_t first = 0; first < chosen.size(); first += batch_size) {
    const std::span<Item*> batch =
        std::span(chosen).subspan(first, std::min(batch_size, chosen.size() - first));
    Workload part;
    for (const Item* item : batch) (part.*list).push_back(*item);
    DocumentEditor editor;
    part = reread(part, sizes, [&](const Value& root) -> const Value& {
      return editor.change_items(root, change.section, [&](const Value& item) -> const Value& {
        return editor.set(item, change.path, change.value);
      });
    });
    if ((part.*list).size() != batch.size()) throw InvalidRequest("these jobs can't be given copies");
    for (std::size_t i = 0; i < batch.size(); ++i) {
      (part.*list)[i].place = batch[i]->place;
      *batch[i] = std::move((part.*list)[i]);
    }
  }
}

}  // namespace drover::detail
