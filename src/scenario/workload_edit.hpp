// Applies settings such as `pools.general.nodes=8` through the reader of workload files, so that a value
// means and is refused just as it would be in a file. There are two passes:
//   1. What a workload file gives is edited in that file's document, so `copies`, `size` and the defaults
//   that
//      follow other keys all work.
//   2. What came from elsewhere (a trace, a cloud's file, a record, one of a job's copies) is written as a
//      workload file, edited likewise, and read back.
#pragma once

#include <drover/scenario.hpp>
#include <map>
#include <set>

#include "formats/read_texts.hpp"
#include "scenario/document_edit.hpp"

namespace drover::detail {

/// The items of each list, such as "pools", that the workload files name themselves. "" for an unnamed item.
using WrittenItems = std::map<std::string, std::vector<std::string>, std::less<>>;
void note_written_items(const Value& root, WrittenItems& items);

class WorkloadEdit {
 public:
  /// `base` is the workload without the edit. Throws InvalidRequest for a key that names nothing in it.
  WorkloadEdit(std::span<const Setting> settings, const Workload& base, const WrittenItems& written);

  /// Whether the first pass has anything to do.
  [[nodiscard]] bool changes_files() const;
  /// The first pass.
  [[nodiscard]] TextsRead read(std::span<const WorkloadText> files);
  /// The second.
  void finish(Workload& workload, const VmSizes& sizes);

 private:
  struct Change {
    std::string section;
    /// Of the items of a list. A `*` at its end stands for anything.
    std::string name{};
    /// Below the item, or below a section that is a map.
    std::string path{};
    const Value* value = nullptr;
    bool in_files = false;
    /// Where the first pass made the change.
    std::set<std::pair<std::uint32_t, std::uint32_t>> done_at{};
    std::uint64_t items_seen = 0;

    [[nodiscard]] bool names(std::string_view item) const;
  };

  [[nodiscard]] Change resolve(const Setting& setting, const Workload& base, const WrittenItems& written);
  const Value& edit_document(const Value& root, std::uint32_t file, Change& change);
  template <class Item>
  void rewrite(std::vector<Item> Workload::*list, const Change& change, Workload& workload,
               const VmSizes& sizes);

  DocumentEditor editor_;
  std::vector<Change> changes_;
};

}  // namespace drover::detail
