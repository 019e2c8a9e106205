// Changes a key of a parsed document, as if its file had been edited. Aliases share values, so nothing is
// changed in place: an edit returns a new value, which lives as long as the editor.
#pragma once

#include <deque>
#include <functional>
#include <string_view>

#include "formats/document.hpp"

namespace drover::detail {

/// Null unless `map` is a map with this key.
[[nodiscard]] const Value* find_entry(const Value& map, std::string_view key);
/// "a.b.c" gives "a" and "b.c", and "a" gives "a" and "".
[[nodiscard]] std::pair<std::string_view, std::string_view> split_path(std::string_view path);

class DocumentEditor {
 public:
  /// YAML if it starts with a bracket or a quote, and otherwise plain text. Null for "none".
  [[nodiscard]] const Value* parse(std::string_view text);

  /// Puts `value` at `path` below `parent`, or takes away what is there if `value` is null. With an empty
  /// path, `value` is a map whose keys are each set. Throws InvalidRequest.
  [[nodiscard]] const Value& set(const Value& parent, std::string_view path, const Value* value);

  /// Replaces each item of the list under `key` by what `change` makes of it.
  [[nodiscard]] const Value& change_items(const Value& map, std::string_view key,
                                          const std::function<const Value&(const Value&)>& change);

 private:
  const Value& scalar(std::string_view text);
  const Value& with_entry(const Value& map, std::string_view key, const Value* value);
  const Value& with_item(const Value& list, std::string_view path, const Value* value);
  const Value& long_form(std::string_view key, const Value* value);

  std::deque<Value> values_;
  std::deque<Document> documents_;
};

}  // namespace drover::detail
