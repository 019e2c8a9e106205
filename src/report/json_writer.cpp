#include "report/json_writer.hpp"

#include <fmt/format.h>

#include <cmath>

#include "text/wording.hpp"

namespace drover::detail {
namespace {

bool continues_a_character(char byte) { return (static_cast<unsigned char>(byte) & 0xc0) == 0x80; }

}  // namespace

JsonList& JsonList::add(std::string_view json) {
  items_.append(items_.empty() ? "" : ",").append(json);
  return *this;
}

JsonObject& JsonObject::add(std::string_view key, std::string_view json) {
  members_.append(members_.empty() ? "\"" : ",\"").append(key).append("\":").append(json);
  return *this;
}

JsonObject& JsonObject::add_number(std::string_view key, double number) {
  return add(key, std::isfinite(number) ? fmt::format("{:.15g}", number) : "null");
}

JsonObject& JsonObject::add(std::string_view key, Instant time) {
  return add_number(key, to_seconds(time.time_since_epoch()));
}

JsonObject& JsonObject::add(std::string_view key, std::span<const double> numbers) {
  JsonList list;
  for (const double number : numbers) {
    const bool is_whole = number >= 1000 || number == std::floor(number);
    list.add(is_whole && number < 1e15 ? fmt::to_string(std::llround(number))
                                       : fmt::format("{:.4g}", number));
  }
  return add(key, list.json());
}

JsonObject& JsonObject::add_name(std::string_view key, std::string_view name) {
  return add(key, json_text(name));
}

std::string json_text(std::string_view text, std::size_t most_bytes) {
  if (text.size() <= most_bytes) return json_string(printable(text));
  std::size_t head = most_bytes * 2 / 3;
  std::size_t tail = text.size() - most_bytes / 3;
  while (head != 0 && continues_a_character(text[head])) --head;
  while (tail != text.size() && continues_a_character(text[tail])) ++tail;
  return json_string(printable(text.substr(0, head)) + "…" + printable(text.substr(tail)));
}

}  // namespace drover::detail
