// A YAML or JSON file as one kind of tree that remembers its lines. Scalars stay text: the reader that
// knows what a key means gives them a type. Limits, duplicate keys and merge keys are dealt with here.
#pragma once

#include <cstdint>
#include <deque>
#include <memory_resource>
#include <string>
#include <string_view>
#include <vector>

#include "text/wording.hpp"

namespace drover::detail {

struct Value {
  enum class Kind : std::uint8_t { null, scalar, list, map };

  Kind kind = Kind::null;
  /// YAML's `<<`, without quotes.
  bool is_merge_key = false;
  std::uint32_t line = 0;
  std::string text{};
  /// Of a map: key, value, key, value.
  std::vector<const Value*> children{};
  /// This value and all below it, with aliases written out.
  std::uint64_t weight = 1;
  std::uint64_t text_bytes = 0;
};

/// A parser builds it from events, in the order of the file.
class Document {
 public:
  explicit Document(std::string_view file);

  Value& add_leaf(Value::Kind kind, std::uint64_t line, std::string text = {});
  /// Adds, once more, a value that is already complete.
  void add_alias(const Value& value, std::uint64_t line);
  void open(Value::Kind kind, std::uint64_t line);
  const Value& close();

  /// One for each document of a YAML stream.
  [[nodiscard]] const std::vector<const Value*>& roots() const { return roots_; }
  [[nodiscard]] std::vector<const Value*>& roots() { return roots_; }
  [[nodiscard]] std::string_view file() const { return file_; }

 private:
  void count(std::uint64_t values, std::uint64_t text_bytes, std::uint64_t line);
  void attach(const Value& value);
  void check_keys(const Value& map);
  void apply_merge_key(Value& map) const;

  std::string_view file_;
  /// In huge pages: faulting small ones in would be a fifth of the time that a large file takes.
  std::pmr::monotonic_buffer_resource memory_;
  std::pmr::deque<Value> values_{&memory_};
  std::vector<Value*> open_;
  std::vector<const Value*> roots_;
  std::vector<const Value*> sorted_keys_;
  std::uint64_t weight_ = 0;
  std::uint64_t text_bytes_ = 0;
};

void parse_yaml(std::string_view text, Document& document);
void parse_json(std::string_view text, Document& document);

}  // namespace drover::detail
