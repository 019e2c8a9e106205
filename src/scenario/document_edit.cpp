// Walks a path through maps and lists, and copies what lies on it.
#include "scenario/document_edit.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "formats/input_limits.hpp"
#include "text/units.hpp"
#include "text/wording.hpp"

namespace drover::detail {
namespace {

using KeyPair = std::pair<std::string_view, std::string_view>;

/// Setting the first key takes away the second, which would otherwise overrule or contradict it.
constexpr auto displaced_keys = std::to_array<KeyPair>({{"size", "cores"},
                                                        {"size", "sockets"},
                                                        {"size", "memory"},
                                                        {"size", "family"},
                                                        {"formula", "formula_file"},
                                                        {"formula_file", "formula"}});

}  // namespace

const Value* find_entry(const Value& map, std::string_view key) {
  if (map.kind != Value::Kind::map) return nullptr;
  for (std::size_t i = 0; i < map.children.size(); i += 2) {
    if (map.children[i]->text == key) return map.children[i + 1];
  }
  return nullptr;
}

std::pair<std::string_view, std::string_view> split_path(std::string_view path) {
  const std::size_t dot = path.find('.');
  if (dot == std::string_view::npos) return {path, {}};
  return {path.substr(0, dot), path.substr(dot + 1)};
}

const Value* DocumentEditor::parse(std::string_view text) {
  if (text == "none") return nullptr;
  if (text.substr(0, 1).find_first_of("{['\"") != 0) return &scalar(text);
  Document& document = documents_.emplace_back("the value");
  parse_yaml(text, document);
  if (document.roots().size() != 1) throw InvalidRequest(in_quotes(text) + " is not one value");
  return document.roots().front();
}

const Value& DocumentEditor::set(const Value& parent, std::string_view path, const Value* value) {
  if (static_cast<std::uint64_t>(std::ranges::count(path, '.')) > most_nesting) {
    throw InvalidRequest(fmt::format("a key has at most {} parts", most_nesting));
  }
  if (parent.kind == Value::Kind::list) return with_item(parent, path, value);
  const Value* edited = &parent;
  if (path.empty()) {
    if (value == nullptr || value->kind != Value::Kind::map) {
      throw InvalidRequest("add the key to change, or give keys and values in braces");
    }
    // Displacing comes first, so that it spares the keys that are given.
    for (const auto& [setter, displaced] : displaced_keys) {
      if (find_entry(*value, setter) != nullptr) edited = &with_entry(*edited, displaced, nullptr);
    }
    for (std::size_t i = 0; i < value->children.size(); i += 2) {
      edited = &with_entry(*edited, value->children[i]->text, value->children[i + 1]);
    }
    return *edited;
  }

  const auto [key, below] = split_path(path);
  const Value* const present = find_entry(parent, key);
  if (!below.empty()) {
    if (present == nullptr && value == nullptr) return parent;
    return with_entry(parent, key, &set(long_form(key, present), below, value));
  }
  for (const auto& [setter, displaced] : displaced_keys) {
    if (key == setter && value != nullptr) edited = &with_entry(*edited, displaced, nullptr);
  }
  return with_entry(*edited, key, value);
}

const Value& DocumentEditor::change_items(const Value& map, std::string_view key,
                                          const std::function<const Value&(const Value&)>& change) {
  const Value* const list = find_entry(map, key);
  if (list == nullptr || list->kind != Value::Kind::list) return map;
  Value& changed = values_.emplace_back(*list);
  for (const Value*& item : changed.children) item = &change(*item);
  return with_entry(map, key, &changed);
}

const Value& DocumentEditor::scalar(std::string_view text) {
  return values_.emplace_back(
      Value{.kind = Value::Kind::scalar, .text = std::string(text), .text_bytes = text.size()});
}

const Value& DocumentEditor::with_entry(const Value& map, std::string_view key, const Value* value) {
  Value& edited = values_.emplace_back(map);
  edited.kind = Value::Kind::map;
  auto entry = edited.children.begin();
  while (entry != edited.children.end() && (*entry)->text != key) entry += 2;
  if (entry != edited.children.end()) entry = edited.children.erase(entry, entry + 2);
  if (value == nullptr) return edited;
  edited.children.insert(entry, {&scalar(key), value});
  edited.weight += value->weight;
  edited.text_bytes += value->text_bytes;
  return edited;
}

const Value& DocumentEditor::with_item(const Value& list, std::string_view path, const Value* value) {
  const auto [number, below] = split_path(path);
  const std::uint64_t index = parse_count(number);
  if (index >= list.children.size()) {
    throw InvalidRequest(
        fmt::format("there is no item {} in a list of {}, which counts from 0", index, list.children.size()));
  }
  Value& edited = values_.emplace_back(list);
  const auto item = edited.children.begin() + static_cast<std::ptrdiff_t>(index);
  if (!below.empty()) value = &set(long_form({}, *item), below, value);
  if (value == nullptr) {
    edited.children.erase(item);
  } else {
    *item = value;
  }
  return edited;
}

// `duration: 30s` is short for `duration: {mean: 30s}`, and a path into it must not lose the 30 s.
const Value& DocumentEditor::long_form(std::string_view key, const Value* value) {
  if (value != nullptr && value->kind != Value::Kind::scalar) return *value;
  const Value& empty = values_.emplace_back(Value{.kind = Value::Kind::map});
  if (value == nullptr) return empty;
  if (key == "duration") return with_entry(empty, "mean", value);
  if (key == "backoff") return with_entry(empty, "initial", value);
  return with_entry(with_entry(empty, "min", value), "max", value);
}

}  // namespace drover::detail
