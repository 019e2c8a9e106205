// A value of a Document, with the key that it stands under. It reads the value as the type that its caller
// expects, and refuses with the file, the line and the key.
#pragma once

#include <algorithm>
#include <drover/formula.hpp>
#include <optional>
#include <span>

#include "formats/document.hpp"

namespace drover::detail {

class InputField {
 public:
  InputField(std::string_view file, const Value& value) : file_(file), value_(&value), line_(value.line) {}

  [[noreturn]] void refuse(std::string_view cause) const;
  [[nodiscard]] std::string_view file() const { return file_; }
  [[nodiscard]] std::uint32_t line() const { return line_; }
  [[nodiscard]] std::string_view key() const { return key_; }
  [[nodiscard]] bool is(Value::Kind kind) const { return value_->kind == kind; }
  /// About how much memory the value takes once it is read.
  [[nodiscard]] std::uint64_t bytes_read() const {
    return value_->text_bytes + value_->weight * sizeof(void*);
  }

  [[nodiscard]] const std::string& text() const;
  [[nodiscard]] bool boolean() const;
  [[nodiscard]] double number() const;
  [[nodiscard]] int integer() const;
  [[nodiscard]] std::uint64_t count(std::uint64_t most = unlimited) const;
  [[nodiscard]] std::uint32_t count32() const;
  [[nodiscard]] Duration duration() const;
  [[nodiscard]] UtcTime time() const;
  [[nodiscard]] std::uint64_t bytes() const;
  /// `words` spell the enumerators, in their order.
  template <class Enum>
  [[nodiscard]] Enum one_of(std::initializer_list<std::string_view> words) const {
    return static_cast<Enum>(index_among({words.begin(), words.size()}));
  }

  /// Of a list. No value is an empty list, and a lone scalar is a list of one.
  [[nodiscard]] std::vector<InputField> items() const;
  [[nodiscard]] std::vector<std::string> texts() const;
  /// None unless this is a list that has one.
  [[nodiscard]] std::optional<InputField> first_item() const;
  /// Of a map. No value is an empty map.
  [[nodiscard]] std::vector<InputField> entries() const;
  [[nodiscard]] std::optional<InputField> find(std::string_view key) const;
  [[nodiscard]] std::optional<InputField> find(std::string_view key,
                                               bool (*same)(std::string_view, std::string_view)) const;
  /// Refuses a map that lacks the key.
  [[nodiscard]] InputField at(std::string_view key) const;

  /// One row of the table that `read_keys` takes.
  template <class Target>
  struct Key {
    std::string_view name;
    void (*read)(const InputField&, Target&);
  };

  /// Reads each entry of a map with the row of its name, and refuses an entry that has none.
  template <class Target, std::size_t size>
  void read_keys(const Key<Target> (&keys)[size], Target& target) const {
    for (const InputField& entry : entries()) {
      const Key<Target>* row = std::ranges::find(keys, entry.key(), &Key<Target>::name);
      if (row == std::end(keys)) {
        std::vector<std::string_view> supported;
        for (const Key<Target>& key : keys) supported.push_back(key.name);
        entry.refuse_unknown_key(supported);
      }
      row->read(entry, target);
    }
  }

 private:
  [[nodiscard]] InputField entry(std::size_t key_index) const;
  [[nodiscard]] std::size_t index_among(std::span<const std::string_view> words) const;
  [[noreturn]] void refuse_unknown_key(std::span<const std::string_view> supported) const;
  [[noreturn]] void refuse_kind(std::string_view expected) const;
  template <class Parse>
  auto parsed(Parse parse) const;

  std::string_view file_;
  const Value* value_;
  std::string_view key_;
  std::uint32_t line_;
};

}  // namespace drover::detail
