// Writes YAML for people to read: what is short stands on one line, and scripts keep their lines.
// Every scalar reads back as the text that it was given, except that bytes which are not UTF-8 become U+FFFD.
#pragma once

#include <fmt/format.h>

#include <drover/values.hpp>
#include <memory>
#include <optional>
#include <string>
#include <vector>

namespace drover::detail {

class YamlValue {
 public:
  /// Quoted if it could pass for anything but text.
  [[nodiscard]] static YamlValue of_text(std::string_view text);
  /// A number, true or false.
  [[nodiscard]] static YamlValue of_number(auto value) { return {Kind::plain, fmt::to_string(value)}; }
  /// Exact, in the largest units that fit: "1h30m", "2.5s".
  [[nodiscard]] static YamlValue of_duration(Duration value);
  [[nodiscard]] static YamlValue of_bytes(std::uint64_t bytes);
  [[nodiscard]] static YamlValue of_list(const auto& items, auto write) {
    YamlValue list(Kind::list);
    for (const auto& item : items) list.add(write(item));
    return list;
  }

  [[nodiscard]] bool empty() const { return kind_ >= Kind::list && children_.empty(); }

 protected:
  enum class Kind : std::uint8_t { plain, quoted, list, map };

  YamlValue(Kind kind, std::string text = {}) : kind_(kind), text_(std::move(text)), width_(text_.size()) {}
  void add(YamlValue child) {
    width_ += child.width_ + 2;
    children_.push_back(std::move(child));
  }

 private:
  friend class YamlOutput;

  Kind kind_;
  std::string text_;
  /// About how many columns it takes on one line.
  std::size_t width_;
  /// Of a map: key, value, key, value.
  std::vector<YamlValue> children_;
};

/// `words` spell the enumerators, in their order. The first is the default, and gives no text.
template <class Enum>
[[nodiscard]] std::string_view word_for(Enum value, std::initializer_list<std::string_view> words) {
  return value == Enum{} ? "" : std::data(words)[static_cast<std::size_t>(value)];
}

/// Each method adds one key, unless it is not `wanted` or its value is empty.
class YamlMap : public YamlValue {
 public:
  YamlMap() : YamlValue(Kind::map) {}

  YamlMap& value(std::string_view key, YamlValue item, bool wanted = true) {
    if (!wanted || item.empty()) return *this;
    add(of_text(key));
    add(std::move(item));
    return *this;
  }
  YamlMap& text(std::string_view key, std::string_view item) {
    return item.empty() ? *this : value(key, of_text(item));
  }
  YamlMap& number(std::string_view key, auto item, bool wanted = true) {
    return wanted ? value(key, of_number(item)) : *this;
  }
  template <class Number>
  YamlMap& number(std::string_view key, std::optional<Number> item) {
    return item ? number(key, *item) : *this;
  }
  YamlMap& flag(std::string_view key, bool set) { return number(key, true, set); }
  YamlMap& limit(std::string_view key, std::uint64_t item) { return number(key, item, item != unlimited); }
  YamlMap& retries(std::uint64_t count) {
    return count > INT32_MAX ? text("retries", "unlimited") : number("retries", count, count != 0);
  }
  YamlMap& duration(std::string_view key, Duration item, bool wanted = true) {
    return wanted ? value(key, of_duration(item)) : *this;
  }
  YamlMap& duration(std::string_view key, std::optional<Duration> item) {
    return item ? duration(key, *item) : *this;
  }
  YamlMap& bytes(std::string_view key, std::uint64_t item, bool wanted = true) {
    return wanted ? value(key, of_bytes(item)) : *this;
  }
  YamlMap& list(std::string_view key, const auto& items, auto write) {
    return value(key, of_list(items, write));
  }
  YamlMap& texts(std::string_view key, const auto& items) { return list(key, items, of_text); }
};

/// A document that is a map. Its lists are written item by item, since one may hold millions.
class YamlOutput {
 public:
  YamlOutput();
  YamlOutput(const YamlOutput&) = delete;
  YamlOutput& operator=(const YamlOutput&) = delete;
  ~YamlOutput();

  /// Adds the keys of `map`.
  void keys(const YamlMap& map);
  void list(std::string_view key, const auto& items, auto write) {
    if (items.empty()) return;
    begin_list(key);
    for (const auto& item : items) emit(write(item));
    end_list();
  }
  [[nodiscard]] std::string finish();

 private:
  struct Emitter;

  void begin_list(std::string_view key);
  void end_list();
  void emit(const YamlValue& value);

  std::unique_ptr<Emitter> emitter_;
};

}  // namespace drover::detail
