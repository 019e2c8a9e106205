#include "formats/input_field.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

#include "text/units.hpp"
#include "text/wording.hpp"

namespace drover::detail {

void InputField::refuse(std::string_view cause) const {
  refuse_at(file_, line_, key_.empty() ? std::string(cause) : fmt::format("{}: {}", printable(key_), cause));
}

void InputField::refuse_kind(std::string_view expected) const {
  constexpr std::array<std::string_view, 4> kinds{"no value", "", "a list", "a map"};
  const std::string found = is(Value::Kind::scalar)
                                ? in_quotes(value_->text)
                                : std::string(kinds.at(static_cast<std::size_t>(value_->kind)));
  refuse(fmt::format("expected {}, but found {}", expected, found));
}

const std::string& InputField::text() const {
  if (!is(Value::Kind::scalar)) refuse_kind("a single value");
  if (value_->text.find('\0') != std::string::npos) refuse("the text holds a NUL byte");
  return value_->text;
}

template <class Parse>
auto InputField::parsed(Parse parse) const {
  const std::string& written = text();
  try {
    return parse(written);
  } catch (const InvalidRequest& refusal) {
    refuse(refusal.what());
  }
}

bool InputField::boolean() const { return parsed(parse_boolean); }
double InputField::number() const { return parsed(parse_number); }
int InputField::integer() const { return parsed(parse_integer); }
Duration InputField::duration() const { return parsed(parse_duration); }
UtcTime InputField::time() const { return parsed(parse_utc_time); }
std::uint64_t InputField::bytes() const { return parsed(parse_bytes); }

std::uint64_t InputField::count(std::uint64_t most) const {
  return parsed([most](std::string_view written) { return parse_count(written, most); });
}

std::uint32_t InputField::count32() const {
  return static_cast<std::uint32_t>(count(std::numeric_limits<std::int32_t>::max()));
}

std::vector<InputField> InputField::items() const {
  if (is(Value::Kind::scalar)) return {*this};
  if (is(Value::Kind::map)) refuse_kind("a list, with '-' before each item");
  std::vector<InputField> fields;
  fields.reserve(value_->children.size());
  for (const Value* item : value_->children) fields.emplace_back(file_, *item).key_ = key_;
  return fields;
}

std::vector<std::string> InputField::texts() const {
  std::vector<std::string> all;
  for (const InputField& item : items()) all.push_back(item.text());
  return all;
}

std::optional<InputField> InputField::first_item() const {
  if (!is(Value::Kind::list) || value_->children.empty()) return std::nullopt;
  return InputField(file_, *value_->children.front());
}

std::vector<InputField> InputField::entries() const {
  if (!is(Value::Kind::map) && !is(Value::Kind::null)) refuse_kind("keys and values");
  std::vector<InputField> fields;
  fields.reserve(value_->children.size() / 2);
  for (std::size_t i = 0; i < value_->children.size(); i += 2) fields.push_back(entry(i));
  return fields;
}

std::optional<InputField> InputField::find(std::string_view key) const {
  return find(key, [](std::string_view left, std::string_view right) { return left == right; });
}

std::optional<InputField> InputField::find(std::string_view key,
                                           bool (*same)(std::string_view, std::string_view)) const {
  if (!is(Value::Kind::map)) return std::nullopt;
  for (std::size_t i = 0; i < value_->children.size(); i += 2) {
    if (same(value_->children[i]->text, key)) return entry(i);
  }
  return std::nullopt;
}

InputField InputField::at(std::string_view key) const {
  if (!is(Value::Kind::map)) refuse_kind("keys and values");
  const std::optional<InputField> found = find(key);
  if (!found) refuse(fmt::format("the key '{}' is missing", key));
  return *found;
}

InputField InputField::entry(std::size_t key_index) const {
  InputField field(file_, *value_->children[key_index + 1]);
  field.key_ = value_->children[key_index]->text;
  field.line_ = value_->children[key_index]->line;
  return field;
}

std::size_t InputField::index_among(std::span<const std::string_view> words) const {
  const auto word = std::ranges::find(words, text());
  if (word == words.end())
    refuse(fmt::format("{} is not one of {}", in_quotes(text()), fmt::join(words, ", ")));
  return static_cast<std::size_t>(word - words.begin());
}

void InputField::refuse_unknown_key(std::span<const std::string_view> supported) const {
  // What other tools call the same thing.
  constexpr std::array<std::pair<std::string_view, std::string_view>, 7> synonyms{{{"cpus", "cores"},
                                                                                   {"gpu", "resources"},
                                                                                   {"gpus", "resources"},
                                                                                   {"depends_on", "after"},
                                                                                   {"dependencies", "after"},
                                                                                   {"needs", "after"},
                                                                                   {"cmd", "command"}}};
  const auto message = [&](const std::string& advice) {
    return fmt::format("unknown key {}; {}", in_quotes(key_), advice);
  };
  for (const auto& [foreign, own] : synonyms) {
    if (key_ == foreign && std::ranges::count(supported, own) != 0)
      refuse_at(file_, line_, message(fmt::format("the key for that is '{}'", own)));
  }
  const std::string_view near = nearest(key_, supported);
  refuse_at(file_, line_,
            message(resembles(key_, near) ? fmt::format("the nearest known key is '{}'", near)
                                          : fmt::format("the keys here are {}", fmt::join(supported, ", "))));
}

}  // namespace drover::detail
