// Writes compact JSON as its parts are added.
#pragma once

#include <drover/values.hpp>
#include <span>
#include <string>
#include <string_view>

namespace drover::detail {

class JsonList {
 public:
  JsonList& add(std::string_view json);
  [[nodiscard]] std::string json() const { return '[' + items_ + ']'; }

 private:
  std::string items_;
};

class JsonObject {
 public:
  JsonObject& add(std::string_view key, std::string_view json);
  template <class Number>
  requires std::is_arithmetic_v<Number> JsonObject& add(std::string_view key, Number number) {
    return add_number(key, static_cast<double>(number));
  }
  /// As seconds.
  JsonObject& add(std::string_view key, Instant time);
  /// To about four digits, but a large number to the last whole one.
  JsonObject& add(std::string_view key, std::span<const double> numbers);
  JsonObject& add_name(std::string_view key, std::string_view name);
  [[nodiscard]] std::string json() const { return '{' + members_ + '}'; }

 private:
  JsonObject& add_number(std::string_view key, double number);

  std::string members_;
};

/// A JSON string. Text that is longer than `most_bytes` loses its middle.
[[nodiscard]] std::string json_text(std::string_view text, std::size_t most_bytes = 80);

}  // namespace drover::detail
