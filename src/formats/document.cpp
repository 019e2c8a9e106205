#include "formats/document.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <drover/values.hpp>
#include <unordered_set>

#include "formats/input_limits.hpp"
#include "scheduler/memory.hpp"
#include "text/wording.hpp"

namespace drover::detail {

Document::Document(std::string_view file) : file_(file), memory_(table_memory()) {}

Value& Document::add_leaf(Value::Kind kind, std::uint64_t line, std::string text) {
  const std::size_t bytes = text.size();
  count(1, bytes, line);
  attach(values_.emplace_back(Value{
      .kind = kind, .line = static_cast<std::uint32_t>(line), .text = std::move(text), .text_bytes = bytes}));
  return values_.back();
}

void Document::add_alias(const Value& value, std::uint64_t line) {
  count(value.weight, value.text_bytes, line);
  attach(value);
}

void Document::open(Value::Kind kind, std::uint64_t line) {
  if (open_.size() == most_nesting) {
    refuse_at(file_, line, fmt::format("lists and maps are nested more than {} deep", most_nesting));
  }
  count(1, 0, line);
  open_.push_back(&values_.emplace_back(Value{.kind = kind, .line = static_cast<std::uint32_t>(line)}));
  // Most lists and maps are short, and growing one from nothing allocates four times.
  constexpr std::size_t usual_entries = 3;
  open_.back()->children.reserve(kind == Value::Kind::map ? 2 * usual_entries : 2);
}

const Value& Document::close() {
  Value& value = *open_.back();
  open_.pop_back();
  if (value.kind == Value::Kind::map) {
    check_keys(value);
    apply_merge_key(value);
  }
  attach(value);
  return value;
}

void Document::count(std::uint64_t values, std::uint64_t text_bytes, std::uint64_t line) {
  weight_ += values;
  text_bytes_ += text_bytes;
  if (weight_ > most_document_values || text_bytes_ > most_file_bytes) {
    refuse_at(file_, line,
              fmt::format("with its aliases written out, the file holds more than {} values or {} MiB",
                          readable_count(most_document_values), most_file_bytes >> 20));
  }
}

void Document::attach(const Value& value) {
  if (open_.empty()) {
    roots_.push_back(&value);
    return;
  }
  Value& parent = *open_.back();
  parent.children.push_back(&value);
  parent.weight += value.weight;
  parent.text_bytes += value.text_bytes;
}

void Document::check_keys(const Value& map) {
  sorted_keys_.clear();
  for (std::size_t i = 0; i < map.children.size(); i += 2) {
    const Value* key = map.children[i];
    if (key->kind != Value::Kind::scalar) {
      refuse_at(file_, key->line, "a key must be plain text; put a value that starts with '{' in quotes");
    }
    sorted_keys_.push_back(key);
  }
  // Lengths tell most keys apart, and cost less to compare.
  std::ranges::sort(sorted_keys_, [](const Value* left, const Value* right) {
    return left->text.size() != right->text.size() ? left->text.size() < right->text.size()
                                                   : left->text < right->text;
  });
  const auto twin = std::ranges::adjacent_find(sorted_keys_, {}, &Value::text);
  if (twin == sorted_keys_.end()) return;
  const auto [first, second] = std::minmax(twin[0]->line, twin[1]->line);
  refuse_at(file_, second,
            fmt::format("duplicate key {}, first on line {}", in_quotes(twin[0]->text), first));
}

// YAML's `<<: *defaults` brings in the keys that the map does not have itself.
void Document::apply_merge_key(Value& map) const {
  std::size_t at = 0;
  while (at < map.children.size() && !map.children[at]->is_merge_key) at += 2;
  if (at == map.children.size()) return;

  const Value* merged = map.children[at + 1];
  const auto entry = map.children.begin() + static_cast<std::ptrdiff_t>(at);
  map.children.erase(entry, entry + 2);
  std::unordered_set<std::string_view> keys;
  for (std::size_t i = 0; i < map.children.size(); i += 2) keys.insert(map.children[i]->text);
  for (const Value* source : merged->kind == Value::Kind::list ? merged->children : std::vector{merged}) {
    if (source->kind != Value::Kind::map) refuse_at(file_, source->line, "'<<' merges only maps");
    for (std::size_t i = 0; i < source->children.size(); i += 2) {
      if (!keys.insert(source->children[i]->text).second) continue;
      map.children.insert(map.children.end(), {source->children[i], source->children[i + 1]});
    }
  }
}

}  // namespace drover::detail
